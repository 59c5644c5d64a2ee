#include "cli/parser.h"

#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <array>
#include <cstddef>
#include <memory>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/settings/loader.h"
#include "base/settings/settings.h"
#include "base/settings/table.h"
#include "base/settings/values.h"
#include "cli/commands/command.h"
#include "cli/commands/environment.h"
#include "cli/commands/likely_loaders.h"
#include "cli/commands/split_argv.h"
#include "cli/commands/unknown_words.h"

namespace bulkhead::cli {
namespace {

using settings::Setting;

// A long --help shows these flags first.
constexpr std::array<std::string_view, 5> kMostUsed{"--timeout", "--report", "--on-fault", "--check",
                                                    "--devices"};

constexpr std::size_t kHelpIndent = 32;

// Breaks an option's description into lines, so that --help stays within 100 columns.
std::string wrapped(std::string_view text) {
  constexpr std::size_t kWidth = 100 - kHelpIndent;
  std::string result;
  while (text.size() > kWidth) {
    const std::size_t space = text.rfind(' ', kWidth);
    result += std::string(text.substr(0, space)) + "\n";
    text.remove_prefix(space + 1);
  }
  return result + std::string(text);
}

// Lays out --help with Bulkhead's own usage line, and shows each option as the user types it.
class HelpLayout final : public CLI::Formatter {
 public:
  explicit HelpLayout(std::string usage) : usage_(std::move(usage)) {
    column_width(kHelpIndent);
    label("Positionals", "Arguments");
  }

  std::string make_usage(const CLI::App* /*app*/, std::string /*name*/) const override {
    return "\nUsage: " + usage_ + '\n';
  }

  std::string make_option_name(const CLI::Option* option, bool is_positional) const override {
    return is_positional ? option->get_type_name()
                         : option->get_name(false, true) + ' ' + option->get_type_name();
  }

  std::string make_option_opts(const CLI::Option* /*option*/) const override { return ""; }

 private:
  std::string usage_;
};

void declare(CLI::App& app, const Command& command) {
  CLI::App& parser = *app.add_subcommand(command.name, command.summary)->allow_extras()->group("Commands");
  parser.formatter(std::make_shared<HelpLayout>(command.usage()));
  parser.get_help_ptr()->group("Flags");
  const bool is_long = command.settings.size() > 2 * kMostUsed.size();
  const auto is_most_used = [&](const Option& option) {
    return is_long && std::ranges::count(kMostUsed, option.name) != 0;
  };
  std::vector<Option> options = command.all_options();
  std::ranges::stable_partition(std::span(options).subspan(command.options.size()), is_most_used);
  for (const Option& option : options) {
    CLI::Option* const declared = option.placeholder.empty()
                                      ? parser.add_flag(option.name)
                                      : parser.add_option(option.name)->type_name(option.placeholder);
    declared->description(wrapped(option.help))->take_all();
    if (is_long && !option.group.empty()) declared->group(is_most_used(option) ? "Most used" : option.group);
  }
  if (command.settings.empty()) return;
  const Setting& example = settings::named(command.settings.front());
  std::vector<std::string> own_flags;
  for (const Option& option : command.options) {
    if (!option.is_positional()) own_flags.push_back(option.name);
  }
  parser.footer(fmt::format(
      "A variable can stand in for a flag: {} is {}, and so on.{}", example.flag(), example.variable(),
      own_flags.empty() ? "" : fmt::format("\nThere is none for {}.", fmt::join(own_flags, ", "))));
}

const Command& command_named(std::span<const Command> commands, const std::string& name) {
  const auto command = std::ranges::find(commands, name, &Command::name);
  if (command == commands.end()) throw unknown_command(name);
  return *command;
}

bool asks_for_help(std::string_view word) { return word == kHelpCommand || word == "--help" || word == "-h"; }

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

// Gathers what CLI11 has parsed. Settings go through their variables, so a flag and its variable act alike.
Arguments collect(const Command& command, const CLI::App& parser) {
  std::vector<std::string> extras = parser.remaining();
  std::erase(extras, "--");  // CLI11 honours "--", but also lists it among the unknown arguments.
  if (!extras.empty()) {
    throw std::runtime_error(fmt::format("unknown argument '{}'; write `{}`, or see `bulkhead {} --help`",
                                         extras.front(), command.usage(), command.name));
  }
  Arguments arguments{.command = command.name};
  for (const Option& option : command.options) {
    const CLI::results_t& values = parser.get_option(option.name)->results();
    if (values.empty() && option.required)
      throw std::runtime_error(fmt::format("{} is missing; write `{}`", option.placeholder, command.usage()));
    if (!values.empty() && !is_switched_off(option, values.back()))
      arguments.options[option.name] = values.back();
  }
  for (const std::string& name : command.settings) {
    const Setting& setting = settings::named(name);
    const CLI::results_t& values = parser.get_option(setting.flag())->results();
    if (!values.empty()) export_flag(setting, values);
  }
  warn_about_unknown_variables();
  make_paths_absolute();
  arguments.settings = settings::from_environment();
  return arguments;
}

}  // namespace

int parse_and_run(std::span<const Command> commands, std::span<char*> argv) {
  CLI::App app("Bulkhead keeps an OpenCL program alive when its kernels or its driver crash.", "bulkhead");
  app.option_defaults()->group("Flags");
  app.set_help_flag("-h,--help", "Print this help.");
  app.require_subcommand(0, 1);
  for (const Command& command : commands) declare(app, command);
  app.add_flag("--version")->description("Print Bulkhead's version.");
  app.formatter(std::make_shared<HelpLayout>("bulkhead COMMAND [FLAGS]"));
  app.get_formatter()->column_width(14);
  app.footer("To begin, try `bulkhead run -- ./program`. `bulkhead help COMMAND` describes a command.");

  if (argv.size() < 2) throw std::runtime_error("no command given; `bulkhead --help` lists them");
  const std::string name = argv[1];
  if (name == "--version") {
    print("bulkhead " BULKHEAD_VERSION "\n");
    return 0;
  }
  if (asks_for_help(name)) {
    const bool names_command = argv.size() > 2 && !asks_for_help(argv[2]);
    print(names_command ? app.get_subcommand(command_named(commands, argv[2]).name)->help() : app.help());
    return 0;
  }

  const Command& command = command_named(commands, name);
  const SplitArgv split = split_argv(command, argv);
  try {
    app.parse(static_cast<int>(split.own.size()), split.own.data());
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    throw std::runtime_error(fmt::format("{}; see `bulkhead {} --help`", error.what(), name));
  }
  Arguments arguments = collect(command, *app.get_subcommand(name));
  arguments.program = split.program;
  // `run` follows its program's loader. Other commands that load drivers have no program, so they must guess.
  if (!command.takes_program && std::ranges::count(command.settings, "driver") != 0)
    settings::follow_loaders(loaders_at_hand());
  return command.run(arguments);
}

}  // namespace bulkhead::cli
