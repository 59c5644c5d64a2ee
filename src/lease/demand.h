#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <vector>

#include "lease/lease.h"
#include "lease/table.h"

namespace bulkhead::lease {

// A holder's view of those who wait. Any thread may call any member.
class Demand {
 public:
  struct View {
    std::uint32_t change = 0;
    bool has_waiters = false;
    std::vector<Ticket> wanted;  // Every lease on the node that someone waits for.
  };

  explicit Demand(const std::string& folder) : folder_(folder), table_(folder_), bell_(folder_) {}

  // False once the program has closed one of its descriptors.
  bool is_open() const { return folder_.is_open() && table_.fd() >= 0; }

  View look() const;

  // Sleeps, with no CPU, until a waiter may have come since that view.
  void wait(const View& view, std::optional<std::chrono::nanoseconds> timeout) const {
    bell_.wait(view.change, timeout);
  }

  // Waiters show `reason` after "which stays because". Those out of time give up at this answer.
  void answer_staying(const View& view, Ticket ticket, const std::string& reason) const;
  void answer_leaving(Ticket ticket) const;

 private:
  Folder folder_;
  Table table_;
  Bell bell_;
};

}  // namespace bulkhead::lease
