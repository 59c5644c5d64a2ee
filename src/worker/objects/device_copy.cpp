#include "worker/objects/device_copy.h"

#include <sys/prctl.h>

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <exception>
#include <optional>
#include <thread>
#include <utility>

#include "base/state/fields.h"
#include "protocol/wire/drain_ring.h"
#include "protocol/wire/operations.h"
#include "protocol/wire/requests.h"
#include "worker/driver/driver.h"
#include "worker/driver/real_context.h"
#include "worker/objects/copy_locks.h"
#include "worker/objects/objects.h"

namespace bulkhead::worker {
namespace {

constexpr std::size_t kSlabBytes = std::size_t{64} << 20;
// Keeps a kernel that overruns a neighbouring buffer by a little from changing the checkpoint.
constexpr std::size_t kSlabMargin = std::size_t{64} << 10;
constexpr std::chrono::microseconds kDrainPollInterval{20};

CopyLock lock_for_copy() {
  std::optional<CopyLock> lock = CopyLock::hold();
  if (!lock)
    throw DriverError(CL_MEM_OBJECT_ALLOCATION_FAILURE, "another worker is waiting for device memory");
  return std::move(*lock);
}

}  // namespace

DeviceCopy::DeviceCopy(const wire::CopyOnDevice& request, RealContext& context, Objects& objects,
                       cl_command_queue queue)
    : lock_(lock_for_copy()),
      queue_(queue),
      ring_(*reinterpret_cast<wire::DrainRing*>(objects.address(request.ring))),
      block_bytes_(request.block_bytes) {
  for (const wire::Place& block : request.blocks) blocks_.push_back(objects.address(block));
  try {
    copy(request, context, objects);
  } catch (...) {
    api(queue_).clFinish(queue_);  // The program's next kernels must not meet half of the copies.
    throw;
  }
  thread_ = std::thread([this] { drain(); });
}

DeviceCopy::~DeviceCopy() {
  stopping_ = true;
  ring_.for_worker.wake_sleepers();
  thread_.join();
}

void DeviceCopy::copy(const wire::CopyOnDevice& request, RealContext& context, Objects& objects) {
  const cl_icd_dispatch& cl = context.cl();
  for (const wire::CopyOnDevice::Source& source : request.sources) {
    const std::size_t end = source.position + source.bytes;
    if (slabs_.empty() || end - slabs_.back().position > kSlabBytes) slabs_.push_back({source.position});
    slabs_.back().bytes = end - slabs_.back().position;
  }
  auto source = request.sources.begin();
  for (Slab& slab : slabs_) {
    slab.buffer =
        create(cl.clCreateBuffer, context.handle(), CL_MEM_READ_WRITE, slab.bytes + 2 * kSlabMargin, nullptr);
    for (; source != request.sources.end() && source->position < slab.end(); ++source) {
      constexpr state::Size3 kCorner{};
      cl_mem from = objects.memory(source->object);
      const std::size_t offset = kSlabMargin + source->position - slab.position;
      check(source->image_extent
                ? cl.clEnqueueCopyImageToBuffer(queue_, from, slab.buffer.get(), kCorner.data(),
                                                source->image_extent->data(), offset, 0, nullptr, nullptr)
                : cl.clEnqueueCopyBuffer(queue_, from, slab.buffer.get(), 0, offset, source->bytes, 0,
                                         nullptr, nullptr));
    }
  }
  check(cl.clFinish(queue_));
}

// The event is that of the chunk's last read.
Real<cl_event> DeviceCopy::start_reading(std::size_t chunk) {
  const std::size_t first = chunk * block_bytes_;
  const std::size_t last = first + block_bytes_;
  Real<cl_event> done;
  for (auto slab = std::ranges::upper_bound(slabs_, first, {}, &Slab::end);
       slab != slabs_.end() && slab->position < last; ++slab) {
    const std::size_t start = std::max(first, slab->position);
    cl_event event = nullptr;
    check(api(queue_).clEnqueueReadBuffer(
        queue_, slab->buffer.get(), CL_FALSE, kSlabMargin + start - slab->position,
        std::min(last, slab->end()) - start, blocks_[chunk % blocks_.size()] + (start - first), 0, nullptr,
        &event));
    done.reset(event);
  }
  check(api(queue_).clFlush(queue_));
  return done;
}

// One read at a time: NVIDIA's copy engine serves the program's transfers only when this queue is empty. And
// it polls, because a driver may hold a lock that launches need for as long as a call blocks.
void DeviceCopy::drain() {
  prctl(PR_SET_TIMERSLACK, 1000);
  const std::size_t chunks = (slabs_.back().end() + block_bytes_ - 1) / block_bytes_;
  try {
    for (std::size_t chunk = 0; chunk < chunks; ++chunk) {
      const auto can_go_on = [&] { return stopping_ || chunk - ring_.emptied < blocks_.size(); };
      while (!can_go_on()) ring_.for_worker.sleep_unless(can_go_on, std::chrono::milliseconds(10));
      if (stopping_) break;
      const Real<cl_event> read = start_reading(chunk);
      while (status_of(read.get()) > CL_COMPLETE) std::this_thread::sleep_for(kDrainPollInterval);
      check(status_of(read.get()));
      ++ring_.filled;
      ring_.for_client.ring();
    }
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the client finds chunks missing.
  }
  api(queue_).clFinish(queue_);
  ring_.ended = 1;
  ring_.for_client.ring();
}

}  // namespace bulkhead::worker
