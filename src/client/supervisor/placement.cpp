#include "client/supervisor/placement.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "base/os/mutex.h"
#include "base/report/report.h"
#include "base/settings/settings.h"
#include "client/supervisor/admission.h"
#include "client/supervisor/catalog.h"
#include "client/supervisor/connection_source.h"
#include "lease/device.h"
#include "lease/folder.h"
#include "lease/job.h"
#include "lease/lease.h"
#include "lease/record.h"
#include "protocol/wire/requests.h"

namespace bulkhead::supervisor {
namespace {

// Those that --select admits, itself included.
std::vector<RootDevice> interchangeable_with(const RootDevice& device) {
  std::vector<RootDevice> all;
  for (const std::uint32_t place : same_model_as(device.library, device.path())) {
    RootDevice other{device.library, device.platform, place};
    if (lease::is_selected(other.identity(), settings::current().select)) all.push_back(std::move(other));
  }
  return all;
}

bool is_among(const RootDevice& device, const std::vector<lease::Resource>& resources) {
  return std::ranges::count(resources, device.identity().resource()) != 0;
}

// Leaves in `candidates` those that were granted.
Reservation reserve_among(std::vector<RootDevice>& candidates, const lease::Request& request) {
  std::vector<lease::Device> identities;
  for (const RootDevice& candidate : candidates) identities.push_back(candidate.identity());
  Reservation reservation = reserve(identities, request);
  std::erase_if(candidates,
                [&](const RootDevice& each) { return !is_among(each, reservation.lease.resources); });
  return reservation;
}

std::optional<Reservation> reserve_spare(std::vector<RootDevice>& spares) try {
  if (spares.empty()) return std::nullopt;
  return reserve_among(spares, {.wait = settings::current().wait, .waiting = [](const std::string& obstacle) {
                                  report::say("waiting for a device to fail over to, " + obstacle);
                                }});
} catch (const lease::Busy& busy) {
  report::say(fmt::format("cannot get a device to fail over to, {}; raise --wait", busy.what()));
  return std::nullopt;
}

}  // namespace

wire::DevicePath RootDevice::path() const { return with_serial(library, {platform, place}); }

const lease::Device& RootDevice::identity() const { return identity_of(library, {platform, place}); }

RootDevice Placement::current(const RootDevice& handle) const {
  const auto found = moved_.find(handle);
  return found == moved_.end() ? handle : found->second;
}

RootDevice Placement::of(const RootDevice& handle) {
  const os::MutexLock lock(mutex_);
  if (!held_by_job_ || is_among(current(handle), *held_by_job_)) return current(handle);
  const std::vector<RootDevice> alike = interchangeable_with(handle);
  std::set<RootDevice> taken;
  for (const RootDevice& other : alike) {
    if (is_visible(other.identity())) taken.insert(current(other));
  }
  for (const RootDevice& spare : alike) {
    if (is_among(spare, *held_by_job_) && !taken.contains(spare)) return moved_[handle] = spare;
  }
  return current(handle);
}

wire::DevicePath Placement::of(const std::string& library, wire::DevicePath handle) {
  handle.device = of(RootDevice{library, handle.platform, handle.device}).place;
  return with_serial(library, std::move(handle));
}

WorkerKey Placement::for_context(WorkerKey key) {
  std::map<std::uint32_t, std::uint32_t> handle_on;
  for (wire::DevicePath& path : key.context.devices) {
    const RootDevice handle{key.library, path.platform, path.device};
    path = of(key.library, path);
    if (handle_on.try_emplace(path.device, handle.place).first->second != handle.place) {
      report::say("a context cannot have two devices of which one has moved to the other");
      throw NotAdmitted();
    }
    const os::MutexLock lock(mutex_);
    used_.insert(handle);
  }
  return key;
}

void Placement::follow_job(const std::function<void()>& check_cancelled) {
  std::optional<std::vector<lease::Resource>> held = devices_of_job(check_cancelled);
  const os::MutexLock lock(mutex_);
  held_by_job_ = std::move(held);
}

// One request for each model, since a program that held some devices and queued for more could block the job
// that it waits for.
std::vector<Reservation> Placement::choose_afresh(const std::set<RootDevice>& handles,
                                                  const lease::Request& waiting) {
  std::map<RootDevice, std::vector<RootDevice>> by_model;
  for (const RootDevice& handle : handles) by_model[interchangeable_with(handle).front()].push_back(handle);
  std::vector<Reservation> reservations;
  for (auto& [first, alike] : by_model) {
    std::vector<RootDevice> devices = interchangeable_with(first);
    std::ranges::stable_partition(devices,
                                  [&handles](const RootDevice& each) { return handles.contains(each); });
    lease::Request request = waiting;
    request.count = alike.size();
    reservations.push_back(reserve_among(devices, request));
    const os::MutexLock lock(mutex_);
    std::vector<RootDevice> displaced;
    for (const RootDevice& handle : alike) {
      moved_.erase(handle);
      if (std::erase(devices, handle) == 0) displaced.push_back(handle);
    }
    for (std::size_t index = 0; index < displaced.size(); ++index)
      moved_[displaced[index]] = devices.at(index);
  }
  return reservations;
}

std::optional<Reservation> Placement::move_off(const RootDevice& handle, const std::set<RootDevice>& failed) {
  std::vector<RootDevice> spares = interchangeable_with(handle);
  std::erase_if(spares, [&](const RootDevice& each) { return failed.contains(each); });
  if (!settings::current().job.empty()) return replace_in_job(of(handle), std::move(spares));

  std::vector<RootDevice> unused = spares;
  os::MutexLock lock(mutex_);
  for (const RootDevice& other : used_) std::erase(unused, current(other));
  lock.unlock();
  // The last resort is a device that the program uses for other work, and so needs no reservation for.
  const bool must_share = unused.empty() && !spares.empty();
  std::optional<Reservation> reservation = must_share ? Reservation() : reserve_spare(unused);
  lock.lock();
  if (reservation) moved_[handle] = must_share ? spares.front() : unused.front();
  return reservation;
}

// Any process of the job may do this, and the first to change its record decides for all.
std::optional<Reservation> Placement::replace_in_job(const RootDevice& leaving,
                                                     std::vector<RootDevice> spares) {
  const lease::Job job = lease::Job::enclosing(settings::current()).value();
  const lease::Folder folder = lease_folder().value();
  const std::optional<lease::Record> record = lease::record_of_job(folder, job.owner);
  if (!record || job.is_nested()) return std::nullopt;
  const lease::Resource failed = leaving.identity().resource();
  if (record->names(failed)) {
    std::erase_if(spares, [&](const RootDevice& each) { return record->names(each.identity().resource()); });
    const std::optional<Reservation> reservation = reserve_spare(spares);
    if (!reservation) return std::nullopt;
    const lease::Resource spare = reservation->lease.resources.front();
    lease::update_record(folder, record->ticket, [&](lease::Record& latest) {
      if (!latest.names(spare)) std::ranges::replace(latest.resource_list, failed, spare);
    });
  }
  // Not follow_job(), which would wait for the end of a suspension that is waiting for this recovery.
  const lease::Record latest = lease::record_of_job(folder, job.owner).value_or(*record);
  const os::MutexLock lock(mutex_);
  held_by_job_.emplace(latest.resources().begin(), latest.resources().end());
  return Reservation();
}

}  // namespace bulkhead::supervisor
