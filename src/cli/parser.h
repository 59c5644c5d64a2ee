#pragma once

#include <span>

#include "cli/commands/command.h"

namespace bulkhead::cli {

// Runs the subcommand that `argv` names, or prints help or the version. Returns the exit status.
int parse_and_run(std::span<const Command> commands, std::span<char*> argv);

}  // namespace bulkhead::cli
