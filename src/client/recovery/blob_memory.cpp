#include "client/recovery/blob_memory.h"

#include <unistd.h>

#include <algorithm>
#include <bit>
#include <chrono>
#include <cstddef>
#include <exception>
#include <functional>
#include <iterator>
#include <memory>
#include <new>
#include <thread>
#include <utility>

#include "base/os/clock.h"
#include "base/os/fd.h"
#include "base/os/mapping.h"
#include "base/os/mutex.h"
#include "base/os/thread.h"
#include "base/os/toggles.h"
#include "client/recovery/memory_limit.h"
#include "client/recovery/spill_file.h"

namespace bulkhead::recovery {
namespace {

// Less than this is no threat to any job.
constexpr std::size_t kWorthWatching = std::size_t{4} << 20;
// A process may have only 65,530 mappings.
constexpr std::size_t kMostBlocks = 4096;
constexpr std::chrono::seconds kLongestIdle{10};
constexpr std::size_t kSpillChunk = std::size_t{16} << 20;

}  // namespace

std::size_t BlobMemory::size_class(std::size_t bytes) {
  const std::size_t step = std::max(std::bit_floor(bytes) / 8, os::page_size());
  return (bytes + step - 1) / step * step;
}

void BlobMemory::measure() {
  limit_ = MemoryLimit::measure(held());
  stale_at_ = os::Clock::now() + limit_.valid_for;
  is_critical_ = limit_.is_critical && held() >= kWorthWatching;
}

void BlobMemory::measure_if_stale() {
  if (os::Clock::now() >= stale_at_) measure();
}

std::size_t BlobMemory::limit() {
  const os::MutexLock lock(mutex_);
  measure_if_stale();
  return std::max(limit_.bytes, kWorthWatching);
}

std::size_t BlobMemory::room() {
  const std::size_t most = limit();
  const os::MutexLock lock(mutex_);
  return most - std::min(most, in_use_);
}

os::Mapping BlobMemory::take_idle(std::size_t size) {
  // The latest is the most likely to be in the cache.
  const auto found = std::find_if(idle_.rbegin(), idle_.rend(),
                                  [&](const IdleBlock& idle) { return idle.mapping.size() == size; });
  if (found == idle_.rend()) return {};
  os::Mapping mapping = std::move(found->mapping);
  idle_.erase(std::next(found).base());
  idle_bytes_ -= size;
  mapping.prefer_huge_pages();  // It may have held a sparse buffer.
  return mapping;
}

void BlobMemory::drop_idle(std::size_t most_held, os::Clock::time_point before) {
  for (; !idle_.empty() && (held() > most_held || idle_.front().since < before); idle_.pop_front())
    idle_bytes_ -= idle_.front().mapping.size();
}

std::shared_ptr<char> BlobMemory::take(std::size_t bytes, std::size_t ceiling) {
  const std::size_t size = size_class(bytes);
  const std::shared_ptr<Block> block(new Block,
                                     [this](Block* gone) { take_back(*std::unique_ptr<Block>(gone)); });
  const os::MutexLock lock(mutex_);
  os::Mapping mapping = take_idle(size);
  if (mapping.data() == nullptr) {
    if (held() + size > kWorthWatching) measure_if_stale();
    const std::size_t most = std::max(limit_.bytes, kWorthWatching);
    if (in_use_ + size > most) return nullptr;
    most_in_use_ = std::max(most_in_use_, in_use_ + size);
    drop_idle(std::max(std::min({most, ceiling, most_in_use_ + most_in_use_ / 4}), size) - size);
    if (used_.size() + idle_.size() >= kMostBlocks) drop_idle(0);
    if (used_.size() >= kMostBlocks) return nullptr;
    mapping = os::Mapping::for_bulk_data(size);
  }
  used_.emplace(mapping.data(), UsedBlock{block, size});
  *block = {std::move(mapping), nullptr, size};
  in_use_ += size;
  start_watching();
  return {block, block->mapping.data()};
}

void BlobMemory::take_back(Block& block) {
  const os::MutexLock lock(mutex_);
  used_.erase(block.mapping.data());
  in_use_ -= block.bytes_in_memory;
  const std::size_t size = block.bytes_in_memory;
  if (size == 0 || block.file || is_critical_ || !os::is_on("recycled-blobs")) return;
  try {
    idle_.push_back({std::move(block.mapping), os::Clock::now()});
    idle_bytes_ += size;
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): it is unmapped.
  }
}

