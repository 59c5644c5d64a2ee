#include "cli/commands/job.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sysexits.h>
#include <unistd.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "base/os/clock.h"
#include "base/os/fd.h"
#include "base/report/report.h"
#include "base/settings/settings.h"
#include "cli/commands/command.h"
#include "cli/commands/environment.h"
#include "cli/commands/node.h"
#include "client/supervisor/admission.h"
#include "client/supervisor/catalog.h"
#include "client/supervisor/discovery.h"
#include "client/supervisor/gpu_modes.h"
#include "lease/device.h"
#include "lease/failed_devices.h"
#include "lease/folder.h"
#include "lease/job.h"
#include "lease/lease.h"
#include "lease/record.h"
#include "protocol/control/messages.h"
#include "protocol/control/progress.h"

namespace bulkhead::cli {
namespace {

using lease::Device;
using os::Clock;

// Shell scripts use low descriptors for their own redirections, which would close the lease.
constexpr int kLowestLeaseDescriptor = 100;

// The loaders' variables name only Bulkhead by now. The real drivers are found through the saved values, so
// this reads the settings from the environment again, as the program will.
std::vector<std::string> drivers_of_program() { return settings::real_drivers(settings::current()); }

std::vector<Device> visible_devices(const lease::Folder& folder) {
  std::vector<Device> devices;
  for (const supervisor::Driver& driver : probe_drivers(folder, drivers_of_program())) {
    std::ranges::copy_if(supervisor::identities_of(driver.inventory), std::back_inserter(devices),
                         supervisor::is_visible);
  }
  return devices;
}

[[noreturn]] void refuse_too_many(const settings::Settings& settings, const lease::Folder& folder,
                                  std::size_t eligible) {
  const auto turn_is_taken = [&](const std::string& library) {
    return lease::obstacle_to_turn(folder, library).has_value();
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
void pass_to_program(const lease::Lease& held) {
  if (fcntl(held.fd.get(), F_DUPFD, kLowestLeaseDescriptor) < 0 && dup(held.fd.get()) < 0)
    os::throw_errno("cannot pass the lease to the program");
}

}  // namespace

JobLease::JobLease(const settings::Settings& settings, std::span<char*> program)
    : folder_(settings.lease_dir), outer_(lease::Job::enclosing(settings)) {
  const Clock::time_point start = Clock::now();
  eligible_ = lease::eligible(visible_devices(folder_), settings.select);
  if (eligible_.size() < settings.devices) refuse_too_many(settings, folder_, eligible_.size());
  const auto works = [&](const Device& device) { return !lease::failure_of(folder_, device); };
  if (const std::size_t working = std::ranges::count_if(eligible_, works); working < settings.devices) {
    throw Failure(
        EX_TEMPFAIL,
        fmt::format("--devices {} cannot be met, since {} of {} have failed; `bulkhead devices` says why",
                    settings.devices, eligible_.size() - working, eligible_.size()));
  }

  const bool any_in_exclusive_mode = std::ranges::any_of(eligible_, supervisor::is_in_exclusive_mode);
  request_ = {.count = settings.devices,
              .capacity = any_in_exclusive_mode
                              ? 1
                              : static_cast<std::uint32_t>(std::max<std::size_t>(settings.slots, 1)),
              .owner = lease::new_owner(),
              .command = fmt::format("{}", fmt::join(program, " ")),
              .preemptible_job = settings::current().preemptible_job};
  if (settings.wait)
    request_.wait = std::max(*settings.wait - (Clock::now() - start), settings::Duration::zero());
  held_ = wait_for(folder_, request_among(eligible_));

  pass_to_program(held_);
  job_ = outer_.value_or(lease::Job{request_.owner, request_.capacity});
  job_.scope = request_.owner;
  set_setting("job", job_.text());
  set_setting("job-devices", "");
  for (const Device& device : devices_in(held_.resources)) add_to_setting("job-devices", device.id);
  request_.wait.reset();  // No time-out runs for a job that is suspended.
}

lease::Resource JobLease::resource_of(const Device& device) const {
  return outer_ ? outer_->share_of(device) : device.resource();
}

lease::Outsiders JobLease::outsiders_on(const std::vector<Device>& devices) const {
  const auto users = std::ranges::any_of(devices, supervisor::is_in_exclusive_mode)
                         ? std::make_optional<supervisor::GpuUsers>()
                         : std::nullopt;
  lease::Outsiders outsiders;
  for (const Device& device : devices) {
    std::optional<std::string> user = users ? users->user_of(device) : std::nullopt;
    if (lease::failure_of(folder_, device))
      user = "a failure of " + device.id + ", until `bulkhead devices` sees it work";
    if (user) outsiders[resource_of(device)] = *user;
  }
  return outsiders;
}

lease::Request JobLease::request_among(const std::vector<Device>& devices) const {
  lease::Request request = request_;
  for (const Device& device : devices) request.candidates.push_back(resource_of(device));
  request.outsiders = [this, devices] { return outsiders_on(devices); };
  return request;
}

std::vector<Device> JobLease::devices_in(std::span<const lease::Resource> resources) const {
  std::vector<Device> devices;
  std::ranges::copy_if(eligible_, std::back_inserter(devices), [&](const Device& device) {
    return std::ranges::count(resources, resource_of(device)) != 0;
  });
  return devices;
}

// From the table, since a program that fails over changes them.
std::vector<Device> JobLease::devices_held_now() const {
  const std::optional<lease::Record> record = lease::record_of_job(folder_, job_.scope);
  return record && record->holding != 0 ? devices_in(record->resources()) : std::vector<Device>();
}

std::vector<control::DeviceName> JobLease::held_devices() const {
  std::vector<control::DeviceName> names;
  for (const Device& device : devices_held_now()) names.push_back({device.id, device.name});
  return names;
}

void JobLease::announce_suspension() const {
  lease::update_record(folder_, held_.ticket, [](lease::Record& record) { record.is_suspended = 1; });
}

void JobLease::give_up() {
  if (given_up_.empty()) given_up_ = devices_held_now();
  lease::vacate(folder_, held_);
}

void JobLease::take_back(bool may_move, const control::Progress& progress) {
  if (given_up_.empty())
    return lease::update_record(folder_, held_.ticket,
                                [](lease::Record& record) { record.is_suspended = 0; });
  const auto is_same_model = [&](const Device& device) { return device.model == given_up_.front().model; };
  std::vector<Device> candidates = given_up_;
  if (may_move && !outer_ && std::ranges::all_of(given_up_, is_same_model)) {
    std::ranges::copy_if(eligible_, std::back_inserter(candidates), [&](const Device& device) {
      return is_same_model(device) && std::ranges::count(given_up_, device.id, &Device::id) == 0;
    });
  }
  lease::Request request = request_among(candidates);
  request.waiting = [&](const std::string& obstacle) {
    progress.tell(control::kWaitingForDevice + obstacle);
  };
  request.check_cancelled = [&] { progress.check_cancelled(); };
  lease::reacquire(folder_, request, held_);
  given_up_.clear();
}

}  // namespace bulkhead::cli
