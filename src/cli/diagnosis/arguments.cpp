#include "cli/diagnosis/arguments.h"

#include <CL/cl.h>
#include <fmt/format.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/os/fd.h"
#include "base/os/mapping.h"
#include "base/report/difference.h"
#include "base/settings/settings.h"
#include "base/state/context.h"
#include "base/state/fields.h"
#include "base/state/launch.h"
#include "base/state/records.h"
#include "capsule/capsule.h"
#include "capsule/zip.h"
#include "protocol/checks/analysis.h"
#include "protocol/wire/notices.h"

namespace bulkhead::diagnosis {
namespace {

// A zip archive without the 64-bit extension holds less than 4 GiB.
constexpr std::uint64_t kMostNpzBytes = std::uint64_t{4000} << 20;

void shape_as_image(TypedArgument& argument, const state::Object& object) {
  const auto& image = *object.as<state::ImageRecord>();
  const auto& [width, height, depth] = object.shape.extent;
  argument.scalar = report::Scalar::of_channel(image.channel_type);
  if (image.type == CL_MEM_OBJECT_IMAGE3D || image.type == CL_MEM_OBJECT_IMAGE2D_ARRAY)
    argument.shape.push_back(depth);
  if (image.type != CL_MEM_OBJECT_IMAGE1D && image.type != CL_MEM_OBJECT_IMAGE1D_BUFFER)
    argument.shape.push_back(height);
  argument.shape.push_back(width);
  if (object.shape.element != argument.scalar.size)
    argument.shape.push_back(object.shape.element / argument.scalar.size);
  if (image.parent != state::Id::kNone && image.row_pitch > width * object.shape.element)
    argument.row_pitch = image.row_pitch;
}

// Bytes that do not fill whole elements are given as what they do fill.
void shape_as_elements(TypedArgument& argument, const wire::Parameter& parameter, std::uint64_t bytes,
                       bool is_array) {
  argument.scalar = report::Scalar::of_type(parameter.type);
  if (bytes % argument.scalar.size != 0) argument.scalar = report::Scalar::of_type("");
  const std::uint64_t element = std::max<std::uint64_t>(parameter.element_size, 1);
  const bool has_whole_elements = bytes % element == 0 && element % argument.scalar.size == 0;
  const std::uint64_t lanes = has_whole_elements ? element / argument.scalar.size : 1;
  const std::uint64_t length = bytes / argument.scalar.size / lanes;
  if (is_array || length != 1) argument.shape.push_back(length);
  if (lanes != 1) argument.shape.push_back(lanes);
}

// Version 1.0 of the .npy format.
std::string npy_header(std::string_view type, const std::vector<std::uint64_t>& shape) {
  constexpr std::string_view kMagic("\x93NUMPY\x01\x00", 8);
  constexpr std::size_t kAlignment = 64;
  std::string text = fmt::format("{{'descr': '{}', 'fortran_order': False, 'shape': ({}{}), }}", type,
                                 fmt::join(shape, ", "), shape.size() == 1 ? "," : "");
  text.append(kAlignment - 1 - (kMagic.size() + sizeof(std::uint16_t) + text.size()) % kAlignment, ' ')
      .push_back('\n');
  return std::string(kMagic) + wire::to_bytes(static_cast<std::uint16_t>(text.size())) + text;
}

capsule::Member npy_of(const std::string& name, const TypedArgument& argument, std::string_view bytes) {
  const report::Scalar& scalar = argument.scalar;
  const char kind = scalar.is_float() ? 'f' : scalar.is_signed ? 'i' : 'u';
  const std::string header = npy_header(fmt::format("<{}{}", kind, scalar.size), argument.shape);
  const std::uint64_t size = state::items_in(argument.shape) * scalar.size;
  const std::uint64_t rows = argument.row_pitch != 0 ? argument.shape.front() : 1;
  return {name + ".npy",
          capsule::Stream{header.size() + size, [=, pitch = argument.row_pitch](const auto& append) {
                            append(header);
                            for (std::uint64_t row = 0; row < rows; ++row)
                              append(bytes.substr(row * pitch, size / rows));
                          }}};
}

}  // namespace

std::vector<TypedArgument> typed_arguments(const capsule::Capsule& capsule, const checks::Kernel& kernel) {
  const std::vector<state::Argument>& arguments = capsule.launch.value().arguments;
  std::vector<TypedArgument> typed;
  for (std::size_t index = 0; index < arguments.size(); ++index) {
    const wire::Parameter parameter =
        kernel.parameters.size() == arguments.size() ? kernel.parameters[index] : wire::Parameter();
    TypedArgument argument{index, parameter.name, capsule::memory_of(arguments[index])};
    if (arguments[index].form == state::Argument::Form::kBytes) {
      argument.before = arguments[index].bytes;
      shape_as_elements(argument, parameter, arguments[index].bytes.size(), false);
    } else if (argument.memory == state::Id::kNone) {
      continue;
    } else {
      const capsule::View view = capsule.view_of(argument.memory);
      if (const auto& contents = capsule.object(view.owner).contents)
        argument.before = contents->bytes().substr(view.offset, view.size);
      const state::Object& object = capsule.object(argument.memory);
      object.as<state::ImageRecord>() != nullptr ? shape_as_image(argument, object)
                                                 : shape_as_elements(argument, parameter, view.size, true);
    }
    typed.push_back(std::move(argument));
  }
  return typed;
}

Outputs::Outputs(const capsule::Capsule& capsule, const os::Fd& file) : capsule_(capsule) {
  std::uint64_t size = 0;
  for (const state::Id memory : capsule.memories())
    starts_[memory] = std::exchange(size, size + capsule.size_of(memory));
  struct stat status {};
  if (fstat(file.get(), &status) != 0 || std::cmp_not_equal(status.st_size, size))
    throw std::runtime_error("a run's outputs are cut short");
  if (size != 0) bytes_ = os::Mapping::read_only(file, size);
}

std::string_view Outputs::of(const TypedArgument& argument) const {
  if (argument.memory == state::Id::kNone) return argument.before.value();
  const capsule::View view = capsule_.view_of(argument.memory);
  return {bytes_.data() + starts_.at(view.owner) + view.offset, view.size};
}

void write_npz(int fd, const capsule::Capsule& capsule, const checks::Kernel& kernel,
               const Outputs* outputs) {
  const state::Launch& launch = capsule.launch.value();
  const std::string name = npy_header(fmt::format("|S{}", capsule.kernel.size()), {}) + capsule.kernel;
  std::vector<capsule::Member> members{{"kernel.npy", name}};
  std::deque<state::Range> ranges;
  for (const auto& [key, sizes] : {std::pair{"global_size", launch.global},
                                   {"local_size", launch.local},
                                   {"global_offset", launch.offset}}) {
    const state::Range& range = ranges.emplace_back(launch.range(sizes));
    members.push_back(
        npy_of(key, {.scalar = report::Scalar::of_type("ulong"), .shape = {range.size()}},
               {reinterpret_cast<const char*>(range.data()), range.size() * sizeof(std::uint64_t)}));
  }
  std::uint64_t bytes = 0;
  for (const TypedArgument& argument : typed_arguments(capsule, kernel)) {
    const std::string key = argument.name.empty() ? fmt::format("arg{}", argument.index) : argument.name;
    const auto add = [&](const char* moment, std::string_view data) {
      members.push_back(npy_of(moment + key, argument, data));
      bytes += data.size();
    };
    if (argument.before) add("before/", *argument.before);
    if (outputs != nullptr) add("after/", outputs->of(argument));
  }
  if (bytes > kMostNpzBytes) {
    throw capsule::Error(fmt::format("its arrays take {}, and the file holds at most {}",
                                     settings::size_text(bytes), settings::size_text(kMostNpzBytes)));
  }
  capsule::write_zip(fd, members, UINT32_MAX);
}

}  // namespace bulkhead::diagnosis
