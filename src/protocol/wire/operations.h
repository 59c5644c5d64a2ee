#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <variant>
#include <vector>

#include "base/state/fields.h"
#include "base/state/launch.h"
#include "base/state/strided_range.h"
#include "protocol/wire/fields.h"

// What a queue can be asked to do. An operation holds all that it needs, kernel arguments included, so it
// means the same whenever and wherever it is sent.
namespace bulkhead::wire {

// One end of a copy: in a memory object or a shared region, or with no object, the SVM address origin[0].
struct Place {
  Id object = Id::kNone;
  Size3 origin{};
  std::size_t row_pitch = 0;
  std::size_t slice_pitch = 0;
  BULKHEAD_FIELDS(object, origin, row_pitch, slice_pitch)
};

// The bytes of a buffer that a box takes: `extent[0]` in each row.
inline state::StridedRange range_of(const Place& place, const Size3& extent) {
  const std::size_t row_pitch = place.row_pitch != 0 ? place.row_pitch : extent[0];
  const std::size_t slice_pitch = place.slice_pitch != 0 ? place.slice_pitch : row_pitch * extent[1];
  return {place.origin[0] + place.origin[1] * row_pitch + place.origin[2] * slice_pitch, extent, row_pitch,
          slice_pitch};
}

// Any read, write or copy. The host's end is a shared region, where rows are packed, or unified shared
// memory.
struct Copy {
  cl_command_type type = 0;
  Place from;
  Place to;
  Size3 extent{};
  BULKHEAD_FIELDS(type, from, to, extent)
};

struct Fill {
  cl_command_type type = 0;
  Place to;
  Size3 extent{};
  Bytes pattern;
  BULKHEAD_FIELDS(type, to, extent, pattern)
};

// Map and Unmap are only for buffers that live in a shared region.
struct Map {
  Id buffer = Id::kNone;
  cl_map_flags flags = 0;
  std::size_t offset = 0;
  std::size_t size = 0;
  BULKHEAD_FIELDS(buffer, flags, offset, size)
};

struct Unmap {
  Id buffer = Id::kNone;
  std::size_t offset = 0;
  BULKHEAD_FIELDS(buffer, offset)
};

struct Migrate {
  cl_mem_migration_flags flags = 0;
  std::vector<Id> objects;
  std::vector<std::uint64_t> svm_pointers;
  std::vector<std::size_t> svm_sizes;
  BULKHEAD_FIELDS(flags, objects, svm_pointers, svm_sizes)
};

// Also stands for barriers, which the client spells out as wait lists.
struct Marker {};

// Takes the checksums of what a launch may have written. The worker keeps them until CollectChecksums. If it
// cannot take them, this runs as a marker.
struct TakeChecksums {
  struct Source {
    Id object = Id::kNone;
    std::optional<Size3> image_extent;
    std::size_t bytes = 0;
    BULKHEAD_FIELDS(object, image_extent, bytes)
  };
  std::uint64_t key = 0;
  std::vector<Source> sources;
  BULKHEAD_FIELDS(key, sources)
};

using Operation = std::variant<Marker, state::Launch, Copy, Fill, Map, Unmap, Migrate, TakeChecksums>;

// None for a launch. Some may be shared regions, or no object.
inline std::vector<Id> objects_moved_by(const Operation& operation) {
  if (const auto* copy = std::get_if<Copy>(&operation)) return {copy->from.object, copy->to.object};
  if (const auto* fill = std::get_if<Fill>(&operation)) return {fill->to.object};
  if (const auto* map = std::get_if<Map>(&operation)) return {map->buffer};
  if (const auto* migrate = std::get_if<Migrate>(&operation)) return migrate->objects;
  return {};
}

}  // namespace bulkhead::wire
