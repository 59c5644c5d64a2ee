#include "cli/commands/command.h"

#include <unistd.h>
#include <string>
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

std::vector<std::string> all_settings() {
  std::vector<std::string> names;
  for (const settings::Setting& setting : settings::table()) {
    if (setting.scope != settings::Scope::kInternal) names.emplace_back(setting.name);
  }
  return names;
}

std::vector<Command> all_commands() {
  return {run_command(),     env_command(),     doctor_command(), devices_command(),
          status_command(),  suspend_command(), resume_command(), cache_command(),
          explain_command(), replay_command(),  export_command()};
}

void print(const std::string& text) {
  if (!os::write_all(STDOUT_FILENO, text)) os::throw_errno("cannot write to stdout");
}

}  // namespace bulkhead::cli
