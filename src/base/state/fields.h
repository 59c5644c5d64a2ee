#pragma once

#include <CL/cl.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

// Lists a value's fields once, for all code that must visit them, such as the codec.
#define BULKHEAD_FIELDS(...)         \
  template <typename Archive>        \
  void serialize(Archive& archive) { \
    archive(__VA_ARGS__);            \
  }

namespace bulkhead::state {

using Bytes = std::string;
using Size3 = std::array<std::size_t, 3>;
using Properties = std::vector<std::int64_t>;  // As given, with the final zero; empty for a null list.

// A device, by its position in the context.
using DeviceIndex = std::uint32_t;

// Names an object. The client chooses each id and never reuses it, so an id means the same on any worker.
enum class Id : std::uint64_t { kNone = 0 };

}  // namespace bulkhead::state
