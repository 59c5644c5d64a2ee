#include "base/report/bad_access.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/report/kind.h"
#include "base/report/report.h"

namespace bulkhead::report {

std::string_view name(BadAccess::Defect defect) {
  return std::array{"out-of-bounds", "null-pointer", "misaligned", "uninitialized", "nan"}.at(
      static_cast<std::size_t>(defect));
}

Kind kind_of(const BadAccess& access) {
  if (access.defect == BadAccess::Defect::kUninitialized) return Kind::kUninitialized;
  return access.defect == BadAccess::Defect::kNan ? Kind::kNan : Kind::kBadAccess;
}

std::string coordinates(const std::vector<std::uint64_t>& point) {
  return point.size() == 1 ? std::to_string(point[0]) : fmt::format("({})", fmt::join(point, ", "));
}

std::string describe(const BadAccess& access) {
  const std::string subject =
      fmt::format("work-item {} {}", coordinates(access.work_item), access.is_write ? "writes" : "reads");
  const std::string element = access.object.empty()
                                  ? access.memory + " memory"
                                  : fmt::format("index {} of '{}'", access.index, access.object);
  if (access.defect == BadAccess::Defect::kUninitialized)
    return fmt::format("{} {}, which was never written", subject, element);
  if (access.defect == BadAccess::Defect::kNan)
    return fmt::format("{} a NaN{} to {}, in a launch that had loaded none", subject,
                       access.origin.empty() ? "" : ", from " + access.origin + ',', element);
  if (access.defect == BadAccess::Defect::kMisaligned)
    return subject + " through a pointer that is not aligned to its type";
  if (access.defect == BadAccess::Defect::kNullPointer)
    return subject + (access.object.empty() ? " through a null pointer"
                                            : " through '" + access.object + "', which is null");
  if (access.object.empty()) return subject + " outside all of the launch's " + access.memory + " memory";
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
