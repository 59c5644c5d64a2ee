#include "cli/commands/command.h"

#include <unistd.h>
#include <algorithm>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/os/fd.h"
#include "base/settings/table.h"

namespace bulkhead::cli {

std::vector<Option> Command::all_options() const {
  std::vector<Option> all = options;
  for (const std::string& each : settings) {
    const settings::Setting& setting = settings::named(each);
    all.push_back({setting.flag(), std::string(setting.type.placeholder), setting.full_help(), false,
                   std::string(setting.group), setting.variable()});
  }
  return all;
}

std::optional<Option> Command::option_named(std::string_view wanted) const {
  const std::vector<Option> all = all_options();
  const auto found = std::ranges::find(all, wanted, &Option::name);
  return found != all.end() ? std::optional(*found) : std::nullopt;
}

std::string Command::usage() const {
  std::string line = "bulkhead " + name;
  if (!std::ranges::all_of(all_options(), &Option::is_positional)) line += " [FLAGS]";
  for (const Option& option : options) {
    if (option.is_positional())
      line += option.required ? ' ' + option.placeholder : " [" + option.placeholder + ']';
  }
  return takes_program ? line + " -- PROGRAM [ARGS...]" : line;
}

std::vector<Command> all_commands() {
  const Command help{.name = kHelpCommand,
                     .summary = "List the commands, or show how to use one.",
                     .options = {{"command", "COMMAND", "The command to describe."}}};
  return {run_command(),
          env_command(),
          doctor_command(),
          devices_command(),
          status_command(),
          cancel_command(),
          suspend_command(),
          resume_command(),
          cache_command(),
          explain_command(),
          replay_command(),
          export_command(),
          help};
}

void print(const std::string& text) {
  if (!os::write_all(STDOUT_FILENO, text)) os::throw_errno("cannot write to stdout");
}

}  // namespace bulkhead::cli
