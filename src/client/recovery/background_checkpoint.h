#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <future>
#include <memory>
#include <vector>

#include "base/os/clock.h"
#include "base/state/context.h"
#include "client/model/runtime/runtime.h"
#include "client/recovery/blob_store.h"
#include "client/supervisor/connection.h"
#include "client/supervisor/staging.h"
#include "protocol/wire/drain_ring.h"
#include "protocol/wire/requests.h"

namespace bulkhead::recovery {

// Takes a checkpoint while the program goes on. The worker copies the changed objects on the device, and then
// a thread here drains that copy into blobs.
//
// All members are for the holder of the context's lock. It must be destroyed before the context leaves its
// worker.
class BackgroundCheckpoint {
 public:
  // The context must be quiet. Throws WorkerFailed, or another std::exception if no copy can be made.
  BackgroundCheckpoint(model::Runtime& runtime, BlobStore& store);
  BackgroundCheckpoint(const BackgroundCheckpoint&) = delete;
  BackgroundCheckpoint& operator=(const BackgroundCheckpoint&) = delete;
  // Waits until the worker has released the copy, which a driver may put off while kernels run.
  ~BackgroundCheckpoint();

  // The service thread is woken when this comes true.
  bool has_ended() const { return has_ended_; }
  // Has it end soon, and free its blobs. This does not wait.
  void cancel();

  // These are for after it has ended.

  // The context as it was at the start, or null if that could not be saved. The context must be quiet again,
  // which shows that no faulting kernel has run beside the copy.
  std::shared_ptr<const state::Context> take_result();
  // Whether the worker gave the copy up, as it does when the program wants the memory.
  bool gave_way() const { return gave_way_; }
  os::Clock::duration drain_time() const { return drain_time_; }

 private:
  // An object whose contents are still to be drained from the copy.
  struct Unsaved {
    std::size_t index = 0;     // In the context's objects.
    std::size_t position = 0;  // In the stream.
    std::uint64_t version = 0;
  };

  wire::CopyOnDevice list_objects();
  void make_ring(wire::CopyOnDevice& request);
  void drop_copy() noexcept;
  void drain() noexcept;
  bool save(const Unsaved& unsaved);
  bool await_chunk(std::size_t chunk);

  model::Runtime& runtime_;
  supervisor::Connection& connection_;
  BlobStore& store_;
  state::Context context_;
  std::vector<Unsaved> unsaved_;
  supervisor::Staging::Block ring_memory_;
  wire::DrainRing* ring_ = nullptr;
  std::vector<supervisor::Staging::Block> blocks_;
  std::size_t block_bytes_ = 0;
  std::atomic<bool> is_cancelled_{false};
  std::atomic<bool> has_ended_{false};
  std::future<void> thread_done_;
  bool is_whole_ = false;
  bool gave_way_ = false;
  os::Clock::duration drain_time_{};
};

}  // namespace bulkhead::recovery
