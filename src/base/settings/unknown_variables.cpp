#include "base/settings/unknown_variables.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/os/environment.h"
#include "base/os/text.h"
#include "base/settings/spelling.h"
#include "base/settings/table.h"
#include "base/settings/values.h"

namespace bulkhead::settings {
namespace {

constexpr std::string_view kVariablePrefix = "BULKHEAD_";

// These are Bulkhead's too, though they are not in the table.
constexpr std::array<std::string_view, 7> kOtherVariables{"BULKHEAD_TOGGLES_OFF",
                                                          // Build scripts pass these to CMake.
                                                          "BULKHEAD_BACKTRACE", "BULKHEAD_JDK_HEADERS",
                                                          "BULKHEAD_LLVM", "BULKHEAD_SANITIZE",
                                                          "BULKHEAD_VERSION", "BULKHEAD_WERROR"};

}  // namespace

std::string UnknownVariable::warning() const {
  const std::optional<std::string> meant =
      nearest_name(name.substr(kVariablePrefix.size()), names_in({Scope::kLibrary, Scope::kWrapper}));
  return fmt::format(
      "{} is not a setting, so it is ignored; {}", name,
      meant ? "did you mean " + named(*meant).variable() + '?' : "`bulkhead help run` lists the settings");
}

std::vector<UnknownVariable> unknown_variables() {
  const Setting& warned = named("warned-variables");
  std::vector<std::string> known = os::split(variable_value(warned.variable()), warned.type.separator);
  known.insert(known.end(), kOtherVariables.begin(), kOtherVariables.end());
  for (const Setting& setting : table()) known.push_back(setting.variable());

  std::vector<UnknownVariable> unknown;
  for (const std::string& entry : os::environment()) {
    if (!entry.starts_with(kVariablePrefix)) continue;
    const std::string name = entry.substr(0, entry.find('='));
    if (std::ranges::count(known, name) == 0 && !variable_value(name).empty()) unknown.push_back({name});
  }
  return unknown;
}

}  // namespace bulkhead::settings
