#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <variant>

#include "base/state/behaviour.h"
#include "base/state/fields.h"
#include "base/state/recipe.h"

// A *record* has everything needed to make one OpenCL object, on any worker.
namespace bulkhead::state {

struct QueueRecord {
  Id id = Id::kNone;
  DeviceIndex device = 0;
  cl_command_queue_properties flags = 0;
  std::optional<Properties> properties;  // If present, the OpenCL 2.0 call is used, with these.
  BULKHEAD_FIELDS(id, device, flags, properties)
};

struct BufferRecord {
  Id id = Id::kNone;
  cl_mem_flags flags = 0;
  std::size_t size = 0;
  Properties properties;
  BULKHEAD_FIELDS(id, flags, size, properties)
};

struct SubBufferRecord {
  Id id = Id::kNone;
  Id parent = Id::kNone;
  cl_mem_flags flags = 0;
  std::size_t origin = 0;
  std::size_t size = 0;
  BULKHEAD_FIELDS(id, parent, flags, origin, size)
};

// The arguments of clCreateImage, without the host pointer.
struct ImageRecord {
  Id id = Id::kNone;
  Id parent = Id::kNone;
  cl_mem_flags flags = 0;
  cl_channel_order order = 0;
  cl_channel_type channel_type = 0;
  cl_mem_object_type type = 0;
  Size3 size{};
  std::size_t layers = 0;
  std::size_t row_pitch = 0;
  std::size_t slice_pitch = 0;
  cl_uint mip_levels = 0;
  cl_uint samples = 0;
  Properties properties;
  BULKHEAD_FIELDS(id, parent, flags, order, channel_type, type, size, layers, row_pitch, slice_pitch,
                  mip_levels, samples, properties)

  // The size in pixels. An image array's layers are on the axis after the image's last.
  Size3 extent() const;
};

struct PipeRecord {
  Id id = Id::kNone;
  cl_mem_flags flags = 0;
  cl_uint packet_size = 0;
  cl_uint packets = 0;
  BULKHEAD_FIELDS(id, flags, packet_size, packets)
};

struct SamplerRecord {
  Id id = Id::kNone;
  cl_bool normalized = CL_TRUE;
  cl_addressing_mode addressing = CL_ADDRESS_CLAMP;
  cl_filter_mode filter = CL_FILTER_NEAREST;
  std::optional<Properties> properties;  // As for QueueRecord.
  BULKHEAD_FIELDS(id, normalized, addressing, filter, properties)
};

struct ProgramRecord {
  Recipe recipe;
  BULKHEAD_FIELDS(recipe)
};

// Names a kernel of a program. One real kernel serves all of the client's kernels of that name.
struct KernelRecord {
  Id id = Id::kNone;
  Id program = Id::kNone;
  std::string name;
  // This is never sent to a worker. The client fills it in when Clang has answered, which is before any
  // replay starts.
  std::shared_ptr<const Behaviour> program_behaviour;
  BULKHEAD_FIELDS(id, program, name)

  // Null if nothing is known.
  const KernelBehaviour* behaviour() const {
    return program_behaviour ? program_behaviour->of(name) : nullptr;
  }
};

using Record = std::variant<QueueRecord, BufferRecord, SubBufferRecord, ImageRecord, PipeRecord,
                            SamplerRecord, ProgramRecord, KernelRecord>;

Id id_of(const Record& record);

}  // namespace bulkhead::state
