#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/settings/drivers.h"
#include "base/settings/settings.h"
#include "cli/diagnosis/trial.h"
#include "cli/doctor/doctor.h"
#include "client/supervisor/gpu_modes.h"
#include "lease/device.h"
#include "lease/folder.h"

namespace bulkhead::doctor {

// These checks read the user's own environment, so they run before it is changed.

void check_limits(Findings& findings);
void check_oclgrind(Findings& findings);
void check_driver_locks(const settings::Settings& settings, Findings& findings);

// Returns the folder if jobs have used it.
std::optional<lease::Folder> check_lease_folder(const settings::Settings& settings, Findings& findings);

// The drivers that the user's programs would get.
struct Registry {
  explicit Registry(const settings::Settings& settings);

  std::string origin;
  std::vector<std::string> libraries;
  std::vector<settings::IcdFile> files;         // The .icd files that are read.
  std::vector<settings::IcdFile> system_files;  // Those in the default vendors folder.
};

void check_caches(const settings::Settings& settings, const Registry& registry, Findings& findings);

// The checks below run vendors' code, so they come after the environment points at a scratch folder.

// What the checks of drivers and devices need to know about this machine.
struct Node {
  const settings::Settings& settings;
  const diagnosis::Tools& tools;
  std::optional<lease::Folder> leases;
  supervisor::GpuSurvey gpus;
};

// A device, with the driver that offers it.
struct DriverDevice {
  std::string library;
  lease::Device device;
  std::string driver_version;

  std::string label() const { return device.name + " (" + device.id + ')'; }
};

void check_gpus(const supervisor::GpuSurvey& gpus, Findings& findings);

// False if programs cannot reach Bulkhead through the ICD loader.
bool check_loader(const Node& node, Findings& findings);

// Returns the devices of the drivers that work, whether or not an .icd file names them.
std::vector<DriverDevice> check_drivers(const Node& node, const Registry& registry, Findings& findings);

// Returns whether it ran a kernel with the right results.
bool check_device(const Node& node, const DriverDevice& subject, Findings& findings);

void run_self_tests(const Node& node, const DriverDevice& subject, SelfTests which, Findings& findings);

}  // namespace bulkhead::doctor
