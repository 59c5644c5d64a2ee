#pragma once

#include <cstddef>
#include <memory>

#include "base/state/launch.h"
#include "protocol/checks/analysis.h"
#include "protocol/checks/races.h"
#include "protocol/wire/fields.h"
#include "worker/build/checked_program.h"
#include "worker/checks/readbacks.h"
#include "worker/driver/driver.h"
#include "worker/driver/real_context.h"
#include "worker/objects/objects.h"

namespace bulkhead::worker {

// Collects the AccessTrace of one launch under --check=race, and has it searched for races.
class RaceSample {
 public:
  static constexpr unsigned kLaunchesOfEachKernel = 3;
  static constexpr std::size_t kMostInFlight = 16;

  // Enqueues the clearing of the trace. Throws the driver's refusal.
  RaceSample(RealContext& context, cl_command_queue queue, const state::Launch& launch, Objects& objects);

  cl_mem trace() const { return trace_.get(); }
  // A bit for each pointer to memory that the launch does not write, and so cannot race on.
  cl_ulong untraced() const { return untraced_; }
  // For after the launch.
  void judge(wire::Ticket ticket, Readbacks& readbacks) &&;

 private:
  std::shared_ptr<const CheckedProgram> program_;
  checks::TracedLaunch launch_;
  Real<cl_mem> trace_;
  cl_ulong untraced_ = 0;
};

}  // namespace bulkhead::worker
