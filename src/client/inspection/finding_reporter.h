#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/report/finding.h"
#include "base/report/repeats.h"
#include "base/report/report.h"
#include "base/state/fields.h"
#include "capsule/capsule.h"
#include "client/inspection/buffer_writers.h"
#include "client/inspection/kernel_parameters.h"
#include "client/inspection/type_check.h"
#include "client/model/runtime/runtime.h"
#include "client/model/scheduling/command.h"
#include "protocol/wire/fields.h"
#include "protocol/wire/notices.h"

namespace bulkhead::inspection {

// Turns what the worker's checks find into reports, one for each cause, with at most one capsule for each
// launch. The command is still in flight, and the context goes on.
class FindingReporter {
 public:
  FindingReporter(model::Runtime& runtime, KernelParameters& parameters, const TypeCheck& types)
      : runtime_(runtime), parameters_(parameters), types_(types) {}

  // Under bounds checks, before each launch. It may let go of the lock.
  void launching(const model::CommandDesc& desc);
  // The program is about to learn that commands have ended.
  void report_unwritten_reads();
  void forget(state::Id object) { writers_.forget(object); }

  // Throws WorkerFailed.
  void report(const wire::Finding& finding);

 private:
  // The host has read bytes that nothing wrote. The launches before it may yet be found to be the cause.
  struct PendingRead {
    wire::Ticket ticket = wire::Ticket::kNone;
    state::Id buffer = state::Id::kNone;
    report::Occasion occasion;
    report::Report report;
  };

  void handle(const wire::Overflowed& overflowed);
  void handle(const wire::AccessesFailed& failed);
  void handle(const wire::UnwrittenRead& unwritten);
  void handle(const wire::Accepted& accepted);

  // Null if the ticket is from a replay.
  const model::Command* launch_with(wire::Ticket ticket) const;
  void capture(const model::Command& launch, capsule::Reason reason, report::Report& report);
  void attach_capsule(const model::Command& launch, report::Report& report);

  bool follows_from_report(const report::Finding& finding, const model::Command& launch,
                           const wire::AccessesFailed& failed) const;

  model::Runtime& runtime_;
  KernelParameters& parameters_;
  const TypeCheck& types_;
  BufferWriters writers_;
  std::vector<PendingRead> pending_reads_;
  // As the worker was last told to look again.
  state::Id newest_build_ = state::Id::kNone;
  std::uint32_t fresh_starts_ = 0;
  std::uint64_t generation_ = 0;
  state::Id captured_ = state::Id::kNone;  // The latest launch that needed a capsule,
  std::string capsule_;                    // and its path, if it was saved.
};

}  // namespace bulkhead::inspection
