#include "client/model/scheduling/host_hazards.h"

#include <algorithm>
#include <cstdint>
#include <string_view>
#include <vector>
#include "client/model/objects/memory.h"
#include "client/model/scheduling/command.h"
#include "client/model/scheduling/transfer.h"

namespace bulkhead::model {

void HostHazards::add(Command& command) {
  if (command.desc_.on_complete) ++host_actions_;
  command.desc_.for_each_memory([&](const Memory& memory) {
    if (const char* const first = memory.root().description().host_pointer)
      command.host_access_.of_host_pointers.push_back(host_users_.emplace(first, &command));
  });
  const Transfer* transfer = command.transfer();
  if (transfer == nullptr) return;
  command.host_access_.must_wait = must_wait(*transfer);
  const std::string_view range = transfer->host_range();
  if (range.empty()) return;
  command.host_access_.as_transfer = host_users_.emplace(range.data(), &command);
  if (!transfer->to_host()) return;
  command.host_access_.pending_read = pending_reads_.emplace(range.data(), range.size());
  longest_pending_read_ = std::max(longest_pending_read_, range.size());
}

void HostHazards::remove(const Command& command) {
  if (command.desc_.on_complete) --host_actions_;
  if (command.host_access_.pending_read) pending_reads_.erase(*command.host_access_.pending_read);
  if (pending_reads_.empty()) longest_pending_read_ = 0;
  if (command.host_access_.as_transfer) host_users_.erase(*command.host_access_.as_transfer);
  for (const HostUsers::iterator& use : command.host_access_.of_host_pointers) host_users_.erase(use);
}

std::vector<Command*> HostHazards::users_of_host_pointer(const Memory& root) const {
  const char* const first = root.description().host_pointer;
  std::vector<Command*> users;
  for (auto use = host_users_.lower_bound(first); use != host_users_.end() && root.holds_on_host(use->first);
       ++use)
    users.push_back(use->second);
  return users;
}

bool HostHazards::may_be_written(std::string_view range) const {
  return !range.empty() && (host_actions_ != 0 || overlaps_pending_read(range));
}

bool HostHazards::overlaps_pending_read(std::string_view range) const {
  constexpr int kMostLooks = 16;
  const auto address = [](const char* pointer) { return reinterpret_cast<std::uintptr_t>(pointer); };
  auto read = pending_reads_.lower_bound(range.data() + range.size());
  for (int looks = 0; read != pending_reads_.begin(); ++looks) {
    --read;
    if (address(read->first) + longest_pending_read_ <= address(range.data())) return false;
    if (address(read->first) + read->second > address(range.data()) || looks == kMostLooks) return true;
  }
  return false;
}

}  // namespace bulkhead::model
