// The limits, folders and tools that a job would find.

#include <fmt/format.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <system_error>
#include <vector>

#include "base/cache/store.h"
#include "base/compiler/pocl_cache.h"
#include "base/os/text.h"
#include "base/settings/settings.h"
#include "base/settings/values.h"
#include "capsule/capsule.h"
#include "capsule/store.h"
#include "cli/doctor/checks.h"
#include "cli/doctor/doctor.h"
#include "lease/folder.h"

namespace bulkhead::doctor {
namespace {

namespace fs = std::filesystem;

constexpr rlim_t kMebibyte = 1 << 20;

struct Limit {
  const char* check;
  decltype(RLIMIT_AS) resource;
  char option;         // Of the shell's ulimit.
  rlim_t minimum;      // Below this, no job runs.
  rlim_t recommended;  // Below this, some jobs fail or slow down.
  const char* bounds;
  const char* consequence;
};

constexpr std::array kLimits{
    Limit{"shared-memory", RLIMIT_FSIZE, 'f', 8 * kMebibyte, RLIM_INFINITY, "each block of shared memory",
          "transfers need blocks of 8 MiB, and buffers that are larger than the limit lose their fast path"},
    Limit{"shared-memory", RLIMIT_AS, 'v', 0, RLIM_INFINITY, "address space",
          "GPU drivers reserve far more than they use"},
    Limit{"locked-memory", RLIMIT_MEMLOCK, 'l', 0, 8 * kMebibyte, "locked memory",
          "transfers use pinned blocks of 8 MiB, and are slower on a driver that obeys this limit"},
    Limit{"descriptors", RLIMIT_NOFILE, 'n', 32, 256, "open files",
          "each live context takes a few, as do drivers"},
};

Finding judge_limit(const Limit& limit) {
  rlimit value{};
  getrlimit(limit.resource, &value);
  const std::string amount =
      limit.resource == RLIMIT_NOFILE ? std::to_string(value.rlim_cur) : settings::size_text(value.rlim_cur);
  Finding finding{limit.check, Status::kOk, fmt::format("ulimit -{}", limit.option),
                  value.rlim_cur == RLIM_INFINITY ? fmt::format("does not limit {}", limit.bounds)
                                                  : fmt::format("limits {} to {}", limit.bounds, amount)};
  if (value.rlim_cur >= limit.recommended) return finding;
  finding.status = value.rlim_cur < limit.minimum ? Status::kProblem : Status::kWarning;
  finding.what += fmt::format("; {}", limit.consequence);
  finding.cure = value.rlim_max >= limit.recommended
                     ? fmt::format("`ulimit -{} hard` before the job", limit.option)
                     : "have it raised in /etc/security/limits.conf, or by the scheduler or container";
  return finding;
}

// Bulkhead's shared memory takes no room in /dev/shm, but the lease table and MPI's segments do.
Finding judge_room_in_shm() {
  constexpr std::uintmax_t kLargestLeaseTable = 16 * kMebibyte;
  std::error_code error;
  const std::uintmax_t room = fs::space("/dev/shm", error).available;
  if (!error && room >= kLargestLeaseTable)
    return {"shared-memory", Status::kOk, "/dev/shm", "has " + settings::size_text(room) + " free"};
  return {"shared-memory", Status::kWarning, "/dev/shm",
          error ? "cannot be used: " + error.message() : "has only " + settings::size_text(room) + " free",
          "remove old files from it, or give the container more with --shm-size"};
}

struct Cache {
  fs::path folder;
  std::string holds;
  std::string variable;
  std::string network_warning;
};

Finding judge_cache(const Cache& cache) {
  const auto warning = [&](const std::string& what) {
    return Finding{"cache", Status::kWarning, cache.folder,
                   fmt::format("is for {}, but {}", cache.holds, what),
                   fmt::format("set {} to a folder of your own on a local disk", cache.variable)};
  };
  const std::string_view network = lease::network_file_system_of(compiler::nearest_existing(cache.folder));
  if (!network.empty() && !cache.network_warning.empty())
    return warning(fmt::format("is on {}, {}", network, cache.network_warning));
  if (const std::string obstacle = compiler::obstacle_to_writing(cache.folder); !obstacle.empty())
    return warning(obstacle);
  return {"cache", Status::kOk, cache.folder, "can take " + cache.holds};
}

// A driver's cache folder: the one that `variable` names, or else the default if it exists.
fs::path vendor_cache(const char* variable, const fs::path& by_default) {
  if (std::string moved = settings::variable_value(variable); !moved.empty()) return moved;
  std::error_code ignored;
  return fs::exists(by_default, ignored) ? by_default : fs::path();
}

}  // namespace

void check_limits(Findings& findings) {
  findings.push_back(judge_room_in_shm());
  for (const Limit& limit : kLimits) findings.push_back(judge_limit(limit));
}

void check_caches(const settings::Settings& settings, const Registry& registry, Findings& findings) {
  const fs::path home = settings::variable_value("HOME");
  const std::string locks = "where jobs that start together contend for its files and locks";
  std::vector<Cache> caches{{cache::Store(settings).folder(), "built programs", "BULKHEAD_CACHE_DIR",
                             "which is safe, and slow to start from"},
                            {vendor_cache("CUDA_CACHE_PATH", home / ".nv/ComputeCache"), "NVIDIA's kernels",
                             "CUDA_CACHE_PATH", locks}};
  if (const compiler::PoclCache pocl; std::ranges::any_of(registry.libraries, compiler::is_pocl)) {
    if (const std::string obstacle = compiler::obstacle_to_running(pocl.folder); obstacle.empty()) {
      caches.push_back({pocl.folder, "PoCL's kernels", compiler::kPoclCacheVariable, locks});
    } else {
      findings.push_back({"cache", Status::kProblem, pocl.folder,
                          "is for PoCL's kernels, but " + obstacle + ", so no job can run on PoCL",
                          "set POCL_CACHE_DIR to a folder of your own, from which programs may run"});
    }
  }
  try {
    if (!settings.no_capsules)
      caches.push_back({capsule::Store(settings.capsule_dir).folder(), "capsules", "BULKHEAD_CAPSULE_DIR"});
  } catch (const capsule::Error&) {
    findings.push_back({"cache", Status::kWarning, "HOME", "is not set, so capsules have no folder",
                        "set HOME, or BULKHEAD_CAPSULE_DIR and BULKHEAD_CACHE_DIR"});
  }
  for (const Cache& cache : caches) {
    if (!cache.folder.empty()) findings.push_back(judge_cache(cache));
  }
}

void check_oclgrind(Findings& findings) {
  for (const std::string& folder : os::split(settings::variable_value("PATH"), ':')) {
    const fs::path program = fs::path(folder) / "oclgrind";
    if (access(program.c_str(), X_OK) != 0) continue;
    return findings.push_back(
        {"oclgrind", Status::kOk, program, "lets `bulkhead explain` find races and barriers"});
  }
  findings.push_back({"oclgrind", Status::kWarning, "Oclgrind",
                      "is not in PATH, so `bulkhead explain` cannot find races and barriers",
                      "install the oclgrind package, here or wherever capsules are to be explained"});
}

}  // namespace bulkhead::doctor
