#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "base/settings/settings.h"
#include "cli/commands/job.h"
#include "cli/commands/last_objects.h"
#include "cli/commands/summary.h"
#include "protocol/control/channel.h"
#include "protocol/control/endpoint.h"
#include "protocol/control/progress.h"
#include "protocol/control/suspension.h"

namespace bulkhead::cli {

// Suspends and resumes a whole job. It suspends the job's programs, and then gives up the lease that they
// share. Its threads run until the process ends, so it is never destroyed.
class JobControl final : private control::Suspendable {
 public:
  // `lease` is null without --devices.
  static JobControl& start(const settings::Settings& settings, std::unique_ptr<JobLease> lease);

  control::Suspension& suspension() { return suspension_; }
  Summary& summary() { return summary_; }
  LastObjects& last_objects() { return last_objects_; }

 private:
  explicit JobControl(std::unique_ptr<JobLease> lease);

  void check(const control::Progress& progress) override;
  void suspend(const control::Progress& progress) override;
  void resume(const control::Progress& progress) override;
  std::vector<control::Endpoint> members(control::Role role) const;
  void answer(const control::Channel& channel, const control::Message& request);

  const std::unique_ptr<JobLease> lease_;
  const std::uint64_t outermost_owner_;  // 0 unless this is the outermost job.
  const std::string hold_;               // On its programs.
  control::Suspension suspension_{*this};
  Summary summary_;
  LastObjects last_objects_;
};

}  // namespace bulkhead::cli
