#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "lease/lease.h"
#include "lease/table.h"

namespace bulkhead::lease {

// Lets the holder of a lease see whether anyone waits for it, and answer them. Thread-safe.
class Demand {
 public:
  struct View {
    std::uint32_t change = 0;
    bool has_waiters = false;
    std::vector<Ticket> wanted;  // Every lease on the node that someone waits for.
  };

  explicit Demand(const std::string& folder) : folder_(folder), table_(folder_), futex_(folder_) {}

  // False if the program has closed one of this object's descriptors.
  bool is_open() const { return folder_.is_open() && table_.fd() >= 0; }

  View look() const;

  // Blocks until the table has changed since `view` was taken, which may mean a new waiter.
  void wait(const View& view, std::optional<std::chrono::nanoseconds> timeout) const {
    futex_.wait(view.change, timeout);
  }

  // Tells waiters that the holder keeps the lease. They show `reason` after "which stays because", and those
  // whose time has run out give up.
  void answer_staying(const View& view, Ticket ticket, const std::string& reason) const;
  void answer_leaving(Ticket ticket) const;

 private:
  Folder folder_;
  Table table_;
  ChangeFutex futex_;
};

}  // namespace bulkhead::lease
