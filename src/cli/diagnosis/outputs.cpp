#include "cli/diagnosis/outputs.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/os/fd.h"
#include "base/report/difference.h"
#include "base/settings/settings.h"
#include "base/settings/table.h"
#include "base/state/context.h"
#include "base/state/fields.h"
#include "base/state/launch.h"
#include "base/state/records.h"
#include "capsule/capsule.h"
#include "cli/diagnosis/arguments.h"
#include "protocol/checks/analysis.h"

namespace bulkhead::diagnosis {
namespace {

constexpr std::uint64_t kMostCellsPerSide = 256;

std::uint64_t parts_of(std::uint64_t whole, std::uint64_t part) { return (whole + part - 1) / part; }

// Draws the scalars of an argument that differ.
class Painter {
 public:
  Painter(const capsule::Capsule& capsule, const TypedArgument& argument, std::uint64_t bytes) {
    const state::Object& object = capsule.object(argument.memory);
    const bool is_image = object.as<state::ImageRecord>() != nullptr;
    lanes_ = is_image                    ? object.shape.element / argument.scalar.size
             : argument.shape.size() > 1 ? argument.shape.back()
                                         : 1;
    const std::uint64_t length = parts_of(bytes / argument.scalar.size, lanes_);
    const state::Range global = capsule.launch.value().range(capsule.launch.value().global);
    if (is_image) {
      picture_.row_length = argument.row_pitch != 0 ? parts_of(argument.row_pitch, object.shape.element)
                                                    : object.shape.extent[0];
    } else if (global.size() > 1 && state::items_in(global) != 0 && length % state::items_in(global) == 0) {
      picture_.row_length = global[0] * (length / state::items_in(global));
    } else {
      picture_.row_length = std::bit_ceil(static_cast<std::uint64_t>(std::sqrt(static_cast<double>(length))));
    }
    const std::uint64_t rows = parts_of(length, picture_.row_length);
    picture_.cell_width = parts_of(picture_.row_length, kMostCellsPerSide);
    picture_.cell_height = std::max<std::uint64_t>(parts_of(rows, kMostCellsPerSide), 1);
    picture_.columns = parts_of(picture_.row_length, picture_.cell_width);
    picture_.cells.resize(picture_.columns * parts_of(rows, picture_.cell_height));
  }

  auto brush(Picture::Cell colour) {
    return [this, colour](std::uint64_t scalar) {
      const std::uint64_t element = scalar / lanes_;
      picture_.cells.at(element / picture_.row_length / picture_.cell_height * picture_.columns +
                        element % picture_.row_length / picture_.cell_width) = colour;
    };
  }
  Picture take() { return std::move(picture_); }

 private:
  std::uint64_t lanes_ = 1;
  Picture picture_;
};

}  // namespace

std::vector<Comparison::Argument> compare_outputs(const capsule::Capsule& capsule,
                                                  const checks::Kernel& kernel, const os::Fd& reference,
                                                  const os::Fd& other) {
  const Outputs one_run(capsule, reference);
  const Outputs other_run(capsule, other);
  const report::Tolerance rounding{.ulps = settings::from_environment().verify_ulps};
  std::vector<Comparison::Argument> differences;
  std::set<std::pair<const char*, std::size_t>> compared;
  for (const TypedArgument& argument : typed_arguments(capsule, kernel)) {
    const std::string_view bytes = one_run.of(argument);
    if (argument.memory == state::Id::kNone || !compared.emplace(bytes.data(), bytes.size()).second) continue;
    Painter painter(capsule, argument, bytes.size());
    report::Difference difference = report::compare(argument.scalar, bytes, other_run.of(argument), {},
                                                    painter.brush(Picture::Cell::kRounding));
    if (difference.count == 0) continue;
    report::compare(argument.scalar, bytes, other_run.of(argument), rounding,
                    painter.brush(Picture::Cell::kDifferent));
    difference.argument = argument.index;
    difference.name = argument.name;
    differences.push_back({std::move(difference), painter.take()});
  }
  return differences;
}

std::string runs_compared(const Comparison& comparison) {
  return comparison.is_repeat ? "between two runs on " + comparison.device
                              : fmt::format("between {} and {}", comparison.reference, comparison.device);
}

}  // namespace bulkhead::diagnosis
