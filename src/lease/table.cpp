#include "lease/table.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <climits>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <ctime>
#include <optional>
#include <stdexcept>
#include <string_view>
#include <thread>
#include <tuple>
#include <vector>

#include "base/os/fd.h"
#include "base/os/lock.h"
#include "lease/folder.h"
#include "lease/record.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace bulkhead::lease {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t kMostSlots = 8192;
constexpr std::uint32_t kTableFormat = 0x424c4b01;

struct TableHeader {
  std::uint32_t changes = 0;  // First, for the futex.
  std::uint32_t format = kTableFormat;
  std::uint64_t last_ticket = 0;
};

off_t offset_of(std::size_t slot) { return static_cast<off_t>((slot + 1) * sizeof(Record)); }

bool lock_byte(int fd, off_t byte) {
  if (os::try_lock(fd, os::LockKind::kExclusive, byte)) return true;
  if (!os::is_contention(errno)) os::throw_errno("cannot lock the lease table");
  return false;
}

// A length of zero runs to the end.
bool locked_by_another(int fd, off_t start, off_t length) {
  struct flock range = {.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = start, .l_len = length};
  if (fcntl(fd, F_OFD_GETLK, &range) != 0) os::throw_errno("cannot read the lease table's locks");
  return range.l_type != F_UNLCK;
}

template <typename Value>
bool read_at(int fd, off_t offset, Value& value) {
  return pread(fd, &value, sizeof value, offset) == sizeof value;
}

template <typename Value>
void write_at(int fd, off_t offset, const Value& value) {
  errno = ENOSPC;  // A short write sets no errno, and means that the disk is full.
  if (pwrite(fd, &value, sizeof value, offset) != sizeof value)
    os::throw_errno("cannot write the lease table");
}

TableHeader header_of(int fd) {
  TableHeader header;
  return read_at(fd, 0, header) ? header : TableHeader();
}

}  // namespace

Resource resource_named(std::string_view name) { return XXH3_64bits(name.data(), name.size()); }

// Polls, because a blocking lock could not time out if its holder were stopped.
Table::Lock::Lock(const Table& table) : fd_(table.fd()) {
  std::chrono::microseconds slept{};
  for (auto pause = 50us; !lock_byte(fd_, 0); pause = std::min(2 * pause, 4000us)) {
    slept += pause;
    if (slept > 30s) {
      throw std::runtime_error(
          fmt::format("a stopped process has {0} locked; continue or end it (`fuser {0}` lists candidates)",
                      table.path_));
    }
    std::this_thread::sleep_for(pause);
  }
}

Table::Lock::~Lock() { os::unlock(fd_, 0); }

Table::Table(const Folder& folder)
    : path_(folder.path() + "/" + kTableName), file_(folder.open_or_create(kTableName)) {
  if (header_of(fd()).format != kTableFormat && locked_by_another(fd(), offset_of(0), 0)) {
    throw std::runtime_error(fmt::format(
        "{} is damaged or in use by another version of Bulkhead; wait for the jobs that hold it to end",
        path_));
  }
}

std::size_t Table::slot_count() const {
  struct stat status {};
  fstat(fd(), &status);
  return std::clamp<std::size_t>(status.st_size / sizeof(Record), 1, kMostSlots + 1) - 1;
}

bool Table::removed() const {
  struct stat status {};
  return fstat(fd(), &status) == 0 && status.st_nlink == 0;
}

bool Table::is_live(std::size_t slot) const { return locked_by_another(fd(), offset_of(slot), 1); }

std::uint32_t Table::changes() const { return header_of(fd()).changes; }

std::vector<Entry> Table::entries() const {
  std::vector<Entry> entries;
  for (std::size_t slot = 0, slots = slot_count(); slot < slots; ++slot) {
    if (!is_live(slot)) continue;
    Entry entry{slot};
    if (read_at(fd(), offset_of(slot), entry.record)) entries.push_back(entry);
  }
  std::ranges::sort(entries, {}, [](const Entry& entry) { return entry.record.ticket; });
  return entries;
}

void Table::assign_ticket(const Lock& /*lock*/, Record& record) const {
  // The rank is part of the ticket, so tickets alone order the queue.
  constexpr std::uint64_t kBehindOrdinaryJobs = std::uint64_t{1} << 62U;
  TableHeader header = header_of(fd());
  header.format = kTableFormat;
  record.ticket = ++header.last_ticket + (record.preemptible_job != 0 ? kBehindOrdinaryJobs : 0);
  write_at(fd(), 0, header);
}

std::size_t Table::insert(const Lock& lock, Record& record) const {
  std::size_t slot = 0;
  while (slot < kMostSlots && is_live(slot)) ++slot;
  if (slot == kMostSlots) {
    throw std::runtime_error(fmt::format(
        "{} has its limit of {} leases and waiters; start fewer jobs at once", path_, kMostSlots));
  }
  assign_ticket(lock, record);
  write(lock, slot, record);
  if (!lock_byte(fd(), offset_of(slot))) os::throw_errno("cannot lock a lease");
  // Drops the unused slots at the end, so that readers need not scan them after a long queue has drained.
  if (slot + 1 < slot_count() && !locked_by_another(fd(), offset_of(slot + 1), 0)) {
    std::ignore = ftruncate(fd(), offset_of(slot + 1));
  }
  return slot;
}

void Table::write(const Lock& /*lock*/, std::size_t slot, const Record& record) const {
  write_at(fd(), offset_of(slot), record);
}

void Table::write_heartbeat(std::size_t slot, std::int64_t heartbeat) const {
  write_at(fd(), offset_of(slot) + static_cast<off_t>(offsetof(Record, heartbeat)), heartbeat);
}

std::uint32_t Table::count_change(const Lock& /*lock*/) const {
  TableHeader header = header_of(fd());
  ++header.changes;
  write_at(fd(), 0, header);
  return header.changes;
}

void ChangeFutex::Unmap::operator()(void* page) const { munmap(page, sizeof(TableHeader)); }

ChangeFutex::ChangeFutex(const Folder& folder) {
  void* const page =
      mmap(nullptr, sizeof(TableHeader), PROT_READ, MAP_SHARED, folder.open_or_create(kTableName).get(), 0);
  if (page == MAP_FAILED) os::throw_errno("cannot map the lease table");
  page_.reset(page);
}

void ChangeFutex::wait(std::uint32_t seen, std::optional<std::chrono::nanoseconds> timeout) const {
  const auto length = std::max(timeout.value_or(1s), 0ns);
  const timespec limit{length / 1s, (length % 1s).count()};
  const long result = syscall(SYS_futex, page_.get(), FUTEX_WAIT, seen, timeout ? &limit : nullptr);
  if (result != 0 && errno != EAGAIN && errno != ETIMEDOUT && errno != EINTR)
    std::this_thread::sleep_for(length);
}

void ChangeFutex::wake_all() const { syscall(SYS_futex, page_.get(), FUTEX_WAKE, INT_MAX); }

}  // namespace bulkhead::lease