void BlobMemory::seal(const char* data) {
  const os::MutexLock lock(mutex_);
  const auto found = used_.find(data);
  if (found != used_.end()) found->second.may_spill = true;
}

void BlobMemory::count_heap(std::size_t before, std::size_t after) {
  const os::MutexLock lock(mutex_);
  in_use_ = in_use_ - before + after;
  if (after > before) start_watching();
}

void BlobMemory::subscribe(std::weak_ptr<std::function<void()>> give_back) {
  const os::MutexLock lock(mutex_);
  if (subscribers_.size() == subscribers_.capacity())
    std::erase_if(subscribers_, [](const auto& subscriber) { return subscriber.expired(); });
  subscribers_.push_back(std::move(give_back));
}

void BlobMemory::start_watching() {
  if (is_watching_ || held() < kWorthWatching) return;
  try {
    os::start_thread("bulkhead-memory", [this] { watch(); });
    is_watching_ = true;
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the next block tries again.
  }
}

void BlobMemory::watch() {
  for (os::Clock::duration pause{};; std::this_thread::sleep_for(pause)) {
    try {
      os::MutexLock lock(mutex_);
      measure();
      pause = limit_.valid_for;
      drop_idle(limit_.bytes, os::Clock::now() - kLongestIdle);
      if (held() < kWorthWatching) {
        is_watching_ = is_critical_ = false;
        return;
      }
      if (is_critical_) {
        const auto subscribers = subscribers_;
        lock.unlock();
        for (const auto& subscriber : subscribers) {
          if (const auto give_back = subscriber.lock()) (*give_back)();
        }
      } else if (in_use_ > limit_.bytes && os::Clock::now() >= next_spill_ && !fixed_memory_limit()) {
        // On a thread of its own, since a slow disk must not keep this one from seeing what comes next.
        os::start_thread("bulkhead-spill", [this] { spill_excess(); });
        next_spill_ = os::Clock::time_point::max();
      }
    } catch (const std::exception&) {
      pause = std::chrono::milliseconds(10);
    }
  }
}

void BlobMemory::spill_excess() {
  try {
    while (true) {
      os::MutexLock lock(mutex_);
      const auto largest = std::ranges::max_element(
          used_, {}, [](const auto& each) { return each.second.may_spill ? each.second.size : 0; });
      if (in_use_ <= limit_.bytes || largest == used_.end() || !largest->second.may_spill) break;
      const UsedBlock chosen = largest->second;
      largest->second.size = 0;  // It is not chosen again.
      lock.unlock();
      if (chosen.size == 0) break;
      spill(chosen.block, chosen.size);
    }
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the data stays in memory.
  }
  const os::MutexLock lock(mutex_);
  next_spill_ = os::Clock::now() + std::chrono::milliseconds(100);
}

// The block is not kept alive while the disk is waited for, so that its journal can be given up meanwhile.
void BlobMemory::spill(const std::weak_ptr<Block>& weak, std::size_t size) {
  const auto file = std::make_shared<SpillFile>(size, SpillFile::Reason::kShortOfMemory);
  const os::Fd descriptor = std::move(file->descriptor());
  for (std::size_t start = 0; start < size; start += kSpillChunk) {
    const std::size_t bytes = std::min(kSpillChunk, size - start);
    if (const auto block = weak.lock();
        !block || !os::write_all(descriptor.get(), {block->mapping.data() + start, bytes}))
      return;
    // Only clean pages can be taken back at once.
    if (fdatasync(descriptor.get()) != 0) return;
    const std::shared_ptr<Block> block = weak.lock();
    if (!block) return;
    block->file = file;
    block->mapping.replace_with(descriptor, start, bytes);
    const os::MutexLock lock(mutex_);
    block->bytes_in_memory -= bytes;
    in_use_ -= bytes;
  }
}

}  // namespace bulkhead::recovery
