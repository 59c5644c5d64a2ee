#include "cli/job.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sysexits.h>
#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "cli/command.h"
#include "cli/environment.h"
#include "cli/installation.h"
#include "lease/device.h"
#include "lease/folder.h"
#include "lease/job.h"
#include "lease/lease.h"
#include "report/report.h"
#include "settings/drivers.h"
#include "settings/settings.h"
#include "supervisor/catalog.h"
#include "supervisor/discovery.h"
#include "supervisor/gpu_modes.h"
#include "supervisor/pool.h"
#include "supervisor/worker_process.h"

namespace bulkhead::cli {
namespace {

using lease::Device;
using Clock = std::chrono::steady_clock;

// Shell scripts use low descriptors for their own redirections, which would close the lease.
constexpr int kLowestLeaseDescriptor = 100;

// The loaders' variables name only Bulkhead by now. The real drivers are found through the saved values, so
// this reads the settings from the environment again, as the program will.
std::vector<std::string> drivers_of_program() { return settings::real_drivers(settings::current()); }

std::vector<Device> visible_devices(const settings::Settings& settings) {
  supervisor::worker_path() = private_folder() / "bulkhead-worker";
  std::vector<Device> devices;
  for (const supervisor::Driver& driver : supervisor::discover(drivers_of_program())) {
    supervisor::Pool::instance().dismiss_idle(driver.library);
    std::ranges::copy_if(supervisor::identities_of(driver.inventory), std::back_inserter(devices),
                         [&](const Device& device) { return lease::is_visible(device, settings); });
  }
  return devices;
}

[[noreturn]] void refuse_too_many(const settings::Settings& settings, const lease::Folder& folder,
                                  std::size_t eligible) {
  const auto turn_is_taken = [&](const std::string& library) {
    return lease::obstacle(folder, {.candidates = {lease::turn_on(library)}, .owner = lease::new_owner()})
        .has_value();
  };
  if (settings.turns && settings.wait && std::ranges::any_of(drivers_of_program(), turn_is_taken)) {
    throw Failure(EX_TEMPFAIL, "cannot list the devices without a turn on their driver; raise --wait");
  }
  const std::string_view which = !settings.job.empty()      ? "the enclosing job holds"
                                 : !settings.select.empty() ? "--select admits"
                                                            : "this node offers";
  throw std::runtime_error(
      fmt::format("--devices {} cannot be met by the {} that {}; ask for fewer, or change --select "
                  "(`bulkhead devices` lists them)",
                  settings.devices, eligible, which));
}

lease::Lease wait_for(const lease::Folder& folder, lease::Request request) {
  const std::string wanted = request.count == 1 ? "a device" : fmt::format("{} devices", request.count);
  if (request.wait != settings::Duration::zero()) {
    request.waiting = [&](const std::string& obstacle) {
      report::say(fmt::format("waiting for {}, {}", wanted, obstacle));
    };
  }
  try {
    return lease::acquire(folder, request);
  } catch (const lease::Busy& busy) {
    throw Failure(EX_TEMPFAIL,
                  fmt::format("cannot get {}, {}; try later, or raise --wait", wanted, busy.what()));
  }
}

// Leaves a descriptor open without close-on-exec, so that the program and its children hold the lease too.
void pass_to_program(lease::Lease& held) {
  if (fcntl(held.fd.get(), F_DUPFD, kLowestLeaseDescriptor) < 0) fcntl(held.fd.release(), F_SETFD, 0);
}

}  // namespace

void lease_devices(const settings::Settings& settings, std::span<char*> program) {
  const Clock::time_point start = Clock::now();
  const lease::Folder folder(settings.lease_dir);
  const std::vector<Device> devices = lease::eligible(visible_devices(settings), settings.select);
  if (devices.size() < settings.devices) refuse_too_many(settings, folder, devices.size());

  const std::optional<lease::Job> outer = lease::Job::enclosing(settings);
  const auto resource_of = [&](const Device& device) {
    return outer ? outer->share_of(device) : device.resource();
  };
  lease::Request request{.count = settings.devices,
                         .capacity = static_cast<std::uint32_t>(std::max<std::size_t>(settings.slots, 1)),
                         .owner = lease::new_owner(),
                         .command = fmt::format("{}", fmt::join(program, " "))};
  std::ranges::transform(devices, std::back_inserter(request.candidates), resource_of);
  if (settings.wait)
    request.wait = std::max(*settings.wait - (Clock::now() - start), settings::Duration::zero());
  const bool any_in_exclusive_mode = std::ranges::any_of(devices, supervisor::is_in_exclusive_mode);
  if (any_in_exclusive_mode) request.capacity = 1;
  const auto needs_former_id = [&](const Device& device) { return !outer && !device.former_id.empty(); };
  const auto former_claim = [&](const Device& device) {
    lease::Request claim = lease::former_claim(device, request.purpose, request.capacity);
    claim.command = request.command;
    claim.wait = request.wait;
    return claim;
  };

  if (any_in_exclusive_mode || std::ranges::any_of(devices, needs_former_id)) {
    request.outsiders = [&] {
      const auto users = any_in_exclusive_mode ? std::make_optional<supervisor::GpuUsers>() : std::nullopt;
      lease::Outsiders outsiders;
      for (const Device& device : devices) {
        std::optional<std::string> user = users ? users->user_of(device) : std::nullopt;
        if (!user && needs_former_id(device) && lease::obstacle(folder, former_claim(device)))
          user = "a job of an older Bulkhead";
        if (user) outsiders[resource_of(device)] = *user;
      }
      return outsiders;
    };
  }
  lease::Lease held = wait_for(folder, request);

  pass_to_program(held);
  lease::Job job = outer.value_or(lease::Job{request.owner, request.capacity});
  job.scope = request.owner;
  set_setting("job", job.text());
  set_setting("job-devices", "");
  for (const Device& device : devices) {
    if (std::ranges::count(held.resources, resource_of(device)) == 0) continue;
    add_to_setting("job-devices", device.id);
    if (!needs_former_id(device)) continue;
    lease::Lease former = wait_for(folder, former_claim(device));
    pass_to_program(former);
  }
}

}  // namespace bulkhead::cli
