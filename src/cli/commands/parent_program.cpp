#include "cli/commands/parent_program.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <optional>
#include <set>
#include <stdexcept>
#include <string>
#include <system_error>
#include <vector>

#include "base/os/environment.h"
#include "base/os/fd.h"
#include "base/os/processes.h"
#include "base/report/summary.h"
#include "base/report/totals.h"
#include "base/settings/drivers.h"
#include "base/settings/loader.h"
#include "base/settings/settings.h"
#include "base/settings/values.h"
#include "cli/commands/environment.h"
#include "cli/commands/likely_loaders.h"
#include "cli/commands/node.h"
#include "lease/device.h"
#include "protocol/control/channel.h"
#include "protocol/control/endpoint.h"
#include "protocol/control/messages.h"
#include "protocol/control/peers.h"

namespace bulkhead::cli {
namespace {

namespace fs = std::filesystem;

fs::path parent_in_proc() { return fmt::format("/proc/{}", getppid()); }

std::set<fs::path> files_in_parent() {
  std::set<fs::path> files;
  std::ifstream maps(parent_in_proc() / "maps");
  for (std::string line; std::getline(maps, line);) {
    if (line.find('/') != std::string::npos) files.insert(line.substr(line.find('/')));
  }
  return files;
}

// Those that it has loaded, and then those that it may yet load.
std::vector<settings::Loader> loaders_of_parent(const std::set<fs::path>& files,
                                                const settings::Settings& settings) {
  std::vector<settings::Loader> loaders;
  for (const fs::path& file : files) {
    if (!file.filename().string().starts_with("libOpenCL")) continue;
    if (const auto loader = settings::Loader::in_file(file)) loaders.push_back(*loader);
  }
  std::error_code ignored;
  if (const fs::path program = fs::read_symlink(parent_in_proc() / "exe", ignored); !program.empty())
    loaders.push_back(likely_loader_of(program, settings));
  for (const settings::Loader& loader : loaders_at_hand()) loaders.push_back(loader);
  return loaders;
}

// A loader reads its variables once, and loads every driver as it does so. --driver does not limit those.
std::optional<std::string> driver_among(const std::set<fs::path>& files, const settings::Settings& settings) {
  std::vector<std::string> libraries = settings::real_drivers(settings);
  for (const settings::Loader& loader : settings::loaders()) {
    for (const std::string& library : settings::drivers_of(loader, settings)) libraries.push_back(library);
  }
  std::set<std::string> names{"libbulkhead"};
  for (const std::string& library : libraries) {
    std::error_code ignored;
    names.insert({lease::driver_name(library), lease::driver_name(fs::weakly_canonical(library, ignored))});
  }
  for (const fs::path& file : files) {
    if (names.contains(lease::driver_name(file))) return file.filename();
  }
  return std::nullopt;
}

std::vector<control::Endpoint> programs_of_parent(bool with_its_children) {
  std::vector<control::Endpoint> programs = control::endpoints();
  std::erase_if(programs, [&](const control::Endpoint& each) {
    return each.role != control::Role::kProgram ||
           !(with_its_children ? os::is_under(each.pid, getppid()) : each.pid == getppid());
  });
  return programs;
}

}  // namespace

std::string changes_for_parent(const settings::Settings& settings, const std::filesystem::path& folder) {
  const std::set<fs::path> files = files_in_parent();
  settings::follow_loaders(loaders_of_parent(files, settings));
  require_usable(settings);
  require_drivers(settings);
  require_reference(settings);
  const std::optional<std::string> driver = driver_among(files, settings);
  const std::string inbox = std::filesystem::absolute(folder / "inbox");
  os::Fd::checked(open(inbox.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600), "making " + inbox);
  add_to_setting("inboxes", inbox);
  redirect_loaders(settings, folder);
  if (!driver) prepare_trace(settings);

  // The flags have been exported by now, and count among the changes.
  std::vector<std::string> changes = os::changes_between(os::initial_environment(), os::environment());
  if (driver) {
    // Neither is a change of settings. ocl-icd cuts OPENCL_LAYERS short as it reads it.
    std::erase_if(changes, [](const std::string& change) {
      return change.starts_with("OPENCL_LAYERS=") || change.starts_with("BULKHEAD_WARNED_VARIABLES=");
    });
  }
  if (driver && !changes.empty()) {
    throw std::runtime_error(
        fmt::format("OpenCL has already been used in this process, and has loaded {}; enable Bulkhead, with "
                    "all its settings, "
                    "before the first OpenCL call. In a notebook, restart the kernel first",
                    *driver));
  }
  std::string text;
  for (const std::string& change : changes) text += change + '\0';
  return text;
}

void tell_parent(const std::string& news, const settings::Settings& settings) {
  const bool is_afresh = news == "afresh";
  if (!is_afresh && news != "checks")
    throw settings::bad_value("--tell-parent", news, std::invalid_argument("give afresh, checks or summary"));
  control::request_all(programs_of_parent(is_afresh),
                       is_afresh ? control::request::kStartAfresh : control::request::kSetChecks,
                       control::to_text(settings.check));
}

std::string summary_of_parent(const settings::Settings& settings) {
  if (!settings.is_summing(getppid()))
    throw std::runtime_error(
        "nothing has been counted; call bulkhead.enable(summary=True) before the first OpenCL call");
  report::Totals totals;
  for (const std::string& answer :
       control::request_all(programs_of_parent(true), control::request::kSummary)) {
    if (const auto one = control::parse_totals(answer)) totals += one->totals;
  }
  return report::summary_text(totals);
}

}  // namespace bulkhead::cli
