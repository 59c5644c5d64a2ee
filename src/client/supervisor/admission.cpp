#include "client/supervisor/admission.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstdint>
#include <exception>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <system_error>
#include <vector>

#include "base/report/report.h"
#include "base/settings/settings.h"
#include "base/settings/table.h"
#include "client/supervisor/catalog.h"
#include "client/supervisor/gpu_modes.h"
#include "client/supervisor/held_leases.h"
#include "client/supervisor/worker.h"
#include "lease/abandoned_locks.h"
#include "lease/device.h"
#include "lease/folder.h"
#include "lease/job.h"
#include "lease/lease.h"
#include "lease/record.h"
#include "lease/table.h"
#include "protocol/wire/requests.h"

namespace bulkhead::supervisor {
namespace {

// In one order, so that two programs cannot each hold what the other waits for.
std::map<std::string, lease::Device> roots_of(const std::string& library, DevicePaths paths) {
  std::map<std::string, lease::Device> roots;
  for (const wire::DevicePath& path : paths) {
    const lease::Device& device = identity_of(library, path);
    roots.emplace(device.id, device);
  }
  return roots;
}

std::optional<settings::Duration> timeout_of(Need need) {
  const std::optional<settings::Duration> wait = settings::current().wait;
  // A preemptible job's new programs must not fail because it has stepped aside.
  const bool may_fail = need == Need::kNew && settings::current().preemptible_job == 0;
  return may_fail ? wait.value_or(settings::Duration::zero()) : wait;
}

lease::Request request_to_share(const lease::Device& device, const OwnerToken& token) {
  const std::optional<lease::Job> job = lease::Job::enclosing(settings::current());
  return {.purpose = lease::Purpose::kContext,
          .candidates = {device.resource()},
          .capacity = job ? job->capacity : lease::kUnlimited,
          .owner = job ? job->owner : *token,
          .preemptible_job = settings::current().preemptible_job};
}

lease::Request request_for_sole_use(const lease::Device& device) {
  return {.purpose = lease::Purpose::kContext,
          .candidates = {device.sole_use()},
          .owner = lease::new_owner(),
          .outsiders = [device] {
            const std::optional<std::string> user = GpuUsers().user_of(device);
            return user ? lease::Outsiders{{device.sole_use(), *user}} : lease::Outsiders();
          }};
}

[[noreturn]] void refuse_admission(const std::string& line) {
  report::say(line);
  throw NotAdmitted();
}

bool has_sharing_flag() {
  const settings::Settings& settings = settings::current();
  return settings.turns || settings.wait || !settings.job.empty();
}

void say_without_leases(const std::exception& error) {
  report::say_once("no leases", std::string("running without leases: ") + error.what());
}

void add_grant(std::vector<LeaseGrant>& grants, lease::Request request, const std::string& what,
               std::optional<settings::Duration> wait, const OwnerToken& token = nullptr) {
  request.wait = wait;
  if (wait != settings::Duration::zero()) {
    request.waiting = [&](const std::string& obstacle) {
      report::say(fmt::format("waiting for {}, {}", what, obstacle));
    };
  }
  try {
    if (const std::optional<lease::Folder> folder = lease_folder()) {
      grants.push_back({lease::acquire(*folder, request), request.owner, request.purpose, token});
    }
  } catch (const lease::Busy& busy) {
    refuse_admission(fmt::format("cannot get {}, {}; {} --wait", what, busy.what(),
                                 settings::current().wait ? "raise" : "queue for it with"));
  } catch (const std::system_error& error) {
    // The folder is full, or refuses locks.
    has_sharing_flag() ? refuse_admission(error.what()) : say_without_leases(error);
  } catch (const std::runtime_error& error) {
    refuse_admission(error.what());
  }
}

}  // namespace

std::optional<lease::Folder> lease_folder() {
  const settings::Settings& settings = settings::current();
  try {
    lease::Folder folder(settings.lease_dir);
    folder.open_or_create(lease::kTableName);
    return folder;
  } catch (const std::runtime_error& error) {
    if (has_sharing_flag() || settings.lease_dir != settings::named("lease-dir").default_value) throw;
    say_without_leases(error);
    return std::nullopt;
  }
}

bool is_narrowed() { return !settings::current().select.empty() || !settings::current().job.empty(); }

std::optional<std::vector<lease::Resource>> devices_of_job(const std::function<void()>& check_cancelled) {
  const std::optional<lease::Job> job = lease::Job::enclosing(settings::current());
  return job ? lease::await_job(lease_folder().value(), *job, check_cancelled) : std::nullopt;
}

bool is_visible(const lease::Device& device) {
  static const auto* const held = new auto(devices_of_job([] {}));
  const settings::Settings& settings = settings::current();
  if (!lease::is_selected(device, settings.select)) return false;
  if (*held) return std::ranges::count(**held, device.resource()) != 0;
  return settings.job.empty() || std::ranges::count(settings.job_devices, device.id) != 0;
}

bool is_available(const std::string& library, const wire::DevicePath& device) {
  const lease::Device& identity = identity_of(library, device);
  try {
    const std::optional<lease::Folder> folder = lease_folder();
    if (!folder) return true;
    const OwnerToken token = HeldLeases::instance().owner_token_for(identity.resource());
    if (lease::obstacle(*folder, request_to_share(identity, token))) return false;
    return !is_in_exclusive_mode(identity) || HeldLeases::instance().owner_of(identity.sole_use()) ||
           !lease::obstacle(*folder, request_for_sole_use(identity));
  } catch (const std::system_error&) {
    return !has_sharing_flag();
  } catch (const std::runtime_error&) {
    return false;  // Creating a context will fail for the same reason, and say it.
  }
}

bool needs_one_worker(const std::string& library, DevicePaths devices) {
  return settings::current().turns || std::ranges::any_of(devices, [&](const wire::DevicePath& path) {
           return is_in_exclusive_mode(identity_of(library, path));
         });
}

std::vector<LeaseGrant> leases_to_share(const std::string& library, DevicePaths devices, Need need) {
  std::vector<LeaseGrant> grants;
  for (const auto& [id, device] : roots_of(library, devices)) {
    const OwnerToken token = HeldLeases::instance().owner_token_for(device.resource());
    add_grant(grants, request_to_share(device, token), device.name, timeout_of(need), token);
  }
  return grants;
}

std::vector<LeaseGrant> leases_for_sole_use(const std::string& library, DevicePaths devices, Need need,
                                            const Worker* worker) {
  std::vector<LeaseGrant> grants;
  for (const auto& [id, device] : roots_of(library, devices)) {
    if (!is_in_exclusive_mode(device) ||
        (worker != nullptr && HeldLeases::instance().is_held_by(*worker, device.sole_use())))
      continue;
    add_grant(grants, request_for_sole_use(device), device.name, timeout_of(need));
  }
  return grants;
}

Reservation reserve(std::span<const lease::Device> candidates, lease::Request request) {
  Reservation reservation{.token = std::make_shared<const std::uint64_t>(lease::new_owner())};
  const lease::Request shared = request_to_share(candidates.front(), reservation.token);
  request.purpose = shared.purpose;
  request.capacity = shared.capacity;
  request.owner = shared.owner;
  request.preemptible_job = shared.preemptible_job;
  for (const lease::Device& device : candidates) request.candidates.push_back(device.resource());
  const std::optional<lease::Folder> folder = lease_folder();
  if (!folder) {
    reservation.lease.resources.assign(request.candidates.begin(),
                                       request.candidates.begin() + static_cast<long>(request.count));
    return reservation;
  }
  request.outsiders = [&] {
    lease::Outsiders outsiders;
    for (const lease::Device& device : candidates) {
      if (is_in_exclusive_mode(device) && lease::obstacle(*folder, request_for_sole_use(device)))
        outsiders[device.resource()] = "a process that has it in exclusive mode";
    }
    return outsiders;
  };
  reservation.lease = lease::acquire(*folder, request);
  for (const lease::Resource resource : reservation.lease.resources)
    HeldLeases::instance().adopt_token(resource, reservation.token);
  return reservation;
}

std::vector<LeaseGrant> leases_to_load(const std::string& library) {
  std::vector<LeaseGrant> grants;
  if (!settings::current().turns) return grants;
  add_grant(grants,
            {.purpose = lease::Purpose::kTurn,
             .candidates = {lease::turn_on(library)},
             .owner = lease::new_owner()},
            "a turn on " + lease::driver_name(library), settings::current().wait);
  if (const std::optional<std::string> obstacle = lease::remove_abandoned_locks(library, true))
    report::say_once(*obstacle, *obstacle);
  return grants;
}

}  // namespace bulkhead::supervisor
