#include "frontend/included_files.h"

#include <clang/Lex/Lexer.h>

#include <algorithm>
#include <cstddef>
#include <filesystem>
#include <optional>
#include <set>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "base/compiler/files.h"
#include "base/state/recipe.h"
#include "frontend/assembly.h"

namespace bulkhead::frontend {
namespace {

constexpr std::size_t kMostPlaces = 20000;

// Splits a file into tokens with Clang's lexer alone, which drops comments and joins lines, but expands
// nothing and skips no branch.
class RawTokens {
 public:
  RawTokens(const std::string& text, const clang::LangOptions& language)
      : language_(language), lexer_({}, language, text.c_str(), text.c_str(), text.c_str() + text.size()) {}

  // False at the end.
  bool next() {
    lexer_.LexFromRawLexer(token_);
    return token_.isNot(clang::tok::eof);
  }
  bool is(clang::tok::TokenKind kind) const { return token_.is(kind); }
  bool starts_directive() const { return is(clang::tok::hash) && token_.isAtStartOfLine(); }

  std::string spelling() const {
    std::string clean;
    const char* const end = lexer_.getBufferLocation();
    for (const char* at = end - token_.getLength(); at < end;) {
      const clang::Lexer::SizedChar letter = clang::Lexer::getCharAndSizeNoWarn(at, language_);
      clean += letter.Char;
      at += letter.Size;
    }
    return clean;
  }

  // Nothing if a macro gives the name.
  std::optional<Inclusion> next_file_name() {
    lexer_.LexIncludeFilename(token_);
    if (!token_.isOneOf(clang::tok::header_name, clang::tok::string_literal)) return std::nullopt;
    const std::string name = spelling();
    return Inclusion{name.substr(1, name.size() - 2), name.front() == '"'};
  }

 private:
  const clang::LangOptions& language_;
  clang::Lexer lexer_;
  clang::Token token_{};
};

std::vector<std::string> after_working_directory(std::vector<std::string> folders) {
  folders.insert(folders.begin(), "");
  return folders;
}

}  // namespace

FileSearch::FileSearch(std::string directory, std::vector<std::string> folders,
                       std::set<std::string> embedded)
    : inputs_{.directory = std::move(directory), .is_complete = true},
      folders_(after_working_directory(std::move(folders))),
      embedded_(std::move(embedded)) {}

std::optional<std::string> FileSearch::read(const std::filesystem::path& file) try {
  std::optional<std::string> text = compiler::read_included(file, compiler::kMostIncludedBytes - bytes_);
  if (text) bytes_ += text->size();
  return text;
} catch (const std::runtime_error&) {
  inputs_.is_complete = false;
  return std::nullopt;
}

const std::string* FileSearch::visit(const std::filesystem::path& spelled) {
  if (by_spelling_.size() == kMostPlaces) {
    inputs_.is_complete = false;
    return nullptr;
  }
  const auto [place, is_new] = by_spelling_.try_emplace(spelled);
  std::optional<std::string>& text = place->second;
  if (is_new) {
    const std::filesystem::path file = inputs_.directory / spelled;
    text = read(file);
    const auto [same, is_first] = by_normal_path_.try_emplace(file.lexically_normal(), &text);
    if (is_first && text) unfollowed_.push_back(spelled);
    // After a symbolic link or a missing folder, ".." can give two places one normal path.
    inputs_.can_be_expanded &= *same->second == text;
    inputs_.is_complete &= *same->second == text || !text;
  }
  return text ? &*text : nullptr;
}

bool FileSearch::look_for(const Inclusion& inclusion) {
  if (inclusion.name.starts_with('/')) {
    if (visit(inclusion.name) == nullptr) return false;
    if (std::ranges::count(inputs_.absolute_names, inclusion.name) == 0)
      inputs_.absolute_names.push_back(inclusion.name);
    return true;
  }
  const bool is_beside =
      !inclusion.own_folder.empty() && visit(inclusion.own_folder / inclusion.name) != nullptr;
  const std::string* in_directory = nullptr;
  const std::string* in_folder = nullptr;
  for (const std::string& folder : folders_) {
    const std::string* const text = visit(std::filesystem::path(folder) / inclusion.name);
    if (text == nullptr) continue;
    used_folders_.insert(folder);
    if (folder.empty()) in_directory = text;
    if (!folder.empty() && in_folder == nullptr) in_folder = text;
  }
  if (is_beside && inclusion.is_quoted) return true;
  // Drivers disagree on which of these comes first, so Clang's choice may not be the driver's.
  if (in_directory != nullptr && in_folder != nullptr && *in_directory != *in_folder)
    inputs_.can_be_expanded = false;
  return in_folder != nullptr || (in_directory != nullptr && inclusion.is_quoted) ||
         embedded_.contains(inclusion.name);
}

bool FileSearch::follow(const std::string& text, const std::filesystem::path& own_folder,
                        const clang::LangOptions& language) {
  bool is_enough = true;
  RawTokens tokens(text, language);
  for (bool follows_hash = false, is_in_define = false; tokens.next();) {
    const bool names_directive = std::exchange(follows_hash, tokens.starts_directive());
    is_enough &= !tokens.is(clang::tok::string_literal) || !may_read_file(tokens.spelling());
    if (!tokens.is(clang::tok::raw_identifier)) continue;
    const std::string word = tokens.spelling();
    if (names_directive) is_in_define = word == "define";
    has_seen_date_ |= word == "__DATE__";
    is_enough &= word != "__TIME__" && word != "__TIMESTAMP__" && word != "__has_embed" &&
                 !(names_directive && word == "embed");
    const bool includes =
        names_directive && (word == "include" || word == "include_next" || word == "import");
    const bool tests = word == "__has_include" || word == "__has_include_next";
    if (!includes && !(tests && tokens.next() && tokens.is(clang::tok::l_paren))) {
      // A macro may stand for the test, and be used in any file.
      is_enough &= !(tests && is_in_define);
      follows_hash = tokens.starts_directive();
      continue;
    }
    std::optional<Inclusion> inclusion = tokens.next_file_name();
    is_enough &= inclusion && !is_in_define;
    if (!inclusion) continue;
    inclusion->own_folder = own_folder;
    if (!look_for(*inclusion) && includes) inputs_.all_are_found = false;
  }
  return is_enough;
}

bool FileSearch::follow_every_branch(const std::vector<std::string>& texts,
                                     const clang::LangOptions& language) {
  bool is_enough = true;
  for (const std::string& text : texts) is_enough &= follow(text, {}, language);
  while (!unfollowed_.empty()) {
    const std::filesystem::path spelled = unfollowed_.back();
    unfollowed_.pop_back();
    is_enough &= follow(by_spelling_.at(spelled).value_or(""),
                        spelled.has_parent_path() ? spelled.parent_path() : ".", language);
  }
  return is_enough;
}

state::Inputs FileSearch::take() && {
  for (auto& [name, text] : by_spelling_) inputs_.files.push_back({name, std::move(text)});
  for (const std::string& folder : folders_) {
    if (used_folders_.erase(folder) != 0) inputs_.used_folders.push_back(folder);
  }
  return std::move(inputs_);
}

}  // namespace bulkhead::frontend
