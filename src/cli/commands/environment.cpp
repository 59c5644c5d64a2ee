#include "cli/commands/environment.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <stdexcept>
#include <string>
#include <string_view>
#include <system_error>
#include <vector>

#include "base/os/fd.h"
#include "base/os/text.h"
#include "base/report/report.h"
#include "base/report/suppressions.h"
#include "base/report/trace_file.h"
#include "base/settings/drivers.h"
#include "base/settings/settings.h"
#include "base/settings/table.h"
#include "base/settings/unknown_variables.h"
#include "base/settings/values.h"
#include "cli/commands/installation.h"
#include "lease/folder.h"

namespace bulkhead::cli {
namespace {

using settings::variable_value;

std::string absolute_path(const std::string& path) { return std::filesystem::absolute(path); }

// Makes the paths in a list of libraries absolute. A name without a slash is left to be searched for, unless
// it is an .icd file in the working directory.
std::string absolute_libraries(const std::string& list) {
  std::vector<std::string> libraries = os::split(list, ':');
  for (std::string& library : libraries) {
    std::error_code ignored;
    const bool is_local_icd_file =
        settings::is_icd_file(library) && std::filesystem::exists(library, ignored);
    if (is_local_icd_file || library.find('/') != std::string::npos) library = absolute_path(library);
  }
  return fmt::format("{}", fmt::join(libraries, ":"));
}

void add_to_variable(const std::string& name, char separator, const std::string& item) {
  const std::string list = variable_value(name);
  if (std::ranges::count(os::split(list, separator), item) != 0) return;
  set_variable(name, list.empty() ? item : list + separator + item);
}

// A loader opens its layers whatever OCL_ICD_VENDORS says, so the library gets to say if a script changes
// that.
void add_library_as_layer() {
  const std::string library = private_folder() / "libbulkhead.so";
  std::vector<std::string> layers = os::split(variable_value("OPENCL_LAYERS"), ':');
  std::erase_if(layers, settings::is_bulkhead);
  if (library.find(':') == std::string::npos) layers.push_back(library);
  set_variable("OPENCL_LAYERS", fmt::format("{}", fmt::join(layers, ":")));
}

}  // namespace

void set_variable(const std::string& name, const std::string& value) {
  if (value.empty()) {
    unsetenv(name.c_str());
  } else {
    setenv(name.c_str(), value.c_str(), 1);
  }
}

void set_setting(std::string_view name, const std::string& value) {
  set_variable(settings::named(name).variable(), value);
}

void add_to_setting(std::string_view name, const std::string& item) {
  const settings::Setting& setting = settings::named(name);
  add_to_variable(setting.variable(), setting.type.separator, item);
}

void warn_about_unknown_variables() {
  for (const settings::UnknownVariable& variable : settings::unknown_variables()) {
    report::say(variable.warning());
    add_to_setting("warned-variables", variable.name);
  }
}

void make_paths_absolute() {
  for (const settings::Setting& setting : settings::table()) {
    const std::string value = variable_value(setting.variable());
    if (value.empty() || setting.scope == settings::Scope::kInternal) continue;
    if (setting.type.is_path) set_setting(setting.name, absolute_path(value));
    if (setting.name == "driver") set_setting(setting.name, absolute_libraries(value));
  }
}

// Saves the loaders' variables rather than a list of drivers, because the library must find the drivers on
// the node where the program runs.
std::vector<std::string> redirect_loaders(const settings::Settings& settings,
                                          const std::filesystem::path& scratch) {
  const VendorsFolder folder = vendors_folder(scratch);
  std::vector<std::string> changed{"OCL_ICD_VENDORS", "OPENCL_LAYERS"};

  const std::string vendors = settings::real_icd_vendors(settings);
  std::error_code ignored;
  set_setting("saved-icd-vendors",
              std::filesystem::exists(vendors, ignored) ? absolute_path(vendors) : vendors);
  set_variable("OCL_ICD_VENDORS", folder.path.string() + "/");  // The CUDA toolkit's loader needs the slash.
  add_library_as_layer();

  // The CUDA and Khronos loaders would load these into the program, beside Bulkhead.
  if (const std::string filenames = variable_value("OCL_ICD_FILENAMES"); !filenames.empty()) {
    set_setting("saved-icd-filenames", absolute_libraries(filenames));
    set_variable(changed.emplace_back("OCL_ICD_FILENAMES"), "");
  }
  if (folder.needs_library_path)
    add_to_variable(changed.emplace_back("LD_LIBRARY_PATH"), ':', private_folder());
  return changed;
}

void require_writable_report(const std::string& path) {
  if (path.empty()) return;
  // Opening and closing a FIFO would end its reader.
  std::error_code ignored;
  const bool writable = std::filesystem::is_fifo(path, ignored)
                            ? access(path.c_str(), W_OK) == 0
                            : static_cast<bool>(os::Fd(open(
                                  path.c_str(), O_WRONLY | O_APPEND | O_CREAT | O_NOCTTY | O_CLOEXEC, 0666)));
  if (!writable) {
    throw std::runtime_error(
        fmt::format("cannot write reports to {} ({}); give --report a file that you can write", path,
                    std::strerror(errno)));
  }
}

void require_drivers(const settings::Settings& settings) {
  if (!settings::real_drivers(settings).empty()) return;
  throw std::runtime_error(fmt::format(
      "{} names no OpenCL driver; install one, as `pip install 'pyopencl[pocl]'` does, or name its "
      "library with --driver (NVIDIA's is libnvidia-opencl.so.1)",
      settings::real_drivers_origin(settings)));
}

void require_usable(const settings::Settings& settings) {
  if (!settings.capture.empty() && settings.no_capsules)
    throw std::runtime_error("--capture saves a capsule, and --no-capsules forbids that; leave one out");
  report::Suppressions::load(settings.suppress);  // Only to refuse a bad file now.
  require_writable_report(settings.report);
  if (settings.lease_dir != settings::named("lease-dir").default_value)
    const lease::Folder usable(settings.lease_dir);
}

void prepare_trace(const settings::Settings& settings) {
  if (settings.trace.empty() || settings.trace == settings.outer_trace) return;
  try {
    report::TraceFile(settings.trace).start_anew();
  } catch (const std::runtime_error& error) {
    throw std::runtime_error(error.what() + std::string("; give --trace another file"));
  }
  set_setting("outer-trace", settings.trace);
}

}  // namespace bulkhead::cli
