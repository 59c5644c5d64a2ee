#include "cli/parser.h"

#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <array>
#include <cstddef>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "base/settings/loader.h"
#include "base/settings/settings.h"
#include "base/settings/table.h"
#include "base/settings/values.h"
#include "cli/commands/command.h"
#include "cli/commands/environment.h"
#include "cli/commands/likely_loaders.h"
#include "cli/commands/split_argv.h"

namespace bulkhead::cli {
namespace {

using settings::Setting;

// --help shows these first.
constexpr std::array<std::string_view, 5> kMostUsed{"--timeout", "--report", "--on-fault", "--check",
                                                    "--devices"};

// Keeps --help within 110 columns.
std::string wrapped(std::string_view text) {
  constexpr std::size_t kWidth = 72;
  std::string result;
  while (text.size() > kWidth) {
    const std::size_t space = text.rfind(' ', kWidth);
    result += std::string(text.substr(0, space)) + "\n";
    text.remove_prefix(space + 1);
  }
  return result + std::string(text);
}

void declare(CLI::App& app, const Command& command) {
  CLI::App& parser = *app.add_subcommand(command.name, command.summary)->allow_extras();
  const bool has_many = command.settings == all_settings();
  const auto is_most_used = [&](const Option& option) {
    return has_many && std::ranges::count(kMostUsed, option.name) != 0;
  };
  std::vector<Option> options = command.all_options();
  std::ranges::stable_partition(std::span(options).subspan(command.options.size()), is_most_used);
  for (const Option& option : options) {
    CLI::Option* const declared = option.placeholder.empty()
                                      ? parser.add_flag(option.name)
                                      : parser.add_option(option.name)->type_name(option.placeholder);
    declared->description(wrapped(option.help))->take_all()->required(option.required);
    if (!option.group.empty()) declared->group(is_most_used(option) ? "Most used" : option.group);
  }
  std::string footer;
  if (command.takes_program) footer = "The program and its arguments come last: -- PROGRAM ARGS...\n";
  if (!command.settings.empty()) footer += "Each setting is also a variable: --a-b is BULKHEAD_A_B.";
  parser.footer(footer);
}

// Exports a flag as its variable. That overrides an inherited value, and passes the flag on to the program.
void export_flag(const Setting& setting, const std::vector<std::string>& values) {
  const char separator = setting.type.separator;
  const std::string text =
      separator == '\0' ? values.back() : fmt::format("{}", fmt::join(values, std::string(1, separator)));
  if (text.empty()) throw empty_value(setting.flag());
  settings::Settings checked;
  setting.store(checked, text, setting.flag());
  set_variable(setting.variable(), text);
}

bool is_switched_off(const Option& option, const std::string& value) try {
  return option.placeholder.empty() && !settings::parse_switch(value);
} catch (const std::invalid_argument& cure) {
  throw settings::bad_value(option.name, value, cure);
}

Arguments collect(const Command& command, const CLI::App& parser) {
  std::vector<std::string> extras = parser.remaining();
  std::erase(extras, "--");  // CLI11 honours "--", but also lists it among the unknown arguments.
  if (!extras.empty()) {
    throw std::runtime_error(fmt::format("unknown {} '{}'; `bulkhead {} --help` lists what it takes",
                                         extras.front().starts_with('-') ? "flag" : "argument",
                                         extras.front(), command.name));
  }
  Arguments arguments;
  for (const Option& option : command.options) {
    const CLI::results_t& values = parser.get_option(option.name)->results();
    if (!values.empty() && !is_switched_off(option, values.back()))
      arguments.options[option.name] = values.back();
  }
  for (const std::string& name : command.settings) {
    const Setting& setting = settings::named(name);
    const CLI::results_t& values = parser.get_option(setting.flag())->results();
    if (!values.empty()) export_flag(setting, values);
  }
  make_paths_absolute();
  arguments.settings = settings::from_environment();
  return arguments;
}

}  // namespace

int parse_and_run(std::span<const Command> commands, std::span<char*> argv) {
  CLI::App app("Bulkhead keeps an OpenCL program alive when its kernels or its driver crash.", "bulkhead");
  app.set_version_flag("--version", "bulkhead " BULKHEAD_VERSION);
  app.require_subcommand(0, 1)->get_formatter()->column_width(36);
  for (const Command& command : commands) declare(app, command);

  if (argv.size() < 2) throw std::runtime_error("no command given; `bulkhead --help` lists them");
  const std::string name = argv[1];
  const auto command = std::ranges::find(commands, name, &Command::name);
  const bool known = command != commands.end();
  if (!known && name != "--help" && name != "-h" && name != "--version") {
    throw std::runtime_error(fmt::format("unknown command '{}'; `bulkhead --help` lists them", name));
  }

  const SplitArgv split = known ? split_argv(*command, argv) : SplitArgv{argv};
  try {
    app.parse(static_cast<int>(split.own.size()), split.own.data());
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    throw std::runtime_error(fmt::format("{}; see `bulkhead {} --help`", error.what(), name));
  }
  Arguments arguments = collect(*command, *app.get_subcommand(name));
  arguments.program = split.program;
  if (!command->takes_program && std::ranges::count(command->settings, "driver") != 0)
    settings::follow_loaders(loaders_at_hand());
  return command->run(arguments);
}

}  // namespace bulkhead::cli
