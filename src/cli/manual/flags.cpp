#include <string>
#include <vector>
#include "base/settings/table.h"
#include "cli/commands/command.h"
#include "cli/manual/manual.h"

namespace bulkhead::manual {

std::vector<Flag> flags_of(const cli::Command& command) {
  std::vector<Flag> flags;
  for (const cli::Option& option : command.options)
    flags.push_back({option.name, option.placeholder, option.help, "", "", option.required});
  for (const std::string& name : command.settings) {
    const settings::Setting& setting = settings::named(name);
    flags.push_back({setting.flag(), std::string(setting.type.placeholder), setting.full_help(),
                     std::string(setting.group), setting.variable()});
  }
  return flags;
}

}  // namespace bulkhead::manual
