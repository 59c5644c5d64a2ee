#include "base/settings/values.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <cstdint>
#include <cstdlib>
#include <iterator>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>
#include <vector>
#include "base/os/text.h"
#include "base/settings/settings.h"
#include "base/settings/spelling.h"

namespace bulkhead::settings {
namespace {

constexpr std::string_view kBlanks = " \t\r\n";

struct Unit {
  std::string_view name;
  double factor;
  std::string_view other_names;
};

// Largest first.
constexpr std::array<Unit, 7> kTimeUnits{{{"d", 86400e9, "day days"},
                                          {"h", 3600e9, "hr hrs hour hours"},
                                          {"m", 60e9, "min mins minute minutes"},
                                          {"s", 1e9, "sec secs second seconds"},
                                          {"ms", 1e6, "msec msecs millisecond milliseconds"},
                                          {"us", 1e3, "\u00b5s \u03bcs usec usecs microsecond microseconds"},
                                          {"ns", 1, "nsec nsecs nanosecond nanoseconds"}}};
// GB means GiB, as in Slurm, Docker and Hadoop, because users compare these sizes with those tools' limits.
constexpr std::array<Unit, 5> kSizeUnits{{{"TiB", 0x1p40, "T Ti TB"},
                                          {"GiB", 0x1p30, "G Gi GB"},
                                          {"MiB", 0x1p20, "M Mi MB"},
                                          {"KiB", 0x1p10, "K Ki KB"},
                                          {"B", 1, "byte bytes"}}};

// Whether `text` is one of the space-separated `words`.
bool is_one_of(std::string_view text, std::string_view words) {
  return std::ranges::any_of(os::split(words, ' '),
                             [&](const std::string& word) { return is_word(text, word); });
}

// Cuts a number with no sign or exponent off the front. from_chars ignores the program's locale.
std::optional<double> take_number(std::string_view& text) {
  if (text.find_first_of(".0123456789") != 0) return std::nullopt;
  double number = HUGE_VAL;  // from_chars leaves it so when the number is beyond a double's range.
  const auto [rest, error] =
      std::from_chars(text.data(), text.data() + text.size(), number, std::chars_format::fixed);
  if (error == std::errc::invalid_argument) return std::nullopt;
  text.remove_prefix(rest - text.data());
  return number;
}

// Adds up the parts of a text such as "1h 30m", whose units must go from large to small. Only a lone zero may
// go without a unit.
std::optional<double> parse_quantity(std::string_view text, std::span<const Unit> units) {
  text = trimmed(text);
  if (std::string_view rest = text; take_number(rest) == 0.0 && rest.empty()) return 0;
  double sum = 0;
  do {
    const std::optional<double> number = take_number(text);
    const std::string_view name = text.substr(0, text.find_first_of(".0123456789"));
    const auto unit = std::ranges::find_if(units, [&](const Unit& each) {
      return is_word(name, each.name) || is_one_of(name, each.other_names);
    });
    if (!number || unit == units.end()) return std::nullopt;
    sum += *number * unit->factor;
    units = {std::next(unit), units.end()};
    text.remove_prefix(name.size());
  } while (!text.empty());
  return std::round(sum);
}

// Commas are ambiguous: "1,500s" is 1.5 seconds in some locales, and 25 minutes in others.
void refuse_commas(std::string_view text) {
  if (text.find(',') != std::string_view::npos)
    throw std::invalid_argument("write the number without commas, and any fraction with a point");
}

template <typename Choice>
Choice parse_choice(std::string_view text, const std::vector<std::pair<std::string, Choice>>& choices) {
  std::vector<std::string> names;
  for (const auto& [name, choice] : choices) {
    if (is_word(text, name)) return choice;
    names.push_back(name);
  }
  const std::string all =
      fmt::format("give {} or {}", fmt::join(names.begin(), names.end() - 1, ", "), names.back());
  throw std::invalid_argument(suggestion(text, names, all));
}

}  // namespace

Duration parse_duration(std::string_view text) {
  refuse_commas(text);
  const auto nanoseconds = parse_quantity(text, kTimeUnits);
  if (!nanoseconds)
    throw std::invalid_argument("give a duration with its units, such as 500ms, 30s, 10m or 1h30m");
  if (*nanoseconds > 10000 * 3600e9) throw std::invalid_argument("give a duration of at most 10000h");
  return Duration(static_cast<Duration::rep>(*nanoseconds));
}

Duration parse_deadline(std::string_view text) {
  const Duration duration = parse_duration(text);
  if (duration == Duration::zero()) throw std::invalid_argument("give a duration above zero, such as 30s");
  return duration;
}

std::optional<Duration> parse_deadline_or_off(std::string_view text) try {
  if (is_word(text, "off")) return std::nullopt;
  return parse_deadline(text);
} catch (const std::invalid_argument& cure) {
  throw std::invalid_argument(cure.what() + std::string("; for no limit, give off"));
}

std::size_t parse_size(std::string_view text) {
  refuse_commas(text);
  const auto bytes = parse_quantity(text, kSizeUnits);
  if (!bytes) throw std::invalid_argument("give a size with its unit, such as 64KiB, 256MiB or 2GiB");
  if (*bytes > 0x1p50) throw std::invalid_argument("give a size of at most 1024TiB");
  return static_cast<std::size_t>(*bytes);
}

std::size_t parse_count(std::string_view text, std::size_t least, std::size_t most) {
  text = trimmed(text);
  std::size_t count = 0;
  const char* const end = text.data() + text.size();
  const auto [rest, error] = std::from_chars(text.data(), end, count);
  if (error != std::errc() || rest != end || count < least || count > most) {
    throw std::invalid_argument(fmt::format("give a whole number from {} to {}", least, most));
  }
  return count;
}

std::optional<bool> try_parse_switch(std::string_view text) {
  if (is_one_of(text, "1 true on yes")) return true;
  if (is_one_of(text, "0 false off no")) return false;
  return std::nullopt;
}

bool parse_switch(std::string_view text) {
  if (const std::optional<bool> is_on = try_parse_switch(text)) return *is_on;
  throw std::invalid_argument("give 1 or 0");
}

std::string parse_path(std::string_view text) {
  if (text.empty() || text.find('\n') != std::string_view::npos) {
    throw std::invalid_argument("give a path of one line");
  }
  return std::string(text);
}

Recover parse_recover(std::string_view text) {
  using enum Recover;
  return parse_choice<Recover>(text, {{"auto", kAuto}, {"always", kAlways}, {"off", kOff}});
}

OnFault parse_on_fault(std::string_view text) {
  using enum OnFault;
  return parse_choice<OnFault>(text, {{"lose", kLose}, {"skip", kSkip}, {"retry", kRetry}});
}

OnDivergence parse_on_divergence(std::string_view text) {
  using enum OnDivergence;
  return parse_choice<OnDivergence>(text, {{"lose", kLose}, {"accept", kAccept}});
}

std::vector<std::string> check_names() { return {"bounds", "sync", "init", "race", "nan", "all"}; }

Checks parse_checks(std::string_view text) {
  Checks checks;
  for (const std::string& word : os::split(text, ',')) {
    const std::optional<bool> is_on = try_parse_switch(word);
    if (!is_on && std::ranges::count(check_names(), lower_case(trimmed(word))) == 0) {
      throw std::invalid_argument(
          suggestion(word, check_names(), "give 1, 0, all, or a list of bounds, sync, init, race and nan"));
    }
    checks.sync |= is_one_of(word, "sync all");
    checks.init |= is_one_of(word, "init all");
    checks.race |= is_one_of(word, "race all");
    checks.nan |= is_one_of(word, "nan all");
    checks.bounds |= !is_on && !is_word(word, "sync");
    checks.guard_zones |= !is_word(word, "sync");
    if (is_on == false) checks = {};
  }
  return checks;
}

std::vector<NthLaunch> parse_launches(std::string_view text) {
  std::vector<NthLaunch> launches;
  for (const std::string& item : os::split(text, ',')) {
    const std::size_t colon = item.find(':');
    NthLaunch& launch = launches.emplace_back(NthLaunch{std::string(trimmed(item.substr(0, colon)))});
    if (launch.kernel.empty()) throw std::invalid_argument("give a kernel's name, as in blur or blur:3");
    if (colon != std::string::npos) launch.number = parse_count(item.substr(colon + 1), 1, UINT32_MAX);
  }
  return launches;
}

std::vector<std::string> parse_selectors(std::string_view text) {
  std::vector<std::string> selectors = os::split(text, ',');
  for (const std::string& selector : selectors) {
    // The user means an index. Devices have none, because schedulers renumber them.
    if (is_one_of(selector, "0 1 2 3 4 5 6 7 8 9")) {
      throw std::invalid_argument(
          "devices have no index, so give an id that `bulkhead devices` lists, a type such as gpu, or part "
          "of a name such as H100");
    }
  }
  return selectors;
}

Verify parse_verify(std::string_view text) {
  if (const std::optional<bool> is_on = try_parse_switch(text)) return {*is_on};
  refuse_commas(text);
  text = trimmed(text);
  const std::optional<double> percent = take_number(text);
  if (!percent || trimmed(text) != "%" || *percent <= 0 || *percent > 100)
    throw std::invalid_argument("give no value, or a share above 0% and at most 100%, such as 1%");
  return {true, *percent / 100};
}

std::string parse_reference(std::string_view text) {
  if (parse_selectors(text).size() != 1) throw std::invalid_argument("name one device or driver");
  return std::string(trimmed(text));
}

std::runtime_error bad_value(std::string_view origin, std::string_view text,
                             const std::invalid_argument& cure) {
  return std::runtime_error(fmt::format("{} cannot be '{}'; {}", origin, text, cure.what()));
}

std::string_view trimmed(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(kBlanks), text.size()));
  return text.substr(0, text.find_last_not_of(kBlanks) + 1);
}

