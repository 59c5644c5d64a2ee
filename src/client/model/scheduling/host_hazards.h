#pragma once

#include <cstddef>
#include <map>
#include <string_view>
#include <vector>

#include "client/model/objects/memory.h"
#include "client/model/scheduling/command.h"
#include "client/model/scheduling/transfer.h"

namespace bulkhead::model {

// Orders transfers that touch the same host memory. A read ends with a copy in the client, which the driver
// knows nothing of. So a later transfer on that memory must wait for the read to finish, and not just to be
// sent.
class HostHazards {
 public:
  void add(Command& command);
  void remove(const Command& command);
  // May say yes in vain, which only costs some overlap.
  bool must_wait(const Transfer& transfer) const { return may_be_written(transfer.range_to_wait_for()); }
  bool has_pending_reads() const { return !pending_reads_.empty(); }
  bool may_be_written(std::string_view range) const;
  // The unfinished commands that use a root with a host pointer, or move bytes to or from that memory.
  std::vector<Command*> users_of_host_pointer(const Memory& root) const;

 private:
  bool overlaps_pending_read(std::string_view range) const;

  // The host memory that unfinished reads will write, as first address and size.
  std::multimap<const char*, std::size_t> pending_reads_;
  std::size_t longest_pending_read_ = 0;
  HostUsers host_users_;
  std::size_t host_actions_ = 0;  // Unfinished commands that end by writing host memory unknown to us.
};

}  // namespace bulkhead::model
