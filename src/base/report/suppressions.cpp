#include "base/report/suppressions.h"

#include <fmt/format.h>
#include <fnmatch.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <filesystem>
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
#include "base/settings/values.h"

namespace bulkhead::report {
namespace {

using Words = std::vector<std::string>;

bool is_key(std::string_view word) {
  return settings::is_word(word, "kind") || settings::is_word(word, "kernel") ||
         settings::is_word(word, "site");
}

// A colon parts words only after a key or a kind, since a site has one too.
Words words_in(std::string_view line) {
  Words words(1);
  char quote = '\0';
  for (const char letter : line) {
    std::string& word = words.back();
    if (quote != '\0' ? letter == quote : letter == '"' || letter == '\'') {
      quote = quote == '\0' ? letter : '\0';
    } else if (quote == '\0' && letter == '#' && word.empty()) {
      break;
    } else if (quote == '\0' &&
               (std::string_view(" \t\r,;=").find(letter) != std::string_view::npos ||
                (letter == ':' && (word.empty() || word == "*" || is_key(word) || kind_named(word))))) {
      words.emplace_back();
    } else {
      word += letter;
    }
  }
  if (quote != '\0') throw std::invalid_argument("a quote is not closed");
  std::erase(words, "");
  return words;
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

Suppressions::Rule Suppressions::parse(const Words& words) {
  Rule rule;
  std::string key;
  for (auto word = words.begin(); word != words.end(); ++word) {
    const bool follows_key = word != words.begin() && is_key(word[-1]);
    const std::optional<Kind> kind = kind_named(*word);
    if (is_key(*word) && !follows_key) {
      if (word + 1 == words.end()) throw std::invalid_argument(fmt::format("'{}' has no value", *word));
      key = *word;
    } else if (settings::is_word(key, "kernel")) {
      rule.kernels.push_back(*word);
    } else if (settings::is_word(key, "site")) {
      rule.sites.push_back(*word);
    } else if (kind && rule.names.empty()) {
      rule.kinds.push_back(*kind);
    } else if (key.empty() && word != words.begin()) {
      rule.names.push_back(*word);
    } else if (*word != "*") {
      throw std::invalid_argument(
          fmt::format("'{}' is no kind of report; {}", *word,
                      suggest_kind(*word, "begin with kernel=, site= or one of " + kind_names())));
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
      if (const Words words = words_in(line); !words.empty()) all.rules_.push_back(parse(words));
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
  return std::ranges::any_of(rules_, [&](const Rule& rule) {
    return (rule.kinds.empty() || std::ranges::any_of(rule.kinds, is_meant)) &&
           (rule.kernels.empty() || any_matches(rule.kernels, kernels)) &&
           (rule.sites.empty() || any_matches(rule.sites, sites)) &&
           (rule.names.empty() || any_matches(rule.names, kernels) || any_matches(rule.names, sites));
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
