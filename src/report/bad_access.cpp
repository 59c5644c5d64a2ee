#include "report/bad_access.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "report/report.h"

namespace bulkhead::report {

std::string_view name(BadAccess::Defect defect) {
  return std::array{"out-of-bounds", "null-pointer", "misaligned"}.at(static_cast<std::size_t>(defect));
}

std::string coordinates(const std::vector<std::uint64_t>& point) {
  return point.size() == 1 ? std::to_string(point[0]) : fmt::format("({})", fmt::join(point, ", "));
}

std::string describe(const BadAccess& access) {
  const std::string subject =
      fmt::format("work-item {} {}", coordinates(access.work_item), access.is_write ? "writes" : "reads");
  if (access.defect == BadAccess::Defect::kMisaligned)
    return subject + " through a pointer that is not aligned to its type";
  if (access.defect == BadAccess::Defect::kNullPointer)
    return subject + (access.object.empty() ? " through a null pointer"
                                            : " through '" + access.object + "', which is null");
  if (access.object.empty()) return subject + " outside all of the launch's " + access.memory + " memory";
  return fmt::format("{} index {} of '{}', which holds {} of {}", subject, access.index, access.object,
                     counted(access.length(), "element"), counted(access.element_size, "byte"));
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
