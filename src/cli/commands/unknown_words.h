#pragma once

#include <stdexcept>
#include <string>

#include "cli/commands/command.h"

// The errors for words that the command line does not know. Each says what the user may have meant.
namespace bulkhead::cli {

std::runtime_error unknown_command(const std::string& name);

// `flag` is without its value.
std::runtime_error unknown_flag(const Command& command, const std::string& flag);

}  // namespace bulkhead::cli
