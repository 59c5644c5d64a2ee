#pragma once

#include <span>
#include <stdexcept>
#include <string_view>

#include "cli/command.h"

namespace bulkhead::cli {

struct Words {
  std::span<char*> own;      // From argv[0] on.
  std::span<char*> program;  // Kept from the parser, which would split them at commas or take them for flags.
};

// Divides the `argv` of that subcommand. Throws where the parser would silently misread it: for a flag that
// lacks its value, and for a switch whose value would be taken for the program.
Words divide_words(const Command& command, std::span<char*> argv);

std::runtime_error empty_value(std::string_view flag);

}  // namespace bulkhead::cli
