#include "protocol/checks/fault_log.h"

#include <fmt/format.h>
#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include "base/report/finding.h"
#include "protocol/checks/analysis.h"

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

std::string origin_of(const FaultLog::Record& record, const Analysis& analysis) {
  if (record.cause == 0 || record.cause > analysis.sites.size()) return "";
  const Site& site = analysis.sites[record.cause - 1];
  if (site.role != Site::Role::kNanOrigin) return "";
  const auto shown = [&](std::size_t index) { return fmt::format("{:.4g}", record.operands.at(index)); };
  return fmt::format("{} at {}:{}", fmt::format(fmt::runtime(site.operation), shown(0), shown(1)),
                     site.place.file, site.place.line);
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

std::optional<report::Finding> interpret(const FaultLog::Record& record, const Analysis& analysis,
                                         std::size_t dimensions) {
  using report::Defect;
  constexpr std::uint64_t kNearNull = 65536;
  if (record.key - analysis.first_key >= analysis.sites.size() || record.object >= analysis.objects.size())
    return std::nullopt;
  const Site& site = analysis.sites[record.key - analysis.first_key];
  const Object& object = analysis.objects[record.object];
  report::Finding access{
      .one = {.place = site.place,
              .access = site.is_write ? "write" : "read",
              .argument = object.name,
              .work_item = {record.work_item.begin(), record.work_item.begin() + dimensions},
              .work_group = {record.work_group.begin(), record.work_group.begin() + dimensions}},
      .memory = object.memory.empty() ? site.memory : object.memory,
      .element_size = 1,
      .int_index = site.int_index};
  const bool is_known = record.object != Object::kUnknown;
  if (site.role != Site::Role::kBounds) {
    access.defect = site.role == Site::Role::kInit ? Defect::kUninitialized : Defect::kNan;
    access.origin = origin_of(record, analysis);
  } else if (is_known && record.size == 0) {
    access.defect = Defect::kNullPointer;
    return access;
  } else if (record.cause != 0) {
    access.defect = Defect::kMisaligned;
  } else if (!is_known && record.offset < kNearNull && site.memory != "local") {
    access.defect = Defect::kNullPointer;
  }
  if (is_known) access.locate(static_cast<std::int64_t>(record.offset), record.size, object.element_size);
  return access;
}

}  // namespace bulkhead::checks
