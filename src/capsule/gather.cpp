#include "capsule/gather.h"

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
#include "base/state/context.h"
#include "base/state/fields.h"
#include "base/state/launch.h"
#include "base/state/recipe.h"
#include "base/state/records.h"
#include "capsule/capsule.h"

namespace bulkhead::capsule {
namespace {

namespace fs = std::filesystem;
using compiler::include_option;
using Origin = state::Recipe::Origin;

// How one device built what a clCreateProgramWith* call was given.
struct Compilation {
  const state::Recipe* recipe = nullptr;
  state::BuildStep step;
  state::Inputs inputs;
};

// By the last step that applies to the device.
Compilation compilation_for(const state::Recipe& recipe, state::DeviceIndex device) {
  for (std::size_t index = recipe.steps.size(); index-- > 0;) {
    const state::BuildStep& step = recipe.steps[index];
    if (!step.devices.empty() && std::ranges::count(step.devices, device) == 0) continue;
    const std::vector<state::Inputs>& inputs = recipe.record.inputs;
    return {&recipe, step,
            index < inputs.size() ? inputs[index] : state::Inputs{.directory = step.directory}};
  }
  return {&recipe};
}

// Libraries dissolve into the units that they were linked from.
void add_compilations(const state::Recipe& recipe, state::DeviceIndex device, std::vector<Compilation>& all) {
  if (recipe.origin == Origin::kBuiltIn) throw Error("the kernel is built into the device");
  for (const state::Recipe& input : recipe.inputs) add_compilations(input, device, all);
  if (recipe.origin != Origin::kLink) all.push_back(compilation_for(recipe, device));
}

const std::string& code_for(const state::Recipe& recipe, state::DeviceIndex device) {
  if (recipe.origin != Origin::kBinaries) return recipe.text;
  return recipe.binaries.at(std::ranges::find(recipe.devices, device) - recipe.devices.begin());
}

fs::path normal_folder(const fs::path& folder) { return (folder / "").lexically_normal().parent_path(); }

// Collects the files that a program's units include, by normal absolute path, to become a capsule's headers.
class HeaderFiles {
 public:
  // Takes the -I options out of the step. Returns the folders that had a file, in the order of search.
  std::vector<fs::path> add(Compilation& compilation) {
    if (compilation.recipe->origin != Origin::kSource) return {};
    const state::Inputs& inputs = compilation.inputs;
    const fs::path directory = inputs.directory;
    for (const state::IncludedFile& file : inputs.files) {
      if (file.text) texts_.emplace((directory / file.name).lexically_normal(), *file.text);
    }
    absolute_names_.insert(inputs.absolute_names.begin(), inputs.absolute_names.end());

    std::string& text = compilation.step.options;
    const compiler::Options options(text);
    text = options.others;
    if (!inputs.is_complete) {
      if (!inputs.files.empty()) text += ' ' + include_option(directory);
      for (const std::string& folder : options.include_folders)
        text += ' ' + include_option(directory / folder);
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

const state::Object& object_in(const state::Context& context, state::Id id) {
  const state::Object* const found = context.find(id);
  if (found == nullptr) throw Error("one of its arguments has gone");
  return *found;
}

// After its parent, unless `used` has it already.
void add_object(const state::Context& context, state::Id id, bool is_argument, state::Context& used) {
  const state::Object& object = object_in(context, id);
  if (object.as<state::PipeRecord>() != nullptr ||
      (!is_argument && object.as<state::ImageRecord>() != nullptr))
    throw Error("the kernel takes a pipe, or an image made from an image");
  if (used.find(id) != nullptr) return;
  if (object.parent() != state::Id::kNone) add_object(context, object.parent(), false, used);
  used.objects.push_back(object);
}

}  // namespace

Program gather_program(const state::Recipe& recipe, state::DeviceIndex device) {
  std::vector<Compilation> compilations;
  add_compilations(recipe, device, compilations);
  HeaderFiles files;
  std::vector<std::vector<fs::path>> used_folders;
  used_folders.reserve(compilations.size());
  for (Compilation& compilation : compilations) used_folders.push_back(files.add(compilation));

  const fs::path root = files.root();
  std::vector<state::Header> headers;
  for (const auto& [path, text] : files.texts()) {
    headers.push_back({path.lexically_relative(root), files.relocated(text, root)});
  }
  std::vector<state::Recipe> units;
  for (const auto& [given, step, inputs] : compilations) {
    std::string code = code_for(*given, device);
    std::vector<std::string> folders;
    if (given->origin == Origin::kSource) {
      code = files.relocated(std::move(code), root);
      const fs::path embedded = fmt::format("embedded-{}", units.size() + 1);
      for (const state::Header& header : step.headers) {
        const std::string path = (embedded / header.name).lexically_normal();
        // Of two with one name, OpenCL takes the first.
        if (std::ranges::count(headers, path, &state::Header::name) == 0)
          headers.push_back({path, files.relocated(header.source, root)});
        folders = {embedded};
      }
      for (const fs::path& folder : used_folders[units.size()])
        folders.push_back(folder.lexically_relative(root));
      if (files.has_absolute_names()) folders.emplace_back(".");
    }
    units.push_back(make_unit(given->origin, std::move(code), step.options, std::move(folders)));
    units.back().constants = given->constants;
  }

  std::optional<std::string> link_options;
  if (recipe.origin == Origin::kLink) link_options = recipe.steps.at(0).options;
  if (compilation_for(recipe, device).step.action == state::BuildStep::Action::kCompile) link_options = "";
  return Program::of(std::move(units), std::move(link_options), std::move(headers));
}

void gather_launch(Capsule& capsule, const state::Context& context, state::Launch launch,
                   const std::vector<bool>& takes_buffer) {
  using enum state::Argument::Form;
  capsule.kernel = std::get<state::KernelRecord>(*object_in(context, launch.kernel).record).name;
  for (std::size_t index = 0; index < launch.arguments.size(); ++index) {
    state::Argument& argument = launch.arguments[index];
    if (argument.form == kSvm || argument.form == kQueue || argument.form == kUnset)
      throw Error("the kernel takes an SVM pointer or a queue");
    if (argument.form == kNoValue && takes_buffer.at(index)) argument = {kMemory};
    if (argument.object != state::Id::kNone) add_object(context, argument.object, true, capsule.context);
  }
  capsule.launch = std::move(launch);
}

}  // namespace bulkhead::capsule
