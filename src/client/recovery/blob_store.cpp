#include "client/recovery/blob_store.h"

#include <sys/mman.h>

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <stdexcept>
#include <utility>

#include "base/settings/settings.h"
#include "base/state/blob.h"
#include "client/recovery/blob_memory.h"
#include "client/recovery/memory_limit.h"
#include "client/recovery/spill_file.h"
#include "client/recovery/spill_slabs.h"

namespace bulkhead::recovery {
namespace {

using Reason = SpillFile::Reason;

constexpr std::size_t kSmallestSpill = std::size_t{4} << 10;
constexpr std::size_t kFirstBudget = std::size_t{4} << 20;
constexpr std::size_t kHeapReportingStep = std::size_t{1} << 20;

// The deleter of a blob that lies in a file. Its type is how seal() recognises such a blob.
struct OnDisk {
  void operator()(const state::Blob* blob) const { delete blob; }
};

}  // namespace

BlobStore::BlobStore(const settings::Settings& settings)
    : budget_(settings.journal_budget.value_or(SIZE_MAX)),
      known_budget_(std::min(kFirstBudget, budget_)),
      at_any_cost_(settings.recover == settings::Recover::kAlways) {}

BlobStore::~BlobStore() {
  if (heap_reported_ != 0) BlobMemory::instance().count_heap(heap_reported_, 0);
}

std::shared_ptr<state::Blob> BlobStore::counted(std::shared_ptr<char> data, std::size_t bytes,
                                                std::atomic<std::size_t> Totals::*total, std::size_t size) {
  using enum state::Blob::Backing;
  auto blob = std::make_unique<state::Blob>(std::move(data), bytes,
                                            total == &Totals::in_blocks ? kAnonymousPages : kAny);
  *totals_.*total += size;
  return {blob.release(), [totals = totals_, total, size](const state::Blob* gone) {
            *totals.*total -= size;
            delete gone;
          }};
}

std::shared_ptr<state::Blob> BlobStore::allocate(std::size_t bytes) {
  const bool is_small = bytes < BlobMemory::kSmallestBlock;
  const std::size_t size = is_small ? bytes : BlobMemory::size_class(bytes);
  if (bytes >= kSmallestSpill && !is_within_budget(size)) return on_disk(bytes, Reason::kOverBudget);
  if (!is_small) {
    BlobMemory& memory = BlobMemory::instance();
    if (std::shared_ptr<char> block = memory.take(bytes, budget_))
      return counted(std::move(block), bytes, &Totals::in_blocks, size);
    if (memory.room() < size) return on_disk(bytes, Reason::kShortOfMemory);
  }
  return counted({new char[bytes], std::default_delete<char[]>()}, bytes, &Totals::on_heap,
                 bytes);  // NOLINT(modernize-avoid-c-arrays)
}

bool BlobStore::may_spill(Reason reason) const {
  return at_any_cost_ || reason == Reason::kOverBudget || !fixed_memory_limit();
}

std::shared_ptr<state::Blob> BlobStore::on_disk(std::size_t bytes, Reason reason) {
  if (!may_spill(reason)) throw std::runtime_error("files would count against the job's limit too");
  if (bytes >= SpillSlabs::kLargestFile / 2)
    return {new state::Blob(SpillFile::map(bytes, reason), bytes, state::Blob::Backing::kNewFile), OnDisk()};
  return {new state::Blob(slabs_->take(BlobMemory::size_class(bytes), reason), bytes), OnDisk()};
}

void BlobStore::seal(const std::shared_ptr<const state::Blob>& blob) {
  if (std::get_deleter<OnDisk>(blob) != nullptr) {
    // The pages stay in the file, and no longer count as the process's.
    madvise(blob->data(), blob->size(), MADV_DONTNEED);
  } else if (blob->size() >= BlobMemory::kSmallestBlock) {
    BlobMemory::instance().seal(blob->data());
  }
}

BlobStore::Room BlobStore::room_for(std::size_t bytes) const {
  const Reason reason = is_within_budget(bytes) ? Reason::kShortOfMemory : Reason::kOverBudget;
  if (bytes < kSmallestSpill) return Room::kInMemory;
  if (BlobMemory::instance().is_critical()) return Room::kNone;
  const std::size_t in_memory = reason == Reason::kOverBudget ? 0
                                : bytes < kHeapReportingStep  ? bytes
                                                              : BlobMemory::instance().room();
  if (in_memory >= bytes) return Room::kInMemory;
  return may_spill(reason) && SpillFile::has_room_for(bytes - in_memory, reason) ? Room::kOnDisk
                                                                                 : Room::kNone;
}

std::size_t BlobStore::measure_budget() {
  return known_budget_ = std::min(budget_, BlobMemory::instance().limit());
}

void BlobStore::note_overhead(std::size_t bytes) {
  overhead_.store(bytes, std::memory_order_relaxed);
  const std::size_t heap = heap_bytes() / kHeapReportingStep * kHeapReportingStep;
  if (heap != heap_reported_) BlobMemory::instance().count_heap(std::exchange(heap_reported_, heap), heap);
}

}  // namespace bulkhead::recovery
