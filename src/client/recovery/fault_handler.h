#pragma once

#include <memory>
#include <stdexcept>
#include <string>
#include <vector>
#include "base/report/kind.h"
#include "base/report/report.h"
#include "client/model/runtime/failover.h"
#include "client/model/runtime/rerun.h"
#include "client/model/scheduling/command.h"
#include "client/recovery/journal.h"
#include "client/recovery/retry_limit.h"
#include "client/supervisor/connection.h"
#include "client/supervisor/fault.h"
#include "client/supervisor/tenants.h"
#include "client/supervisor/worker.h"
#include "protocol/wire/requests.h"

namespace bulkhead::recovery {

// Deals with one fault. It finds which launch or build is to blame, if any, replays the context on a new
// worker where that is safe, and reports what happened.
class FaultHandler {
 public:
  FaultHandler(model::Runtime& runtime, Journal& journal, RetryLimit& retries, supervisor::Fault fault);

  void run();

 private:
  // Thrown to give up, so that run() loses the context. what() is the reason.
  class Unrecoverable : public std::runtime_error {
   public:
    using std::runtime_error::runtime_error;
  };

  bool leave_failed_device(model::Leave leave);
  bool is_a_launch_suspect() const;
  void blame_build();
  void find_blame_among_launches();
  const model::Command* sole_suspect() const;
  void blame(const model::Command& guilty);
  void explain(const model::Command& guilty);
  bool another_context_is_guilty();
  void await_other_contexts();
  // Runs the commands in flight one at a time on a fresh replay, and returns the first launch that faults.
  const model::Command* find_faulting_launch();
  model::Rerun new_rerun();
  // Calls `replay` until a worker survives it, or throws Unrecoverable.
  std::shared_ptr<supervisor::Connection> with_retries(const model::Rerun::Source& replay);
  std::shared_ptr<supervisor::Connection> replay_faithfully();
  void count_retry(const supervisor::Fault& fault);
  void name_suspects();
  void resume(report::Kind kind, const std::string& outcome);
  void lose(const std::string& because);

  model::Runtime& runtime_;
  Journal& journal_;
  RetryLimit& retries_;
  supervisor::Fault fault_;
  const std::vector<model::Command*> in_flight_;
  std::vector<const model::Command*> launches_;  // The launches among in_flight_.
  // These describe the worker that has ended.
  const std::shared_ptr<supervisor::Worker> worker_;
  supervisor::Tenants::Tenant& tenant_;
  const std::vector<wire::DevicePath> devices_;
  const bool has_other_suspect_;
  const bool was_idle_;
  report::Report report_;
  std::string divergence_;  // How the final replay differed from the first run, as a clause for the report.
};

}  // namespace bulkhead::recovery
