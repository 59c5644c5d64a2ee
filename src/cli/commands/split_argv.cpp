#include "cli/commands/split_argv.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <filesystem>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <system_error>

#include "base/settings/settings.h"
#include "base/settings/spelling.h"
#include "base/settings/table.h"
#include "base/settings/values.h"
#include "cli/commands/command.h"
#include "cli/commands/program.h"
#include "cli/commands/unknown_words.h"

namespace bulkhead::cli {
namespace {

constexpr std::string_view kEndOfFlags = "--";

// These values of switches are also programs of the system, which nobody means to run under Bulkhead.
constexpr std::array<std::string_view, 5> kSystemPrograms{"sync", "init", "true", "false", "yes"};

// A lone dash and a negative number are arguments.
bool is_flag(std::string_view word) {
  return word.size() > 1 && word.starts_with('-') && (word[1] < '0' || word[1] > '9');
}

// The parser would take the next word for the value, whatever that word is.
void require_value(const Command& command, const Option& option, std::span<char*> rest) {
  const std::string lack = fmt::format("{} needs a value ({})", option.name, option.placeholder);
  if (rest.empty() || rest.front() == kEndOfFlags)
    throw std::runtime_error(fmt::format("{}; see `bulkhead {} --help`", lack, command.name));
  if (const std::string_view next = rest.front(); next.starts_with("--") || next == "-h") {
    throw std::runtime_error(
        fmt::format("{0}, but the flag {1} follows it; give one, or write {2}={1} if that is the value", lack,
                    next, option.name));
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

// Whether the word after a switch could be the command's argument, as in `status --json 1`.
bool could_be_argument(const Command& command, const std::string& word) {
  std::error_code ignored;
  return (command.option_named("pid") && word == "1") ||
         (command.option_named("capsule") && std::filesystem::exists(word, ignored));
}

// Whether the words after a switch could be a program and its arguments.
bool could_be_program(std::span<char*> words) {
  if (std::ranges::find(words, kEndOfFlags) != words.end()) return false;
  if (words.size() > 1 && std::ranges::count(kSystemPrograms, words.front()) != 0) return false;
  return is_program(words.front());
}

// A switch takes a value only after "=". Without this check, `--check sync ./program` would run `sync`, and
// succeed.
void refuse_detached_switch_value(const Command& command, const std::string& flag, std::span<char*> rest) {
  if (rest.empty() || is_flag(rest.front())) return;
  std::string value = rest.front();
  if (flag == "--check" && rest.size() > 1 && !is_program(value))
    value = settings::nearest_name(value, settings::check_names()).value_or(value);
  if (value.empty() || !is_value_of(flag, value)) return;
  if (command.takes_program && !could_be_program(rest)) {
    throw std::runtime_error(
        fmt::format("{0} takes a value only after '=', so '{1}' would be the program; write {0}={2}, or put "
                    "-- before the program",
                    flag, rest.front(), value));
  }
  if (!command.takes_program && !could_be_argument(command, value))
    throw std::runtime_error(fmt::format("{0} takes a value only after '='; write {0}={1}", flag, value));
}

}  // namespace

SplitArgv split_argv(const Command& command, std::span<char*> argv) {
  for (std::size_t index = 2; index < argv.size(); ++index) {
    const std::string word = argv[index];
    const std::span<char*> rest = argv.subspan(index + 1);
    if (word == kEndOfFlags)
      return command.takes_program ? SplitArgv{argv.first(index), rest} : SplitArgv{argv};
    if (word == "--help" || word == "-h") return {argv.first(index + 1)};
    if (word.starts_with("--help=")) throw std::runtime_error("--help takes no value");
    if (!is_flag(word)) {
      if (command.takes_program) return {argv.first(index), argv.subspan(index)};
      continue;
    }
    const std::string flag = word.substr(0, word.find('='));
    const std::optional<Option> option = command.option_named(flag);
    if (!option) throw unknown_flag(command, flag);
    if (option->placeholder.empty()) {
      if (word == flag) refuse_detached_switch_value(command, flag, rest);
    } else if (word == flag) {
      require_value(command, *option, rest);
      ++index;
    } else if (word == flag + '=') {
      throw empty_value(flag);
    }
  }
  return {argv};
}

std::runtime_error empty_value(std::string_view flag) {
  return std::runtime_error(fmt::format("{} is empty; give it a value or leave it out", flag));
}

}  // namespace bulkhead::cli
