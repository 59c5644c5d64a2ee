// Checks the ICD loader, the registered drivers, and installed drivers that no .icd file names.

#include "base/settings/drivers.h"
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <filesystem>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "base/report/report.h"
#include "base/settings/loader.h"
#include "base/settings/settings.h"
#include "cli/diagnosis/trial.h"
#include "cli/doctor/checks.h"
#include "cli/doctor/doctor.h"
#include "client/supervisor/catalog.h"
#include "client/supervisor/discovery.h"
#include "client/supervisor/pool.h"
#include "lease/device.h"
#include "protocol/wire/notices.h"

namespace bulkhead::doctor {
namespace {

using supervisor::Probe;

struct KnownDriver {
  const char* vendor;
  const char* library;
};

constexpr std::array kKnownDrivers{
    KnownDriver{"nvidia", "libnvidia-opencl.so.1"},
    KnownDriver{"amd", "libamdocl64.so"},
    KnownDriver{"amd", "/opt/rocm/lib/libamdocl64.so"},
    KnownDriver{"intel", "/usr/lib/x86_64-linux-gnu/intel-opencl/libigdrcl.so"},
    KnownDriver{"intel-cpu", "libintelocl.so"},
    KnownDriver{"rusticl", "libRusticlOpenCL.so.1"},
    KnownDriver{"pocl", "libpocl.so.2"},
};

bool is_same_driver(const std::string& one, const std::string& other) {
  return lease::driver_name(one) == lease::driver_name(other);
}

const settings::IcdFile* file_naming(const std::vector<settings::IcdFile>& files,
                                     const std::string& library) {
  const auto found =
      std::ranges::find_if(files, [&](const auto& file) { return is_same_driver(file.library, library); });
  return found == files.end() ? nullptr : &*found;
}

// The text is dlerror()'s, which starts with the name of whichever library is missing.
bool is_missing(const std::string& library, const Probe& probe) {
  return probe.result == Probe::Result::kRefused &&
         probe.failure.starts_with(library + ": cannot open shared");
}

Finding judge_registered(const std::string& library, const Probe& probe, const Registry& registry) {
  const settings::IcdFile* file = file_naming(registry.files, library);
  const std::string drop = file != nullptr ? "remove " + report::shell_quoted(file->path) : "stop naming it";
  const auto problem = [&](const std::string& what, const std::string& cure) {
    return Finding{"driver", Status::kProblem, library, what, cure};
  };
  if (is_missing(library, probe)) return problem("is missing", "install that driver, or " + drop);
  if (probe.result == Probe::Result::kRefused)
    return problem("cannot be loaded: " + probe.failure,
                   "install that driver again with all that it needs, or " + drop);
  if (probe.result == Probe::Result::kHung) return problem("hangs: " + probe.failure, probe.cure);
  if (probe.result != Probe::Result::kAnswered) {
    return problem("fails: " + probe.failure, "install a version of the driver that matches this node, or " +
                                                  drop +
                                                  "; without Bulkhead, it takes down every OpenCL program");
  }
  const std::size_t count = supervisor::identities_of(probe.inventory).size();
  if (count != 0) return {"driver", Status::kOk, library, "offers " + report::counted(count, "device")};
  return {
      "driver", Status::kWarning, library, "loads, but offers no device",
      "check its kernel module, your access to its files in /dev, and what a container or scheduler hides"};
}

std::optional<Finding> judge_unregistered(const KnownDriver& known, const Probe& probe,
                                          const Registry& registry) {
  if (is_missing(known.library, probe)) return std::nullopt;
  const std::size_t count = supervisor::identities_of(probe.inventory).size();
  // It is a problem if the driver has a device, because programs silently miss that device.
  return Finding{
      "unregistered-driver", count != 0 ? Status::kProblem : Status::kWarning, known.library,
      fmt::format("is installed and offers {}, but no .icd file in {} names it",
                  report::counted(count, "device"), registry.origin),
      fmt::format("as root, `mkdir -p /etc/OpenCL/vendors && echo {0} > /etc/OpenCL/vendors/{1}.icd`; "
                  "or for one run, `bulkhead run --driver {0}`",
                  known.library, known.vendor)};
}

// A loader opens every driver in its folder.
void check_if_bypassed(const std::vector<settings::IcdFile>& files, Findings& findings) {
  const auto ours = std::ranges::find_if(files, settings::is_bulkhead, &settings::IcdFile::library);
  const auto theirs = std::ranges::find_if(files, [](const settings::IcdFile& file) {
    return !file.library.empty() && !settings::is_bulkhead(file.library);
  });
  if (ours == files.end() || theirs == files.end()) return;
  findings.push_back(
      {"loader", Status::kProblem, ours->path,
       fmt::format("lies beside {}, so programs load that driver themselves, and are not protected",
                   std::filesystem::path(theirs->path).filename().string()),
       fmt::format("remove {}, and start programs with `bulkhead run` or after `eval \"$(bulkhead env)\"`",
                   report::shell_quoted(ours->path))});
}

void check_icd_files(const Registry& registry, Findings& findings) {
  check_if_bypassed(registry.files, findings);
  if (registry.files.empty() || registry.system_files.empty() ||
      registry.files[0].path != registry.system_files[0].path)
    check_if_bypassed(registry.system_files, findings);
  for (const settings::IcdFile& file : registry.files) {
    if (!file.library.empty()) continue;
    findings.push_back({"driver", Status::kWarning, file.path, "is empty or cannot be read",
                        "make its first line a driver's library, and let all users read it; or remove it"});
  }
  for (const settings::IcdFile& file : registry.system_files) {
    const auto is_it = [&](const std::string& library) { return is_same_driver(library, file.library); };
    if (file.library.empty() || settings::is_bulkhead(file.library) ||
        std::ranges::any_of(registry.libraries, is_it))
      continue;
    findings.push_back(
        {"driver", Status::kOk, file.library, "was not checked: " + registry.origin + " leaves it out"});
  }
}

// Whether another job has the driver's turn. A probe would then hang, or disturb that job.
bool is_turn_taken(const Node& node, const std::string& library, Findings& findings) {
  if (!node.leases) return false;
  const auto holder = lease::obstacle_to_turn(*node.leases, library);
  if (holder) {
    findings.push_back({"driver", Status::kWarning, library, "was not checked: its turn is " + *holder,
                        "ask again when that job has ended"});
  }
  return holder.has_value();
}

}  // namespace

Registry::Registry(const settings::Settings& settings)
    : origin(settings::real_drivers_origin(settings)),
      libraries(settings::real_drivers(settings)),
      files(settings.drivers.empty() ? settings::icd_files_in(origin, settings::loaders().front())
                                     : std::vector<settings::IcdFile>()),
      system_files(settings::icd_files_in(settings::default_vendors_folder())) {}

bool check_loader(const Node& node, Findings& findings) {
  constexpr const char* kCure =
      "install an ICD loader (Debian's is ocl-icd-libopencl1), and put it first in LD_LIBRARY_PATH";
  try {
    const diagnosis::Loader loader =
        diagnosis::examine_loader(node.tools, diagnosis::Clock::now() + node.settings.probe_timeout);
    const std::string kind = loader.name.empty() ? "" : "is " + loader.name + ", and ";
    if (loader.loads_bulkhead) {
      findings.push_back({"loader", Status::kOk, loader.path, kind + "loads Bulkhead"});
    } else {
      findings.push_back({"loader", Status::kProblem, loader.path,
                          kind + "does not load Bulkhead, so programs would run unprotected", kCure});
    }
    return loader.loads_bulkhead;
  } catch (const std::runtime_error& error) {
    // The first is the system's. Trials need no loader.
    if (const std::vector<settings::Loader> loaders = settings::loaders(); loaders.size() > 1) {
      findings.push_back({"loader", Status::kWarning, "libOpenCL.so.1",
                          fmt::format("does not work ({}), so only programs that bring a loader, such as {}, "
                                      "have OpenCL",
                                      error.what(), loaders.back().file),
                          kCure});
      return true;
    }
    findings.push_back(
        {"loader", Status::kProblem, "libOpenCL.so.1", std::string("does not work: ") + error.what(), kCure});
    return false;
  }
}

std::vector<DriverDevice> check_drivers(const Node& node, const Registry& registry, Findings& findings) {
  check_icd_files(registry, findings);
  std::vector<std::string> libraries = registry.libraries;
  const bool skipped_any = std::erase_if(libraries, [&](const auto& library) {
                             return is_turn_taken(node, library, findings);
                           }) != 0;
  const std::size_t registered = libraries.size();

  std::vector<KnownDriver> unregistered;
  for (const KnownDriver& known : kKnownDrivers) {
    const auto is_it = [&](const std::string& library) { return is_same_driver(library, known.library); };
    if (!node.settings.drivers.empty() || std::ranges::any_of(registry.libraries, is_it) ||
        file_naming(registry.system_files, known.library) != nullptr) {
      continue;
    }
    libraries.emplace_back(unregistered.emplace_back(known).library);
  }

  std::vector<DriverDevice> devices;
  const std::vector<Probe> probes = supervisor::probe_all(libraries);
  for (std::size_t index = 0; index < libraries.size(); ++index) {
    const std::string& library = libraries[index];
    supervisor::Pool::instance().dismiss_idle(library);
    const std::optional<Finding> finding =
        index < registered ? judge_registered(library, probes[index], registry)
                           : judge_unregistered(unregistered[index - registered], probes[index], registry);
    if (finding) findings.push_back(*finding);
    const std::vector<lease::Device> identities = supervisor::identities_of(probes[index].inventory);
    auto device = identities.begin();
    for (const wire::Platform& platform : probes[index].inventory.platforms) {
      for (const wire::Answers& answers : platform.devices) {
        if (lease::is_selected(*device, node.settings.select))
          devices.push_back({library, *device, wire::text_in(answers, CL_DRIVER_VERSION)});
        ++device;
      }
    }
  }
  if (devices.empty() && !skipped_any) {
    findings.push_back(
        {"device", Status::kProblem, registry.origin,
         node.settings.select.empty() ? "leads to no device" : "leads to no device that --select admits",
         "install a driver (Debian's pocl-opencl-icd needs no GPU), and check OCL_ICD_VENDORS"});
  }
  return devices;
}

}  // namespace bulkhead::doctor
