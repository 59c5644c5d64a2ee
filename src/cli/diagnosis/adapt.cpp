#include "cli/diagnosis/adapt.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <cstddef>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <charconv>
#include <map>
#include <memory>
#include <span>
#include "base/compiler/options.h"
#include "base/state/blob.h"
#include "base/state/context.h"
#include "base/state/fields.h"
#include "base/state/launch.h"
#include "base/state/recipe.h"
#include "base/state/records.h"
#include "capsule/capsule.h"
#include "cli/diagnosis/text.h"

namespace bulkhead::diagnosis {
namespace {

bool is_line_directive(std::string_view line) {
  const auto skip_blanks = [&] { line.remove_prefix(std::min(line.find_first_not_of(" \t"), line.size())); };
  skip_blanks();
  if (!line.starts_with('#')) return false;
  line.remove_prefix(1);
  skip_blanks();
  return line.starts_with("line") ||
         (!line.empty() && std::isdigit(static_cast<unsigned char>(line[0])) != 0);
}

std::string without_line_directives(std::string_view code) {
  if (constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf"; code.starts_with(kByteOrderMark)) {
    code.remove_prefix(kByteOrderMark.size());
  }
  std::string result;
  for (const std::string_view line : lines_of(code)) {
    if (!is_line_directive(line)) result += line;
    result += '\n';
  }
  return result;
}

// The buffers and sub-buffers that are arguments or lie under images, in the order of their bytes.
std::vector<state::Id> buffer_views_in(const capsule::Capsule& capsule) {
  std::vector<state::Id> views;
  for (const state::Argument& argument : capsule.launch.value().arguments)
    views.push_back(capsule::memory_of(argument));
  for (const state::Id image : capsule.images()) views.push_back(capsule.object(image).parent());
  std::erase_if(views, [&](state::Id id) {
    return id == state::Id::kNone || capsule.object(id).as<state::ImageRecord>() != nullptr;
  });
  std::ranges::sort(views, {}, [&](state::Id id) {
    const capsule::View view = capsule.view_of(id);
    return std::pair(view.owner, view.offset);
  });
  return views;
}

state::Id add_slice(const capsule::Capsule& from, const capsule::View& slice, cl_mem_flags access,
                    capsule::Capsule& to) {
  const std::shared_ptr<const state::Blob>& whole = from.object(slice.owner).contents;
  return to.add(
      state::BufferRecord{.flags = access, .size = slice.size},
      whole ? state::Blob::of(std::string(whole->bytes().substr(slice.offset, slice.size))) : nullptr);
}

}  // namespace

void drop_vendor_options(capsule::Program& program) {
  const auto drop = [](state::Recipe& recipe) {
    recipe.steps.at(0).options = compiler::without_vendor_options(recipe.steps.at(0).options);
  };
  drop(program.recipe);
  std::ranges::for_each(program.recipe.inputs, drop);
}

std::string replace_source(capsule::Capsule& capsule, std::string source) {
  const std::span<state::Recipe> units = capsule.program.units();
  const auto has_kernel = [&](const state::Recipe& unit) {
    return units.size() == 1 || mentions(capsule::code_of(unit), capsule.kernel);
  };
  if (std::ranges::count_if(units, has_kernel) != 1) {
    throw std::runtime_error(
        "the program was linked from several units, and --source cannot tell which to replace; "
        "use `bulkhead export` and edit the files");
  }
  const auto unit = std::ranges::find_if(units, has_kernel);
  unit->origin = state::Recipe::Origin::kSource;
  unit->text = std::move(source);
  unit->binaries.clear();
  unit->constants.clear();
  return capsule.program.file_name_of_unit(unit - units.begin());
}

bool separate_sub_buffers(capsule::Capsule& capsule) {
  const std::vector<state::Id> views = buffer_views_in(capsule);
  const capsule::Capsule old{.context = std::exchange(capsule.context, {})};
  std::map<state::Id, state::Id> new_ids;
  bool exact = true;
  for (auto first = views.begin(); first != views.end();) {
    capsule::View slice = old.view_of(*first);
    cl_mem_flags access = old.access_of(*first);
    auto last = first;
    for (; last != views.end(); ++last) {
      const capsule::View view = old.view_of(*last);
      if (view.owner != slice.owner || view.offset >= slice.offset + slice.size) break;
      slice.size = std::max(slice.size, view.offset + view.size - slice.offset);
      if (old.access_of(*last) != access) access = CL_MEM_READ_WRITE;
    }
    const state::Id buffer = add_slice(old, slice, access, capsule);
    for (; first != last; ++first) {
      const capsule::View view = old.view_of(*first);
      const state::SubBufferRecord part{
          {}, buffer, old.access_of(*first), view.offset - slice.offset, view.size};
      new_ids[*first] = view.size == slice.size ? buffer : capsule.add(part);
      exact = exact && view.size == slice.size;
    }
  }
  for (const state::Object& object : old.context.objects) {
    if (const auto* image = object.as<state::ImageRecord>()) {
      state::ImageRecord moved = *image;
      moved.parent = new_ids[image->parent];
      new_ids[image->id] = capsule.add(moved, object.contents);
    } else if (const auto* sampler = object.as<state::SamplerRecord>()) {
      new_ids[sampler->id] = capsule.add(*sampler);
    }
  }
  for (state::Argument& argument : capsule.launch.value().arguments)
    argument.object = new_ids[argument.object];
  return exact;
}

void prepare_for_oclgrind(capsule::Program& program) {
  drop_vendor_options(program);
  for (state::Header& header : program.headers) header.source = without_line_directives(header.source);
  for (std::size_t index = 0; index < program.units().size(); ++index) {
    state::Recipe& unit = program.units()[index];
    unit.text = fmt::format("#line 1 \"{}\"\n{}", program.file_name_of_unit(index),
                            without_line_directives(unit.text));
    std::string& options = unit.steps.at(0).options;
    options =
        compiler::without_options(options, std::array{"-Werror"}) + " -cl-opt-disable -cl-kernel-arg-info";
  }
}

std::pair<std::string, std::size_t> after_line_directives(const std::vector<std::string_view>& lines,
                                                          std::string file, std::size_t line) {
  std::size_t number = line;
  for (std::size_t index = 0; index + 1 < std::min(line, lines.size() + 1); ++index) {
    const std::string_view text = lines[index];
    const std::size_t digits =
        is_line_directive(text) ? text.find_first_of("0123456789") : std::string_view::npos;
    if (digits == std::string_view::npos) continue;
    std::from_chars(text.data() + digits, text.data() + text.size(), number);
    number += line - index - 2;
    if (const std::size_t open = text.find('"'); open != text.rfind('"'))
      file = text.substr(open + 1, text.rfind('"') - open - 1);
  }
  return {std::move(file), number};
}

}  // namespace bulkhead::diagnosis
