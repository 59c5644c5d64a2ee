#pragma once

#include <span>
#include <string>
#include <vector>

#include "cli/commands/command.h"

namespace bulkhead::manual {

using Commands = std::span<const cli::Command>;

// An option or a setting, as the man pages and shell completion show it.
struct Flag {
  std::string name;  // Without dashes if it is positional.
  std::string placeholder;
  std::string help;
  std::string group;
  std::string variable;
  bool required = false;

  bool is_positional() const { return !name.starts_with('-'); }
};

std::vector<Flag> flags_of(const cli::Command& command);

// In roff.
std::string main_page(Commands commands, const std::string& version);
std::string command_page(const cli::Command& command, const std::string& version);

std::string bash_completion(Commands commands);
std::string zsh_completion(Commands commands);

}  // namespace bulkhead::manual
