#include <cstddef>
#include <optional>
#include <utility>
#include "base/state/fields.h"
#include "base/state/records.h"
#include "client/icd/entry.h"
#include "client/icd/memory_flags.h"
#include "client/inspection/inspector.h"
#include "client/model/base/handle.h"
#include "client/model/base/transfer_box.h"
#include "client/model/objects/context.h"
#include "client/model/objects/memory.h"
#include "client/model/scheduling/host_pointers.h"
#include "client/supervisor/connection.h"
#include "protocol/wire/notices.h"
#include "protocol/wire/requests.h"

namespace bulkhead::icd {
namespace {

using model::Context;
using model::Memory;

// The layout of the program's own pixels. False if its pitches cannot hold them.
bool take_pitches(model::ImageLayout& layout, const cl_image_desc& image) {
  const std::size_t tight = layout.extent[0] * layout.pixel;
  const std::size_t row = image.image_row_pitch != 0 ? image.image_row_pitch : tight;
  const bool is_1d_array = image.image_type == CL_MEM_OBJECT_IMAGE1D_ARRAY;
  const bool has_slices = is_1d_array || image.image_type == CL_MEM_OBJECT_IMAGE2D_ARRAY ||
                          image.image_type == CL_MEM_OBJECT_IMAGE3D;
  const std::size_t least_slice = row * (is_1d_array ? 1 : layout.extent[1]);
  const std::size_t slice =
      has_slices && image.image_slice_pitch != 0 ? image.image_slice_pitch : least_slice;
  layout.row_pitch = is_1d_array ? slice : row;
  layout.slice_pitch = is_1d_array ? slice * layout.extent[1] : slice;
  return row >= tight && row % layout.pixel == 0 && slice >= least_slice && (row == 0 || slice % row == 0);
}

std::size_t ask_size(const Memory& image, wire::Query::Topic topic, cl_uint name) {
  return wire::from_bytes<std::size_t>(
      supervisor::value_of<Bytes>(image.compartment().call(wire::Query{topic, image.id(), name})));
}

void* create_image_with_properties(cl_context handle, const cl_mem_properties* properties, cl_mem_flags flags,
                                   const cl_image_format* format, const cl_image_desc* image,
                                   void* host_pointer) {
  const Locked<Context> context(handle);
  require(format != nullptr, CL_INVALID_IMAGE_FORMAT_DESCRIPTOR);
  require(image != nullptr, CL_INVALID_IMAGE_DESCRIPTOR);
  Memory::Description what{
      .type = image->image_type, .flags = flags, .properties = property_list(properties)};
  state::ImageRecord request{.flags = flags & ~model::kClientFlags,
                             .order = format->image_channel_order,
                             .channel_type = format->image_channel_data_type,
                             .type = image->image_type,
                             .size = {image->image_width, image->image_height, image->image_depth},
                             .layers = image->image_array_size,
                             .mip_levels = image->num_mip_levels,
                             .samples = image->num_samples,
                             .properties = what.properties};
  if (image->buffer != nullptr) {
    require(model::Handle::at(image->buffer) != nullptr, CL_INVALID_IMAGE_DESCRIPTOR);
    what.parent = &context.resolve<Memory>(image->buffer);
    require_flags_within(*what.parent, flags);
    request.parent = what.parent->id();
    what.host_pointer = what.parent->description().host_pointer;
  }
  require_consistent_flags(flags, host_pointer);
  if ((flags & CL_MEM_USE_HOST_PTR) != 0) what.use_host_pointer(host_pointer);
  // With a host pointer the pitches describe only the program's memory. Without, they are the driver's to
  // judge.
  if (host_pointer == nullptr) {
    request.row_pitch = image->image_row_pitch;
    request.slice_pitch = image->image_slice_pitch;
  }
  model::ImageLayout host{*format, 1, request.extent()};
  what.image = host;
  what.given_row_pitch = image->image_row_pitch;
  what.given_slice_pitch = image->image_slice_pitch;
  const Ref<Memory> made = Memory::create(context.compartment(), std::move(what), std::move(request));

  host.pixel = ask_size(*made, wire::Query::Topic::kImage, CL_IMAGE_ELEMENT_SIZE);
  require(host.pixel != 0, CL_IMAGE_FORMAT_NOT_SUPPORTED);
  require(take_pitches(host, *image) || host_pointer == nullptr, CL_INVALID_IMAGE_DESCRIPTOR);
  model::ImageLayout view = host;
  if (made->description().host_pointer == nullptr) take_pitches(view, cl_image_desc{image->image_type});
  const std::size_t real_size = ask_size(*made, wire::Query::Topic::kMemory, CL_MEM_SIZE);
  made->lay_out(view,
                made->description().host_pointer != nullptr ? view.slice_pitch * view.extent[2] : real_size);
  if (host_pointer != nullptr) {
    const model::HostRows rows{static_cast<char*>(host_pointer), host.row_pitch, host.slice_pitch};
    inspection::Inspector::of(*made).creating_from(*made, {rows.first, rows.span(made->whole(false))});
    model::take_host_pointer(model::scheduler_of(*made), *made, rows);
  }
  return made->publish(Kind::kMemory);
}

void* create_image(cl_context context, cl_mem_flags flags, const cl_image_format* format,
                   const cl_image_desc* image, void* host_pointer) {
  return create_image_with_properties(context, nullptr, flags, format, image, host_pointer);
}

// OpenCL 1.1 has one code for all that is wrong with an image's measures.
void* create_old_image(cl_context context, cl_mem_flags flags, const cl_image_format* format,
                       const cl_image_desc& image, void* host_pointer) try {
  return create_image(context, flags, format, &image, host_pointer);
} catch (const Error& error) {
  if (error.code() == CL_INVALID_IMAGE_DESCRIPTOR) throw Error(CL_INVALID_IMAGE_SIZE);
  throw;
}

void* create_image_2d(cl_context context, cl_mem_flags flags, const cl_image_format* format,
                      std::size_t width, std::size_t height, std::size_t row_pitch, void* host_pointer) {
  return create_old_image(context, flags, format, {CL_MEM_OBJECT_IMAGE2D, width, height, 1, 1, row_pitch},
                          host_pointer);
}

void* create_image_3d(cl_context context, cl_mem_flags flags, const cl_image_format* format,
                      std::size_t width, std::size_t height, std::size_t depth, std::size_t row_pitch,
                      std::size_t slice_pitch, void* host_pointer) {
  return create_old_image(context, flags, format,
                          {CL_MEM_OBJECT_IMAGE3D, width, height, depth, 1, row_pitch, slice_pitch},
                          host_pointer);
}

void get_image_formats(cl_context handle, cl_mem_flags flags, cl_mem_object_type type, cl_uint room,
                       cl_image_format* formats, cl_uint* count) {
  const Locked<Context> context(handle);
  require(formats == nullptr || room != 0, CL_INVALID_VALUE);
  const auto all = supervisor::value_of<Bytes>(context.compartment().call(
      wire::Query{.topic = wire::Query::Topic::kImageFormats, .name = type, .number = flags}));
  if (formats != nullptr) all.copy(reinterpret_cast<char*>(formats), room * sizeof *formats);
  if (count != nullptr) *count = static_cast<cl_uint>(all.size() / sizeof *formats);
}

// What can be said without the driver, which a lost context no longer has.
std::optional<std::size_t> measure_of(const Memory& image, const model::ImageLayout& layout,
                                      cl_image_info name) {
  const cl_mem_object_type type = image.type();
  const bool is_1d_array = type == CL_MEM_OBJECT_IMAGE1D_ARRAY;
  const bool has_slices = type == CL_MEM_OBJECT_IMAGE2D_ARRAY || type == CL_MEM_OBJECT_IMAGE3D;
  switch (name) {
    case CL_IMAGE_ELEMENT_SIZE:
      return layout.pixel;
    case CL_IMAGE_WIDTH:
      return layout.extent[0];
    case CL_IMAGE_HEIGHT:
      return has_slices || type == CL_MEM_OBJECT_IMAGE2D ? layout.extent[1] : 0;
    case CL_IMAGE_DEPTH:
      return type == CL_MEM_OBJECT_IMAGE3D ? layout.extent[2] : 0;
    case CL_IMAGE_ARRAY_SIZE:
      return is_1d_array || type == CL_MEM_OBJECT_IMAGE2D_ARRAY ? layout.extent.at(is_1d_array ? 1 : 2) : 0;
    case CL_IMAGE_ROW_PITCH:
      return layout.row_pitch;
    case CL_IMAGE_SLICE_PITCH:
      if (is_1d_array) return layout.row_pitch;
      return has_slices ? layout.slice_pitch : 0;
    default:
      return std::nullopt;
  }
}

Bytes image_info(cl_mem handle, cl_image_info name) {
  const Locked<Memory> image(handle);
  const Memory::Description& what = image->description();
  if (!what.image) throw Error(CL_INVALID_MEM_OBJECT);
  if (name == CL_IMAGE_FORMAT) return to_bytes(what.image->format);
  if (name == CL_IMAGE_BUFFER) return to_bytes(what.parent ? what.parent->handle() : nullptr);
  if (name == CL_IMAGE_ROW_PITCH && what.given_row_pitch != 0) return to_bytes(what.given_row_pitch);
  if (name == CL_IMAGE_SLICE_PITCH && what.given_slice_pitch != 0 &&
      measure_of(*image, *what.image, name) != 0) {
    return to_bytes(what.given_slice_pitch);
  }
  const bool is_hosts_pitch =
      what.host_pointer != nullptr && (name == CL_IMAGE_ROW_PITCH || name == CL_IMAGE_SLICE_PITCH);
  if (is_hosts_pitch || image.compartment().is_lost()) {
    if (const auto measure = measure_of(*image, *what.image, name)) return to_bytes(*measure);
  }
  return supervisor::value_of<Bytes>(
      image.compartment().call(wire::Query{wire::Query::Topic::kImage, image->id(), name}));
}

}  // namespace

void add_images(cl_icd_dispatch& table) {
  BULKHEAD_ENTRY(table, clCreateImage, create_image);
  BULKHEAD_ENTRY(table, clCreateImageWithProperties, create_image_with_properties);
  BULKHEAD_ENTRY(table, clCreateImage2D, create_image_2d);
  BULKHEAD_ENTRY(table, clCreateImage3D, create_image_3d);
  BULKHEAD_ENTRY(table, clGetSupportedImageFormats, get_image_formats);
  BULKHEAD_ENTRY(table, clGetImageInfo, image_info);
}

}  // namespace bulkhead::icd
