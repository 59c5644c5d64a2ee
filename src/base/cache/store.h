#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include "base/cache/key.h"
#include "base/settings/settings.h"

namespace bulkhead::cache {

// How much a cache holds, or how much clear() has removed.
struct Usage {
  std::uint64_t entries = 0;
  std::uint64_t bytes = 0;
};

// A cache on disk, for built programs and other results that are slow to make. Any number of threads,
// processes and nodes may use one folder at once. It needs no lock: an entry appears by rename and carries a
// checksum, so any damage is a miss.
class Store {
 public:
  // Uses the folder of --cache-dir, or else the XDG cache folder. With --no-cache it loads and stores
  // nothing.
  explicit Store(const settings::Settings& settings) : Store(settings, "programs", settings.cache_size) {}
  // For other entries, in a subfolder with a size limit of its own.
  Store(const settings::Settings& settings, const char* subfolder, std::uint64_t limit);

  // What Clang and the driver's compiler have said about sources.
  static Store of_readings(const settings::Settings& settings) {
    return {settings, "readings", settings.cache_size / 4};
  }

  // An entry that another user owns is a miss, because entries hold code that will be run.
  std::optional<std::string> load(const Key& key) const;

  // Evicts the least recently used entries. Does nothing if the folder is read-only or full, or if the entry
  // is larger than a sixteenth of the limit. To replace an intact entry, remove() it first.
  void store(const Key& key, std::string_view entry) const;

  // For an entry that the driver refused.
  void remove(const Key& key) const;

  // Empty if the cache is off or has no folder.
  const std::filesystem::path& folder() const { return folder_; }
  Usage usage() const;
  // Removes entries and no other file. Returns what it removed.
  Usage clear() const;

 private:
  std::filesystem::path path_of(const Key& key) const;

  std::filesystem::path folder_;
  std::uint64_t shard_limit_;
};

}  // namespace bulkhead::cache
