#include "base/report/finding.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/report/kind.h"
#include "base/report/report.h"

namespace bulkhead::report {
namespace {

constexpr auto kDefectNames = std::to_array<std::string_view>({"out-of-bounds",
                                                               "null-pointer",
                                                               "misaligned",
                                                               "forbidden-access",
                                                               "uninitialized-address",
                                                               "image-format",
                                                               "sampler",
                                                               "barrier-divergence",
                                                               "async-copy",
                                                               "race",
                                                               "uninitialized-branch",
                                                               "uninitialized",
                                                               "division-by-zero",
                                                               "conversion",
                                                               "nan-test",
                                                               "nan",
                                                               "unordered",
                                                               "mapped",
                                                               "source-changed",
                                                               "source-unmapped",
                                                               "unflushed"});

}  // namespace

void Finding::locate(std::int64_t offset, std::uint64_t bytes, std::uint64_t element) {
  // A wide access may begin inside and end outside: name the first element that is not there.
  if (defect == Defect::kOutOfBounds && offset >= 0)
    offset = std::max(offset, static_cast<std::int64_t>(bytes));
  const auto step = static_cast<std::int64_t>(element);
  index = offset / step - (offset % step < 0 ? 1 : 0);
  object_size = bytes;
  element_size = element;
}

std::string_view name(Defect defect) { return kDefectNames.at(static_cast<std::size_t>(defect)); }

std::optional<Defect> defect_named(std::string_view name) {
  const auto* const found = std::ranges::find(kDefectNames, name);
  if (found == kDefectNames.end()) return std::nullopt;
  return static_cast<Defect>(found - kDefectNames.begin());
}

Kind kind_of(const Finding& finding) {
  if (finding.defect < Defect::kBarrierDivergence) return Kind::kBadAccess;
  if (finding.defect <= Defect::kRace) return Kind::kRace;
  return finding.defect <= Defect::kUninitialized ? Kind::kUninitialized : Kind::kNan;
}

std::string coordinates(const std::vector<std::uint64_t>& point) {
  return point.size() == 1 ? std::to_string(point[0]) : fmt::format("({})", fmt::join(point, ", "));
}

std::string describe(const Finding& access) {
  if (!access.what.empty()) return access.what;
  const std::string& object = access.one.argument;
  const std::string subject =
      fmt::format("work-item {} {}s", coordinates(access.one.work_item), access.one.access);
  const std::string element = object.empty()
                                  ? access.memory + " memory"
                                  : fmt::format("index {} of '{}'", access.index.value_or(0), object);
  if (access.defect == Defect::kUninitialized)
    return fmt::format("{} {}, which was never written", subject, element);
  if (access.defect == Defect::kNan)
    return fmt::format("{} a NaN{} to {}, in a launch that had loaded none", subject,
                       access.origin.empty() ? "" : ", from " + access.origin + ',', element);
  if (access.defect == Defect::kMisaligned)
    return subject + " through a pointer that is not aligned to its type";
  if (access.defect == Defect::kNullPointer)
    return subject +
           (object.empty() ? " through a null pointer" : " through '" + object + "', which is null");
  if (object.empty()) return subject + " outside all of the launch's " + access.memory + " memory";
  return fmt::format("{} {}, which holds {} of {}", subject, element, counted(access.length(), "element"),
                     counted(access.element_size, "byte"));
}

std::string describe(const LaunchFacts& launch) {
  std::string text = "global size " + coordinates(launch.global);
  if (!launch.local.empty()) text += ", local size " + coordinates(launch.local);
  if (!launch.offset.empty()) text += ", offset " + coordinates(launch.offset);
  for (std::size_t index = 0; index < launch.arguments.size(); ++index) {
    const LaunchFacts::Argument& argument = launch.arguments[index];
    text += fmt::format("{}{} = {}", index == 0 ? "; " : ", ",
                        argument.name.empty() ? fmt::format("argument {}", index) : argument.name,
                        argument.size ? counted(*argument.size, "byte") : argument.value);
  }
  return text;
}

}  // namespace bulkhead::report
