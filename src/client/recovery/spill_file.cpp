#include "client/recovery/spill_file.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdlib>
#include <memory>
#include <stdexcept>
#include <string>
#include <system_error>
#include <utility>

#include "base/os/available_memory.h"
#include "base/os/fd.h"
#include "base/os/mapping.h"

namespace bulkhead::recovery {
namespace {

std::atomic<std::size_t> bytes_spilled{0};

bool is_in_memory(const struct statfs& system) {
  return system.f_type == TMPFS_MAGIC || system.f_type == RAMFS_MAGIC;
}

const std::string& spill_folder() {
  static const std::string& folder = *new std::string([] {
    const char* chosen = std::getenv("TMPDIR");  // NOLINT(concurrency-mt-unsafe)
    if (chosen != nullptr && *chosen != 0) return chosen;
    struct statfs system {};
    return statfs("/tmp", &system) == 0 && is_in_memory(system) ? "/var/tmp" : "/tmp";
  }());
  return folder;
}

// Empty if there is none.
std::string obstacle_to_spilling(std::size_t bytes, SpillFile::Reason reason) {
  const std::string& folder = spill_folder();
  struct statfs system {};
  if (statfs(folder.c_str(), &system) != 0) return folder + ": " + std::generic_category().message(errno);
  if (is_in_memory(system) &&
      (reason == SpillFile::Reason::kShortOfMemory || bytes > os::available_memory() / 2))
    return folder + " is in memory too";
  // The program may need the disk, so half of what is free stays so.
  if (system.f_bavail * system.f_bsize < bytes_spilled + 2 * bytes) return folder + " is too full";
  return {};
}

// Lustre, NFS and FUSE have no O_TMPFILE, which is preferred because a kill cannot leave a name behind.
os::Fd unnamed_file_in(const std::string& folder) {
  if (os::Fd file{open(folder.c_str(), O_TMPFILE | O_RDWR | O_CLOEXEC, 0600)}) return file;
  std::string name = folder + "/bulkhead-journal-XXXXXX";
  os::Fd file = os::Fd::checked(mkostemp(name.data(), O_CLOEXEC), folder);
  unlink(name.c_str());
  return file;
}

}  // namespace

SpillFile::SpillFile(std::size_t bytes, Reason reason) : bytes_(bytes) {
  if (const std::string obstacle = obstacle_to_spilling(bytes, reason); !obstacle.empty())
    throw std::runtime_error(obstacle);
  descriptor_ = unnamed_file_in(spill_folder());
  os::reserve(descriptor_, bytes);
  bytes_spilled += bytes_;
}

SpillFile::~SpillFile() { bytes_spilled -= bytes_; }

std::shared_ptr<char> SpillFile::map(std::size_t bytes, Reason reason) {
  // A spill file together with its mapping, so that both live as long as the data.
  struct MappedFile {
    MappedFile(std::size_t size, Reason why)
        : file(size, why), mapping(os::Mapping::shared(os::Fd(std::move(file.descriptor())), size)) {}
    SpillFile file;
    os::Mapping mapping;
  };
  const auto mapped = std::make_shared<MappedFile>(bytes, reason);
  return {mapped, mapped->mapping.data()};
}

bool SpillFile::has_room_for(std::size_t bytes, Reason reason) {
  return obstacle_to_spilling(bytes, reason).empty();
}

}  // namespace bulkhead::recovery
