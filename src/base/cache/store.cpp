#include "base/cache/store.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdint>
#include <ctime>
#include <filesystem>
#include <functional>
#include <iterator>
#include <optional>
#include <random>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>
#include <vector>

#include "base/cache/key.h"
#include "base/os/atomic_file.h"
#include "base/os/fd.h"
#include "base/os/read.h"
#include "base/settings/settings.h"
#include "base/settings/values.h"

namespace bulkhead::cache {
namespace {

namespace fs = std::filesystem;

// Each shard is named by a key's first digit and has its own share of the size limit, so storing an entry
// lists only one shard.
constexpr std::string_view kShards = "0123456789abcdef";
constexpr std::size_t kKeyDigits = 32;

// It follows the entry in its file.
std::string checksum_of(Key key, std::string_view entry) {
  mix(key, entry);
  return key.hex();
}

std::uint64_t disk_size(std::uint64_t bytes) { return (bytes + 4095) / 4096 * 4096; }

// An entry's file, with the time of last use by which eviction orders it.
struct StoredFile {
  std::pair<time_t, long> used;
  std::uint64_t bytes = 0;
  fs::path path;
};

// Includes temporary files, so that one whose writer died is eventually evicted.
std::vector<StoredFile> files_in(const fs::path& shard) {
  std::vector<StoredFile> files;
  for (const fs::path& path : os::list_folder(shard)) {
    const std::string stem = path.stem();
    struct stat status {};
    if (stem.size() == kKeyDigits && stem.find_first_not_of(kShards) == std::string::npos &&
        lstat(path.c_str(), &status) == 0) {
      files.push_back({{status.st_mtim.tv_sec, status.st_mtim.tv_nsec}, disk_size(status.st_size), path});
    }
  }
  return files;
}

std::vector<StoredFile> all_files_in(const fs::path& folder) {
  std::vector<StoredFile> files;
  if (folder.empty()) return files;
  for (const char shard : kShards)
    std::ranges::move(files_in(folder / std::string(1, shard)), std::back_inserter(files));
  return files;
}

void trim_shard(const fs::path& shard, std::uint64_t limit) {
  std::vector<StoredFile> files = files_in(shard);
  std::ranges::sort(files, std::greater(), &StoredFile::used);
  std::uint64_t total = 0;
  for (const StoredFile& file : files) {
    total += file.bytes;
    if (total > limit) unlink(file.path.c_str());
  }
}

fs::path cache_folder(const settings::Settings& settings, const char* subfolder) {
  if (settings.no_cache) return {};
  std::error_code ignored;
  if (!settings.cache_dir.empty()) return fs::absolute(settings.cache_dir, ignored) / subfolder;
  const fs::path xdg = settings::variable_value("XDG_CACHE_HOME");
  if (xdg.is_absolute()) return xdg / "bulkhead" / subfolder;
  const fs::path home = settings::variable_value("HOME");
  return home.is_absolute() ? home / ".cache/bulkhead" / subfolder : fs::path();
}

}  // namespace

Store::Store(const settings::Settings& settings, const char* subfolder, std::uint64_t limit)
    : folder_(cache_folder(settings, subfolder)), shard_limit_(limit / kShards.size()) {}

fs::path Store::path_of(const Key& key) const {
  const std::string name = key.hex();
  return folder_ / name.substr(0, 1) / name;
}

std::optional<std::string> Store::load(const Key& key) const {
  if (folder_.empty()) return std::nullopt;
  const os::Fd file(open(path_of(key).c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOFOLLOW));
  struct stat status {};
  if (fstat(file.get(), &status) != 0 || !S_ISREG(status.st_mode) || status.st_uid != geteuid())
    return std::nullopt;
  std::optional<std::string> entry = os::read_to_end(file.get(), shard_limit_);
  if (!entry || entry->size() < kKeyDigits) return std::nullopt;
  const std::string checksum = entry->substr(entry->size() - kKeyDigits);
  entry->resize(entry->size() - kKeyDigits);
  if (checksum != checksum_of(key, *entry)) return std::nullopt;
  // Updates the time of last use at most once a minute, because on NFS each update is a write to the server.
  if (time(nullptr) - status.st_mtim.tv_sec > 60) futimens(file.get(), nullptr);
  return entry;
}

void Store::store(const Key& key, std::string_view entry) const {
  if (folder_.empty() || disk_size(entry.size() + kKeyDigits) > shard_limit_) return;
  const fs::path path = path_of(key);
  std::error_code ignored;
  fs::create_directories(path.parent_path(), ignored);

  os::AtomicFile file(fmt::format("{}.{:08x}", path.string(), std::random_device()()));
  if (!file) return;
  const bool written = os::write_all(file.fd(), entry) && os::write_all(file.fd(), checksum_of(key, entry));
  if (written && !file.publish_as(path) && errno == EEXIST && !load(key)) {
    remove(key);  // The existing entry is damaged.
    file.publish_as(path);
  }
  trim_shard(path.parent_path(), shard_limit_);
}

void Store::remove(const Key& key) const {
  if (!folder_.empty()) unlink(path_of(key).c_str());
}

Usage Store::usage() const {
  Usage usage;
  for (const StoredFile& file : all_files_in(folder_)) usage = {usage.entries + 1, usage.bytes + file.bytes};
  return usage;
}

Usage Store::clear() const {
  Usage removed;
  for (const StoredFile& file : all_files_in(folder_)) {
    if (unlink(file.path.c_str()) == 0) {
      removed = {removed.entries + 1, removed.bytes + file.bytes};
    } else if (errno != ENOENT) {
      os::throw_errno("cannot remove " + file.path.string());
    }
  }
  return removed;
}

}  // namespace bulkhead::cache
