#pragma once

#include <span>
#include <string>

#include "cli/commands/command.h"

namespace bulkhead::manual {

using Commands = std::span<const cli::Command>;

// In roff.
std::string main_page(Commands commands, const std::string& version);
std::string command_page(const cli::Command& command, const std::string& version);

std::string bash_completion(Commands commands);
std::string zsh_completion(Commands commands);

}  // namespace bulkhead::manual
