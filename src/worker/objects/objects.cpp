#include "worker/objects/objects.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>
#include <vector>
#include "base/drivers/traits.h"
#include "base/execution/objects.h"
#include "base/os/fd.h"
#include "base/state/fields.h"
#include "base/state/records.h"
#include "protocol/checks/fault_log.h"
#include "protocol/wire/notices.h"
#include "protocol/wire/operations.h"
#include "protocol/wire/requests.h"
#include "worker/build/checked_program.h"
#include "worker/build/real_program.h"
#include "worker/driver/driver.h"
#include "worker/driver/real_context.h"
#include "worker/objects/device_copy.h"
#include "worker/objects/guarded_buffer.h"
#include "worker/objects/real_kernel.h"

namespace bulkhead::worker {
namespace {

void enable_profiling(state::QueueRecord& queue) {
  queue.flags |= CL_QUEUE_PROFILING_ENABLE;
  if (!queue.properties) return;
  state::Properties& list = *queue.properties;
  if (list.empty()) list.push_back(0);
  std::size_t at = 0;
  while (list[at] != 0 && list[at] != CL_QUEUE_PROPERTIES) at += 2;
  if (list[at] == 0) list.insert(list.end() - 1, {CL_QUEUE_PROPERTIES, 0});
  list[at + 1] |= CL_QUEUE_PROFILING_ENABLE;
}

}  // namespace

char* Objects::address(const wire::Place& place) {
  if (place.object == state::Id::kNone) return reinterpret_cast<char*>(place.origin[0]);
  return regions_.at(place.object).data + place.origin[0];
}

void Objects::make(state::QueueRecord request) {
  if (context_.profiles_all_queues()) enable_profiling(request);
  const cl_icd_dispatch& cl = context_.cl();
  cl_device_id device = context_.device(request.device);
  auto handle = request.properties
                    ? create(cl.clCreateCommandQueueWithProperties, context_.handle(), device,
                             list_of<cl_queue_properties>(*request.properties))
                    : create(cl.clCreateCommandQueue, context_.handle(), device, request.flags);
  queues_.add(request.id, {std::move(handle), (request.flags & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE) == 0});
}

void Objects::make(const state::SubBufferRecord& request) {
  RealMemory& parent = memories_.at(request.parent);
  parent.reusable_as.reset();

  const bool is_view = parent.guarded && !context_.profile().has(drivers::kMishandlesSubBuffers);
  if (is_view && parent.is_part) throw DriverError(CL_INVALID_MEM_OBJECT);
  auto handle = is_view ? parent.guarded->view(request.flags, request.origin, request.size)
                        : execution::create_sub_buffer(parent.handle.get(), request);
  memories_.add(request.id,
                {std::move(handle), parent.storage != nullptr ? parent.storage + request.origin : nullptr,
                 parent.guarded, true, parent.root, request.origin, parent.shadow});
  wipes_.add_part(request.id, request.parent);
}

void Objects::make(const wire::MakeImage& request) {
  RealMemory* parent = request.parent == state::Id::kNone ? nullptr : &real_memory(request.parent);
  if (parent != nullptr) parent->reusable_as.reset();
  const std::shared_ptr<GuardedBuffer> guarded = parent != nullptr ? parent->guarded : nullptr;
  auto handle =
      execution::create_image(context_.handle(), request, parent != nullptr ? parent->handle.get() : nullptr);
  if (parent != nullptr && parent->shadow) parent->shadow->give_up();  // Writes to images are not followed.
  const RealMemory& made = memories_.add(request.id, {std::move(handle), nullptr, guarded, true});
  if (parent != nullptr) {
    wipes_.add_part(request.id, request.parent);
  } else if (request.wants_zeros) {
    wipes_.add_image(request.id, made.handle.get(), request.extent());
  }
}

void Objects::make(const state::PipeRecord& request) {
  memories_.add(request.id, {create(context_.cl().clCreatePipe, context_.handle(), request.flags,
                                    request.packet_size, request.packets, nullptr)});
}

void Objects::make(const state::SamplerRecord& request) {
  samplers_.add(request.id, execution::create_sampler(context_.handle(), request));
}

void* Objects::make(const wire::MakeSvm& request, const os::Fd& shared_file) {
  return svm_.add(request.id, SvmBlock(context_.handle(), request, shared_file)).start();
}

std::vector<checks::FaultLog::Range> Objects::svm_allocations() const {
  std::vector<checks::FaultLog::Range> all;
  svm_.for_each([&](const SvmBlock& block) {
    all.push_back({reinterpret_cast<std::uintptr_t>(block.start()), block.size()});
  });
  std::ranges::sort(all, {}, &checks::FaultLog::Range::start);
  return all;
}

wire::KernelFacts Objects::make(const state::KernelRecord& request, std::shared_ptr<RealProgram> program) {
  const std::shared_ptr<CheckedProgram> checked = program->checked();
  RealKernel& made = kernels_.add(request.id, RealKernel(std::move(program), request.name));
  // Each build has program-scope variables of its own, so all of such a program's kernels must use the same.
  if (checked && (is_chosen_for_checks(request.name) ||
                  (checked->analysis().error.empty() && checked->analysis().has_variables)))
    made.use_checks(checked);
  return made.examine(context_.devices());
}

void Objects::make(const wire::CopyOnDevice& request) {
  drop_copy();
  context_.mute(true);
  const auto unmute = [](RealContext* context) { context->mute(false); };
  const std::unique_ptr<RealContext, decltype(unmute)> until_return(&context_, unmute);
  if (!copy_queue_)
    copy_queue_ = create(context_.cl().clCreateCommandQueue, context_.handle(), context_.device(0), 0);
  const auto copy = [&] { return std::make_unique<DeviceCopy>(request, context_, *this, copy_queue_.get()); };
  try {
    copy_ = copy();
  } catch (const DriverError&) {
    if (!spares_.clear()) throw;
    copy_ = copy();
  }
}

bool Objects::make_room(cl_int error) {
  if (!may_mean_broken_context(error)) return false;
  const bool had_copy = std::exchange(copy_, nullptr) != nullptr;
  return spares_.clear() || had_copy || drop_shadows();
}

bool Objects::drop_shadows() {
  bool any = false;
  memories_.for_each([&](const RealMemory& memory) {
    if (!memory.shadow || !memory.shadow->bits) return;
    memory.shadow->give_up();
    any = true;
  });
  if (any)
    context_.coverage().lapsed("the device has no room for the record of written bytes; give it less data");
  return any;
}

bool Objects::release(const wire::Release& request) {
  const state::Id id = request.id;
  if (svm_.remove(id)) {
    ++svm_generation_;
    return true;
  }
  return release_memory(request) || kernels_.remove(id) || queues_.remove(id) || samplers_.remove(id) ||
         regions_.remove(id);
}

void Objects::release_all_but_regions() {
  drop_copy();
  queues_.clear();
  kernels_.clear();
  samplers_.clear();
  wipes_ = {};
  checksums_.forget();
  memories_.clear();
  has_released_memory_ = true;
  spares_.clear();
  svm_.clear();
}

void Objects::release_all() {
  release_all_but_regions();
  regions_.clear();
}

}  // namespace bulkhead::worker
