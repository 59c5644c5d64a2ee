#include "worker/objects/spare_buffers.h"

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <deque>
#include <iterator>
#include <utility>

#include "base/drivers/traits.h"
#include "base/os/clock.h"
#include "base/os/toggles.h"
#include "protocol/wire/fields.h"
#include "protocol/wire/notices.h"
#include "protocol/wire/requests.h"
#include "protocol/wire/spare_offers.h"
#include "worker/driver/driver.h"
#include "worker/driver/real_context.h"
#include "worker/objects/copy_locks.h"
#include "worker/objects/guarded_buffer.h"
#include "worker/objects/wipes.h"

namespace bulkhead::worker {
namespace {

// Drivers carve smaller buffers out of their own pools, for less than a wipe costs.
constexpr std::size_t kSmallestPlainSpare = std::size_t{1} << 20;
// A program outside Bulkhead cannot ask for the memory.
constexpr std::chrono::seconds kSpareLife{1};
constexpr std::chrono::milliseconds kSpareLookInterval{20};

std::size_t room_for_spares(const RealContext& context) {
  constexpr std::size_t kMemoryPerSpareByte = 128;
  constexpr std::size_t kLeastRoom = std::size_t{64} << 20;
  const wire::Answer memory = ask(context.cl().clGetDeviceInfo, context.device(0), CL_DEVICE_GLOBAL_MEM_SIZE);
  return std::max<std::size_t>(kLeastRoom, wire::from_bytes<cl_ulong>(memory.value) / kMemoryPerSpareByte);
}

}  // namespace

SpareBuffers::SpareBuffers(RealContext& context, wire::SpareOffers& offers)
    : context_(context), offers_(offers), most_bytes_(room_for_spares(context)) {}

std::size_t SpareBuffers::free_slot() const {
  std::size_t slot = 0;
  while (std::ranges::find(spares_, slot, &Spare::slot) != spares_.end()) ++slot;
  return slot;
}

std::size_t SpareBuffers::bytes() const {
  std::size_t total = 0;
  for (const Spare& spare : spares_) total += spare.allocation.size;
  return total;
}

Real<cl_event> SpareBuffers::wipe(cl_mem memory, std::size_t offset, std::size_t size) {
  const cl_icd_dispatch& cl = context_.cl();
  if (!queue_) queue_ = create(cl.clCreateCommandQueue, context_.handle(), context_.device(0), 0);
  Real<cl_event> wiped = fill_with_byte(queue_.get(), memory, {offset, size});
  check(cl.clFlush(queue_.get()));
  return wiped;
}

bool SpareBuffers::is_worth_keeping(const Allocation& allocation) const {
  // A CPU driver's heap reuses memory by itself. With several devices, a wipe could move it.
  if (context_.profile().has(drivers::kUsesHostMemory) || context_.devices().size() != 1 ||
      allocation.size > most_bytes_)
    return false;
  // Another owner is a check that is still to come.
  return allocation.guarded ? allocation.guarded->armed && allocation.guarded.use_count() == 1
                            : allocation.size >= kSmallestPlainSpare;
}

void SpareBuffers::keep(Allocation allocation) {
  if (!os::is_on("spare-buffers") || !is_worth_keeping(allocation)) return;
  if (!lock_) lock_ = CopyLock::hold();
  if (!lock_) return;
  const auto is_full = [&] {
    return spares_.size() == wire::SpareOffers::kSlots || bytes() + allocation.size > most_bytes_;
  };
  for (auto spare = spares_.begin(); is_full();) {
    if (spare == spares_.end()) return;
    spare = withdraw(*spare) ? spares_.erase(spare) : std::next(spare);
  }
  context_.mute(true);
  try {
    Real<cl_event> wiped =
        allocation.guarded ? wipe(allocation.guarded->allocation.get(), GuardedBuffer::kZone, allocation.size)
                           : wipe(allocation.plain.get(), 0, allocation.size);
    if (allocation.guarded) allocation.guarded->forget_users();
    spares_.push_back({std::move(allocation), std::move(wiped), free_slot(), os::Clock::now()});
  } catch (const DriverError&) {  // NOLINT(bugprone-empty-catch): it is released instead.
  }
  context_.mute(false);
}

void SpareBuffers::offer_wiped() {
  for (auto spare = spares_.begin(); is_wiping() && spare != spares_.end();) {
    const cl_int status = spare->wiped ? status_of(spare->wiped.get()) : CL_COMPLETE;
    if (status > CL_COMPLETE) return;  // The queue is in order.
    if (status < CL_COMPLETE) {
      spare = spares_.erase(spare);
      continue;
    }
    if (std::exchange(spare->wiped, nullptr))
      offers_.offer(spare->slot, spare->allocation.size, spare->allocation.flags);
    ++spare;
  }
}

SpareBuffers::Allocation SpareBuffers::take(const wire::MakeBuffer& request) {
  if (!request.has_taken_offer) offer_wiped();
  // The newest first, so that those which a loop does not need grow old.
  const auto found = std::find_if(spares_.rbegin(), spares_.rend(), [&](const Spare& spare) {
    if (spare.wiped || spare.allocation.size != request.size || spare.allocation.flags != request.flags)
      return false;
    return request.has_taken_offer ? !offers_.is_open(spare.slot) : offers_.withdraw(spare.slot);
  });
  if (found == spares_.rend()) return {};
  Allocation allocation = std::move(found->allocation);
  spares_.erase(std::next(found).base());
  return allocation;
}

void SpareBuffers::advance() {
  if (!lock_) return;
  offer_wiped();
  const os::Clock::time_point now = os::Clock::now();
  if (now < next_look_) return;
  next_look_ = now + kSpareLookInterval;
  const bool is_in_the_way = lock_->is_in_the_way();
  std::erase_if(spares_, [&](const Spare& spare) {
    return (is_in_the_way || now - spare.since > kSpareLife) && withdraw(spare);
  });
  if (spares_.empty()) lock_.reset();
}

bool SpareBuffers::clear() {
  if (is_wiping())
    context_.cl().clFinish(queue_.get());  // A driver frees a buffer only after its last command.
  const bool freed_any = std::erase_if(spares_, [this](const Spare& spare) { return withdraw(spare); }) != 0;
  lock_.reset();
  return freed_any;
}

}  // namespace bulkhead::worker
