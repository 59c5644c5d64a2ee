#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>

#include "base/settings/settings.h"
#include "base/state/blob.h"
#include "client/recovery/spill_file.h"
#include "client/recovery/spill_slabs.h"

namespace bulkhead::recovery {

// Allocates the blobs of one context's journal: in memory, within --journal-budget and the process's limit,
// and otherwise on disk. Any thread may allocate.
class BlobStore {
 public:
  enum class Room : std::uint8_t { kInMemory, kOnDisk, kNone };

  explicit BlobStore(const settings::Settings& settings);
  BlobStore(const BlobStore&) = delete;
  BlobStore& operator=(const BlobStore&) = delete;
  ~BlobStore();

  // Throws std::exception, whose text says why there is no room.
  std::shared_ptr<state::Blob> allocate(std::size_t bytes);
  // Nothing will write it again.
  static void seal(const std::shared_ptr<const state::Blob>& blob);
  Room room_for(std::size_t bytes) const;
  // The memory that it may take, as last measured. Measuring takes a while, so a small budget is assumed
  // until the journal is large enough for the real one to matter.
  std::size_t budget() const { return known_budget_; }
  std::size_t measure_budget();
  // What the journal holds besides blobs, which counts against the budget too.
  void note_overhead(std::size_t bytes);
  // The memory that cannot go to disk.
  std::size_t heap_bytes() const { return totals_->on_heap + overhead_; }

  std::size_t bytes_in_memory() const { return heap_bytes() + totals_->in_blocks; }

 private:
  // The memory that the store's blobs take. They share this, because they may outlive the store.
  struct Totals {
    std::atomic<std::size_t> on_heap{0};
    std::atomic<std::size_t> in_blocks{0};
  };

  bool is_within_budget(std::size_t more) const { return bytes_in_memory() + more <= budget_; }
  std::shared_ptr<state::Blob> counted(std::shared_ptr<char> data, std::size_t bytes,
                                       std::atomic<std::size_t> Totals::*total, std::size_t size);
  std::shared_ptr<state::Blob> on_disk(std::size_t bytes, SpillFile::Reason reason);
  bool may_spill(SpillFile::Reason reason) const;

  const std::size_t budget_;
  std::size_t known_budget_;
  const bool at_any_cost_;
  const std::shared_ptr<Totals> totals_ = std::make_shared<Totals>();
  std::atomic<std::size_t> overhead_{0};
  std::size_t heap_reported_ = 0;  // To BlobMemory.
  const std::shared_ptr<SpillSlabs> slabs_ = std::make_shared<SpillSlabs>();
};

}  // namespace bulkhead::recovery
