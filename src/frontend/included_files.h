#pragma once

#include <clang/Basic/LangOptions.h>

#include <cstddef>
#include <filesystem>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/state/recipe.h"

namespace bulkhead::frontend {

// A file that an #include or a __has_include names.
struct Inclusion {
  std::string name;
  bool is_quoted = false;
  std::filesystem::path own_folder;  // Of the file that names it. Empty for a program's source.
};

// Records what is at each place where a driver may look for a file. Drivers differ in where they look first,
// so it does not stop at the first match.
class FileSearch {
 public:
  // `embedded` names the headers of clCompileProgram.
  FileSearch(std::string directory, std::vector<std::string> folders, std::set<std::string> embedded);

  // Returns whether every driver finds it.
  bool look_for(const Inclusion& inclusion);

  // Follows the directives in every branch of `texts` and of all files found, for when the driver's macros
  // are not known. Returns false if only those macros can tell what the build reads.
  bool follow_every_branch(const std::vector<std::string>& texts, const clang::LangOptions& language);

  // Its `date` is left to the caller.
  state::Inputs take() &&;
  bool has_seen_date() const { return has_seen_date_; }

 private:
  std::optional<std::string> read(const std::filesystem::path& file);
  // Null if there is no file.
  const std::string* visit(const std::filesystem::path& spelled);
  bool follow(const std::string& text, const std::filesystem::path& own_folder,
              const clang::LangOptions& language);

  state::Inputs inputs_;
  const std::vector<std::string> folders_;  // The working directory comes first.
  const std::set<std::string> embedded_;
  std::set<std::string> used_folders_;
  std::map<std::string, std::optional<std::string>> by_spelling_;
  std::map<std::filesystem::path, const std::optional<std::string>*> by_normal_path_;
  std::vector<std::string> unfollowed_;  // Spellings.
  std::size_t bytes_ = 0;
  bool has_seen_date_ = false;
};

}  // namespace bulkhead::frontend
