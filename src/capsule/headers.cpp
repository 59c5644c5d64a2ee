#include "capsule/headers.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstddef>
#include <filesystem>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "base/compiler/options.h"
#include "base/state/recipe.h"
#include "capsule/capsule.h"

namespace bulkhead::capsule {
namespace {

namespace fs = std::filesystem;
using compiler::include_option;

fs::path normal_folder(const fs::path& folder) { return (folder / "").lexically_normal().parent_path(); }

// The files that any unit may include, by normal absolute path.
class HeaderFiles {
 public:
  // Takes the -I options out of the unit. Returns the folders that had a file, in the order of search.
  std::vector<fs::path> add(Compilation& compilation) {
    Unit& unit = compilation.unit;
    if (unit.form != Form::kSource) return {};
    const state::Inputs& inputs = compilation.inputs;
    const fs::path directory = inputs.directory;
    for (const state::IncludedFile& file : inputs.files) {
      if (file.text) texts_.emplace((directory / file.name).lexically_normal(), *file.text);
    }
    absolute_names_.insert(inputs.absolute_names.begin(), inputs.absolute_names.end());

    const compiler::Options options(unit.options);
    unit.options = options.others;
    if (!inputs.is_complete) {
      if (!inputs.files.empty()) unit.options += ' ' + include_option(directory);
      for (const std::string& folder : options.include_folders)
        unit.options += ' ' + include_option(directory / folder);
    }
    std::vector<fs::path> used;
    for (const std::string& name : inputs.used_folders) {
      const fs::path folder = *folders_.insert(normal_folder(directory / name)).first;
      if (std::ranges::count(used, folder) == 0) used.push_back(folder);
    }
    return used;
  }

  // The deepest folder that holds everything, so that the user's own paths stay out of the capsule.
  fs::path root() const {
    std::set<fs::path> folders = folders_;
    for (const auto& [path, text] : texts_) folders.insert(path.parent_path());
    fs::path common;
    if (folders.empty()) return common;
    const fs::path& first = *folders.begin();
    const fs::path& last = *folders.rbegin();
    const auto end = std::mismatch(first.begin(), first.end(), last.begin(), last.end()).first;
    for (auto part = first.begin(); part != end; ++part) common /= *part;
    return common;
  }

  // Names given as absolute paths become relative to the root.
  std::string relocated(std::string text, const fs::path& root) const {
    for (const std::string& name : absolute_names_) {
      const std::string relative = fs::path(name).lexically_normal().lexically_relative(root);
      for (const std::string& spelling : {'"' + name + '"', '<' + name + '>'}) {
        for (std::size_t at = 0; (at = text.find(spelling, at)) != std::string::npos;) {
          text.replace(at, spelling.size(), '<' + relative + '>');
        }
      }
    }
    return text;
  }

  bool has_absolute_names() const { return !absolute_names_.empty(); }
  const std::map<fs::path, std::string>& texts() const { return texts_; }

 private:
  std::map<fs::path, std::string> texts_;
  std::set<fs::path> folders_;
  std::set<std::string> absolute_names_;
};

}  // namespace

Program gather(std::vector<Compilation> compilations, std::optional<std::string> link_options) {
  HeaderFiles files;
  std::vector<std::vector<fs::path>> used_folders;
  used_folders.reserve(compilations.size());
  for (Compilation& compilation : compilations) used_folders.push_back(files.add(compilation));

  const fs::path root = files.root();
  Program program{.link_options = std::move(link_options)};
  for (const auto& [path, text] : files.texts()) {
    program.headers.push_back({path.lexically_relative(root), files.relocated(text, root)});
  }
  for (std::size_t index = 0; index < compilations.size(); ++index) {
    Unit& unit = program.units.emplace_back(std::move(compilations[index].unit));
    if (unit.form != Form::kSource) continue;
    unit.code = files.relocated(std::move(unit.code), root);
    const fs::path embedded = fmt::format("embedded-{}", index + 1);
    for (const Header& header : compilations[index].embedded_headers) {
      const std::string path = (embedded / header.path).lexically_normal();
      // Of two with one name, OpenCL takes the first.
      if (std::ranges::count(program.headers, path, &Header::path) == 0) {
        program.headers.push_back({path, files.relocated(header.text, root)});
      }
      unit.include_folders = {embedded};
    }
    for (const fs::path& folder : used_folders[index])
      unit.include_folders.push_back(folder.lexically_relative(root));
    if (files.has_absolute_names()) unit.include_folders.emplace_back(".");
  }
  return program;
}

std::string options_with_headers(const Unit& unit) {
  std::string options;
  for (const std::string& folder : unit.include_folders) {
    options += include_option(fmt::format("{}/{}", kHeaderFolder, folder)) + ' ';
  }
  return options + unit.options;
}

}  // namespace bulkhead::capsule
