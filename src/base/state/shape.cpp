#include <CL/cl.h>

#include <cstdint>
#include <variant>

#include "base/state/context.h"
#include "base/state/records.h"

namespace bulkhead::state {
namespace {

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

// 0 for a format that core OpenCL does not define.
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

}  // namespace

Shape shape_of(const Record& record) {
  if (const auto* buffer = std::get_if<BufferRecord>(&record)) return {{buffer->size, 1, 1}};
  if (const auto* part = std::get_if<SubBufferRecord>(&record)) return {{part->size, 1, 1}};
  const auto* image = std::get_if<ImageRecord>(&record);
  return image != nullptr ? Shape{image->extent(), pixel_size(image->order, image->channel_type)} : Shape();
}

}  // namespace bulkhead::state
