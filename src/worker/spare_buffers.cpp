#include "worker/spare_buffers.h"

#include <algorithm>
#include <cstddef>
#include <memory>
#include <utility>
#include "worker/driver.h"
#include "worker/guarded_buffer.h"

namespace bulkhead::worker {
namespace {

constexpr std::size_t kMostSpares = 16;
constexpr std::size_t kMostSpareBytes = std::size_t{64} << 20;

}  // namespace

std::size_t SpareBuffers::bytes() const {
  std::size_t total = 0;
  for (const Spare& spare : spares_) total += spare.buffer->size;
  return total;
}

Real<cl_event> SpareBuffers::wipe(const GuardedBuffer& buffer) {
  const cl_icd_dispatch& cl = context_.cl();
  if (!queue_) queue_ = create(cl.clCreateCommandQueue, context_.handle(), context_.device(0), 0);
  const cl_uint zero = 0;
  const std::size_t width = buffer.size % sizeof zero == 0 ? sizeof zero : 1;
  cl_event event = nullptr;
  check(cl.clEnqueueFillBuffer(queue_.get(), buffer.allocation.get(), &zero, width, GuardedBuffer::kZone,
                               buffer.size, 0, nullptr, &event));
  Real<cl_event> wiped(event);
  check(cl.clFlush(queue_.get()));
  return wiped;
}

void SpareBuffers::offer(std::shared_ptr<GuardedBuffer> buffer) try {
  // Another owner is a check that is still to come. With several devices, a wipe could move it.
  if (!buffer->armed || buffer.use_count() != 1 || buffer->size > kMostSpareBytes ||
      context_.devices().size() != 1) {
    return;
  }
  while (spares_.size() == kMostSpares || bytes() + buffer->size > kMostSpareBytes) spares_.pop_front();
  Real<cl_event> wiped = wipe(*buffer);
  buffer->last_guard_queue.reset();
  spares_.push_back({std::move(buffer), std::move(wiped)});
} catch (const DriverError&) {  // NOLINT(bugprone-empty-catch): it is released instead, as the program asked.
}

std::shared_ptr<GuardedBuffer> SpareBuffers::take(std::size_t size, cl_mem_flags flags) {
  const auto found = std::ranges::find_if(spares_, [&](const Spare& spare) {
    return spare.buffer->size == size && spare.buffer->flags == flags;
  });
  if (found == spares_.end() || status_of(found->wiped.get()) != CL_COMPLETE) return nullptr;
  std::shared_ptr<GuardedBuffer> buffer = std::move(found->buffer);
  spares_.erase(found);
  return buffer;
}

bool SpareBuffers::clear() {
  if (spares_.empty()) return false;
  context_.cl().clFinish(queue_.get());  // A driver frees a buffer only after its last command.
  spares_.clear();
  return true;
}

}  // namespace bulkhead::worker
