#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>

#include "base/state/fields.h"
#include "base/state/records.h"

// What the writer and the reader share.
namespace bulkhead::capsule::layout {

inline constexpr const char* kFormatName = "bulkhead-capsule";
inline constexpr const char* kManifest = "capsule.json";
inline constexpr std::uint64_t kMaxManifestBytes = 4 << 20;

// A capsule gets the lowest version that can express it, so that older releases read all that they can.
inline constexpr std::uint64_t kFirstVersion = 1;
inline constexpr std::uint64_t kVersionWithOmissions = 2;
inline constexpr std::uint64_t kVersionWithoutFault = 2;
inline constexpr std::uint64_t kLatestVersion = 2;

// In the order of their enumerations.
using Names = std::span<const char* const>;
inline constexpr std::array kReasons{"fault", "timeout", "overflow", "no-fault"};
inline constexpr std::array kForms{"source", "binary", "il"};
// In the order of their bits in cl_mem_flags.
inline constexpr std::array kAccesses{"read-write", "write-only", "read-only"};

inline constexpr const char* kUnlikeRanges = "its ranges do not have the same 1 to 3 dimensions";

inline bool is_known_type(const state::ImageRecord& image) {
  return image.type >= CL_MEM_OBJECT_IMAGE2D && image.type <= CL_MEM_OBJECT_IMAGE1D_BUFFER;
}

// An image's size along each axis, with 1 for each axis that its type lacks.
struct Dimensions {
  std::uint64_t width = 1;
  std::uint64_t height = 1;
  std::uint64_t depth = 1;
  std::uint64_t layers = 1;
  bool operator==(const Dimensions&) const = default;
};

inline Dimensions dimensions_of(const state::ImageRecord& image) {
  const state::Size3 extent = image.extent();
  if (image.type == CL_MEM_OBJECT_IMAGE1D_ARRAY) return {.width = extent[0], .layers = extent[1]};
  if (image.type == CL_MEM_OBJECT_IMAGE2D_ARRAY) return {extent[0], extent[1], 1, extent[2]};
  return {extent[0], extent[1], extent[2]};
}

// Parts are named by position, so no name in an archive is ever used as a path.
inline std::string part(const std::string& kind, std::size_t index) {
  return kind + "/" + std::to_string(index);
}

}  // namespace bulkhead::capsule::layout
