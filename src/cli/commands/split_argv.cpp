#include "cli/commands/split_argv.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstddef>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>

#include "base/settings/settings.h"
#include "base/settings/table.h"
#include "base/settings/values.h"
#include "cli/commands/command.h"

namespace bulkhead::cli {
namespace {

constexpr std::string_view kEndOfFlags = "--";

// The flag's placeholder: empty for a switch, and nullopt if the command has no such flag.
std::optional<std::string> placeholder_of(const Command& command, std::string_view flag) {
  for (const Option& option : command.all_options()) {
    if (option.name == flag) return option.placeholder;
  }
  return std::nullopt;
}

bool takes_value(const Command& command, std::string_view flag) {
  return !placeholder_of(command, flag).value_or("").empty();
}

// The parser would take the next word for the value, whatever that word is.
void require_value(const Command& command, std::string_view flag, std::span<char*> rest) {
  const std::string lack = fmt::format("{} needs a value ({})", flag, *placeholder_of(command, flag));
  if (rest.empty() || rest.front() == kEndOfFlags)
    throw std::runtime_error(fmt::format("{}; see `bulkhead {} --help`", lack, command.name));
  if (const std::string_view next = rest.front(); next.starts_with("--") || next == "-h") {
    throw std::runtime_error(
        fmt::format("{0}, but the flag {1} follows it; give one, or write {2}={1} if that is the value", lack,
                    next, flag));
  }
}

bool is_value_of(std::string_view flag, std::string_view word) try {
  const std::span<const settings::Setting> table = settings::table();
  const auto setting = std::ranges::find(table, flag, &settings::Setting::flag);
  if (setting == table.end()) return settings::try_parse_switch(word).has_value();
  settings::Settings scratch;
  setting->type.store(scratch, word);
  return true;
} catch (const std::invalid_argument&) {
  return false;
}

// `--check true -- ./program` would run `true`, and succeed.
void refuse_detached_switch_value(std::string_view flag, std::span<char*> rest) {
  const bool program_comes_later = std::ranges::find(rest, kEndOfFlags) != rest.end();
  if (program_comes_later && is_value_of(flag, rest.front())) {
    throw std::runtime_error(
        fmt::format("{0} is a switch, so '{1}' would be the program; write {0}={1}, or put -- before it",
                    flag, rest.front()));
  }
}

}  // namespace

SplitArgv split_argv(const Command& command, std::span<char*> argv) {
  for (std::size_t index = 2; index < argv.size(); ++index) {
    const std::string_view word = argv[index];
    const std::span<char*> rest = argv.subspan(index + 1);
    if (word == kEndOfFlags)
      return command.takes_program ? SplitArgv{argv.first(index), rest} : SplitArgv{argv};
    if (!word.starts_with('-')) {
      if (command.takes_program) return {argv.first(index), argv.subspan(index)};
    } else if (takes_value(command, word)) {
      require_value(command, word, rest);
      ++index;
    } else if (const std::string_view flag = word.substr(0, word.size() - 1);
               word.ends_with('=') && takes_value(command, flag)) {
      throw empty_value(flag);
    } else if (command.takes_program && placeholder_of(command, word)) {
      refuse_detached_switch_value(word, rest);
    }
  }
  return {argv};
}

std::runtime_error empty_value(std::string_view flag) {
  return std::runtime_error(fmt::format("{} is empty; give it a value or leave it out", flag));
}

}  // namespace bulkhead::cli
