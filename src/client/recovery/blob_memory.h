#pragma once

#include <atomic>
#include <cstddef>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <vector>

#include "base/os/clock.h"
#include "base/os/mapping.h"
#include "base/os/mutex.h"
#include "base/os/thread.h"
#include "client/recovery/memory_limit.h"
#include "client/recovery/spill_file.h"

namespace bulkhead::recovery {

// Provides the memory for all of the process's journals, within what the job can spare. It recycles large
// blocks, because fresh pages cost more than the copy that fills them. Once it holds more than a little, a
// thread watches the job's memory, and gives some back when it runs short: first idle blocks, then by moving
// data to disk, and last by having the journals emptied.
//
// Any thread may use it.
class BlobMemory {
 public:
  static constexpr std::size_t kSmallestBlock = std::size_t{64} << 10;

  static BlobMemory& instance() { return os::per_process<BlobMemory>(); }
  // What a request for `bytes` takes.
  static std::size_t size_class(std::size_t bytes);

  // Null past the limit, or when there are too many blocks. Idle blocks are kept only while all blocks
  // together stay under `ceiling`.
  std::shared_ptr<char> take(std::size_t bytes, std::size_t ceiling);
  // Nothing will write the block that starts here again, so it may be moved to disk.
  void seal(const char* data);
  // What the journals hold on the heap has changed.
  void count_heap(std::size_t before, std::size_t after);

  std::size_t limit();
  // How much more take() would give now.
  std::size_t room();
  bool is_critical() const { return is_critical_.load(std::memory_order_relaxed); }
  // `give_back` is called again and again while memory is critical, with no lock held.
  void subscribe(std::weak_ptr<std::function<void()>> give_back);

 private:
  struct Block {
    os::Mapping mapping;
    std::shared_ptr<SpillFile> file;  // Once it has begun to move there.
    std::size_t bytes_in_memory = 0;
  };
  struct UsedBlock {
    std::weak_ptr<Block> block;
    std::size_t size = 0;
    bool may_spill = false;
  };
  struct IdleBlock {
    os::Mapping mapping;
    os::Clock::time_point since;
  };

  std::size_t held() const REQUIRES(mutex_) { return in_use_ + idle_bytes_; }
  void measure() REQUIRES(mutex_);
  void measure_if_stale() REQUIRES(mutex_);
  os::Mapping take_idle(std::size_t size) REQUIRES(mutex_);
  void drop_idle(std::size_t most_held, os::Clock::time_point before = {}) REQUIRES(mutex_);
  void take_back(Block& block);
  void start_watching() REQUIRES(mutex_);
  void watch();
  void spill_excess();
  void spill(const std::weak_ptr<Block>& weak, std::size_t size);

  os::Mutex mutex_;
  std::map<const char*, UsedBlock> used_ GUARDED_BY(mutex_);
  std::list<IdleBlock> idle_ GUARDED_BY(mutex_);  // Oldest first.
  std::size_t in_use_ GUARDED_BY(mutex_) = 0;     // With the heap.
  std::size_t most_in_use_ GUARDED_BY(mutex_) = 0;
  std::size_t idle_bytes_ GUARDED_BY(mutex_) = 0;
  MemoryLimit limit_ GUARDED_BY(mutex_);
  os::Clock::time_point stale_at_ GUARDED_BY(mutex_);
  os::Clock::time_point next_spill_ GUARDED_BY(mutex_);
  bool is_watching_ GUARDED_BY(mutex_) = false;
  std::atomic<bool> is_critical_{false};
  std::vector<std::weak_ptr<std::function<void()>>> subscribers_ GUARDED_BY(mutex_);
};

}  // namespace bulkhead::recovery
