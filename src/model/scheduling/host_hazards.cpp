#include "model/scheduling/host_hazards.h"

#include <algorithm>
#include <cstdint>
#include <string_view>
#include "model/scheduling/command.h"
#include "model/scheduling/transfer.h"

namespace bulkhead::model {

void HostHazards::add(Command& command) {
  if (command.desc_.on_complete) ++host_actions_;
  const Transfer* transfer = command.transfer();
  if (transfer == nullptr) return;
  command.host_access_.must_wait = must_wait(*transfer);
  const std::string_view range = transfer->host_range();
  if (!transfer->to_host() || range.empty()) return;
  command.host_access_.pending_read = pending_reads_.emplace(range.data(), range.size());
  longest_pending_read_ = std::max(longest_pending_read_, range.size());
}

void HostHazards::remove(const Command& command) {
  if (command.desc_.on_complete) --host_actions_;
  if (command.host_access_.pending_read) pending_reads_.erase(*command.host_access_.pending_read);
  if (pending_reads_.empty()) longest_pending_read_ = 0;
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
