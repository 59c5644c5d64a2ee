#include "cli/diagnosis/interpret.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <utility>
#include <vector>

#include "base/report/finding.h"
#include "base/report/report.h"
#include "base/state/fields.h"
#include "base/state/launch.h"
#include "base/state/recipe.h"
#include "base/state/records.h"
#include "capsule/capsule.h"
#include "cli/diagnosis/oclgrind_log.h"
#include "cli/diagnosis/text.h"

namespace bulkhead::diagnosis {
namespace {

using report::coordinates;
using report::Defect;
using report::Finding;

// An Oclgrind address has an allocation's number in its high bits, and an offset in this many low bits.
constexpr int kOffsetBits = 48;

// Splits one of Oclgrind's addresses into its allocation and its offset.
struct Address {
  std::uint64_t allocation;
  std::int64_t offset;

  // Takes the nearest allocation, so that an access before the start has a negative offset.
  explicit Address(std::uint64_t address)
      : allocation((address + (std::uint64_t{1} << (kOffsetBits - 1))) >> kOffsetBits),
        offset(static_cast<std::int64_t>(address - (allocation << kOffsetBits))) {}
};

// The size of what a type such as "float4*" points to; 0 for a structure or a typedef.
std::uint64_t pointee_size(std::string_view type) {
  constexpr std::array<std::pair<std::string_view, int>, 7> kScalars{
      {{"char", 1}, {"short", 2}, {"half", 2}, {"int", 4}, {"float", 4}, {"long", 8}, {"double", 8}}};
  constexpr std::array<std::pair<std::string_view, int>, 6> kLanes{
      {{"*", 1}, {"2*", 2}, {"3*", 4}, {"4*", 4}, {"8*", 8}, {"16*", 16}}};
  if (type.starts_with('u')) type.remove_prefix(1);
  for (const auto& [scalar, size] : kScalars) {
    for (const auto& [suffix, lanes] : kLanes) {
      if (type.starts_with(scalar) && type.substr(scalar.size()) == suffix)
        return std::uint64_t{1} * size * lanes;
    }
  }
  return 0;
}

void normalise(Finding::Side& side, const CheckedLaunch& checked) {
  side.place.file = Path(side.place.file).lexically_normal();
  for (state::Range* point : {&side.work_item, &side.work_group}) {
    if (!point->empty()) point->resize(checked.capsule.launch->dimensions);
  }
}

// Oclgrind numbers the buffers from 1, and then the images. A null buffer has 0.
std::uint64_t allocation_of(state::Id memory, const capsule::Capsule& capsule) {
  if (memory == state::Id::kNone) return 0;
  const bool is_image = capsule.object(memory).as<state::ImageRecord>() != nullptr;
  const std::vector<state::Id> all = is_image ? capsule.images() : capsule.buffers();
  const auto found = std::ranges::find(all, is_image ? memory : capsule.view_of(memory).owner);
  return (is_image ? capsule.buffers().size() : 0) + (found - all.begin()) + 1;
}

// The arguments that the access may have gone through.
std::vector<std::size_t> candidate_arguments(const Finding& finding, const Address& address,
                                             const CheckedLaunch& checked) {
  std::vector<std::size_t> found;
  for (std::size_t index = 0; index < checked.parameters.size(); ++index) {
    const state::Argument& argument = checked.capsule.launch->arguments.at(index);
    bool fits = false;
    if (finding.memory == "local") {
      // Oclgrind numbers local memory in no fixed order, so only the source can tell.
      fits =
          argument.form == state::Argument::Form::kNoValue && !finding.index &&
          mentions(source_line(checked.capsule.program, finding.one.place), checked.parameters[index].name);
    } else if (finding.memory != "private") {
      fits = argument.form == state::Argument::Form::kMemory &&
             address.allocation == allocation_of(argument.object, checked.capsule);
    }
    if (fits) found.push_back(index);
  }
  if (found.size() > 1) {
    const std::string_view line = source_line(checked.capsule.program, finding.one.place);
    std::erase_if(found, [&](std::size_t index) { return !mentions(line, checked.parameters[index].name); });
  }
  return found;
}

// For an access of `size` bytes through the argument with that index.
void find_element(Finding& finding, std::size_t index, std::int64_t offset, std::uint64_t size,
                  const CheckedLaunch& checked) {
  const state::Argument& argument = checked.capsule.launch->arguments[index];
  std::uint64_t bytes = argument.number;  // Of local memory.
  if (argument.object != state::Id::kNone &&
      checked.capsule.object(argument.object).as<state::ImageRecord>() == nullptr) {
    const capsule::View view = checked.capsule.view_of(argument.object);
    bytes = view.size;
    offset -= static_cast<std::int64_t>(view.offset);
  }
  if (bytes == 0) return;
  std::uint64_t element = pointee_size(checked.parameters[index].type);
  if (element == 0) element = size != 0 && bytes % size == 0 ? size : 1;
  finding.locate(offset, bytes, element);
}

void find_argument(Finding& finding, const Address& address, std::uint64_t size,
                   const CheckedLaunch& checked) {
  if (finding.defect == Defect::kOutOfBounds && finding.memory != "private" && address.allocation == 0) {
    finding.defect = Defect::kNullPointer;
  }
  const std::vector<std::size_t> candidates = candidate_arguments(finding, address, checked);
  if (candidates.size() != 1) return;
  finding.one.argument = checked.parameters[candidates[0]].name;
  if (!finding.index && finding.defect != Defect::kUninitializedAddress &&
      finding.defect != Defect::kUninitialized) {
    find_element(finding, candidates[0], address.offset, size, checked);
  }
}

std::string executor_text(const Finding::Side& side) {
  if (!side.work_item.empty()) return "work-item " + coordinates(side.work_item);
  return side.work_group.empty() ? "the kernel" : "work-group " + coordinates(side.work_group);
}

std::string target(const Finding& finding) {
  const std::string quoted = fmt::format("'{}'", finding.one.argument);
  if (!finding.index) return finding.one.argument.empty() ? finding.memory + " memory" : quoted;
  if (finding.element_size == 0)
    return fmt::format("index {} of a {} array of {}", *finding.index, finding.memory, finding.length());
  if (finding.defect == Defect::kRace) return fmt::format("index {} of {}", *finding.index, quoted);
  return fmt::format("index {} of {}, which holds {} elements of {}", *finding.index, quoted,
                     finding.length(), report::counted(finding.element_size, "byte"));
}

}  // namespace

Finding interpret(const OclgrindError& error, const CheckedLaunch& checked) {
  Finding finding = error.finding;
  normalise(finding.one, checked);
  if (finding.other) normalise(*finding.other, checked);
  if (error.address) find_argument(finding, Address(*error.address), error.size, checked);
  return finding;
}

int reach_bits_of(const Finding& finding, const std::vector<OclgrindError>& errors,
                  const CheckedLaunch& checked) {
  std::uint64_t reach = 0;
  for (const OclgrindError& error : errors) {
    const Finding other = interpret(error, checked);
    if (other.defect == Defect::kOutOfBounds && other.one.place.line == finding.one.place.line &&
        other.one.argument == finding.one.argument && other.index >= 0)
      reach = std::max(reach, (other.index.value_or(0) - other.length()) * other.element_size + error.size);
  }
  return static_cast<int>(std::bit_width(reach));
}

std::string summarise(const Finding& finding, const OclgrindError& error) {
  const std::string who = executor_text(finding.one);
  const std::string verb = finding.one.access.empty() ? "accesses" : finding.one.access + "s";
  switch (finding.defect) {
    case Defect::kOutOfBounds:
      if (finding.index) return fmt::format("{} {} {}", who, verb, target(finding));
      return fmt::format("{} {} {} bytes outside the bounds of {}", who, verb, error.size, target(finding));
    case Defect::kNullPointer:
      if (finding.one.argument.empty()) return fmt::format("{} {} through a null pointer", who, verb);
      return fmt::format("{} {} through '{}', which is null", who, verb, finding.one.argument);
    case Defect::kMisaligned:
      return fmt::format("{} {} through a pointer that is not aligned to its type", who, verb);
    case Defect::kForbiddenAccess:
      return fmt::format("{} {} a buffer that was created {}", who, verb,
                         finding.one.is_write() ? "CL_MEM_READ_ONLY" : "CL_MEM_WRITE_ONLY");
    case Defect::kUninitializedAddress:
      return fmt::format("{} {} {} at an address that comes from an unset variable", who, verb,
                         target(finding));
    case Defect::kBarrierDivergence:
      return fmt::format("only some work-items of work-group {} reach this barrier",
                         coordinates(finding.one.work_group));
    case Defect::kAsyncCopy:
      return fmt::format("{} misuses an asynchronous copy ({})", who, error.message);
    case Defect::kRace:
      return fmt::format("{} and {} race ({}) on {}", who,
                         executor_text(finding.other.value_or(Finding::Side())), finding.one.access,
                         target(finding));
    case Defect::kUninitialized:
      return fmt::format("{} stores a value that was never set, in {}", who, target(finding));
    default:
      return who + " may depend on a value that was never set";
  }
}

std::vector<std::string_view> source_lines(const capsule::Program& program, const std::string& file) {
  for (std::size_t index = 0; index < program.units().size(); ++index) {
    if (file == program.file_name_of_unit(index)) return lines_of(program.units()[index].text);
  }
  for (const state::Header& header : program.headers) {
    if (file == Path(capsule::kHeaderFolder) / header.name) return lines_of(header.source);
  }
  return {};
}

std::string_view source_line(const capsule::Program& program, const report::Place& place) {
  const std::vector<std::string_view> lines = source_lines(program, place.file);
  return place.line >= 1 && place.line <= lines.size() ? lines[place.line - 1] : std::string_view();
}

}  // namespace bulkhead::diagnosis