std::string lower_case(std::string_view text) {
  std::string lower(text);
  // Not tolower(), which follows the program's locale: in Turkish, SKIP would not be skip.
  for (char& letter : lower) {
    if (letter >= 'A' && letter <= 'Z') letter += 'a' - 'A';
  }
  return lower;
}

bool is_word(std::string_view text, std::string_view word) {
  return lower_case(trimmed(text)) == lower_case(word);
}

std::string variable_value(const std::string& name) {
  const char* const value = std::getenv(name.c_str());
  return value != nullptr ? value : "";
}

std::string to_text(Duration duration) {
  const auto nanoseconds = static_cast<double>(duration.count());
  for (const Unit& unit : std::span(kTimeUnits).subspan(1)) {  // Days are parsed, but printed as hours.
    // "90s" reads better than "1.5m".
    const bool fits = unit.factor <= 1e9 || std::fmod(nanoseconds, unit.factor) == 0;
    if (nanoseconds >= unit.factor && fits) {
      return fmt::format("{}{}", std::round(nanoseconds / unit.factor * 1000) / 1000, unit.name);
    }
  }
  return "0s";
}

std::string size_text(std::uint64_t bytes) {
  const auto size = static_cast<double>(bytes);
  for (const Unit& unit : kSizeUnits) {
    if (size >= unit.factor) return fmt::format("{} {}", std::round(size / unit.factor * 10) / 10, unit.name);
  }
  return "0 B";
}

}  // namespace bulkhead::settings
