#include "lease/folder.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <cerrno>
#include <cstdint>
#include <cstdio>
#include <random>
#include <stdexcept>
#include <string>
#include <string_view>
#include <system_error>
#include "base/os/fd.h"

namespace bulkhead::lease {
namespace {

[[noreturn]] void refuse_path(const std::string& path, std::string_view reason) {
  throw std::runtime_error(fmt::format(
      "cannot keep leases in {}: {}; set BULKHEAD_LEASE_DIR to a node-local folder that all jobs share", path,
      reason));
}

[[noreturn]] void refuse_for_errno(const std::string& path) {
  refuse_path(path, std::generic_category().message(errno));
}

std::string temporary_name(const std::string& name) {
  return fmt::format("{}.{:08x}", name, std::random_device()());
}

// Creates the folder under a temporary name and renames it, so that no other user sees it before chmod has
// opened it to all.
void create_shared_folder(const std::string& path) {
  const std::string pending = temporary_name(path);
  if (mkdir(pending.c_str(), 0700) != 0) refuse_for_errno(path);
  if (chmod(pending.c_str(), 01777) != 0 ||
      renameat2(AT_FDCWD, pending.c_str(), AT_FDCWD, path.c_str(), RENAME_NOREPLACE) != 0) {
    rmdir(pending.c_str());
  }
}

void refuse_network(const std::string& path, const struct statfs& file_system) {
  const std::string_view name = network_file_system(file_system.f_type);
  if (!name.empty())
    refuse_path(path,
                fmt::format("it is on {}, where nodes would share leases and locks outlive a crash", name));
}

os::Fd open_folder(const std::string& path) {
  constexpr int kFlags = O_PATH | O_DIRECTORY | O_CLOEXEC;
  struct stat entry {};
  if (lstat(path.c_str(), &entry) != 0) {
    if (errno != ENOENT) refuse_for_errno(path);
    struct statfs parent {};
    const std::size_t slash = path.rfind('/');
    if (statfs(slash == std::string::npos ? "." : path.substr(0, slash + 1).c_str(), &parent) == 0)
      refuse_network(path, parent);
    create_shared_folder(path);
  }
  const bool link = S_ISLNK(entry.st_mode);
  if (link && entry.st_uid != 0 && entry.st_uid != geteuid())
    refuse_path(path, "it is a link that another user made");
  os::Fd folder(::open(path.c_str(), link ? kFlags : kFlags | O_NOFOLLOW));
  struct statfs file_system {};
  if (!folder || fstatfs(folder.get(), &file_system) != 0) refuse_for_errno(path);
  refuse_network(path, file_system);
  return folder;
}

// A trailing slash would make the kernel follow a link.
std::string without_trailing_slashes(std::string path) {
  while (path.size() > 1 && path.ends_with('/')) path.pop_back();
  return path;
}

}  // namespace

std::string_view network_file_system(long type) {
  switch (static_cast<std::uint32_t>(type)) {
    case 0x6969:
      return "NFS";
    case 0xFF534D42:
    case 0xFE534D42:
      return "SMB";
    case 0x0BD00BD0:
      return "Lustre";
    case 0x47504653:
      return "GPFS";
    case 0x00C36400:
      return "CephFS";
    case 0x19830326:
      return "BeeGFS";
    default:
      return "";
  }
}

std::string_view network_file_system_of(const std::string& path) {
  struct statfs file_system {};
  return statfs(path.c_str(), &file_system) == 0 ? network_file_system(file_system.f_type) : "";
}

Folder::Folder(const std::string& path)
    : path_(without_trailing_slashes(path)), folder_(open_folder(path_)) {}

os::Fd Folder::open(const std::string& name) const {
  // No O_CREAT: in a sticky folder, fs.protected_regular refuses it for another user's file.
  os::Fd file(openat(folder_.get(), name.c_str(), O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC));
  if (!file && errno == ENOENT) return file;
  if (!file && errno != ELOOP) refuse_for_errno(path_ + "/" + name);
  struct stat status {};
  if (fstat(file.get(), &status) != 0 || !S_ISREG(status.st_mode) || status.st_nlink > 1) {
    throw std::runtime_error(fmt::format(
        "{}/{} is a link or no plain file; remove it, or set BULKHEAD_LEASE_DIR to another folder", path_,
        name));
  }
  return file;
}

os::Fd Folder::open_or_create(const std::string& name) const {
  if (os::Fd file = open(name)) return file;
  const std::string pending = temporary_name(name);
  const os::Fd made(openat(folder_.get(), pending.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  if (!made) refuse_for_errno(path_);
  if (fchmod(made.get(), 0666) != 0 ||
      renameat2(folder_.get(), pending.c_str(), folder_.get(), name.c_str(), RENAME_NOREPLACE) != 0) {
    unlinkat(folder_.get(), pending.c_str(), 0);
  }
  os::Fd file = open(name);
  if (!file) refuse_path(path_, "files cannot be renamed into place there");
  return file;
}

}  // namespace bulkhead::lease
