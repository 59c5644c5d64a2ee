#include <fmt/format.h>
#include <stdexcept>
#include <string>
#include <vector>

#include "base/report/report.h"
#include "base/settings/table.h"
#include "base/settings/values.h"
#include "cli/commands/command.h"
#include "cli/commands/environment.h"
#include "cli/commands/node.h"
#include "cli/commands/parent_program.h"

namespace bulkhead::cli {
namespace {

std::string shell_line(const std::string& name, const std::string& value) {
  return value.empty() ? fmt::format("unset {}\n", name)
                       : fmt::format("export {}={}\n", name, report::shell_quoted(value));
}

std::string plain_line(const std::string& name, const std::string& value) {
  if (value.find('\n') != std::string::npos) {
    throw std::runtime_error(
        fmt::format("{} holds a line break, which --plain cannot show; leave --plain out", name));
  }
  return fmt::format("{}={}\n", name, value);
}

int print_environment(const Arguments& arguments) {
  if (const auto news = arguments.get("--tell-parent")) {
    *news == "summary" ? print(summary_of_parent(arguments.settings))
                       : tell_parent(*news, arguments.settings);
    return 0;
  }
  for (const settings::Setting& setting : settings::table()) {
    if (setting.scope == settings::Scope::kWrapper && !settings::variable_value(setting.variable()).empty()) {
      throw std::runtime_error(fmt::format(
          "{} needs a wrapper around the program; use `bulkhead run`, or unset it", setting.variable()));
    }
  }
  if (const auto folder = arguments.get("--for-parent")) {
    print(changes_for_parent(arguments.settings, *folder));
    return 0;
  }
  require_reference(arguments.settings);
  std::vector<std::string> names = redirect_loaders(arguments.settings);
  require_writable_report(arguments.settings.report);
  prepare_trace(arguments.settings);
  for (const settings::Setting& setting : settings::table()) {
    // Leaves out an enclosing run's internal settings, which are invalid after it ends or on another node.
    const bool lasts = setting.scope == settings::Scope::kLibrary || setting.name.starts_with("saved-") ||
                       setting.name == "warned-variables";
    if (lasts && !settings::variable_value(setting.variable()).empty()) names.push_back(setting.variable());
  }
  const auto line = arguments.has("--plain") ? plain_line : shell_line;
  std::string text;
  for (const std::string& name : names) text += line(name, settings::variable_value(name));
  print(text);
  return 0;
}

}  // namespace

Command env_command() {
  return {
      .name = "env",
      .summary = "Print the variables that put programs under Bulkhead, for eval \"$(bulkhead env)\".",
      .options = {{"--plain", "",
                   "Print NAME=VALUE lines without quotes, for a launcher that is not a shell."},
                  {"--for-parent", "FOLDER",
                   "The Python and Java packages use this. It prints the changes that the calling "
                   "program must make to its environment, and sends its reports to this folder."},
                  {"--tell-parent", "afresh|checks|summary",
                   "The packages use this too. It tells the calling program that a new test or cell begins, "
                   "gives it the checks of --check, or prints its summary."}},
      .settings = settings::names_in({settings::Scope::kLibrary}),
      .run = print_environment};
}

}  // namespace bulkhead::cli
