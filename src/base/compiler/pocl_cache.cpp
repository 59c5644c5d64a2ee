#include "base/compiler/pocl_cache.h"

#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <cerrno>
#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <string>
#include <system_error>

#include "base/settings/values.h"

namespace bulkhead::compiler {
namespace {

namespace fs = std::filesystem;
using settings::variable_value;

fs::path pocls_own_choice() {
  if (const fs::path cache = variable_value("XDG_CACHE_HOME"); !cache.empty()) return cache / "pocl/kcache";
  const fs::path home = variable_value("HOME");
  return (home.empty() ? "/tmp" : home / ".cache") / "pocl/kcache";
}

// Another user could have made it first, and would choose what our kernels do.
bool is_private(const fs::path& folder) {
  struct stat status {};
  return lstat(folder.c_str(), &status) == 0 && S_ISDIR(status.st_mode) && status.st_uid == geteuid() &&
         (status.st_mode & (S_IWGRP | S_IWOTH)) == 0;
}

}  // namespace

bool is_pocl(const std::string& library) {
  return fs::path(library).filename().string().starts_with("libpocl");
}

fs::path nearest_existing(fs::path folder) {
  std::error_code ignored;
  folder = fs::absolute(folder, ignored);
  while (folder.has_relative_path() && !fs::exists(folder, ignored)) folder = folder.parent_path();
  return folder;
}

std::string obstacle_to_writing(const fs::path& folder) {
  constexpr std::uintmax_t kLeastRoom = 1 << 20;
  const fs::path existing = nearest_existing(folder);
  std::error_code ignored;
  if (!fs::is_directory(existing, ignored)) return existing.string() + " is no folder";
  if (eaccess(existing.c_str(), W_OK | X_OK) != 0)
    return "cannot be written: " + std::generic_category().message(errno);
  return fs::space(existing, ignored).available < kLeastRoom ? "its disk is full" : "";
}

std::string obstacle_to_running(const fs::path& folder) {
  struct statvfs mount {};
  if (statvfs(nearest_existing(folder).c_str(), &mount) == 0 && (mount.f_flag & ST_NOEXEC) != 0)
    return "is mounted noexec";
  return obstacle_to_writing(folder);
}

PoclCache::PoclCache() : folder(variable_value(kPoclCacheVariable)) {
  if (!folder.empty()) return;
  folder = pocls_own_choice();
  if (obstacle_to_running(folder).empty()) return;
  for (const fs::path parent :
       {variable_value("TMPDIR"), variable_value("XDG_RUNTIME_DIR"), {"/tmp"}, {"/var/tmp"}}) {
    const fs::path candidate = parent / ("bulkhead-pocl-" + std::to_string(geteuid()));
    const fs::path existing = nearest_existing(candidate);
    if (parent.is_absolute() &&
        (existing == candidate ? is_private(candidate) : existing == candidate.parent_path()) &&
        obstacle_to_running(candidate).empty()) {
      folder = candidate;
      is_stand_in = true;
      return;
    }
  }
}

void PoclCache::use() const {
  if (!is_stand_in) return;
  mkdir(folder.c_str(), 0700);
  if (is_private(folder)) setenv(kPoclCacheVariable, folder.c_str(), 1);  // NOLINT(concurrency-mt-unsafe)
}

}  // namespace bulkhead::compiler
