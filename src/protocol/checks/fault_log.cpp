#include "protocol/checks/fault_log.h"

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <utility>

namespace bulkhead::checks {

namespace {

template <typename Measure>
const FaultLog::Record& highest(const FaultLog& log, std::size_t place, const Measure& measure) {
  const FaultLog::Record* best = &log.first_records.at(place);
  for (const FaultLog::Record& other :
       std::span(log.candidates).first(std::min<std::size_t>(log.candidates_used, FaultLog::kCandidates))) {
    if (other.key == best->key && other.launch == best->launch && measure(other) > measure(*best))
      best = &other;
  }
  return *best;
}

}  // namespace

const FaultLog::Record& FaultLog::nearest(std::size_t place) const {
  return highest(*this, place, std::mem_fn(&Record::rank));
}

const FaultLog::Record& FaultLog::most_harmful(std::size_t place) const {
  constexpr std::uint64_t kBitsInStride = 12;
  const Record& near = nearest(place);
  const Record& far =
      highest(*this, place, [](const Record& record) { return std::pair(record.reach, record.rank); });
  const auto bits_in_count = static_cast<std::uint64_t>(std::bit_width(places.at(place).count));
  return far.reach > std::max(near.reach, bits_in_count + kBitsInStride) ? far : near;
}

}  // namespace bulkhead::checks
