#include "cli/commands/capsules.h"

#include <fmt/format.h>
#include <cstddef>
#include <filesystem>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include <map>
#include "base/report/report.h"
#include "base/settings/drivers.h"
#include "base/settings/loader.h"
#include "base/settings/settings.h"
#include "base/settings/table.h"
#include "capsule/capsule.h"
#include "capsule/format.h"
#include "capsule/store.h"
#include "cli/commands/command.h"
#include "cli/commands/environment.h"
#include "cli/commands/installation.h"
#include "cli/commands/not_a_capsule.h"
#include "cli/diagnosis/adapt.h"
#include "cli/diagnosis/files.h"
#include "cli/diagnosis/trial.h"

namespace bulkhead::cli {
namespace {

std::filesystem::path latest_capsule(const settings::Settings& settings) {
  const capsule::Store store(settings.capsule_dir);
  const auto latest = store.latest();
  if (!latest) {
    throw std::runtime_error(fmt::format(
        "{} holds no capsule; name one, or let `bulkhead run` catch a fault first", store.folder().string()));
  }
  report::say("the latest capsule is " + latest->string());
  return *latest;
}

capsule::Capsule load_capsule(const std::filesystem::path& path, const Arguments& arguments) try {
  return capsule::load(path);
} catch (const capsule::Error&) {
  refuse_mistaken_file(path, arguments);
  throw;
}

std::string read_kernel_source(const std::string& file) {
  constexpr std::size_t kMaxSourceBytes = 64 << 20;
  std::string source = diagnosis::read_start(file, kMaxSourceBytes);
  if (source.empty() || source.size() == kMaxSourceBytes) {
    throw std::runtime_error(
        fmt::format("--source {} is missing, empty or over 64 MiB; give a file of OpenCL C", file));
  }
  return source;
}

}  // namespace

Option source_option() {
  return {"--source", "FILE", "Use this OpenCL C file in place of the capsule's source, to try a fix."};
}

capsule::Capsule chosen_capsule(const Arguments& arguments, std::map<std::string, std::string>* file_names) {
  const std::optional<std::string> named = arguments.get("capsule");
  capsule::Capsule capsule =
      load_capsule(named ? std::filesystem::path(*named) : latest_capsule(arguments.settings), arguments);
  if (const auto file = arguments.get("--source")) {
    const std::string unit = diagnosis::replace_source(capsule, read_kernel_source(*file));
    if (file_names != nullptr) (*file_names)[unit] = *file;
  }
  return capsule;
}

diagnosis::Tools diagnosis_tools() {
  // A trial runs under the system's loader, which does not know the drivers of the user's environment.
  const settings::Settings settings = settings::from_environment();
  const std::vector<std::string> drivers = settings::real_drivers(settings);
  if (settings.drivers.empty() && drivers != settings::drivers_of(settings::loaders().front(), settings))
    set_setting("driver", fmt::format("{}", fmt::join(drivers, ":")));
  make_paths_absolute();  // Trials run in folders of their own.
  return {std::filesystem::read_symlink("/proc/self/exe"), private_folder() / "bulkhead-runner"};
}

}  // namespace bulkhead::cli
