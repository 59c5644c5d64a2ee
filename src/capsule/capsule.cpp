#include "capsule/capsule.h"

#include <CL/cl.h>
#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <climits>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "base/compiler/options.h"
#include "base/state/blob.h"
#include "base/state/context.h"
#include "base/state/fields.h"
#include "base/state/launch.h"
#include "base/state/recipe.h"
#include "base/state/records.h"
#include "capsule/layout.h"

namespace bulkhead::capsule {
namespace {

using state::Id;

void require(bool holds, std::string_view otherwise) {
  if (!holds) throw Error(std::string(otherwise));
}

bool is_control(unsigned char c) { return c < 0x20 || c == 0x7f; }

template <typename Kind>
std::vector<Id> ids_of_all(const state::Context& context) {
  std::vector<Id> ids;
  for (const state::Object& object : context.objects) {
    if (object.as<Kind>() != nullptr) ids.push_back(object.id());
  }
  return ids;
}

// True for a relative path that stays in its folder: no empty, "." or ".." part and no control character.
bool is_contained_path(std::string_view path) {
  if (path.size() > PATH_MAX / 2 || std::ranges::any_of(path, is_control)) return false;
  for (;;) {
    const std::size_t slash = path.find('/');
    const std::string_view part = path.substr(0, slash);
    if (part.empty() || part == "." || part == "..") return false;
    if (slash == std::string_view::npos) return true;
    path.remove_prefix(slash + 1);
  }
}

void validate_program(const Program& program) {
  require(!program.recipe.steps.empty(), "it has no program");
  std::set<std::string_view> paths;
  for (const state::Header& header : program.headers) {
    require(is_contained_path(header.name), "a header's path leaves its folder");
    require(paths.insert(header.name).second, "two headers have the same path");
  }
  for (const state::Recipe& unit : program.units()) {
    require(!code_of(unit).empty(), "a unit of its program is empty");
    for (const std::string& folder : include_folders_of(unit)) {
      require(folder == "." || is_contained_path(folder), "an include folder lies outside the headers");
    }
  }
}

void validate_image(const state::Object& object, const state::ImageRecord& image, const Capsule& capsule) {
  require(layout::is_known_type(image), "an image has an unknown type");
  std::uint64_t bytes = state::shape_of(image).element;
  require(bytes > 0, "an image has a format outside core OpenCL");
  for (const std::uint64_t extent : image.extent()) {
    require(extent > 0 && extent <= kMaxObjectBytes / bytes, "an image has an impossible size");
    bytes *= extent;
  }
  if (image.parent == Id::kNone) {
    require(!object.contents || object.contents->size() == bytes, "an image's pixels do not match its size");
  } else {
    const std::uint64_t room = capsule.size_of(image.parent);
    require(bytes <= room && image.row_pitch <= room / layout::dimensions_of(image).height,
            "an image does not fit its buffer");
  }
}

void validate_object(const state::Object& object, const Capsule& capsule) {
  if (const auto* buffer = object.as<state::BufferRecord>()) {
    require(buffer->size > 0, "a buffer is empty");
    require(buffer->size <= kMaxObjectBytes, "a buffer has an impossible size");
    require(!object.contents || object.contents->size() == buffer->size,
            "a buffer's contents do not match its size");
  } else if (const auto* part = object.as<state::SubBufferRecord>()) {
    const std::uint64_t whole = capsule.size_of(part->parent);
    require(part->size > 0 && part->origin < whole && part->size <= whole - part->origin,
            "a sub-buffer lies outside its buffer");
  } else if (const auto* image = object.as<state::ImageRecord>()) {
    validate_image(object, *image, capsule);
  }
}

void validate_launch(const state::Launch& launch, const Capsule& capsule) {
  require(!capsule.kernel.empty() && std::ranges::none_of(capsule.kernel, is_control),
          "its kernel has no valid name");
  require(launch.global && launch.dimensions >= 1 && launch.dimensions <= 3, layout::kUnlikeRanges);
  for (const state::Range& range : {launch.range(launch.global), launch.range(launch.local)}) {
    std::uint64_t items = 1;
    for (const std::uint64_t extent : range) {
      require(extent > 0 && !__builtin_mul_overflow(items, extent, &items), "a range has an impossible size");
    }
  }
  for (const state::Object& object : capsule.context.objects) validate_object(object, capsule);
  for (const state::Argument& argument : launch.arguments)
    require(argument.form != state::Argument::Form::kBytes || !argument.bytes.empty(),
            "an argument is empty");
}

}  // namespace

state::Recipe make_unit(state::Recipe::Origin origin, std::string code, std::string options,
                        std::vector<std::string> include_folders) {
  state::Recipe unit{.origin = origin,
                     .devices = {0},
                     .steps = {{.devices = {0}, .has_options = true, .options = std::move(options)}},
                     .record = {.inputs = {{.used_folders = std::move(include_folders)}}}};
  (origin == state::Recipe::Origin::kBinaries ? unit.binaries.emplace_back() : unit.text) = std::move(code);
  return unit;
}

const std::string& code_of(const state::Recipe& unit) {
  return unit.binaries.empty() ? unit.text : unit.binaries.front();
}

const std::vector<std::string>& include_folders_of(const state::Recipe& unit) {
  return unit.record.inputs.at(0).used_folders;
}

std::string options_with_headers(const state::Recipe& unit) {
  std::string options;
  for (const std::string& folder : include_folders_of(unit)) {
    options += compiler::include_option(fmt::format("{}/{}", kHeaderFolder, folder)) + ' ';
  }
  return options + unit.steps.at(0).options;
}

Program Program::of(std::vector<state::Recipe> units, std::optional<std::string> link_options,
                    std::vector<state::Header> headers) {
  using Action = state::BuildStep::Action;
  require(!units.empty(), "it has no program");
  require(link_options || units.size() == 1, "it has several units but no link step");
  if (!link_options) return {std::move(units.front()), std::move(headers)};
  for (state::Recipe& unit : units) unit.steps.at(0).action = Action::kCompile;
  return {{.origin = state::Recipe::Origin::kLink,
           .inputs = std::move(units),
           .steps = {{Action::kLink, {0}, true, std::move(*link_options)}}},
          std::move(headers)};
}

std::string Program::file_name_of_unit(std::size_t index) const {
  using enum state::Recipe::Origin;
  const state::Recipe::Origin origin = units()[index].origin;
  const char* const ending = origin == kSource ? "cl" : origin == kIl ? "spv" : "bin";
  if (units().size() == 1) return fmt::format("kernel.{}", ending);
  return fmt::format("kernel-{}.{}", index + 1, ending);
}

Id Capsule::add(state::Record record, std::shared_ptr<const state::Blob> contents) {
  const Id id{context.objects.size() + 1};
  std::visit(
      [&](auto& each) {
        if constexpr (requires { each.id; }) each.id = id;
      },
      record);
  const state::Shape shape = state::shape_of(record);
  context.objects.push_back({std::make_shared<state::Record>(std::move(record)), shape, std::move(contents)});
  return id;
}

const state::Object& Capsule::object(Id id) const {
  // A file may list a hundred thousand objects, and add() puts each where no search is needed.
  const std::size_t position = static_cast<std::size_t>(id) - 1;
  if (position < context.objects.size() && context.objects[position].id() == id)
    return context.objects[position];
  const state::Object* const found = context.find(id);
  require(found != nullptr, "it uses an object that it does not hold");
  return *found;
}

std::vector<Id> Capsule::buffers() const { return ids_of_all<state::BufferRecord>(context); }

std::vector<Id> Capsule::images() const { return ids_of_all<state::ImageRecord>(context); }

std::vector<Id> Capsule::memories() const {
  std::vector<Id> all = buffers();
  for (const Id image : images()) {
    if (object(image).has_own_memory()) all.push_back(image);
  }
  return all;
}

std::uint64_t Capsule::size_of(Id memory) const { return shape_of(*object(memory).record).bytes(); }

std::uint64_t Capsule::size_of(const std::vector<Id>& memories) const {
  std::uint64_t bytes = 0;
  for (const Id memory : memories) bytes += size_of(memory);
  return bytes;
}

View Capsule::view_of(Id memory) const {
  const state::Object& seen = object(memory);
  if (const auto* part = seen.as<state::SubBufferRecord>()) return {part->parent, part->origin, part->size};
  return seen.has_own_memory() ? View{memory, 0, size_of(memory)} : view_of(seen.parent());
}

cl_mem_flags Capsule::access_of(Id memory) const {
  const state::Object& seen = object(memory);
  cl_mem_flags flags = 0;
  std::visit(
      [&](const auto& record) {
        if constexpr (requires { record.flags; }) flags = record.flags;
      },
      *seen.record);
  for (const cl_mem_flags access : {CL_MEM_READ_ONLY, CL_MEM_WRITE_ONLY, CL_MEM_READ_WRITE}) {
    if ((flags & access) != 0) return access;
  }
  return seen.parent() != Id::kNone ? access_of(seen.parent()) : CL_MEM_READ_WRITE;
}

void validate(const Capsule& capsule) {
  constexpr std::chrono::milliseconds kLongestLimit{UINT32_MAX};
  require(!capsule.time_limit || (capsule.time_limit->count() >= 0 && *capsule.time_limit <= kLongestLimit),
          "its time limit is impossible");
  validate_program(capsule.program);
  if (capsule.launch) validate_launch(*capsule.launch, capsule);
}

std::uint64_t checksum_of(std::string_view contents, std::uint64_t sum) {
  for (const char byte : contents) sum = (sum ^ static_cast<unsigned char>(byte)) * 0x100000001b3;
  return sum;
}

}  // namespace bulkhead::capsule
