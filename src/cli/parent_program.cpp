#include "cli/parent_program.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <optional>
#include <set>
#include <stdexcept>
#include <string>
#include <vector>

#include "cli/environment.h"
#include "lease/device.h"
#include "os/environment.h"
#include "os/fd.h"
#include "settings/settings.h"

namespace bulkhead::cli {
namespace {

// A loader reads its variables once, and loads every driver as it does so.
std::optional<std::string> driver_in_parent(const settings::Settings& settings) {
  std::set<std::string> drivers{"libbulkhead"};
  for (const std::string& library : settings::real_drivers(settings))
    drivers.insert(lease::driver_name(library));
  std::ifstream maps(fmt::format("/proc/{}/maps", getppid()));
  for (std::string line; std::getline(maps, line);) {
    if (drivers.contains(lease::driver_name(line))) return line.substr(line.rfind('/') + 1);
  }
  return std::nullopt;
}

}  // namespace

std::string changes_for_parent(const settings::Settings& settings, const std::filesystem::path& folder) {
  require_usable(settings);
  const std::string inbox = std::filesystem::absolute(folder / "inbox");
  os::Fd::checked(open(inbox.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600), "making " + inbox);
  add_to_setting("inboxes", inbox);
  redirect_loaders(settings, folder);
  const std::optional<std::string> driver = driver_in_parent(settings);
  if (!driver) prepare_trace(settings);

  // The flags have been exported by now, and count among the changes.
  const std::vector<std::string> changes = os::changes_between(os::initial_environment(), os::environment());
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

}  // namespace bulkhead::cli
