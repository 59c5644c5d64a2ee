#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <optional>

#include "capsule/capsule.h"
#include "capsule/format.h"

namespace bulkhead::capsule {

// How much a Store keeps before it removes its oldest capsules.
struct StoreLimits {
  std::uint64_t bytes = std::uint64_t{2} << 30;
  std::size_t capsules = 100;
};

// Saves capsules in a folder that only their owner can read, and removes the oldest when there are too many.
// Any number of processes may share the folder. Files that another user owns, or that were not named here,
// are never counted, removed or returned.
class Store {
 public:
  // An empty `folder` means bulkhead/capsules under the XDG state folder. Throws Error if there is none.
  explicit Store(const std::filesystem::path& folder, StoreLimits limits = {});

  // The file appears whole or not at all; then the oldest ones past the limits go. Throws as write() does.
  std::filesystem::path save(const Capsule& capsule, const StreamedContents& streamed = {}) const;

  struct Space {
    std::uint64_t free_bytes = UINT64_MAX;  // If the file system does not say.
    bool is_memory = false;                 // Its files count as the job's memory, as on tmpfs.
  };
  // Makes the folder if need be. Throws Error.
  Space space() const;

  std::optional<std::filesystem::path> latest() const;

  const std::filesystem::path& folder() const { return folder_; }

 private:
  void prune(const std::filesystem::path& keep) const;

  std::filesystem::path folder_;
  StoreLimits limits_;
};

}  // namespace bulkhead::capsule
