#include "worker/spare_buffers.h"

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <utility>

#include "drivers/traits.h"
#include "os/doorbell.h"
#include "worker/copy_locks.h"
#include "worker/driver.h"
#include "worker/guarded_buffer.h"

namespace bulkhead::worker {
namespace {

constexpr std::size_t kMostSpares = 16;
constexpr std::size_t kMostSpareBytes = std::size_t{64} << 20;
// Drivers carve smaller buffers out of their own pools, for less than a wipe costs.
constexpr std::size_t kSmallestPlainSpare = std::size_t{1} << 20;
// A program outside Bulkhead cannot ask for the memory.
constexpr std::chrono::seconds kSpareLife{1};
constexpr std::chrono::milliseconds kSpareLookInterval{20};

}  // namespace

std::size_t SpareBuffers::bytes() const {
  std::size_t total = 0;
  for (const Spare& spare : spares_) total += spare.allocation.size;
  return total;
}

Real<cl_event> SpareBuffers::wipe(const Allocation& allocation) {
  const cl_icd_dispatch& cl = context_.cl();
  if (!queue_) queue_ = create(cl.clCreateCommandQueue, context_.handle(), context_.device(0), 0);
  const cl_uint zero = 0;
  const std::size_t width = allocation.size % sizeof zero == 0 ? sizeof zero : 1;
  cl_mem memory = allocation.guarded ? allocation.guarded->allocation.get() : allocation.plain.get();
  cl_event event = nullptr;
  check(required(cl.clEnqueueFillBuffer)(queue_.get(), memory, &zero, width,
                                         allocation.guarded ? GuardedBuffer::kZone : 0, allocation.size, 0,
                                         nullptr, &event));
  Real<cl_event> wiped(event);
  check(cl.clFlush(queue_.get()));
  return wiped;
}

bool SpareBuffers::is_worth_keeping(const Allocation& allocation) const {
  // A CPU driver's heap reuses memory by itself. With several devices, a wipe could move it.
  if (context_.profile().has(drivers::kUsesHostMemory) || context_.devices().size() != 1 ||
      allocation.size > kMostSpareBytes)
    return false;
  // Another owner is a check that is still to come.
  return allocation.guarded ? allocation.guarded->armed && allocation.guarded.use_count() == 1
                            : allocation.size >= kSmallestPlainSpare;
}

void SpareBuffers::offer(Allocation allocation) {
  if (!is_worth_keeping(allocation)) return;
  if (!lock_) lock_ = CopyLock::hold();
  if (!lock_) return;
  while (spares_.size() == kMostSpares || bytes() + allocation.size > kMostSpareBytes) spares_.pop_front();
  context_.mute(true);
  try {
    Real<cl_event> wiped = wipe(allocation);
    if (allocation.guarded) allocation.guarded->last_guard_queue.reset();
    spares_.push_back({std::move(allocation), std::move(wiped), os::Clock::now()});
  } catch (const DriverError&) {  // NOLINT(bugprone-empty-catch): it is released instead.
  }
  context_.mute(false);
}

SpareBuffers::Allocation SpareBuffers::take(std::size_t size, cl_mem_flags flags, bool guarded) {
  const auto found = std::ranges::find_if(spares_, [&](const Spare& spare) {
    const Allocation& kept = spare.allocation;
    return kept.size == size && kept.flags == flags && (kept.guarded != nullptr) == guarded;
  });
  if (found == spares_.end() || status_of(found->wiped.get()) != CL_COMPLETE) return {};
  Allocation allocation = std::move(found->allocation);
  spares_.erase(found);
  return allocation;
}

void SpareBuffers::expire() {
  if (!lock_) return;
  const os::Clock::time_point now = os::Clock::now();
  if (now < next_look_) return;
  next_look_ = now + kSpareLookInterval;
  while (!spares_.empty() && now - spares_.front().since > kSpareLife) spares_.pop_front();
  if (lock_->is_in_the_way()) spares_.clear();
  if (spares_.empty()) lock_.reset();
}

bool SpareBuffers::clear() {
  const bool had_any = !spares_.empty();
  if (had_any) context_.cl().clFinish(queue_.get());  // A driver frees a buffer only after its last command.
  spares_.clear();
  lock_.reset();
  return had_any;
}

}  // namespace bulkhead::worker
