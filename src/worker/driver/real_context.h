#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/drivers/profile.h"
#include "base/settings/settings.h"
#include "base/state/fields.h"
#include "protocol/wire/notices.h"
#include "protocol/wire/requests.h"
#include "worker/driver/coverage_notes.h"
#include "worker/driver/driver.h"
#include "worker/driver/driver_context.h"
#include "worker/driver/notice_sender.h"
#include "worker/driver/vendor.h"

namespace bulkhead::worker {

// A session's view of the driver's context: its devices, their profile, and the means to tell whether it
// still works.
class RealContext {
 public:
  RealContext(Vendor& vendor, const wire::OpenContext& request, NoticeSender& notices);

  cl_context handle() const { return context_->handle(); }
  const cl_icd_dispatch& cl() const { return api(handle()); }
  const std::vector<cl_device_id>& devices() const { return context_->description().devices; }
  cl_device_id device(state::DeviceIndex index) const { return devices().at(index); }
  std::vector<cl_device_id> devices(const std::vector<state::DeviceIndex>& indexes) const;

  const drivers::Profile& profile() const { return profile_; }
  const std::optional<std::string>& compiler_identity() const { return compiler_identity_; }
  bool has_guard_zones() const { return has_guard_zones_; }
  const settings::Checks& checks() const { return checks_; }
  bool profiles_all_queues() const { return profiles_all_queues_; }

  CoverageNotes& coverage() { return coverage_; }

  // An in-order queue of our own.
  cl_command_queue service_queue() const { return service_queue_.get(); }

  // Looks into an error that a broken context would give. If the context is broken, tells the client and
  // returns false. `failed_queue` is a queue that may know the driver's usual code for the cause.
  bool survives(cl_int error, cl_command_queue failed_queue = nullptr);

  // The same, for a command that failed as it ran. Its queue is looked into as well, which waits for it.
  void examine_failed_command(cl_int error, cl_command_queue queue);
  // Tells the client that the context is of no more use.
  void report_broken(cl_int error, wire::Poisoned::Symptom symptom);

  // Keeps the driver's messages about our own experiments from the program.
  // Returns what it was before.
  bool mute(bool muted) { return muted_.exchange(muted); }

 private:
  cl_int probe();

  NoticeSender& notices_;
  const settings::Checks checks_;
  CoverageNotes coverage_{notices_, checks_};
  drivers::Profile profile_;
  std::optional<std::string> compiler_identity_;
  bool has_guard_zones_;
  bool profiles_all_queues_;
  std::atomic<bool> muted_{false};
  std::unique_ptr<DriverContext> context_;
  Real<cl_command_queue> service_queue_;
  Real<cl_mem> probe_buffer_;
};

// Whether an enqueue or create call that returns this may be the sign of a broken context.
bool may_mean_broken_context(cl_int status);

}  // namespace bulkhead::worker
