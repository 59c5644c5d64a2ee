// Bulkhead's leases, and vendors' own lock files.

#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <filesystem>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "base/report/report.h"
#include "base/settings/settings.h"
#include "cli/doctor/checks.h"
#include "cli/doctor/doctor.h"
#include "lease/driver_lock.h"
#include "lease/folder.h"
#include "lease/holder.h"
#include "lease/table.h"

namespace bulkhead::doctor {
namespace {

namespace fs = std::filesystem;

constexpr const char* kMoveLeases = "set BULKHEAD_LEASE_DIR to a node-local folder that all jobs share";

// `folder` is where the first job would have to create something.
Finding judge_unused_lease_folder(const std::string& path, const fs::path& folder) {
  const auto problem = [&](const std::string& what) {
    return Finding{"lease-folder", Status::kProblem, path, "cannot hold leases: " + what, kMoveLeases};
  };
  if (access(folder.c_str(), W_OK | X_OK) != 0) return problem(folder.string() + ": " + std::strerror(errno));
  if (const std::string_view network = lease::network_file_system_of(folder); !network.empty())
    return problem(fmt::format("it is on {}", network));
  return {"lease-folder", Status::kOk, path, "has no leases yet, and can hold them"};
}

bool admits_all_users(const fs::path& folder) {
  const auto has = [](const fs::path& path, fs::perms wanted) {
    return (fs::status(path).permissions() & wanted) == wanted;
  };
  return has(folder, fs::perms::others_exec) &&
         has(folder / lease::kTableName, fs::perms::others_read | fs::perms::others_write);
}

Finding judge_lease_table(const lease::Folder& folder) {
  const lease::Table table(folder);
  if (const std::vector<lease::Entry> stuck = lease::stuck_entries(table); !stuck.empty()) {
    return {"lease-folder", Status::kWarning, folder.path(),
            "has a lease whose worker is stuck, from " + lease::describe(stuck.front().record),
            "look for a hung device in the kernel's log; the lease ends when the worker does"};
  }
  if (!admits_all_users(folder.path())) {
    return {"lease-folder", Status::kWarning, folder.path(),
            "is closed to other users, whose jobs cannot queue in it",
            fmt::format("`chmod 1777 {0} && chmod 666 {0}/{1}`", report::shell_quoted(folder.path()),
                        lease::kTableName)};
  }
  return {"lease-folder", Status::kOk, folder.path(),
          "is usable, with " + report::counted(table.entries().size(), "lease") + " held or awaited"};
}

}  // namespace

std::optional<lease::Folder> check_lease_folder(const settings::Settings& settings, Findings& findings) {
  const std::string& path = settings.lease_dir;
  try {
    if (!fs::exists(fs::symlink_status(path))) {
      findings.push_back(judge_unused_lease_folder(path, (fs::path(path) / "..").lexically_normal()));
      return std::nullopt;
    }
    lease::Folder folder(path);
    if (!folder.open(lease::kTableName)) {
      findings.push_back(judge_unused_lease_folder(path, path));
      return std::nullopt;
    }
    findings.push_back(judge_lease_table(folder));
    return folder;
  } catch (const std::runtime_error& error) {
    // The lease library's errors have the form "CAUSE; CURE".
    const std::string text = error.what();
    const std::size_t split = text.rfind("; ");
    findings.push_back({"lease-folder", Status::kProblem, path, "is not usable: " + text.substr(0, split),
                        split == std::string::npos ? kMoveLeases : text.substr(split + 2)});
    return std::nullopt;
  }
}

void check_driver_locks(const settings::Settings& settings, Findings& findings) {
  for (const std::string& path : settings.driver_locks) {
    const std::optional<lease::DriverLock> lock = lease::examine_driver_lock(path);
    if (!lock) {
      findings.push_back({"driver-lock", Status::kOk, path, "does not exist"});
    } else {
      findings.push_back({"driver-lock", lock->is_stale ? Status::kProblem : Status::kWarning, path,
                          lock->state, lock->cure});
    }
  }
}

}  // namespace bulkhead::doctor
