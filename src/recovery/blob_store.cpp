#include "recovery/blob_store.h"

#include <sys/mman.h>

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <stdexcept>
#include <utility>

#include "os/fd.h"
#include "os/mapping.h"
#include "os/mutex.h"
#include "recovery/blob_memory.h"
#include "recovery/memory_limit.h"
#include "recovery/spill_file.h"
#include "settings/settings.h"
#include "state/blob.h"

namespace bulkhead::recovery {
namespace {

using Reason = SpillFile::Reason;

constexpr std::size_t kSmallestSpill = std::size_t{4} << 10;
// Smaller blobs share a file, since a process may have only so many mappings.
constexpr std::size_t kSharedFileBytes = std::size_t{16} << 20;
constexpr std::size_t kHeapReportingStep = std::size_t{1} << 20;

std::shared_ptr<char> map_spill_file(std::size_t bytes, Reason reason) {
  struct MappedFile {
    MappedFile(std::size_t size, Reason why)
        : file(size, why), mapping(os::Mapping::shared(os::Fd(std::move(file.descriptor())), size)) {}
    SpillFile file;
    os::Mapping mapping;
  };
  const auto mapped = std::make_shared<MappedFile>(bytes, reason);
  return {mapped, mapped->mapping.data()};
}

// So that seal() can tell a blob in a file.
struct OnDisk {
  void operator()(const state::Blob* blob) const { delete blob; }
};

}  // namespace

BlobStore::BlobStore(const settings::Settings& settings)
    : budget_(settings.journal_budget.value_or(SIZE_MAX)),
      at_any_cost_(settings.recover == settings::Recover::kAlways) {}

BlobStore::~BlobStore() {
  if (heap_reported_ != 0) BlobMemory::instance().count_heap(heap_reported_, 0);
}

std::shared_ptr<state::Blob> BlobStore::counted(std::shared_ptr<char> data, std::size_t bytes,
                                                std::atomic<std::size_t> Totals::*total, std::size_t size) {
  auto blob = std::make_unique<state::Blob>(std::move(data), bytes);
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
  if (bytes >= kSharedFileBytes / 2) return {new state::Blob(map_spill_file(bytes, reason), bytes), OnDisk()};
  const os::MutexLock lock(mutex_);
  std::shared_ptr<char> file = shared_file_.lock();
  if (!file || shared_file_used_ + bytes > kSharedFileBytes) {
    shared_file_ = file = map_spill_file(kSharedFileBytes, reason);
    shared_file_used_ = 0;
  }
  char* const start = file.get() + std::exchange(shared_file_used_, shared_file_used_ + bytes);
  return {new state::Blob({file, start}, bytes), OnDisk()};
}

void BlobStore::seal(const std::shared_ptr<const state::Blob>& blob) {
  if (std::get_deleter<OnDisk>(blob) != nullptr) {
    // The pages stay in the file, and no longer count as the process's.
    const std::size_t lead = reinterpret_cast<std::uintptr_t>(blob->data()) % os::page_size();
    madvise(blob->data() - lead, lead + blob->size(), MADV_DONTNEED);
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

std::size_t BlobStore::budget() const { return std::min(budget_, BlobMemory::instance().limit()); }

void BlobStore::note_overhead(std::size_t bytes) {
  overhead_.store(bytes, std::memory_order_relaxed);
  const std::size_t heap = heap_bytes() / kHeapReportingStep * kHeapReportingStep;
  if (heap != heap_reported_) BlobMemory::instance().count_heap(std::exchange(heap_reported_, heap), heap);
}

}  // namespace bulkhead::recovery
