// The half of Objects that finds memory for buffers: shared regions, guarded allocations and spares.

#include <algorithm>
#include <cstdlib>
#include <memory>
#include <optional>
#include <stdexcept>
#include <system_error>
#include <utility>
#include "base/drivers/profile.h"
#include "base/drivers/traits.h"
#include "base/execution/objects.h"
#include "base/os/fd.h"
#include "base/os/mapping.h"
#include "base/os/toggles.h"
#include "base/settings/settings.h"
#include "base/state/fields.h"
#include "base/state/records.h"
#include "protocol/wire/fields.h"
#include "protocol/wire/notices.h"
#include "protocol/wire/requests.h"
#include "worker/driver/driver.h"
#include "worker/driver/real_context.h"
#include "worker/objects/guarded_buffer.h"
#include "worker/objects/objects.h"
#include "worker/objects/real_kernel.h"
#include "worker/objects/shadow.h"
#include "worker/objects/spare_buffers.h"

namespace bulkhead::worker {
namespace {

// Under --on-fault skip, the untouched pages after a buffer's guard zone on a CPU. An overrun that goes
// through the zone must not damage the worker before it is noticed, or the worker may hang.
std::size_t run_off_for(std::size_t size) {
  constexpr std::size_t kLeast = std::size_t{128} << 10;
  constexpr std::size_t kMost = std::size_t{64} << 20;
  const bool skips = settings::current().on_fault == settings::OnFault::kSkip;
  return skips ? os::whole_pages(std::clamp(size, kLeast, kMost)) : 0;
}

// A mapping keeps a long overrun away from the driver's heap. But a large temporary would pay for fresh pages
// each time, where the heap has warm ones.
std::shared_ptr<char> memory_for_guarded(std::size_t size) {
  constexpr std::size_t kLargeBytes = std::size_t{256} << 10;
  constexpr std::size_t kHugePageBytes = std::size_t{2} << 20;
  const std::size_t run_off = run_off_for(size);
  if (size < kLargeBytes || run_off != 0) {
    os::Mapping mapping = os::Mapping::anonymous(size + run_off);
    // A huge page would make the run-offs of small buffers take memory.
    if (size >= kHugePageBytes) {
      mapping.prefer_huge_pages();
    } else if (run_off != 0) {
      os::discard_pages(mapping.data(), mapping.size());
    }
    return std::move(mapping).into_pointer();
  }
  // Enough for CPU drivers to use it in place. Buffers that all start a page collide in the CPU's cache.
  constexpr std::size_t kAlignment = 512;
  std::size_t room = size + kAlignment;
  void* start = std::malloc(room);  // glibc would map a large aligned block afresh every time.
  if (start == nullptr) throw DriverError(CL_OUT_OF_HOST_MEMORY);
  const std::shared_ptr<void> block(start, std::free);
  return {block, static_cast<char*>(std::align(kAlignment, size, start, room))};
}

// A CPU driver's own large buffers have up to a page to spare beside them, and programs with a small overrun
// lean on that.
std::size_t slack() { return os::page_size(); }

// Fresh pages are zero, and take no memory until they are touched. Null if the request has no use for them,
// or there is no room.
std::shared_ptr<char> fresh_pages_for(const wire::MakeBuffer& request, std::size_t size,
                                      const drivers::Profile& profile) try {
  constexpr std::size_t kSmallestBytesForZeros = std::size_t{256} << 10;
  const bool is_for_zeros = request.wants_zeros && size >= kSmallestBytesForZeros &&
                            request.properties.size() <= 1 && profile.has(drivers::kUsesHostMemory);
  if (!request.wants_huge_pages && !is_for_zeros) return nullptr;
  const auto map = request.wants_huge_pages ? os::Mapping::for_bulk_data : os::Mapping::anonymous;
  return map(slack() + size + slack() + run_off_for(size)).into_pointer(slack());
} catch (const std::system_error&) {
  return nullptr;
}

}  // namespace

Real<cl_mem> Objects::buffer_in(const std::shared_ptr<char>& memory, cl_mem_flags flags, std::size_t size) {
  auto buffer = create(context_.cl().clCreateBuffer, context_.handle(), flags | CL_MEM_USE_HOST_PTR, size,
                       memory.get());
  // The driver may touch the memory until it has really destroyed the buffer.
  using Keeper = std::shared_ptr<char>;
  check(context_.cl().clSetMemObjectDestructorCallback(
      buffer.get(), [](cl_mem, void* keeper) { delete static_cast<Keeper*>(keeper); }, new Keeper(memory)));
  return buffer;
}

// A pin takes as much memory on the device as on the host, and that is the program's to use.
bool Objects::can_afford_pin(std::size_t size) {
  constexpr std::size_t kMemoryPerPinnedByte = 32;
  regions_.for_each([&](const Region& region) { size += region.pin ? region.mapping->size() : 0; });
  const wire::Answer memory =
      ask(context_.cl().clGetDeviceInfo, context_.device(0), CL_DEVICE_GLOBAL_MEM_SIZE);
  return size <= wire::from_bytes<cl_ulong>(memory.value) / kMemoryPerPinnedByte;
}

void Objects::attach(const wire::AttachRegion& request, const os::Fd& file) {
  std::size_t margin = context_.profile().has(drivers::kUsesHostMemory) ? slack() : 0;
  if (context_.has_guard_zones()) margin = 2 * std::max(os::page_size(), GuardedBuffer::kZone);
  if (context_.profile().has(drivers::kUsesHostMemory)) margin += run_off_for(request.size);
  const auto mapping =
      std::make_shared<os::Mapping>(margin == 0 ? os::Mapping::shared(file, request.size)
                                                : os::Mapping::shared_between(margin, file, request.size));
  Region& region = regions_.add(request.id, {mapping, mapping->data() + margin});
  if (!request.pin || !os::is_on("pinned-staging") ||
      !context_.profile().has(drivers::kPinsMappedHostPointers) || !can_afford_pin(request.size))
    return;
  // GPU drivers pin the memory behind a host-pointer buffer once it has been mapped, and from then on use
  // DMA for any transfer that touches it.
  const cl_icd_dispatch& cl = context_.cl();
  context_.mute(true);
  try {
    region.pin = buffer_in(region.memory(), CL_MEM_READ_WRITE, request.size);
    cl_int status = CL_SUCCESS;
    void* mapped = cl.clEnqueueMapBuffer(context_.service_queue(), region.pin.get(), CL_TRUE, CL_MAP_READ, 0,
                                         1, 0, nullptr, nullptr, &status);
    check(status);
    check(
        cl.clEnqueueUnmapMemObject(context_.service_queue(), region.pin.get(), mapped, 0, nullptr, nullptr));
    check(cl.clFinish(context_.service_queue()));
  } catch (const DriverError&) {
    region.pin.reset();  // Transfers work without, more slowly.
  }
  context_.mute(false);
}

// If this fails, the driver gets the plain request, and its answer to that stands.
bool Objects::try_to_make_guarded(const wire::MakeBuffer& request) try {
  const std::size_t size = GuardedBuffer::allocation_for(request.size);
  std::shared_ptr<char> memory;  // From the first zone on; null if the driver is to allocate.
  bool has_fresh_pages = false;
  if (request.storage) {
    memory = regions_.at(request.storage->object).memory(GuardedBuffer::kZone);
  } else if (context_.profile().has(drivers::kUsesHostMemory)) {
    memory = fresh_pages_for(request, size, profile());
    has_fresh_pages = memory != nullptr;
    if (!memory) memory = memory_for_guarded(size);
  }
  const cl_mem_flags flags = request.flags & CL_MEM_READ_WRITE;  // The check reads and writes it.
  std::shared_ptr<GuardedBuffer> guarded = memory ? nullptr : spares_.take(request).guarded;
  if (!guarded) {
    guarded = std::make_shared<GuardedBuffer>(
        memory ? buffer_in(memory, flags, size)
               : create(context_.cl().clCreateBuffer, context_.handle(), flags, size, nullptr),
        request);
  }
  // Drivers spell out the default only for a buffer that has no other flag.
  const cl_mem_flags access = request.flags == 0 && !request.storage ? CL_MEM_READ_WRITE : request.flags;
  auto handle = context_.profile().has(drivers::kMishandlesSubBuffers)
                    ? buffer_in({memory, memory.get() + GuardedBuffer::kZone}, access, request.size)
                    : guarded->view();
  memories_
      .add(request.id, {std::move(handle), request.storage ? address(*request.storage) : nullptr, guarded})
      .has_fresh_pages = has_fresh_pages;
  return true;
} catch (const DriverError& error) {
  return make_room(error.status()) && try_to_make_guarded(request);
} catch (const std::runtime_error&) {
  return false;
}

void Objects::make(const wire::MakeBuffer& request) {
  if (request.replaces) {
    release_memory({request.id});
    kernels_.for_each([](RealKernel& kernel) { kernel.renew(); });
  }
  if (!context_.has_guard_zones() || !GuardedBuffer::suits(request) || !try_to_make_guarded(request))
    make_unguarded(request);
  RealMemory& made = memories_.at(request.id);
  made.root = request.id;
  if (request.wants_zeros && !made.has_fresh_pages)
    wipes_.add_buffer(request.id, made.handle.get(), request.size);
  const bool is_svm = request.storage && request.storage->object == state::Id::kNone;
  if (context_.checks().init && !is_svm) made.shadow = std::make_shared<Shadow>(Shadow{request.size});
}

void Objects::make_unguarded(const wire::MakeBuffer& request) {
  RealMemory buffer;
  if (request.storage) buffer.storage = address(*request.storage);
  if (request.storage && request.storage->object != state::Id::kNone) {
    buffer.handle = buffer_in({regions_.at(request.storage->object).mapping, buffer.storage}, request.flags,
                              request.size);
  } else if (const auto memory = fresh_pages_for(request, request.size, profile())) {
    // Drivers spell out the default only for a buffer that has no other flag.
    const bool is_default = request.wants_zeros && request.flags == 0;
    buffer.handle = buffer_in(memory, is_default ? CL_MEM_READ_WRITE : request.flags, request.size);
    buffer.has_fresh_pages = true;
  } else {
    if (!request.storage && request.properties.empty() && !context_.has_guard_zones()) {
      buffer.reusable_as = request;
      buffer.handle = spares_.take(request).plain;
    }
    if (!buffer.handle) {
      buffer.handle = execution::create_buffer(context_.handle(), request,
                                               {request.storage ? CL_MEM_USE_HOST_PTR : 0U, buffer.storage});
    }
  }
  memories_.add(request.id, std::move(buffer));
}

bool Objects::release_memory(const wire::Release& request) {
  RealMemory* const memory = memories_.find(request.id);
  if (memory == nullptr) return false;
  std::optional<SpareBuffers::Allocation> spare;
  if (memory->guarded && !memory->is_part && memory->storage == nullptr) {
    spare = {memory->guarded->size, memory->guarded->flags, {}, memory->guarded};
  } else if (memory->reusable_as) {
    spare = {memory->reusable_as->size, memory->reusable_as->flags, std::move(memory->handle)};
  }
  wipes_.remove(request.id);
  memories_.remove(request.id);
  has_released_memory_ = true;
  if (spare && request.is_unused) spares_.keep(std::move(*spare));
  return true;
}

}  // namespace bulkhead::worker
