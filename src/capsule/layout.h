#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

// The names that the writer and the reader share.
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
inline constexpr std::array kAccesses{"read-write", "read-only", "write-only"};

// Parts are named by position, so no name in an archive is ever used as a path.
inline std::string part(const std::string& kind, std::size_t index) {
  return kind + "/" + std::to_string(index);
}

}  // namespace bulkhead::capsule::layout
