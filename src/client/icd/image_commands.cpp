#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cstddef>
#include "client/icd/entry.h"
#include "client/icd/submission.h"
#include "client/model/base/transfer_box.h"
#include "client/model/objects/memory.h"
#include "protocol/wire/operations.h"

namespace bulkhead::icd {
namespace {

using model::Memory;
using model::TransferBox;

const model::ImageLayout& layout_of(const Memory& image) {
  if (const auto& layout = image.description().image) return *layout;
  throw Error(CL_INVALID_MEM_OBJECT);
}

TransferBox box_of(const Memory& image, bool to_host, const std::size_t* origin, const std::size_t* region) {
  const model::ImageLayout& layout = layout_of(image);
  const TransferBox box =
      TransferBox::of_image(to_host, image.id(), triple(origin), triple(region), layout.pixel);
  for (std::size_t axis = 0; axis < box.extent.size(); ++axis) {
    if (box.extent.at(axis) == 0 ||
        !fits(box.device.origin.at(axis), box.extent.at(axis), layout.extent.at(axis)))
      throw Error(
          CL_INVALID_VALUE,
          fmt::format("a region of {} from ({}) does not lie in an image of {}", fmt::join(box.extent, " x "),
                      fmt::join(box.device.origin, ", "), fmt::join(layout.extent, " x ")));
  }
  return box;
}

template <bool kToHost>
void move_image(const Submission& call, cl_mem handle, cl_bool blocking, const std::size_t* origin,
                const std::size_t* region, std::size_t row_pitch, std::size_t slice_pitch,
                const void* pointer) {
  const Ref<Memory> image = call.image(handle);
  require_host_access(*image, kToHost, !kToHost);
  const TransferBox box = box_of(*image, kToHost, origin, region);
  if (row_pitch == 0) row_pitch = box.row_bytes();
  // The layers of a 1D array are its rows here, but the call names their distance the slice pitch.
  if (image->type() == CL_MEM_OBJECT_IMAGE1D_ARRAY && slice_pitch != 0) row_pitch = slice_pitch;
  if (slice_pitch == 0 || box.extent[2] == 1) slice_pitch = row_pitch * box.extent[1];
  require(pointer != nullptr && row_pitch >= box.row_bytes() && slice_pitch >= row_pitch * box.extent[1],
          CL_INVALID_VALUE);
  call.submit(box.type,
              {box, {static_cast<char*>(const_cast<void*>(pointer)), row_pitch, slice_pitch}, image},
              blocking);
}

void* map_image(const Submission& call, cl_mem handle, cl_bool blocking, cl_map_flags flags,
                const std::size_t* origin, const std::size_t* region, std::size_t* row_pitch,
                std::size_t* slice_pitch) {
  const Ref<Memory> image = call.image(handle);
  const TransferBox box = box_of(*image, true, origin, region);
  const bool is_1d_array = image->type() == CL_MEM_OBJECT_IMAGE1D_ARRAY;
  const bool has_slices =
      image->type() == CL_MEM_OBJECT_IMAGE2D_ARRAY || image->type() == CL_MEM_OBJECT_IMAGE3D;
  require(row_pitch != nullptr && (slice_pitch != nullptr || !(is_1d_array || has_slices)), CL_INVALID_VALUE);
  require_mappable(*image, flags);
  const model::ImageLayout& layout = layout_of(*image);
  char* first = image->view(box.bytes()) + origin[2] * layout.slice_pitch + origin[1] * layout.row_pitch +
                origin[0] * layout.pixel;
  *row_pitch = layout.row_pitch;
  if (slice_pitch != nullptr) *slice_pitch = has_slices ? layout.slice_pitch : 0;
  if (is_1d_array) *slice_pitch = layout.row_pitch;
  return call.map(CL_COMMAND_MAP_IMAGE, image->windows(), image,
                  {box, {first, layout.row_pitch, layout.slice_pitch}, flags}, blocking);
}

void submit_copy(const Submission& call, cl_command_type type, const Ref<Memory>& from,
                 state::Size3 from_origin, const Ref<Memory>& to, state::Size3 to_origin,
                 const std::size_t* region) {
  const Memory& image = from->description().image ? *from : *to;
  const auto require_inside = [&](const Memory& end, const state::Size3& origin) {
    if (end.description().image) {
      const cl_image_format& format = layout_of(end).format;
      require(format.image_channel_order == layout_of(image).format.image_channel_order &&
                  format.image_channel_data_type == layout_of(image).format.image_channel_data_type,
              CL_IMAGE_FORMAT_MISMATCH);
      box_of(end, false, origin.data(), region);
    } else {
      require_within(origin[0], box_of(image, false, state::Size3{}.data(), region).bytes(), end);
    }
  };
  require_inside(*from, from_origin);
  require_inside(*to, to_origin);
  call.submit_validated(
      {.type = type,
       .operation = wire::Copy{type, {from->id(), from_origin}, {to->id(), to_origin}, triple(region)},
       .writes = {to},
       .reads = {from}});
}

void copy_image(const Submission& call, cl_mem source, cl_mem target, const std::size_t* source_origin,
                const std::size_t* target_origin, const std::size_t* region) {
  submit_copy(call, CL_COMMAND_COPY_IMAGE, call.image(source), triple(source_origin), call.image(target),
              triple(target_origin), region);
}

void copy_image_to_buffer(const Submission& call, cl_mem source, cl_mem target, const std::size_t* origin,
                          const std::size_t* region, std::size_t offset) {
  submit_copy(call, CL_COMMAND_COPY_IMAGE_TO_BUFFER, call.image(source), triple(origin), call.buffer(target),
              {offset}, region);
}

void copy_buffer_to_image(const Submission& call, cl_mem source, cl_mem target, std::size_t offset,
                          const std::size_t* origin, const std::size_t* region) {
  submit_copy(call, CL_COMMAND_COPY_BUFFER_TO_IMAGE, call.buffer(source), {offset}, call.image(target),
              triple(origin), region);
}

void fill_image(const Submission& call, cl_mem handle, const void* colour, const std::size_t* origin,
                const std::size_t* region) {
  const Ref<Memory> image = call.image(handle);
  require(colour != nullptr, CL_INVALID_VALUE);
  box_of(*image, false, origin, region);
  const bool is_depth = layout_of(*image).format.image_channel_order == CL_DEPTH;
  Bytes pattern(static_cast<const char*>(colour), is_depth ? sizeof(cl_float) : sizeof(cl_float4));
  pattern.resize(sizeof(cl_float4));
  call.submit_validated(
      {.type = CL_COMMAND_FILL_IMAGE,
       .operation = wire::Fill{CL_COMMAND_FILL_IMAGE, {image->id(), triple(origin)}, triple(region), pattern},
       .writes = {image}});
}

}  // namespace

void add_image_commands(cl_icd_dispatch& table) {
  BULKHEAD_ENTRY(table, clEnqueueReadImage, move_image<true>);
  BULKHEAD_ENTRY(table, clEnqueueWriteImage, move_image<false>);
  BULKHEAD_ENTRY(table, clEnqueueMapImage, map_image);
  BULKHEAD_ENTRY(table, clEnqueueCopyImage, copy_image);
  BULKHEAD_ENTRY(table, clEnqueueCopyImageToBuffer, copy_image_to_buffer);
  BULKHEAD_ENTRY(table, clEnqueueCopyBufferToImage, copy_buffer_to_image);
  BULKHEAD_ENTRY(table, clEnqueueFillImage, fill_image);
}

}  // namespace bulkhead::icd
