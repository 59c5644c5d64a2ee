#pragma once

#include <cstddef>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "base/settings/settings.h"

// Each parser throws std::invalid_argument whose text says what to give instead.
namespace bulkhead::settings {

Duration parse_duration(std::string_view text);
Duration parse_deadline(std::string_view text);  // Above zero.
std::optional<Duration> parse_deadline_or_off(std::string_view text);
std::size_t parse_size(std::string_view text);
std::size_t parse_count(std::string_view text, std::size_t least, std::size_t most);
bool parse_switch(std::string_view text);
std::string parse_path(std::string_view text);
Recover parse_recover(std::string_view text);
OnFault parse_on_fault(std::string_view text);
OnDivergence parse_on_divergence(std::string_view text);
Checks parse_checks(std::string_view text);
Verify parse_verify(std::string_view text);
std::string parse_reference(std::string_view text);
std::vector<NthLaunch> parse_launches(std::string_view text);
std::vector<std::string> parse_selectors(std::string_view text);

// The words that --check=LIST takes.
std::vector<std::string> check_names();

// As parse_switch(), but returns nullopt where that throws.
std::optional<bool> try_parse_switch(std::string_view text);

// The error for a value that a parser has refused. `origin` is the flag or variable to blame.
std::runtime_error bad_value(std::string_view origin, std::string_view text,
                             const std::invalid_argument& cure);

// The text without the blanks and line ends around it.
std::string_view trimmed(std::string_view text);

// Changes only ASCII letters.
std::string lower_case(std::string_view text);

// Whether the text is that word, in any case and with any blanks around it.
bool is_word(std::string_view text, std::string_view word);

// The value of an environment variable, or an empty string if it is unset.
std::string variable_value(const std::string& name);

}  // namespace bulkhead::settings
