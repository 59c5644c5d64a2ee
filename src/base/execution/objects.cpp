#include "base/execution/objects.h"
#include "base/execution/driver.h"
#include "base/state/records.h"

namespace bulkhead::execution {

Real<cl_mem> create_buffer(cl_context context, const state::BufferRecord& record, HostPointer host) {
  const cl_mem_flags flags = record.flags | host.flag;
  if (record.properties.empty())
    return create(api(context).clCreateBuffer, context, flags, record.size, host.address);
  return create(api(context).clCreateBufferWithProperties, context,
                list_of<cl_mem_properties>(record.properties), flags, record.size, host.address);
}

Real<cl_mem> create_sub_buffer(cl_mem parent, const state::SubBufferRecord& record) {
  const cl_buffer_region range{record.origin, record.size};
  return create(api(parent).clCreateSubBuffer, parent, record.flags, CL_BUFFER_CREATE_TYPE_REGION, &range);
}

Real<cl_mem> create_image(cl_context context, const state::ImageRecord& record, cl_mem parent,
                          HostPointer host) {
  const cl_image_format format{record.order, record.channel_type};
  cl_image_desc description{};
  description.image_type = record.type;
  description.image_width = record.size[0];
  description.image_height = record.size[1];
  description.image_depth = record.size[2];
  description.image_array_size = record.layers;
  description.image_row_pitch = record.row_pitch;
  description.image_slice_pitch = record.slice_pitch;
  description.num_mip_levels = record.mip_levels;
  description.num_samples = record.samples;
  description.buffer = parent;
  const cl_mem_flags flags = record.flags | host.flag;
  if (record.properties.empty())
    return create(api(context).clCreateImage, context, flags, &format, &description, host.address);
  return create(api(context).clCreateImageWithProperties, context,
                list_of<cl_mem_properties>(record.properties), flags, &format, &description, host.address);
}

Real<cl_sampler> create_sampler(cl_context context, const state::SamplerRecord& record) {
  if (!record.properties)
    return create(api(context).clCreateSampler, context, record.normalized, record.addressing, record.filter);
  return create(api(context).clCreateSamplerWithProperties, context,
                list_of<cl_sampler_properties>(*record.properties));
}

}  // namespace bulkhead::execution
