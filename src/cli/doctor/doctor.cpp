#include "cli/doctor/doctor.h"

#include <cstdlib>
#include <filesystem>
#include <optional>
#include <stdexcept>

#include "base/compiler/pocl_cache.h"
#include "base/settings/settings.h"
#include "base/settings/table.h"
#include "cli/diagnosis/files.h"
#include "cli/diagnosis/trial.h"
#include "cli/doctor/checks.h"
#include "client/supervisor/gpu_modes.h"
#include "client/supervisor/worker_process.h"

namespace bulkhead::doctor {
namespace {

namespace fs = std::filesystem;

bool can_run_from(const fs::path& folder) { return compiler::obstacle_to_running(folder).empty(); }

// Drivers fill their caches, and workers take leases, in `scratch` from now on.
void confine_to(const fs::path& scratch, const fs::path& for_kernels, const fs::path& library) {
  for (const settings::Setting& setting : settings::table()) {
    if (setting.name != "probe-timeout" && setting.name != "driver-lock")
      unsetenv(setting.variable().c_str());
  }
  for (const char* const name :
       {"HOME", "TMPDIR", "XDG_CACHE_HOME", "XDG_STATE_HOME", "CUDA_CACHE_PATH", "BULKHEAD_LEASE_DIR"}) {
    setenv(name, scratch.c_str(), 1);
  }
  setenv(compiler::kPoclCacheVariable, for_kernels.c_str(), 1);
  // Supplies a vendors folder, so that `bulkhead run` does not create one in an installation that has moved.
  diagnosis::write_new_file(scratch / "bulkhead.icd", library.string() + '\n');
  setenv("OCL_ICD_VENDORS", (scratch / "").c_str(), 1);
  supervisor::worker_path() = fs::path(library).replace_filename("bulkhead-worker");
}

}  // namespace

Findings examine_node(const settings::Settings& settings, const diagnosis::Tools& tools,
                      const fs::path& library, SelfTests self_tests) {
  Findings of_host;
  Node node{settings, tools, check_lease_folder(settings, of_host)};
  check_driver_locks(settings, of_host);
  check_limits(of_host);
  const Registry registry(settings);
  check_caches(settings, registry, of_host);
  check_oclgrind(of_host);

  Findings findings;
  try {
    const diagnosis::ScratchFolder scratch;
    // PoCL runs its kernels from its cache, which the temporary folder may forbid and a job's own allow.
    const fs::path jobs_cache = compiler::PoclCache().folder;
    std::optional<diagnosis::ScratchFolder> beside_jobs_cache;
    if (!can_run_from(scratch.path()) && can_run_from(jobs_cache))
      beside_jobs_cache.emplace(compiler::nearest_existing(jobs_cache));
    const fs::path& for_kernels = (beside_jobs_cache ? *beside_jobs_cache : scratch).path();
    confine_to(scratch.path(), for_kernels, library);
    // Surveys the GPUs before our own workers count among their users.
    node.gpus = supervisor::survey_gpus(supervisor::GpuScope::kAll);
    const bool loader_works = check_loader(node, findings);
    for (const DriverDevice& device : check_drivers(node, registry, findings)) {
      if (compiler::is_pocl(device.library) && !can_run_from(for_kernels))
        continue;  // check_caches() says so.
      if (loader_works && check_device(node, device, findings) && self_tests != SelfTests::kNone)
        run_self_tests(node, device, self_tests, findings);
    }
    check_gpus(node.gpus, findings);
  } catch (const std::runtime_error& error) {
    findings.push_back({"driver", Status::kProblem, "the drivers",
                        std::string("were not all checked: ") + error.what(),
                        "set TMPDIR to a folder with room, raise any limit named here, and ask again"});
  }
  findings.insert(findings.end(), of_host.begin(), of_host.end());
  return findings;
}

}  // namespace bulkhead::doctor
