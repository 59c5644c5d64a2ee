#include "compiler/headers.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <cerrno>
#include <cstddef>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include "compiler/includes.h"
#include "os/fd.h"
#include "os/read.h"

namespace bulkhead::compiler {
namespace {

namespace fs = std::filesystem;

// Beyond these limits, the walk stops and the result is marked incomplete.
constexpr std::size_t kMostLookups = 20000;
constexpr int kDeepestInclude = 64;

class HeaderWalk {
 public:
  HeaderWalk(const fs::path& working_directory, const std::vector<std::string>& folders)
      : working_directory_(working_directory), folders_(folders) {}

  // Follows the includes in `text`. `own_folder` is empty for a program's source, which is not a file.
  void follow(std::string_view text, const fs::path& own_folder, int depth) {
    const Includes includes = includes_in(text);
    headers.complete &= includes.complete && depth < kDeepestInclude;
    if (depth >= kDeepestInclude) return;
    for (const Include& include : includes.listed) headers.all_found &= look_for(include, own_folder, depth);
  }

  Headers headers;

 private:
  bool look_for(const Include& include, const fs::path& own_folder, int depth) {
    if (include.name.starts_with('/')) return visit({.spelled = include.name, .named_in_full = true}, depth);
    bool nearby = !own_folder.empty() && visit({own_folder / include.name}, depth);
    nearby |= visit({.spelled = include.name, .in_working_directory = true}, depth);
    bool found = nearby && include.quoted;
    for (std::size_t index = 0; index < folders_.size(); ++index)
      found |= visit({.spelled = fs::path(folders_[index]) / include.name, .folder = index}, depth);
    return found;
  }

  bool give_up() { return headers.complete = false; }

  // Records the file and follows its includes. Returns whether it was found.
  bool visit(Headers::Match match, int depth) {
    const fs::path full = working_directory_ / match.spelled;
    if (++lookups_ > kMostLookups || full.is_relative()) return give_up();
    struct stat file {};
    struct stat folder {};
    if (stat(full.c_str(), &file) != 0) return errno != ENOENT && errno != ENOTDIR && give_up();
    if (S_ISDIR(file.st_mode)) return false;
    if (!S_ISREG(file.st_mode) || stat(full.parent_path().c_str(), &folder) != 0) return give_up();

    match.path = full.lexically_normal();
    const auto place = std::tuple(file.st_dev, file.st_ino, folder.st_dev, folder.st_ino);
    const auto [known, is_new] = places_.try_emplace(match.path, place);
    // After a symbolic link, ".." can make two different files share one normalised path.
    if (known->second != place) return give_up();
    if (is_new && !read(full, match.path)) return give_up();
    headers.matches.push_back(match);
    if (is_new) follow(headers.texts.at(match.path), match.spelled.parent_path(), depth + 1);
    return true;
  }

  bool read(const fs::path& file, const fs::path& name) {
    const os::Fd opened(open(file.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
    std::optional<std::string> text = os::read_to_end(opened.get(), kMostHeaderBytes - bytes_);
    if (!text) {
      headers.too_large |= static_cast<bool>(opened);
      places_.erase(name);
      return false;
    }
    bytes_ += text->size();
    headers.texts[name] = std::move(*text);
    return true;
  }

  const fs::path& working_directory_;
  const std::vector<std::string>& folders_;
  std::map<fs::path, std::tuple<dev_t, ino_t, dev_t, ino_t>> places_;
  std::size_t lookups_ = 0;
  std::size_t bytes_ = 0;
};

}  // namespace

Headers find_headers(const std::vector<std::string_view>& sources, const fs::path& working_directory,
                     const std::vector<std::string>& include_folders) {
  HeaderWalk walk(working_directory, include_folders);
  for (const std::string_view source : sources) walk.follow(source, {}, 0);
  return std::move(walk.headers);
}

}  // namespace bulkhead::compiler
