#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "base/settings/settings.h"

namespace bulkhead::settings {

enum class Scope : std::uint8_t {
  kLibrary,   // The library reads its variable, so it needs no wrapper.
  kWrapper,   // Needs `bulkhead run` around the program.
  kInternal,  // Has no flag: `bulkhead run` sets it for the processes below.
};

// How a setting's text is written and read.
struct Type {
  std::string_view placeholder;  // Empty for a switch.
  // Stores the value, or throws std::invalid_argument that says what to give instead.
  void (*store)(Settings&, std::string_view) = nullptr;
  char separator = '\0';  // Joins the values of a repeatable flag in its variable.
  bool is_path = false;   // The command line makes it absolute.
};

// A row of the table, from which come the flag, the variable, --help and docs/settings.md.
struct Setting {
  std::string_view group;
  std::string_view name;
  Type type;
  std::string_view default_value;
  std::string_view help;
  Scope scope = Scope::kLibrary;

  std::string flag() const;
  std::string variable() const;
  // The help text, with the default and whether the flag may be repeated.
  std::string full_help() const;
  // Throws std::runtime_error with the cause and the cure; `origin` is the flag or variable to blame.
  void store(Settings& settings, std::string_view text, const std::string& origin) const;
};

std::span<const Setting> table();

// The row with that name, which must exist.
const Setting& named(std::string_view name);

// The defaults, overridden by this process's variables as they are now. An empty variable counts as unset.
Settings from_environment();

}  // namespace bulkhead::settings
