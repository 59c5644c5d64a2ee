#include "cli/diagnosis/adapt.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <cstddef>
#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include <charconv>
#include "base/compiler/options.h"
#include "capsule/capsule.h"
#include "cli/diagnosis/text.h"

namespace bulkhead::diagnosis {
namespace {

constexpr std::array kVendorOptionPrefixes{"-cl-nv-", "-nv-", "-cl-intel-", "-cl-arm-",
                                           "-qcom-",  "-f",   "-O",         "-save-temps"};

std::string without_options(std::string_view options, const auto& prefixes) {
  std::vector<std::string> words = compiler::split_options(options);
  std::erase_if(words, [&](const std::string& word) {
    return std::ranges::any_of(prefixes, [&](const char* prefix) { return word.starts_with(prefix); });
  });
  return fmt::to_string(fmt::join(words, " "));
}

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

std::vector<capsule::BufferView*> views_in(capsule::Launch& launch) {
  std::vector<capsule::BufferView*> views;
  for (capsule::Argument& argument : launch.arguments) {
    if (auto* view = std::get_if<capsule::BufferView>(&argument)) views.push_back(view);
  }
  for (capsule::Image& image : launch.images) {
    if (image.store) views.push_back(&*image.store);
  }
  return views;
}

capsule::Buffer slice_of(const capsule::Buffer& whole, const capsule::SubBuffer& part) {
  if (whole.omitted_size) return {.access = part.access, .omitted_size = part.size};
  return {part.access, whole.contents.substr(part.offset, part.size)};
}

}  // namespace

void drop_vendor_options(capsule::Program& program) {
  for (capsule::Unit& unit : program.units)
    unit.options = without_options(unit.options, kVendorOptionPrefixes);
  if (program.link_options)
    program.link_options = without_options(*program.link_options, kVendorOptionPrefixes);
}

std::string replace_source(capsule::Capsule& capsule, std::string source) {
  std::vector<capsule::Unit*> candidates;
  for (capsule::Unit& unit : capsule.program.units) {
    if (capsule.program.units.size() == 1 ||
        (capsule.launch && mentions(unit.code, capsule.launch->kernel))) {
      candidates.push_back(&unit);
    }
  }
  if (candidates.size() != 1) {
    throw std::runtime_error(
        "the program was linked from several units, and --source cannot tell which to replace; "
        "use `bulkhead export` and edit the files");
  }
  candidates[0]->form = capsule::Form::kSource;
  candidates[0]->code = std::move(source);
  candidates[0]->constants.clear();
  return capsule::file_name_of_unit(capsule.program, candidates[0] - capsule.program.units.data());
}

bool separate_sub_buffers(capsule::Launch& launch) {
  std::vector<capsule::BufferView*> views = views_in(launch);
  for (capsule::BufferView* view : views) {
    const capsule::Buffer& whole = launch.buffers[view->buffer];
    if (!view->part) view->part = capsule::SubBuffer{0, capsule::size_of(whole), whole.access};
  }
  const auto part_of = [](capsule::BufferView* view) -> capsule::SubBuffer& { return *view->part; };
  std::ranges::sort(views, {}, [&](auto* view) { return std::pair(view->buffer, part_of(view).offset); });

  bool exact = true;
  std::vector<capsule::Buffer> separated;
  for (auto first = views.begin(); first != views.end();) {
    const std::size_t buffer = (*first)->buffer;
    const std::uint64_t begin = part_of(*first).offset;
    std::uint64_t end = begin + 1;
    capsule::Access access = part_of(*first).access;
    auto last = first;
    for (; last != views.end() && (*last)->buffer == buffer && part_of(*last).offset < end; ++last) {
      end = std::max(end, part_of(*last).offset + part_of(*last).size);
      if (part_of(*last).access != access) access = capsule::Access::kReadWrite;
    }
    for (; first != last; ++first) {
      (*first)->buffer = separated.size();
      part_of(*first).offset -= begin;
      if (part_of(*first).size == end - begin) (*first)->part.reset();
      exact = exact && !(*first)->part;
    }
    separated.push_back(slice_of(launch.buffers[buffer], {begin, end - begin, access}));
  }
  launch.buffers = std::move(separated);
  return exact;
}

void prepare_for_oclgrind(capsule::Program& program) {
  drop_vendor_options(program);
  for (capsule::Header& header : program.headers) header.text = without_line_directives(header.text);
  for (std::size_t index = 0; index < program.units.size(); ++index) {
    capsule::Unit& unit = program.units[index];
    unit.code = fmt::format("#line 1 \"{}\"\n{}", capsule::file_name_of_unit(program, index),
                            without_line_directives(unit.code));
    unit.options =
        without_options(unit.options, std::array{"-Werror"}) + " -cl-opt-disable -cl-kernel-arg-info";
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
