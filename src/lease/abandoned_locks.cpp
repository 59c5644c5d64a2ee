#include "lease/abandoned_locks.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <cstddef>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <optional>
#include <string>
#include <system_error>
#include <thread>
#include <vector>

#include "base/os/fd.h"
#include "base/os/read.h"
#include "base/os/text.h"
#include "base/settings/settings.h"
#include "base/settings/values.h"
#include "lease/device.h"
#include "lease/holder.h"
#include "lease/lease.h"

// A note is a list of strings that each end in a zero byte: the worker's pid, and then for each lock file its
// path and its version. The worker has the note locked.
namespace bulkhead::lease {
namespace {

namespace fs = std::filesystem;

constexpr off_t kLargestPidFile = 32;

std::string notes_prefix(const std::string& library) { return fmt::format("locks-{:x}-", turn_on(library)); }

// Changes when the file is written or replaced. Empty unless it is a plain file of that user's.
std::string version_of(const std::string& path, uid_t owner) {
  struct stat file {};
  if (lstat(path.c_str(), &file) != 0 || !S_ISREG(file.st_mode) || file.st_uid != owner) return {};
  return fmt::format("{}:{}:{}.{}", file.st_dev, file.st_ino, file.st_ctim.tv_sec, file.st_ctim.tv_nsec);
}

bool holds_only(const std::string& path, const std::string& pid) {
  struct stat file {};
  return lstat(path.c_str(), &file) == 0 && S_ISREG(file.st_mode) && file.st_size <= kLargestPidFile &&
         settings::trimmed(os::read_file(path)) == pid;
}

// A driver that waits on a kernel lock may have let another process in.
bool is_locked(const std::string& path) {
  const os::Fd file(open(path.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
  struct flock range = {.l_type = F_WRLCK, .l_whence = SEEK_SET};
  return file && (flock(file.get(), LOCK_EX | LOCK_NB) != 0 ||
                  (fcntl(file.get(), F_OFD_GETLK, &range) == 0 && range.l_type != F_UNLCK));
}

// Anyone may write in the lease folder, so a note speaks only for files of its own owner.
std::vector<std::string> locks_in(const os::Fd& note) {
  struct stat file {};
  const std::vector<std::string> words = os::split(os::read_to_end(note.get(), 1 << 16).value_or(""), '\0');
  if (words.empty() || fstat(note.get(), &file) != 0) return {};
  std::vector<std::string> locks;
  for (std::size_t at = 1; at + 1 < words.size(); at += 2) {
    if (version_of(words[at], file.st_uid) == words[at + 1]) locks.push_back(words[at]);
  }
  // The driver may have closed the file, or the worker died as it loaded.
  for (const std::string& path : settings::current().driver_locks) {
    if (!version_of(path, file.st_uid).empty() && holds_only(path, words.front())) locks.push_back(path);
  }
  std::erase_if(locks, is_locked);
  return locks;
}

bool lock_note(const os::Fd& note, bool waits) {
  constexpr int kMostAttempts = 200;
  for (int attempt = 1; flock(note.get(), LOCK_EX | LOCK_NB) != 0; ++attempt) {
    if (!waits || errno != EWOULDBLOCK || attempt == kMostAttempts) return false;
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  return true;
}

}  // namespace

LockNote::LockNote(const std::string& library) {
  const settings::Settings& settings = settings::current();
  if (!settings.turns) return;
  static const std::string path =
      fmt::format("{}/{}{:x}", settings.lease_dir, notes_prefix(library), new_owner());
  static_cast<void>(std::atexit([] { unlink(path.c_str()); }));
  file_ = os::Fd(open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_APPEND | O_CLOEXEC, 0600));
  fchmod(file_.get(), 0644);
  flock(file_.get(), LOCK_EX);
  os::write_all(file_.get(), std::to_string(getpid()) + '\0');
}

void LockNote::update() const {
  if (!file_) return;
  std::error_code error;
  for (const fs::path& open_file : os::list_folder("/proc/self/fd")) {
    const std::string path = fs::read_symlink(open_file, error);
    const auto is_it = [&](const std::string& named) { return fs::equivalent(named, path, error); };
    if (!holds_only(path, std::to_string(getpid())) &&
        std::ranges::none_of(settings::current().driver_locks, is_it))
      continue;
    if (const std::string version = version_of(path, geteuid()); !version.empty())
      os::write_all(file_.get(), fmt::format("{0}{2}{1}{2}", path, version, '\0'));
  }
}

std::optional<std::string> remove_abandoned_locks(const std::string& library, bool has_turn) {
  for (const fs::path& path : os::list_folder(settings::current().lease_dir)) {
    if (!path.filename().string().starts_with(notes_prefix(library))) continue;
    const os::Fd note(open(path.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
    struct stat file {};
    // An empty one's worker is about to lock it.
    if (fstat(note.get(), &file) != 0 || file.st_size == 0 || !lock_note(note, has_turn)) continue;
    for (const std::string& lock : locks_in(note)) {
      if (unlink(lock.c_str()) != 0 && errno != ENOENT)
        return fmt::format(
            "a job of {} died and left the driver's lock file {}, which this user cannot remove; "
            "if the driver now hangs, have them or root remove it",
            user_name(file.st_uid), lock);
    }
    unlink(path.c_str());
  }
  return std::nullopt;
}

}  // namespace bulkhead::lease
