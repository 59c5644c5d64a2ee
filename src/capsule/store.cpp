#include "capsule/store.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <fnmatch.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdint>
#include <cstdlib>
#include <ctime>
#include <filesystem>
#include <functional>
#include <optional>
#include <random>
#include <string>
#include <system_error>
#include <utility>
#include <vector>

#include "base/os/atomic_file.h"
#include "base/os/read.h"
#include "capsule/capsule.h"
#include "capsule/format.h"

namespace bulkhead::capsule {
namespace {

namespace fs = std::filesystem;

constexpr const char* kWholeName = "2[0-9][0-9][0-9][0-9][0-9][0-9][0-9]T*Z-*-??????.capsule";
constexpr const char* kPartialName = "2[0-9][0-9][0-9][0-9][0-9][0-9][0-9]T*Z-*-??????.partial";
constexpr std::time_t kAbandonedAfterSeconds = 600;

fs::path default_folder() {
  const char* const state = std::getenv("XDG_STATE_HOME");
  if (state && *state == '/') return fs::path(state) / "bulkhead/capsules";
  const char* const home = std::getenv("HOME");
  if (home && *home == '/') return fs::path(home) / ".local/state/bulkhead/capsules";
  throw Error("neither HOME nor XDG_STATE_HOME is set; give --capsule-dir");
}

Error errno_error() { return Error(std::generic_category().message(errno)); }

void make_private_folders(const fs::path& folder) {
  fs::path prefix;
  for (const fs::path& part : folder) {
    prefix /= part;
    if (access(prefix.c_str(), F_OK) != 0 && mkdir(prefix.c_str(), 0700) != 0 && errno != EEXIST)
      throw errno_error();
  }
}

// It sorts by time, and is safe to paste into a shell.
std::string partial_name(const Capsule& capsule) {
  std::string subject = capsule.launch ? capsule.kernel.substr(0, 40) : "build";
  std::ranges::replace_if(
      subject,
      [](char c) { return !((c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9')); },
      '_');
  const std::time_t now = std::time(nullptr);
  std::tm utc{};
  gmtime_r(&now, &utc);
  return fmt::format("{}{:02}{:02}T{:02}{:02}{:02}Z-{}-{:06x}.partial", utc.tm_year + 1900, utc.tm_mon + 1,
                     utc.tm_mday, utc.tm_hour, utc.tm_min, utc.tm_sec, subject,
                     std::random_device()() & 0xFFFFFFU);
}

// A capsule's file, with the age by which pruning orders it.
struct StoredFile {
  std::pair<std::time_t, long> modified;
  std::uint64_t size = 0;
  fs::path path;
};

std::vector<StoredFile> own_files_newest_first(const fs::path& folder, const char* pattern) {
  std::vector<StoredFile> files;
  for (const fs::path& path : os::list_folder(folder)) {
    struct stat status {};
    if (fnmatch(pattern, path.filename().c_str(), 0) == 0 && lstat(path.c_str(), &status) == 0 &&
        S_ISREG(status.st_mode) && status.st_uid == geteuid()) {
      files.push_back({{status.st_mtim.tv_sec, status.st_mtim.tv_nsec},
                       static_cast<std::uint64_t>(status.st_size),
                       path});
    }
  }
  std::ranges::sort(files, std::greater{}, &StoredFile::modified);
  return files;
}

}  // namespace

Store::Store(const fs::path& folder, StoreLimits limits)
    : folder_(folder.empty() ? default_folder() : fs::absolute(folder)), limits_(limits) {}

fs::path Store::save(const Capsule& capsule, const StreamedContents& streamed) const {
  make_private_folders(folder_);
  const fs::path partial = folder_ / partial_name(capsule);
  os::AtomicFile file(partial);
  if (!file) throw errno_error();
  write(capsule, file.fd(), streamed);
  // A file system's own clock ticks too slowly to order two capsules of one run.
  std::timespec now{};
  std::timespec_get(&now, TIME_UTC);
  const std::array<std::timespec, 2> times{now, now};
  futimens(file.fd(), times.data());
  fs::path whole = fs::path(partial).replace_extension(".capsule");
  if (!file.publish_as(whole)) throw errno_error();
  prune(whole);
  return whole;
}

Store::Space Store::space() const {
  make_private_folders(folder_);
  struct statfs status {};
  if (statfs(folder_.c_str(), &status) != 0) throw errno_error();
  Space space{.is_memory = status.f_type == TMPFS_MAGIC || status.f_type == RAMFS_MAGIC};
  if (status.f_blocks != 0) space.free_bytes = status.f_bavail * status.f_frsize;
  return space;
}

std::optional<fs::path> Store::latest() const {
  const std::vector<StoredFile> files = own_files_newest_first(folder_, kWholeName);
  if (files.empty()) return std::nullopt;
  return files.front().path;
}

void Store::prune(const fs::path& keep) const {
  std::uint64_t bytes = 0;
  std::size_t count = 0;
  for (const StoredFile& file : own_files_newest_first(folder_, kWholeName)) {
    bytes += file.size;
    ++count;
    if ((bytes > limits_.bytes || count > limits_.capsules) && file.path != keep) unlink(file.path.c_str());
  }
  for (const StoredFile& file : own_files_newest_first(folder_, kPartialName)) {
    if (file.modified.first + kAbandonedAfterSeconds < std::time(nullptr)) unlink(file.path.c_str());
  }
}

}  // namespace bulkhead::capsule
