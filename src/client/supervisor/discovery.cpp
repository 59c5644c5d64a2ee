#include "client/supervisor/discovery.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <future>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "base/settings/unknown_variables.h"
#include "lease/device.h"
#include "lease/driver_lock.h"
#include "lease/folder.h"

#include "base/os/thread.h"
#include "base/report/report.h"
#include "base/report/trace.h"
#include "base/settings/drivers.h"
#include "base/settings/loader.h"
#include "base/settings/settings.h"
#include "client/supervisor/admission.h"
#include "client/supervisor/catalog.h"
#include "client/supervisor/connection.h"
#include "client/supervisor/early_start.h"
#include "client/supervisor/fault.h"
#include "client/supervisor/gpu_modes.h"
#include "client/supervisor/pool.h"
#include "client/supervisor/worker_gate.h"
#include "protocol/wire/notices.h"
#include "protocol/wire/requests.h"

namespace bulkhead::supervisor {
namespace {

std::string cure_for_hang() {
  for (const std::string& path : settings::current().driver_locks) {
    if (const auto lock = lease::examine_driver_lock(path))
      return fmt::format("the lock file {} {}; {}", path, lock->state, lock->cure);
  }
  return "raise --probe-timeout if it is only slow";
}

Probe probe(const std::string& library) {
  using Result = Probe::Result;
  const report::Span span("bulkhead", "probe a driver");
  const WorkerGate::Pass pass;
  try {
    const auto inventory = value_of<wire::Inventory>(Pool::instance().ask_driver(library, wire::Discover{}));
    if (inventory.platforms.empty()) Pool::instance().dismiss_idle(library);
    if (settings::current().turns) {
      lease::save_inventory(lease::Folder(settings::current().lease_dir), library, identities_of(inventory));
    }
    return {Result::kAnswered, inventory};
  } catch (const NotAdmitted&) {
    return {Result::kNotAdmitted};
  } catch (const WorkerFailed& failed) {
    if (failed.fault().cause == cause::kNotStarted) return {Result::kNoWorker, {}, failed.what()};
    if (failed.fault().cause == cause::kSilent) return {Result::kHung, {}, failed.what(), cure_for_hang()};
    return {Result::kCrashed, {}, failed.what() + std::string(" while loading")};
  } catch (const std::exception& error) {
    Pool::instance().dismiss_idle(library);
    return {Result::kRefused, {}, error.what()};
  }
}

// Empty if there is nothing to say, or it has been said.
std::string complaint_about(const std::string& library, const Probe& probe) {
  if (probe.failure.empty() || probe.result == Probe::Result::kNoWorker) return probe.failure;
  return "skipping the driver " + library + ": " + probe.failure +
         (probe.cure.empty() ? "" : "; " + probe.cure);
}

}  // namespace

std::vector<Probe> probe_all(const std::vector<std::string>& libraries) {
  std::vector<std::future<Probe>> running;
  for (const std::string& library : libraries) {
    auto task = std::make_shared<std::packaged_task<Probe()>>([library] { return probe(library); });
    running.push_back(task->get_future());
    os::start_thread("bulkhead-probe", [task] { (*task)(); });
  }
  std::vector<Probe> probes;
  probes.reserve(running.size());
  for (std::future<Probe>& each : running) probes.push_back(each.get());
  return probes;
}

std::vector<wire::DevicePath> visible_devices(const Driver& driver, std::uint32_t platform) {
  std::vector<wire::DevicePath> paths;
  if (platform >= driver.inventory.platforms.size()) return paths;
  for (std::uint32_t device = 0; device < driver.inventory.platforms[platform].devices.size(); ++device) {
    if (is_visible(identity_of(driver.library, {platform, device}))) paths.push_back({platform, device});
  }
  return paths;
}

std::vector<Driver> discover(const std::vector<std::string>& libraries) {
  prefetch_gpu_modes(libraries);
  std::vector<Probe> probes = probe_all(libraries);
  std::vector<Driver> drivers;
  std::string last_complaint;
  for (std::size_t i = 0; i < libraries.size(); ++i) {
    const std::string complaint = complaint_about(libraries[i], probes[i]);
    if (probes[i].result == Probe::Result::kAnswered) {
      drivers.push_back({libraries[i], std::move(probes[i].inventory)});
    } else if (!complaint.empty() && complaint != std::exchange(last_complaint, complaint)) {
      report::say(complaint);
    }
  }
  catalogue(drivers);
  return drivers;
}

std::vector<Driver> discover() {
  const settings::Settings& settings = settings::current();
  for (const settings::UnknownVariable& variable : settings::unknown_variables())
    report::say_once(variable.name, variable.warning());
  const std::vector<std::string> libraries = settings::real_drivers(settings);
  borrow_early_workers(libraries);
  std::vector<Driver> drivers = discover(libraries);
  note_discovery(drivers);
  const auto has_selected = [&](const Driver& driver) {
    return std::ranges::any_of(identities_of(driver.inventory), is_visible);
  };
  const auto is_empty = [](const Driver& driver) { return identities_of(driver.inventory).empty(); };
  if (!drivers.empty() && std::ranges::all_of(drivers, is_empty)) {
    report::say("no driver offers a device; `bulkhead doctor` looks for the cause");
  } else if (!drivers.empty() && is_narrowed() && std::ranges::none_of(drivers, has_selected)) {
    report::say(settings.select.empty()
                    ? "none of the devices in BULKHEAD_JOB_DEVICES is here; give --devices to the `bulkhead "
                      "run` on this node, and --driver if the program's loader has drivers of its own"
                    : fmt::format("no device matches --select {}; `bulkhead devices` lists them",
                                  fmt::join(settings.select, ",")));
  }
  if (libraries.empty() && settings::loaders().front().uncontained.empty()) {
    report::say("no OpenCL driver is named in " + settings::real_drivers_origin(settings) +
                ", where the program's loader looks; install one, or give --driver LIBRARY");
  }
  return drivers;
}

}  // namespace bulkhead::supervisor
