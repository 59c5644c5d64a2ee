#include "capsule/capsule.h"

#include <CL/cl.h>
#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <climits>
#include <cstddef>
#include <cstdint>
#include <set>
#include <string>
#include <string_view>
#include <variant>

namespace bulkhead::capsule {
namespace {

void require(bool holds, std::string_view otherwise) {
  if (!holds) throw Error(std::string(otherwise));
}

bool is_control(unsigned char c) { return c < 0x20 || c == 0x7f; }

std::uint64_t channel_count(std::uint32_t order) {
  switch (order) {
    case CL_R:
    case CL_A:
    case CL_INTENSITY:
    case CL_LUMINANCE:
    case CL_DEPTH:
      return 1;
    case CL_RG:
    case CL_RA:
    case CL_Rx:
      return 2;
    case CL_RGB:
    case CL_RGx:
    case CL_sRGB:
      return 3;
    case CL_RGBA:
    case CL_BGRA:
    case CL_ARGB:
    case CL_ABGR:
    case CL_RGBx:
    case CL_sRGBA:
    case CL_sBGRA:
    case CL_sRGBx:
      return 4;
    default:
      return 0;
  }
}

void validate_program(const Program& program) {
  require(!program.units.empty(), "it has no program");
  require(program.link_options || program.units.size() == 1, "it has several units but no link step");
  std::set<std::string_view> paths;
  for (const Header& header : program.headers) {
    require(is_contained_path(header.path), "a header's path leaves its folder");
    require(paths.insert(header.path).second, "two headers have the same path");
  }
  for (const Unit& unit : program.units) {
    require(!unit.code.empty(), "a unit of its program is empty");
    for (const std::string& folder : unit.include_folders) {
      require(folder == "." || is_contained_path(folder), "an include folder lies outside the headers");
    }
  }
}

void validate_buffer(const Buffer& buffer) {
  require(size_of(buffer) > 0, "a buffer is empty");
  require(size_of(buffer) <= kMaxObjectBytes, "a buffer has an impossible size");
  require(!buffer.omitted_size || buffer.contents.empty(), "a buffer is both held and omitted");
}

void validate_view(const BufferView& view, const Launch& launch) {
  require(view.buffer < launch.buffers.size(), "it uses a buffer that it does not hold");
  if (!view.part) return;
  const std::uint64_t whole = size_of(launch.buffers[view.buffer]);
  require(view.part->size > 0 && view.part->offset < whole && view.part->size <= whole - view.part->offset,
          "a sub-buffer lies outside its buffer");
}

void validate_image(const Image& image, const Launch& launch) {
  const bool is_array =
      image.type == CL_MEM_OBJECT_IMAGE1D_ARRAY || image.type == CL_MEM_OBJECT_IMAGE2D_ARRAY;
  const bool has_depth = image.type == CL_MEM_OBJECT_IMAGE3D;
  const bool has_height =
      has_depth || image.type == CL_MEM_OBJECT_IMAGE2D || image.type == CL_MEM_OBJECT_IMAGE2D_ARRAY;
  require(image.type >= CL_MEM_OBJECT_IMAGE2D && image.type <= CL_MEM_OBJECT_IMAGE1D_BUFFER,
          "an image has an unknown type");
  require(
      (is_array || image.layers == 1) && (has_depth || image.depth == 1) && (has_height || image.height == 1),
      "an image has a dimension that its type lacks");
  std::uint64_t bytes = pixel_size(image.channel_order, image.channel_type);
  require(bytes > 0, "an image has a format outside core OpenCL");
  for (const std::uint64_t extent : {image.width, image.height, image.depth, image.layers}) {
    require(extent > 0 && extent <= kMaxObjectBytes / bytes, "an image has an impossible size");
    bytes *= extent;
  }
  if (image.store) {
    validate_view(*image.store, launch);
    require(image.contents.empty() && !image.omitted && bytes <= size_of(*image.store, launch) &&
                image.row_pitch <= size_of(*image.store, launch) / image.height,
            "an image does not fit its buffer");
  } else {
    require(image.contents.size() == (image.omitted ? 0 : bytes) && image.row_pitch == 0,
            "an image's pixels do not match its size");
  }
}

void validate_ranges(const Launch& launch) {
  const std::size_t dimensions = launch.global.size();
  require(dimensions >= 1 && dimensions <= 3 && (launch.local.empty() || launch.local.size() == dimensions) &&
              (launch.offset.empty() || launch.offset.size() == dimensions),
          "its ranges do not have the same 1 to 3 dimensions");
  for (const Range* range : {&launch.global, &launch.local}) {
    std::uint64_t items = 1;
    for (const std::uint64_t extent : *range) {
      require(extent > 0 && !__builtin_mul_overflow(items, extent, &items), "a range has an impossible size");
    }
  }
}

void validate_launch(const Launch& launch) {
  require(!launch.kernel.empty() && std::ranges::none_of(launch.kernel, is_control),
          "its kernel has no valid name");
  validate_ranges(launch);
  for (const Buffer& buffer : launch.buffers) validate_buffer(buffer);
  for (const Image& image : launch.images) validate_image(image, launch);
  for (const Argument& argument : launch.arguments) {
    if (const auto* view = std::get_if<BufferView>(&argument)) validate_view(*view, launch);
    if (const auto* view = std::get_if<ImageView>(&argument)) {
      require(view->image < launch.images.size(), "it uses an image that it does not hold");
    }
    if (const auto* value = std::get_if<Value>(&argument))
      require(!value->bytes.empty(), "an argument is empty");
  }
}

}  // namespace

void validate(const Capsule& capsule) {
  constexpr std::chrono::milliseconds kLongestLimit{UINT32_MAX};
  require(!capsule.time_limit || (capsule.time_limit->count() >= 0 && *capsule.time_limit <= kLongestLimit),
          "its time limit is impossible");
  validate_program(capsule.program);
  if (capsule.launch) validate_launch(*capsule.launch);
}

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

std::uint64_t pixel_size(std::uint32_t channel_order, std::uint32_t channel_type) {
  const std::uint64_t channels = channel_count(channel_order);
  if (channels == 0) return 0;
  switch (channel_type) {
    case CL_SNORM_INT8:
    case CL_UNORM_INT8:
    case CL_SIGNED_INT8:
    case CL_UNSIGNED_INT8:
      return channels;
    case CL_SNORM_INT16:
    case CL_UNORM_INT16:
    case CL_SIGNED_INT16:
    case CL_UNSIGNED_INT16:
    case CL_HALF_FLOAT:
      return 2 * channels;
    case CL_SIGNED_INT32:
    case CL_UNSIGNED_INT32:
    case CL_FLOAT:
      return 4 * channels;
    case CL_UNORM_SHORT_565:
    case CL_UNORM_SHORT_555:
      return 2;
    case CL_UNORM_INT_101010:
    case CL_UNORM_INT_101010_2:
      return 4;
    default:
      return 0;
  }
}

std::uint64_t size_of(const Buffer& buffer) { return buffer.omitted_size.value_or(buffer.contents.size()); }

std::uint64_t size_of(const Image& image) {
  if (image.store) return 0;
  return pixel_size(image.channel_order, image.channel_type) * image.width * image.height * image.depth *
         image.layers;
}

std::uint64_t memory_size_of(const Launch& launch) {
  std::uint64_t bytes = 0;
  for (const Buffer& buffer : launch.buffers) bytes += size_of(buffer);
  for (const Image& image : launch.images) bytes += size_of(image);
  return bytes;
}

std::uint64_t size_of(const BufferView& view, const Launch& launch) {
  return view.part ? view.part->size : size_of(launch.buffers[view.buffer]);
}

std::string file_name_of_unit(const Program& program, std::size_t index) {
  const Form form = program.units[index].form;
  const char* const ending = form == Form::kSource ? "cl" : form == Form::kIl ? "spv" : "bin";
  if (program.units.size() == 1) return fmt::format("kernel.{}", ending);
  return fmt::format("kernel-{}.{}", index + 1, ending);
}

std::uint64_t checksum_of(std::string_view contents, std::uint64_t sum) {
  for (const char byte : contents) sum = (sum ^ static_cast<unsigned char>(byte)) * 0x100000001b3;
  return sum;
}

}  // namespace bulkhead::capsule
