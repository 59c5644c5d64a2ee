#pragma once

#include <cstddef>
#include <memory>
#include <variant>
#include <vector>

#include "base/state/blob.h"
#include "base/state/fields.h"
#include "base/state/records.h"

namespace bulkhead::state {

// The dimensions of a buffer's or an image's contents, when they are packed with no padding.
struct Shape {
  Size3 extent{};           // An image array's layers are on the axis after the image's last.
  std::size_t element = 1;  // Bytes in a pixel.

  std::size_t bytes() const { return extent[0] * extent[1] * extent[2] * element; }
};

// An image whose format core OpenCL does not define has an element of 0.
Shape shape_of(const Record& record);

// One object of a saved context: how to make it again, and what it held.
struct Object {
  std::shared_ptr<const Record> record;
  Shape shape;
  std::shared_ptr<const Blob> contents;  // Null if it has no memory of its own, or was never written.

  Id id() const { return id_of(*record); }

  // Null if its record is of another kind.
  template <typename Kind>
  const Kind* as() const {
    return std::get_if<Kind>(record.get());
  }

  // The object that a sub-buffer or an image is made from, if any.
  Id parent() const;
  // True for a buffer, and for an image that has no parent.
  bool has_own_memory() const;
};

// A context as a plain value, tied to no worker and no device. Parking and checkpoints each save a context as
// one of these. A capsule holds one, and a Launch.
struct Context {
  std::vector<Object> objects;  // Each comes after those that it refers to.

  // Null if there is none.
  const Object* find(Id id) const;
};

}  // namespace bulkhead::state
