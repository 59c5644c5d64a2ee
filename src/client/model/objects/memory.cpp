#include "client/model/objects/memory.h"

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "base/drivers/traits.h"
#include "base/os/available_memory.h"
#include "base/os/forked_view.h"
#include "base/os/invariant.h"
#include "base/os/mapping.h"
#include "base/os/toggles.h"
#include "base/report/java_array.h"
#include "base/state/byte_ranges.h"
#include "base/state/fields.h"
#include "base/state/records.h"
#include "client/model/base/ref.h"
#include "client/model/base/transfer_box.h"
#include "client/model/objects/compartment.h"
#include "client/model/objects/context.h"
#include "client/model/objects/object.h"
#include "client/supervisor/connection.h"
#include "client/supervisor/shared_memory.h"
#include "client/supervisor/staging.h"
#include "protocol/wire/operations.h"
#include "protocol/wire/requests.h"

namespace bulkhead::model {
namespace {

using Pinning = supervisor::Pinning;

// From these sizes on, a buffer lives in shared memory: one that asks for host memory, and any on a CPU
// device.
constexpr std::size_t kSharedIfAskedBytes = std::size_t{64} << 10;
constexpr std::size_t kSharedOnHostBytes = std::size_t{32} << 20;
constexpr std::size_t kLargeMemoryBytes = std::size_t{1} << 20;
constexpr std::size_t kViewAlignment = 512;

bool asks_for_host_memory(const Memory::Description& buffer) {
  return (buffer.flags & CL_MEM_ALLOC_HOST_PTR) != 0;
}

bool belongs_in_shared_memory(const Compartment& compartment, const Memory::Description& buffer) {
  const auto fits = [&](const auto& device) {
    return buffer.size <= wire::value_in<cl_ulong>(device->answers(), CL_DEVICE_MAX_MEM_ALLOC_SIZE);
  };
  // Where kernels work in host memory, programs go on using such a buffer's pointer after its unmap.
  const bool asked =
      asks_for_host_memory(buffer) &&
      (compartment.shares_host_memory() || (buffer.size >= kSharedIfAskedBytes && os::is_on("pinned-maps")));
  // YARN would charge for it in both processes.
  const bool saves_copies = compartment.profile().has(drivers::kUsesHostMemory) &&
                            buffer.size >= kSharedOnHostBytes && !os::is_in_yarn_container() &&
                            os::is_on("shared-buffers");
  return (asked || saves_copies) && buffer.properties.size() <= 1 &&
         std::any_of(compartment.devices().begin(), compartment.devices().end(), fits);
}

// Shared memory has only small pages, and faulting those in afresh takes most of a large temporary's time.
bool is_large_temporary(Compartment& compartment, const Memory::Description& buffer) {
  return compartment.profile().has(drivers::kUsesHostMemory) && buffer.size >= kSharedOnHostBytes &&
         !asks_for_host_memory(buffer) && compartment.temporary_sizes().includes(buffer.size) &&
         os::is_on("temporary-sizes");
}

// For a buffer that the worker gives a host pointer. Drivers spell out the default access only if there is no
// other flag.
wire::MakeBuffer request_with_access(const state::BufferRecord& record, cl_mem_flags given_flags) {
  wire::MakeBuffer request{record};
  if (given_flags == 0) request.flags = CL_MEM_READ_WRITE;
  return request;
}

// Null if there is no memory to be had.
std::shared_ptr<supervisor::Region> try_to_share(Compartment& compartment, std::size_t size,
                                                 Pinning pinning) {
  supervisor::Connection& connection = compartment.connection();
  if (supervisor::Region::are_scarce()) return nullptr;
  try {
    return connection.memory().share(size, pinning);
  } catch (const std::runtime_error&) {
    return nullptr;
  }
}

bool take_spare(Compartment& compartment, const state::BufferRecord& buffer) {
  if (compartment.profile().has(drivers::kUsesHostMemory) || !buffer.properties.empty() ||
      !os::is_on("spare-offers"))
    return false;
  // A released buffer becomes a spare only once its commands are seen to have ended.
  compartment.take_in_completions();
  return compartment.connection().link().spare_offers().take(buffer.size, buffer.flags);
}

std::shared_ptr<char> private_memory(std::size_t size) {
  if (size >= kLargeMemoryBytes) return os::Mapping::anonymous(size).into_pointer();
  auto* block =
      static_cast<char*>(std::aligned_alloc(kViewAlignment, (size / kViewAlignment + 1) * kViewAlignment));
  if (block == nullptr) throw std::bad_alloc();
  return {block, std::free};
}

}  // namespace

Ref<Memory> Memory::create(Compartment& compartment, Description description, state::Record record) {
  Ref<Memory> memory(new Memory(compartment, std::move(description)));
  std::visit(
      [&](auto& request) {
        if constexpr (requires { request.id; }) request.id = memory->id();
      },
      record);
  memory->create_in_worker(std::move(record));
  if (memory->size() >= kLargeMemoryBytes) memory->expect_allocation_at_first_use();
  return memory;
}

Ref<Memory> Memory::create_buffer(Compartment& compartment, Description description) {
  Ref<Memory> buffer(new Memory(compartment, std::move(description)));
  const Description& what = buffer->what_;
  const state::BufferRecord record{buffer->id(), what.flags & ~kClientFlags, what.size, what.properties};
  const bool is_shared = belongs_in_shared_memory(compartment, what);
  if (compartment.context().svm().holds(what.host_pointer)) {
    const wire::Place address{state::Id::kNone, {reinterpret_cast<std::size_t>(what.host_pointer)}};
    buffer->create_in_worker(record, wire::MakeBuffer{record, address});
  } else if (is_shared && is_large_temporary(compartment, what)) {
    wire::MakeBuffer request = request_with_access(record, what.flags);
    request.wants_huge_pages = true;
    buffer->create_in_worker(record, request);
  } else if (is_shared) {
    if (!buffer->create_in_region(record)) return create(compartment, what, record);
  } else if (take_spare(compartment, record)) {
    compartment.connection().post(wire::MakeBuffer{record, std::nullopt, true});
    buffer->add_to_list(record);
  } else {
    buffer->create_in_worker(record);
    if (what.size >= kLargeMemoryBytes) buffer->expect_allocation_at_first_use();
  }
  return buffer;
}

void Memory::expect_allocation_at_first_use() {
  if (compartment().profile().has(drivers::kAllocatesAtFirstUse)) allocation_ = Allocation::kAtFirstUse;
}

// The one function that changes its home.
void Memory::move_to(Home home, std::size_t lead) {
  if (home != Home::kDriver && (!region_ || what_.parent || what_.image))
    os::invariant_broken("only a root buffer that has a region can live in one");
  home_ = home;
  lead_ = lead;
}

// A region is of use to one worker only, so the buffer is listed as a plain one, for any later worker.
bool Memory::create_in_region(state::BufferRecord record) {
  region_ = try_to_share(compartment(), size(), Pinning::kPageable);
  if (!region_) return false;
  const std::uint64_t generation = compartment().binding().generation();
  wire::MakeBuffer shared = request_with_access(record, what_.flags);
  shared.storage = wire::Place{region_->id};
  // Until it is listed, nothing tells it that its worker has gone.
  const auto forget_if_stale = [generation](Memory* self) {
    if (self->compartment().binding().generation() != generation) self->region_.reset();
  };
  const std::unique_ptr<Memory, decltype(forget_if_stale)> until_return(this, forget_if_stale);
  if (compartment().call(shared).status != CL_SUCCESS) return false;
  move_to(Home::kRegion);
  expect_allocation_at_first_use();
  add_to_list(std::move(record));
  return true;
}

void Memory::give_up_region() {
  supervisor::Connection* connection = compartment().binding().connection();
  if (connection != nullptr && region_) connection->memory().unshare(*region_);
}

void Memory::rehouse(std::shared_ptr<supervisor::Region> region, std::size_t lead) {
  supervisor::Connection& connection = *compartment().binding().connection();
  wire::MakeBuffer request = request_with_access(std::get<state::BufferRecord>(record()), what_.flags);
  request.replaces = true;
  if (region) request.storage = wire::Place{region->id, {lead}};
  supervisor::require_success(connection.call(request));
  for (const Resource* resource : compartment().resources()) {
    const auto* const part = dynamic_cast<const Memory*>(resource);
    if (part == nullptr || part == this || &part->root() != this) continue;
    connection.post(wire::Release{part->id()});
    supervisor::require_success(connection.call(wire::request_for(part->record())));
  }
  if (region_ && view_ == region_->memory.data()) return leave_worker(connection);  // It stays as the view.
  give_up_region();
  region_ = std::move(region);
  move_to(region_ ? Home::kRehoused : Home::kDriver, lead);
}

Memory::~Memory() {
  remove_from_list();
  if (use_ == Use::kLight && type() == CL_MEM_OBJECT_BUFFER)
    compartment().temporary_sizes().note_release(size());
  give_up_region();
  compartment().mutex().defer_in_reverse(std::move(destructors_));
}

cl_mem_flags Memory::client_flags() const {
  const cl_mem_flags own = what_.flags & kClientFlags;
  if (!what_.parent) return own;
  return own |
         (what_.parent->client_flags() & ((own & kHostAccessFlags) != 0 ? kHostPointerFlags : kClientFlags));
}

TransferBox Memory::whole(bool to_host) const {
  if (what_.image) return TransferBox::of_image(to_host, id(), {}, what_.image->extent, what_.image->pixel);
  return TransferBox::of_buffer(to_host, id(), 0, size());
}

char* Memory::storage() const {
  if (what_.image || root().home_ == Home::kDriver) return nullptr;
  return root().region_->memory.data() + root().lead_ + what_.offset;
}

HostRows Memory::host_rows() const {
  return what_.image ? HostRows{what_.host_pointer, what_.image->row_pitch, what_.image->slice_pitch}
                     : HostRows::packed(what_.host_pointer, whole(false));
}

bool Memory::holds_on_host(const char* address) const {
  const auto offset =
      reinterpret_cast<std::uintptr_t>(address) - reinterpret_cast<std::uintptr_t>(what_.host_pointer);
  return what_.host_pointer != nullptr && offset < size();
}

char* Memory::view(std::size_t bytes_wanted) {
  // Waiting out a suspension lets go of the lock, so that must not happen halfway.
  if (view_ == nullptr && compartment().binding().is<Binding::Parked>()) compartment().connection();
  if (view_ != nullptr) return view_;
  const std::optional<report::JavaArray>& array = root().what_.java_array;
  if (what_.host_pointer != nullptr && (!array || array->is_in_place())) return what_.host_pointer;
  if (what_.parent && !what_.image) return view_ = what_.parent->view(bytes_wanted) + what_.offset;
  if (!what_.image) compartment().temporary_sizes().note_map(size());
  const std::size_t span = what_.image ? what_.image->slice_pitch * what_.image->extent[2] : size();
  // A GPU reaches pinned memory by itself, but pinning a whole buffer to map a little of it is a waste.
  if (!region_ && compartment().profile().has(drivers::kPinsMappedHostPointers) &&
      span >= kLargeMemoryBytes && bytes_wanted >= span / 4 && os::is_on("pinned-maps")) {
    region_ = try_to_share(compartment(), span, Pinning::kPinned);
  }
  if (!region_) private_view_ = private_memory(span);
  if (region_ && !region_->forked_view)
    region_->forked_view.emplace(os::ForkedView::Kind::kReadOnly, region_->memory.data(),
                                 region_->memory.size());
  return view_ = region_ ? region_->memory.data() : private_view_.get();
}

void Memory::leave_worker(supervisor::Connection& connection) {
  if (!region_) return;
  connection.memory().unshare(*region_);
  move_to(Home::kDriver);
  if (view_ != region_->memory.data()) region_.reset();
}

void Memory::show_to_forked_children(Window& window) const {
  const Memory& viewed = what_.parent && !what_.image ? *what_.parent : *this;
  if (!viewed.region_ || viewed.view_ != viewed.region_->memory.data()) return;
  window.forked_view = std::make_shared<os::ForkedView>(os::ForkedView::Kind::kCopy, window.host.first,
                                                        window.host.span(window.box));
}

state::ByteRange Memory::range_in_root() const {
  return what_.image ? state::ByteRange{0, std::max<std::size_t>(root().size(), 1)}
                     : state::ByteRange{what_.offset, size()};
}

void Memory::note_written(std::optional<state::ByteRange> part) {
  Memory& owner = root();
  owner.written_.add(part ? state::ByteRange{what_.offset + part->start, part->size} : range_in_root());
  ++owner.version_;
  owner.saved_.reset();
}

std::vector<state::ByteRange> Memory::written_parts_of(const TransferBox& box) const {
  if (!root().has_own_contents()) return {};
  if (!box.is_linear()) return {{0, box.bytes()}};
  const std::size_t first = what_.offset + box.device.origin[0];
  std::vector<state::ByteRange> parts = root().written_.within({first, box.bytes()});
  for (state::ByteRange& part : parts) part.start -= first;
  return parts;
}

std::string Memory::type_name() const {
  if (what_.image) return "image";
  if (type() == CL_MEM_OBJECT_PIPE) return "pipe";
  return what_.parent ? "sub-buffer" : "buffer";
}

}  // namespace bulkhead::model
