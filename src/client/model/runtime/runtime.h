#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/os/clock.h"
#include "base/report/report.h"
#include "base/state/fields.h"
#include "client/model/binding/event_loop.h"
#include "client/model/binding/pending_calls.h"
#include "client/model/binding/watchdog.h"
#include "client/model/objects/compartment.h"
#include "client/model/objects/device.h"
#include "client/model/objects/object.h"
#include "client/model/replay/step.h"
#include "client/model/runtime/recovery_policy.h"
#include "client/model/runtime/worker_lifecycle.h"
#include "client/model/scheduling/observer.h"
#include "client/model/scheduling/scheduler.h"
#include "client/model/scheduling/verifier.h"
#include "client/supervisor/connection.h"
#include "client/supervisor/connection_source.h"
#include "protocol/wire/notices.h"
#include "protocol/wire/requests.h"

namespace bulkhead::model {

// Runs one context: it joins the Compartment with the scheduler, the worker's lifecycle, the recovery policy
// and the observer. It routes the worker's notices and faults to those parts. That happens on whichever
// thread is waiting, or on the connection's service thread if none is.
class Runtime final : public Compartment,
                      public supervisor::Connection::Listener,
                      private EventLoop::Handler {
 public:
  using PolicyMaker = std::function<std::unique_ptr<RecoveryPolicy>(Runtime&)>;
  using ObserverMaker = std::function<std::unique_ptr<Observer>(Runtime&)>;
  using VerifierMaker = std::function<std::unique_ptr<Verifier>(Runtime&)>;

  Runtime(Devices devices, state::Properties driver_properties, supervisor::ConnectionSource& source,
          const PolicyMaker& make_policy, const ObserverMaker& make_observer,
          const VerifierMaker& make_verifier);
  std::shared_ptr<Runtime> shared() { return std::static_pointer_cast<Runtime>(shared_from_this()); }

  EventLoop& loop() { return loop_; }
  PendingCalls& calls() { return calls_; }
  Scheduler& scheduler() { return scheduler_; }
  RecoveryPolicy& policy() { return *policy_; }
  WorkerLifecycle& lifecycle() { return lifecycle_; }
  Observer& observer() { return *observer_; }
  // Null without --verify.
  Verifier* verifier() { return verifier_.get(); }
  bool has_unfinished_commands() const { return !scheduler_.graph().empty(); }

  // Publishes a report, and keeps it for clGetLastReportBULKHEAD.
  void report(report::Report report);
  const std::optional<report::Report>& last_report() const { return last_report_; }

  // Whether the worker has nothing to do, and no command is unfinished. If the worker has faulted, this
  // returns false and does not start a recovery.
  bool is_idle();
  // Stops the launches in flight as a time-out would, and returns the names of their kernels.
  std::vector<std::string> cancel();
  // Makes this runtime the listener of the context's new connection.
  void listen_to(supervisor::Connection& connection);

  supervisor::Connection& connection() override { return lifecycle_.connection(); }
  wire::Reply call(const wire::Request& request) override;
  void with_scratch_connection(const std::function<void(supervisor::Connection&)>& use) override;
  bool make_room(cl_int status) override { return lifecycle_.make_room(status); }
  void prepare_for_build() override;
  void take_in_completions() override { pump(Effort::kLight); }
  void finish_in_background() override { scheduler_.dispatcher().finish_all_in_background(); }
  void unlock() override;

 private:
  void on_added(const Resource& resource) override { policy_->record(Created{resource.shared_record()}); }
  void on_removed(state::Id id) override;
  void on_closed() override { lifecycle_.close(); }
  void pump(Effort effort) override { pump(effort, true); }
  void before_unlock() override;
  supervisor::Connection::Wakeup service(supervisor::Connection& connection) override;

  void pump(Effort effort, bool handles_faults);
  void take_in(supervisor::Connection& connection, Effort effort);
  void report_stuck_waits();
  // How soon the service thread must call service() again, even if no notice comes.
  os::Timeout timer() const;
  bool worker_has_work() const { return !calls_.empty() || !scheduler_.dispatcher().is_quiet(); }
  bool needs_every_notice(const supervisor::Connection& connection) const {
    return connection.has_backlog() || scheduler_.dispatcher().needs_service_thread();
  }

  EventLoop loop_{mutex(), binding(), *this};
  PendingCalls calls_{binding(), loop_};
  std::unique_ptr<Verifier> verifier_;
  std::unique_ptr<RecoveryPolicy> policy_;
  std::unique_ptr<Observer> observer_;
  Scheduler scheduler_{*this, loop_, *policy_, *observer_, verifier_.get()};
  WorkerLifecycle lifecycle_;
  Watchdog watchdog_;
  supervisor::Connection::Wakeup wakeup_;  // When the service thread is due to wake, as it was last told.
  std::optional<report::Report> last_report_;
};

// The cast is safe because Runtime is the only class that derives from Compartment.
inline Runtime& runtime_of(const Object& object) { return static_cast<Runtime&>(object.compartment()); }
inline Scheduler& scheduler_of(const Object& object) { return runtime_of(object).scheduler(); }

}  // namespace bulkhead::model
