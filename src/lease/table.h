#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/os/fd.h"
#include "lease/folder.h"
#include "lease/record.h"

namespace bulkhead::lease {

constexpr const char* kTableName = "leases";

struct Entry {
  std::size_t slot = 0;
  Record record;
};

// One open file description of the node's lease file: a header, then records. A record is live while some
// process has a kernel lock on its first byte, so a dead process's records need no cleaning up.
class Table {
 public:
  // Excludes other writers. Reading needs no lock, but may then meet a record that is being written.
  class Lock {
   public:
    explicit Lock(const Table& table);
    Lock(const Lock&) = delete;
    Lock& operator=(const Lock&) = delete;
    ~Lock();

   private:
    int fd_;
  };

  explicit Table(const Folder& folder);

  int fd() const { return file_.get(); }
  // The live records, in order of arrival. Omits any that was inserted through this Table.
  std::vector<Entry> entries() const;
  bool is_live(std::size_t slot) const;
  std::uint32_t changes() const;
  bool removed() const;

  // Puts the record at the end of the queue. A preemptible job's stays behind all ordinary ones.
  void assign_ticket(const Lock& lock, Record& record) const;
  // Gives the record its ticket and a slot, and makes it live for as long as this description is open.
  std::size_t insert(const Lock& lock, Record& record) const;
  void write(const Lock& lock, std::size_t slot, const Record& record) const;
  // Needs no lock, because only the waiter itself writes its heartbeat.
  void write_heartbeat(std::size_t slot, std::int64_t heartbeat) const;
  // Returns the new count.
  std::uint32_t count_change(const Lock& lock) const;

  os::Fd release() && { return std::move(file_); }

 private:
  std::size_t slot_count() const;

  std::string path_;
  os::Fd file_;
};

// A futex on the table's change count. It opens the file separately, because mapping a lease's own open file
// description would keep that lease's lock alive.
class ChangeFutex {
 public:
  explicit ChangeFutex(const Folder& folder);

  // Returns after wake_all() or the timeout, or at once if the count is no longer `seen`.
  void wait(std::uint32_t seen, std::optional<std::chrono::nanoseconds> timeout) const;
  void wake_all() const;

 private:
  struct Unmap {
    void operator()(void* page) const;
  };
  // Only the kernel reads this mapping, so a truncated file cannot raise SIGBUS.
  std::unique_ptr<void, Unmap> page_;
};

}  // namespace bulkhead::lease
