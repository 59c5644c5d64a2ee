#pragma once

#include <span>
#include <stdexcept>
#include <string_view>

#include "cli/commands/command.h"

namespace bulkhead::cli {

// A command line, cut where the program's name begins.
struct SplitArgv {
  std::span<char*> own;      // From argv[0] on.
  std::span<char*> program;  // Hidden from CLI11, which would split at commas or see flags.
};

// Splits `argv` into Bulkhead's own arguments and the program's. Throws for an unknown flag, a flag that
// lacks its value, and a switch with its value after a space. CLI11 would misread those, or explain them
// poorly.
SplitArgv split_argv(const Command& command, std::span<char*> argv);

std::runtime_error empty_value(std::string_view flag);

}  // namespace bulkhead::cli
