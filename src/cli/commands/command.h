#pragma once

#include <map>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <vector>

#include "base/settings/settings.h"

namespace bulkhead::cli {

constexpr int kExitBadInput = 2;

// Ends the command with this exit status and one line on stderr, which gives the cause and the cure. Any
// other exception does the same with kExitBadInput.
class Failure : public std::runtime_error {
 public:
  Failure(int status, const std::string& line) : std::runtime_error(line), status_(status) {}
  int status() const { return status_; }

 private:
  int status_;
};

// A switch {"--json", ""}, a flag with a value {"--device", "WHICH"}, or a positional argument {"capsule",
// "FILE"}.
struct Option {
  std::string name;
  std::string placeholder;
  std::string help;
  bool required = false;
  std::string group;  // These two are a setting's.
  std::string variable;

  bool is_positional() const { return !name.starts_with('-'); }
};

struct Arguments {
  std::map<std::string, std::string> options;  // Those that were given, by Option::name.
  settings::Settings settings;                 // From variables and flags, which are exported as variables.
  std::span<char*> program;                    // Part of main's argv, so a null pointer follows it.

  bool has(const std::string& name) const { return options.contains(name); }
  std::optional<std::string> get(const std::string& name) const {
    return has(name) ? std::optional(options.at(name)) : std::nullopt;
  }
};

// A subcommand, as data, so that only one file has to compile the parser.
struct Command {
  std::string name;
  std::string summary;
  std::vector<Option> options;
  std::vector<std::string> settings;  // The names of the settings that it takes as flags.
  bool takes_program = false;
  int (*run)(const Arguments&) = nullptr;

  // Its own, and then those of its settings.
  std::vector<Option> all_options() const;
};

// The names of all settings that have a flag.
std::vector<std::string> all_settings();

// Writes to stdout, or throws.
void print(const std::string& text);

std::vector<Command> all_commands();

// Each is defined in the file of its name, and resume with suspend.
Command run_command();
Command env_command();
Command devices_command();
Command status_command();
Command suspend_command();
Command resume_command();
Command doctor_command();
Command cache_command();
Command explain_command();
Command replay_command();
Command export_command();

}  // namespace bulkhead::cli
