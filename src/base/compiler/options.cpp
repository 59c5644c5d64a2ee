#include "base/compiler/options.h"

#include <fmt/format.h>
#include <algorithm>
#include <array>
#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace bulkhead::compiler {
namespace {

bool is_blank(char letter) { return static_cast<unsigned char>(letter) <= ' '; }

std::string unquoted(std::string word) {
  std::erase(word, '"');
  return word;
}

// Drivers disagree on quoting. One that ignores the quotes would find a further option in this word.
bool hides_an_option(std::string_view word) {
  return std::ranges::adjacent_find(word, [](char first, char second) {
           return is_blank(first) && (second == '-' || second == '@');
         }) != word.end();
}

bool reads_no_file(std::string_view word) {
  if (word.starts_with("-W")) return word.find(',') == std::string_view::npos;  // -Wp, passes anything on.
  return word == "-w" || word == "-g" || word.starts_with("-cl-") || word.starts_with("-D") ||
         word.starts_with("-U") || word.starts_with("-O");
}

bool names_a_file(std::string_view word) {
  return word.starts_with('@') || word.starts_with("-Wp,") || word.starts_with("-include") ||
         word.starts_with("--include") || word.starts_with("-imacros");
}

// Whether all drivers take the folder's name literally. Some unescape or expand these characters.
bool is_literal_folder(const std::string& folder) {
  return folder.find_first_of("\\'$") == std::string::npos && folder.find_first_of("-=~") != 0;
}

// The value of every -cl-std, even inside quotes: a driver that ignores quotes finds it in a macro's value.
std::vector<std::string> languages_in(std::string_view text) {
  constexpr std::string_view kOption = "-cl-std=";
  std::vector<std::string> languages;
  for (std::size_t at = 0; (at = text.find(kOption)) != std::string_view::npos;) {
    text.remove_prefix(at + kOption.size());
    languages.push_back(unquoted({text.begin(), std::ranges::find_if(text, is_blank)}));
  }
  return languages;
}

}  // namespace

std::vector<std::string> split_options(std::string_view options) {
  std::vector<std::string> words(1);
  bool quoted = false;
  for (const char letter : options) {
    quoted = quoted != (letter == '"');
    if (quoted || !is_blank(letter)) {
      words.back() += letter;
    } else if (!words.back().empty()) {
      words.emplace_back();
    }
  }
  if (words.back().empty()) words.pop_back();
  return words;
}

std::string include_option(const std::string& folder) {
  return folder.find(' ') == std::string::npos ? "-I " + folder : "-I \"" + folder + '"';
}

bool is_for_preprocessor(std::string_view word) {
  return word.starts_with("-D") || word.starts_with("-U") || word.starts_with("-I");
}

std::string options_for_generated_source(std::string_view options) {
  const std::vector<std::string> words = split_options(options);
  std::string kept = "-w";
  for (auto word = words.begin(); word != words.end(); ++word) {
    const std::string name = unquoted(*word);
    if (is_for_preprocessor(name)) {
      if (name.size() == 2 && word + 1 != words.end()) ++word;
    } else if (!name.starts_with("-W") && name != "-w") {
      kept += ' ' + *word;
    }
  }
  return kept;
}

std::string without_options(std::string_view options, std::span<const char* const> prefixes) {
  std::vector<std::string> words = split_options(options);
  std::erase_if(words, [&](const std::string& word) {
    return std::ranges::any_of(prefixes, [&](const char* prefix) { return word.starts_with(prefix); });
  });
  return fmt::to_string(fmt::join(words, " "));
}

std::string without_vendor_options(std::string_view options) {
  return without_options(
      options, std::array{"-cl-nv-", "-nv-", "-cl-intel-", "-cl-arm-", "-qcom-", "-f", "-O", "-save-temps"});
}

Options::Options(std::string_view text) : languages(languages_in(text)) {
  const std::vector<std::string> words = split_options(text);
  understood = std::ranges::none_of(words, hides_an_option);
  for (auto word = words.begin(); word != words.end(); ++word) {
    const std::string name = unquoted(*word);
    const bool wants_value = name == "-I" || name == "-D" || name == "-U";
    const bool has_value = wants_value && word + 1 != words.end();
    understood &= wants_value == has_value;
    if (name.starts_with("-I")) {
      understood &=
          is_literal_folder(include_folders.emplace_back(has_value ? unquoted(*++word) : name.substr(2)));
      continue;
    }
    understood &= reads_no_file(name);
    may_name_a_file |= hides_an_option(*word) || names_a_file(name);
    others += (others.empty() ? "" : " ") + *word;
    if (has_value) others += ' ' + *++word;
  }
}

}  // namespace bulkhead::compiler
