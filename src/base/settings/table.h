#pragma once

#include <cstdint>
#include <initializer_list>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/settings/settings.h"

namespace bulkhead::settings {

// Who acts on a setting.
enum class Scope : std::uint8_t {
  kLibrary,   // The library reads its variable, so it needs no wrapper.
  kWrapper,   // Needs `bulkhead run` around the program.
  kInternal,  // Has no flag: `bulkhead run` sets it for the processes below.
};

// Says how users write a setting's value, and how to parse it.
struct Type {
  std::string_view placeholder;  // Empty for a switch.
  // Stores the value, or throws std::invalid_argument that says what to give instead.
  void (*store)(Settings&, std::string_view) = nullptr;
  char separator = '\0';  // Joins the values of a repeatable flag in its variable.
  bool is_path = false;   // The command line makes it absolute.
};

// Describes one setting. Its flag, its variable, its help and its row in docs/reference/settings.md all come
// from here.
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

// The names of the settings in those scopes, in the table's order.
std::vector<std::string> names_in(std::initializer_list<Scope> scopes);

// The row with that name, which must exist.
const Setting& named(std::string_view name);

// Reads this process's variables afresh, and gives the other settings their defaults. An empty variable
// counts as unset.
Settings from_environment();

}  // namespace bulkhead::settings
