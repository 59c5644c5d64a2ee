#pragma once

#include <map>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "base/settings/settings.h"

namespace bulkhead::cli {

constexpr int kExitBadInput = 2;

// The parser answers this command itself, so it has no `run`.
inline constexpr const char* kHelpCommand = "help";

// Ends the command with this exit status and one line on stderr, which gives the cause and the cure. Any
// other exception does the same with kExitBadInput.
class Failure : public std::runtime_error {
 public:
  Failure(int status, const std::string& line) : std::runtime_error(line), status_(status) {}
  int status() const { return status_; }

 private:
  int status_;
};

// Describes one thing that a command takes. That is a switch {"--json", ""}, a flag with a value
// {"--source", "FILE"}, or a positional argument {"capsule", "CAPSULE"}.
struct Option {
  std::string name;
  std::string placeholder;
  std::string help;
  bool required = false;
  std::string group;  // Only a setting has a group and a variable.
  std::string variable;

  bool is_positional() const { return !name.starts_with('-'); }
};

// What the user gave to a command, once it has been parsed.
struct Arguments {
  std::string command;
  std::map<std::string, std::string> options;  // Those that were given, by Option::name.
  settings::Settings settings;                 // From variables and flags, which are exported as variables.
  std::span<char*> program;                    // Part of main's argv, so a null pointer follows it.

  bool has(const std::string& name) const { return options.contains(name); }
  std::optional<std::string> get(const std::string& name) const {
    return has(name) ? std::optional(options.at(name)) : std::nullopt;
  }
};

// Describes a subcommand. The parser, --help, the man pages and the completions are all made from this.
struct Command {
  std::string name;
  std::string summary;
  std::vector<Option> options;
  std::vector<std::string> settings;  // The names of the settings that it takes as flags.
  bool takes_program = false;
  int (*run)(const Arguments&) = nullptr;

  // Its own options, and then one for each of its settings.
  std::vector<Option> all_options() const;
  std::optional<Option> option_named(std::string_view wanted) const;
  // Such as "bulkhead export CAPSULE FOLDER".
  std::string usage() const;
};

// Writes to stdout, or throws.
void print(const std::string& text);

std::vector<Command> all_commands();

// Each is defined in the file of its name, except that resume is in suspend.cpp.
Command run_command();
Command env_command();
Command devices_command();
Command status_command();
Command cancel_command();
Command suspend_command();
Command resume_command();
Command doctor_command();
Command cache_command();
Command explain_command();
Command replay_command();
Command export_command();

}  // namespace bulkhead::cli
