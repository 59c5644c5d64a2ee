#include "lease/demand.h"
#include <cstdint>
#include <string>
#include <vector>

#include "lease/holder.h"
#include "lease/lease.h"
#include "lease/policy.h"
#include "lease/table.h"

namespace bulkhead::lease {

Demand::View Demand::look() const {
  View view{table_.changes()};
  const std::vector<Entry> entries = table_.entries();
  const std::int64_t now = monotonic_milliseconds();
  for (const auto& [slot, record] : entries) {
    view.has_waiters |= record.holding == 0;
    if (record.holding != 0 && is_wanted(record, entries, now)) view.wanted.push_back(record.ticket);
  }
  return view;
}

void Demand::answer_staying(const View& view, Ticket ticket, const std::string& reason) const {
  update_record(folder_, ticket, [&](Record& record) {
    record.answer = {.to_change = view.change};
    record.answer.reason.assign(reason);
  });
}

void Demand::answer_leaving(Ticket ticket) const {
  update_record(folder_, ticket, [](Record& record) { record.answer = {.leaving = 1}; });
}

}  // namespace bulkhead::lease
