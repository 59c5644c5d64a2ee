#pragma once

#include <optional>
#include <span>
#include <vector>

#include "base/settings/settings.h"
#include "lease/device.h"
#include "lease/folder.h"
#include "lease/job.h"
#include "lease/lease.h"
#include "lease/record.h"
#include "protocol/control/messages.h"
#include "protocol/control/progress.h"

namespace bulkhead::cli {

// Waits for the devices that --devices asks for, and holds them for this process and its descendants.
class JobLease {
 public:
  // Waits for them, and exports the job's identity in the environment. Throws a Failure with status 75 if
  // --wait runs out.
  JobLease(const settings::Settings& settings, std::span<char*> program);

  const lease::Job& job() const { return job_; }
  // Any thread may ask.
  std::vector<control::DeviceName> held_devices() const;

  // From now on, the job's new programs wait.
  void announce_suspension() const;
  void give_up();
  // Queues for the devices that it had, or if it `may_move`, for any of their model. Then its new programs go
  // on.
  void take_back(bool may_move, const control::Progress& progress);

 private:
  lease::Resource resource_of(const lease::Device& device) const;
  lease::Outsiders outsiders_on(const std::vector<lease::Device>& devices) const;
  lease::Request request_among(const std::vector<lease::Device>& devices) const;
  std::vector<lease::Device> devices_in(std::span<const lease::Resource> resources) const;
  std::vector<lease::Device> devices_held_now() const;

  const lease::Folder folder_;
  const std::optional<lease::Job> outer_;
  std::vector<lease::Device> eligible_;
  lease::Request request_;  // Without what depends on the candidates.
  lease::Job job_;
  lease::Lease held_;
  std::vector<lease::Device> given_up_;  // Empty while it holds its devices.
};

}  // namespace bulkhead::cli
