#include "cli/commands/unknown_words.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "base/os/text.h"
#include "base/report/report.h"
#include "base/settings/spelling.h"
#include "cli/commands/command.h"
#include "cli/commands/program.h"

namespace bulkhead::cli {
namespace {

std::vector<std::string> commands_that_take(const std::string& flag) {
  std::vector<std::string> names;
  for (const Command& command : all_commands()) {
    if (flag.starts_with('-') && command.option_named(flag)) names.push_back(command.name);
  }
  return names;
}

// The command's flags, and the choices of its argument, so that `cache --clear` leads to `clear`.
std::vector<std::string> words_taken_by(const Command& command) {
  std::vector<std::string> words{"--help"};
  for (const Option& option : command.all_options()) {
    if (!option.is_positional()) {
      words.push_back(option.name);
    } else if (option.placeholder.find('|') != std::string::npos) {
      for (const std::string& choice : os::split(option.placeholder, '|')) words.push_back(choice);
    }
  }
  return words;
}

// `env --device` misspells --devices, which is another command's. It must not lead to --device-usm.
bool resembles_foreign_flag(const Command& command, const std::string& flag) {
  std::vector<std::string> words;
  for (const Command& each : all_commands()) {
    for (const std::string& word : words_taken_by(each)) words.push_back(word);
  }
  const std::optional<std::string> meant = settings::nearest_name(flag, words);
  return meant && std::ranges::count(words_taken_by(command), *meant) == 0;
}

std::string cause_and_cure_for_flag(const Command& command, const std::string& flag) {
  const std::string see_help = fmt::format("`bulkhead {} --help` lists what it takes", command.name);
  if (const std::vector<std::string> takers = commands_that_take(flag); !takers.empty()) {
    if (command.name == "env" && takers.front() == "run")
      return fmt::format("{0} needs a wrapper around the program; use `bulkhead run {0} ...`", flag);
    return fmt::format("{} does not take {}, which is for {}; {}", command.name, flag,
                       fmt::join(takers, ", "), see_help);
  }
  const auto is_its_name = [&](const Option& option) { return flag == "--" + option.name; };
  if (const auto argument = std::ranges::find_if(command.options, is_its_name);
      argument != command.options.end())
    return fmt::format("{} needs no flag before it; write `{}`", argument->placeholder, command.usage());
  return fmt::format("unknown flag '{}'; {}", flag,
                     resembles_foreign_flag(command, flag)
                         ? see_help
                         : settings::suggestion(flag, words_taken_by(command), see_help));
}

}  // namespace

std::runtime_error unknown_command(const std::string& name) {
  if (const std::vector<std::string> takers = commands_that_take(name.substr(0, name.find('=')));
      !takers.empty()) {
    return std::runtime_error(
        fmt::format("a flag comes after its command, as in `bulkhead {} {} ...`", takers.front(), name));
  }
  std::vector<std::string> names{"--version"};
  for (const Command& command : all_commands()) names.push_back(command.name);
  std::string advice = "`bulkhead --help` lists them";
  if (const std::vector<std::string> takers = commands_that_take("--" + name); !takers.empty()) {
    advice = fmt::format("did you mean `bulkhead {} --{}`?", takers.front(), name);
  } else if (name == "--" || is_program(name)) {
    advice += fmt::format(", and `bulkhead run -- {}` runs a program",
                          name == "--" ? "PROGRAM" : report::shell_quoted(name));
  }
  return std::runtime_error(
      fmt::format("unknown command '{}'; {}", name, settings::suggestion(name, names, advice)));
}

std::runtime_error unknown_flag(const Command& command, const std::string& flag) {
  return std::runtime_error(cause_and_cure_for_flag(command, flag));
}

}  // namespace bulkhead::cli
