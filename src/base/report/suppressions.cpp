#include "base/report/suppressions.h"

#include <fmt/format.h>
#include <fnmatch.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <initializer_list>
#include <optional>
#include <sstream>
#include <stdexcept>
#include <string>
#include <string_view>
#include <system_error>
#include <vector>

#include "base/os/read.h"
#include "base/report/finding.h"
#include "base/report/frame.h"
#include "base/report/kind.h"
#include "base/report/report.h"
#include "base/settings/spelling.h"
#include "base/settings/values.h"

namespace bulkhead::report {
namespace {

using Words = std::vector<std::string>;

// One word of a line, with what the marks beside it say.
struct Word {
  std::string text;
  bool follows_comma = false;
  bool has_value = false;  // `=` or `:` comes next.
};

bool is_among(std::string_view word, std::initializer_list<const char*> names) {
  return std::ranges::any_of(names, [&](const char* name) { return settings::is_word(word, name); });
}

bool is_site_key(std::string_view word) { return is_among(word, {"site", "file", "function", "library"}); }

// These are keys even with no `=` after them.
bool is_main_key(std::string_view word) { return is_among(word, {"kind", "kernel", "site"}); }

bool is_key(std::string_view word) {
  return is_main_key(word) || is_site_key(word) || settings::is_word(word, "line");
}

// A colon parts words only after a key or a kind, since a site has one too.
std::vector<Word> words_in(std::string_view line) {
  std::vector<Word> words(1);
  char quote = '\0';
  for (const char letter : line) {
    std::string& word = words.back().text;
    if (quote != '\0' ? letter == quote : letter == '"' || letter == '\'') {
      quote = quote == '\0' ? letter : '\0';
    } else if (quote == '\0' && letter == '#' && word.empty()) {
      break;
    } else if (quote == '\0' &&
               (std::string_view(" \t\r,;=").find(letter) != std::string_view::npos ||
                (letter == ':' && (word.empty() || word == "*" || is_key(word) || kind_named(word))))) {
      if (!word.empty()) words.emplace_back();
      words.back().follows_comma |= letter == ',';
      if (words.size() > 1) words.end()[-2].has_value |= letter == '=' || letter == ':';
    } else {
      word += letter;
    }
  }
  if (quote != '\0') throw std::invalid_argument("a quote is not closed");
  if (words.back().text.empty()) words.pop_back();
  return words;
}

// Throws if the word stands as a key and is none.
bool is_used_as_key(const Word& word) {
  if (is_main_key(word.text) || (word.has_value && is_key(word.text))) return true;
  if (word.text.ends_with(':') || (word.has_value && word.text != "*" && !kind_named(word.text))) {
    const Words keys{"kind", "kernel", "site", "line"};
    throw std::invalid_argument(
        fmt::format("'{}' is no key; {}", word.text,
                    settings::suggestion(word.text, keys, "the keys are kind, kernel, site and line")));
  }
  return false;
}

Kind require_kind(const std::string& word) {
  if (const std::optional<Kind> kind = kind_named(word)) return *kind;
  throw std::invalid_argument(
      fmt::format("'{}' is no kind of report; {}", word,
                  suggest_kind(word, "begin with kernel=, site= or one of " + kind_names())));
}

// A line is a site in any file.
std::string pattern_for(const std::string& key, const std::string& value) {
  if (!settings::is_word(key, "line")) return value;
  if (value.find_first_not_of("0123456789*?") != std::string::npos)
    throw std::invalid_argument(fmt::format("'{}' is no line number", value));
  return "*:" + value;
}

// A file is known by its path and by each tail of that, with and without the line.
void add_place(Words& sites, std::string_view file, std::uint64_t line) {
  for (std::size_t slash = 0; !file.empty() && slash != std::string_view::npos;
       file.remove_prefix(slash + 1)) {
    sites.insert(sites.end(), {std::string(file), fmt::format("{}:{}", file, line)});
    slash = file.find('/');
  }
}

void add_frames(Words& sites, const Frames& frames) {
  for (const Frame& frame : frames) {
    add_place(sites, frame.file, frame.line);
    sites.insert(sites.end(), {frame.function, frame.function.substr(0, frame.function.find('(')),
                               frame.module, fmt::format("{}+{:#x}", frame.module, frame.offset)});
  }
}

bool any_matches(const Words& patterns, const Words& texts) {
  return std::ranges::any_of(patterns, [&](const std::string& pattern) {
    return pattern == "*" || std::ranges::any_of(texts, [&](const std::string& text) {
             return fnmatch(pattern.c_str(), text.c_str(), 0) == 0;
           });
  });
}

}  // namespace

std::optional<Suppressions::Rule> Suppressions::parse(std::string_view line) {
  const std::vector<Word> words = words_in(line);
  if (words.empty()) return std::nullopt;
  Rule rule;
  std::string key;  // Of the latest part.
  bool is_in_part = false;
  for (auto word = words.begin(); word != words.end(); ++word) {
    const bool has_key = is_used_as_key(*word);
    // No kernel has such marks in its name, so this is a place, whatever comes before the comma.
    const bool is_place = word->text.find_first_of("./:") != std::string::npos;
    const bool is_alternative =
        !has_key && is_in_part && word->follows_comma && !(is_place && settings::is_word(key, "kernel"));
    if (!is_alternative) key = has_key ? word->text : "";
    if (has_key && ++word == words.end()) throw std::invalid_argument(fmt::format("'{}' has no value", key));
    const bool is_first = word == words.begin();
    const bool follows_name = is_in_part && rule.parts.back().of_kernels && rule.parts.back().of_sites;
    is_in_part = !settings::is_word(key, "kind") &&
                 (!key.empty() || (!is_first && (follows_name || !kind_named(word->text))));
    if (is_in_part) {
      if (!is_alternative) {
        const bool is_kernel = settings::is_word(key, "kernel");
        rule.parts.push_back({.of_kernels = is_kernel || key.empty(), .of_sites = !is_kernel});
      }
      rule.parts.back().patterns.push_back(pattern_for(key, word->text));
    } else if (word->text != "*") {
      rule.kinds.push_back(require_kind(word->text));
    }
  }
  return rule;
}

Suppressions Suppressions::load(const std::string& path) {
  Suppressions all;
  if (path.empty()) return all;
  // Each process of a job reads it anew, which a pipe does not allow.
  if (std::error_code absent;
      std::filesystem::is_directory(path, absent) || std::filesystem::is_fifo(path, absent))
    throw std::runtime_error(path + " is a folder or a pipe; name a file");
  std::string text = os::read_file_or_throw(path);
  if (text.find('\0') != std::string::npos)
    throw std::runtime_error(path + " is not UTF-8 text; save it as that");
  if (text.starts_with("\xEF\xBB\xBF")) text.erase(0, 3);
  if (text.find('\n') == std::string::npos) std::ranges::replace(text, '\r', '\n');
  std::istringstream lines(text);
  std::size_t number = 1;
  for (std::string line; std::getline(lines, line); ++number) {
    try {
      if (const std::optional<Rule> rule = parse(line)) all.rules_.push_back(*rule);
    } catch (const std::invalid_argument& cause) {
      throw std::runtime_error(fmt::format("{}:{}: {}", path, number, cause.what()));
    }
  }
  return all;
}

bool Suppressions::cover(Kind kind, const Words& kernels, const Words& sites) const {
  const auto is_meant = [kind](Kind named) {
    return named == kind || (named == Kind::kLeak && kind == Kind::kHeld);
  };
  const auto matches = [&](const Part& part) {
    return (part.of_kernels && any_matches(part.patterns, kernels)) ||
           (part.of_sites && any_matches(part.patterns, sites));
  };
  return std::ranges::any_of(rules_, [&](const Rule& rule) {
    return (rule.kinds.empty() || std::ranges::any_of(rule.kinds, is_meant)) &&
           std::ranges::all_of(rule.parts, matches);
  });
}

bool Suppressions::cover(const Report& report) const {
  if (rules_.empty() || !report.leaks.empty()) return false;
  Words kernels{report.kernel};
  Words sites;
  add_frames(sites, report.stack);
  add_frames(sites, report.other_stack);
  if (report.finding) {
    for (const Finding::Side& side : {report.finding->one, report.finding->other.value_or(Finding::Side())}) {
      kernels.push_back(side.kernel);
      add_place(sites, side.place.file, side.place.line);
    }
  }
  return cover(report.kind, kernels, sites);
}

bool Suppressions::cover(const LeakGroup& group) const {
  Words sites;
  add_frames(sites, group.stack);
  return cover(group.kind(), {}, sites);
}

}  // namespace bulkhead::report
