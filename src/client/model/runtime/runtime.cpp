#include "client/model/runtime/runtime.h"

#include <algorithm>
#include <chrono>
#include <exception>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/os/clock.h"
#include "base/report/frame.h"
#include "base/report/kind.h"
#include "base/report/repeats.h"
#include "base/report/report.h"
#include "base/settings/settings.h"
#include "base/state/fields.h"
#include "client/model/base/ref.h"
#include "client/model/binding/event_loop.h"
#include "client/model/objects/compartment.h"
#include "client/model/objects/context.h"
#include "client/model/objects/context_lock.h"
#include "client/model/objects/device.h"
#include "client/model/replay/step.h"
#include "client/model/scheduling/command.h"
#include "client/model/scheduling/dispatcher.h"
#include "client/supervisor/admission.h"
#include "client/supervisor/connection.h"
#include "client/supervisor/connection_source.h"
#include "client/supervisor/fault.h"
#include "protocol/wire/notices.h"
#include "protocol/wire/requests.h"

namespace bulkhead::model {

using supervisor::Connection;

Runtime::Runtime(Devices devices, state::Properties driver_properties, supervisor::ConnectionSource& source,
                 const PolicyMaker& make_policy, const ObserverMaker& make_observer,
                 const VerifierMaker& make_verifier)
    : Compartment(std::move(devices), std::move(driver_properties)),
      verifier_(make_verifier(*this)),
      policy_(make_policy(*this)),
      observer_(make_observer(*this)),
      lifecycle_(*this, source) {}

void Runtime::report(report::Report report) {
  if (report.device.empty()) {
    for (const auto& device : devices())
      report.device += (report.device.empty() ? "" : ", ") + device->name();
  }
  report::publish(report);
  last_report_ = std::move(report);
}

void Runtime::listen_to(Connection& connection) {
  wakeup_ = {};
  watchdog_ = {};
  connection.listen(shared());
  connection.redirect_output([this](const wire::Printed& printed) { policy_->note_output(printed); });
  if (!connection.worker().is_usable()) connection.wake_service_thread();
}

wire::Reply Runtime::call(const wire::Request& request) {
  while (true) {
    connection();
    if (std::optional<wire::Reply> reply = calls_.call(request)) return std::move(*reply);
  }
}

void Runtime::with_scratch_connection(const std::function<void(Connection&)>& use) {
  std::shared_ptr<Connection> scratch = lifecycle_.acquire(supervisor::Need::kExistingContext);
  use(*scratch);
  lifecycle_.recycle(std::move(scratch));
}

void Runtime::prepare_for_build() {
  connection();
  policy_->expect_build();
  pump(Effort::kAny);
}

void Runtime::on_removed(state::Id id) {
  scheduler_.dispatcher().graph().forget(id);
  scheduler_.in_place().forget(id);
  observer_->released(id);
  policy_->record(Released{id});
}

bool Runtime::is_idle() {
  // Faults are not handled here. The caller may hold another context's lock, and a recovery might have to
  // wait for that lock.
  pump(Effort::kLight, false);
  const Connection* live = binding().connection();
  return live != nullptr && !live->fault() && !worker_has_work() && !loop_.has_unlocked_work() &&
         !has_unfinished_commands();
}

void Runtime::pump(Effort effort, bool handles_faults) {
  mutex().assert_held();
  // Both references are held because finishing a command can destroy the context, and any step can replace
  // the connection.
  while (const std::shared_ptr<Connection> live = binding().shared_connection()) {
    const Ref<Context> keep(&context());
    take_in(*live, effort);
    if (live->fault() && live.get() == binding().connection()) {
      if (loop_.has_unlocked_work() || !handles_faults) return;
      lifecycle_.handle_fault();
    } else if (live->completions().empty() && !scheduler_.dispatcher().can_advance(effort)) {
      return;
    }
  }
  scheduler_.dispatcher().advance(effort);
}

void Runtime::take_in(Connection& connection, Effort effort) try {
  connection.receive();
  for (const std::string& message : std::exchange(connection.driver_messages(), {}))
    context().notify(message);
  verdicts().take_in(connection, !calls_.empty());
  // Reporting one finding can bring in more. All are reported before any command finishes, because a report
  // needs its launch to be still in flight.
  while (!connection.findings().empty()) {
    for (const wire::Finding& finding : std::exchange(connection.findings(), {})) observer_->found(finding);
  }
  scheduler_.dispatcher().take_in(connection);
  if (!connection.fault()) scheduler_.dispatcher().advance(effort);
  if (!connection.fault() && !lifecycle_.is_held())
    scheduler_.dispatcher().pause(policy_->keep_up() == RecoveryPolicy::Commands::kMustWait);
} catch (const supervisor::WorkerFailed&) {  // NOLINT(bugprone-empty-catch): the connection has the fault.
} catch (const std::exception& error) {
  lifecycle_.abandon(error.what());
}

os::Timeout Runtime::timer() const {
  constexpr os::Clock::duration kIntervalForResults = std::chrono::milliseconds(250);
  const Dispatcher& dispatcher = scheduler_.dispatcher();
  const bool has_work = worker_has_work();
  os::Timeout soonest = policy_->timer(has_work);
  const auto also = [&](os::Timeout other) {
    if (other) soonest = std::min(soonest.value_or(*other), *other);
  };
  also(dispatcher.interval_for_flushed_reads());
  if (has_work || scheduler_.user_events().may_hold_up_waits()) also(watchdog_.interval());
  // Drivers start commands without a clFlush, so a program may poll its own memory for results and make no
  // further call.
  if (has_work && (!dispatcher.in_place().is_empty() || dispatcher.host_hazards().has_pending_reads()))
    also(kIntervalForResults);
  return soonest;
}

// The wait goes on, since another thread may yet set the event, and the device is not kept busy.
void Runtime::report_stuck_waits() {
  const os::Timeout limit = settings::current().timeout;
  while (const auto stuck = limit ? scheduler_.user_events().take_wait_stuck_for(*limit) : std::nullopt) {
    const std::string site = report::site_of(stuck->event_made_at.frames());
    if (!report::is_news("stuck wait", {.stack = stuck->event_made_at})) continue;
    report({.kind = report::Kind::kTimeout,
            .what = "a wait has been stuck for " + settings::to_text(*limit) +
                    " behind a user event that is not set" + (site.empty() ? "" : ", made at " + site),
            .outcome = "the wait goes on until the program sets that event",
            .advice = "call clSetUserEventStatus before the wait, or from another thread"});
  }
}

std::vector<std::string> Runtime::cancel() {
  pump(Effort::kLight, false);
  Connection* const live = binding().connection();
  if (live == nullptr || live->fault()) return {};
  supervisor::Fault fault{supervisor::cause::kCancelled};
  std::vector<std::string> kernels;
  for (const Command* command : scheduler_.graph().in_flight()) {
    if (!command->desc().kernel || scheduler_.graph().command_with(command->last_ticket()) == nullptr)
      continue;
    if (kernels.empty()) fault.guilty = command->last_ticket();
    if (std::ranges::count(kernels, command->desc().kernel->name()) == 0)
      kernels.push_back(command->desc().kernel->name());
  }
  if (!kernels.empty()) live->fail(fault);
  return kernels;
}

void Runtime::unlock() {
  before_unlock();
  mutex().unlock_and_run_deferred();
}

// Wakes the service thread if there is work that it has not been told of.
void Runtime::before_unlock() {
  Connection* live = binding().connection();
  if (live == nullptr) return;
  const bool must_listen = !wakeup_.every_notice && needs_every_notice(*live);
  const os::Timeout after = timer();
  const bool must_time = after && (!wakeup_.after || *after < *wakeup_.after);
  if (!must_listen && !must_time && !scheduler_.dispatcher().can_advance(Effort::kAny)) return;
  wakeup_.every_notice |= must_listen;
  if (must_time) wakeup_.after = after;
  live->wake_service_thread();
}

Connection::Wakeup Runtime::service(Connection& connection) {
  const ContextLock lock(shared_from_this());
  const auto is_current = [&] { return &connection == binding().connection(); };
  if (!is_current()) return {};
  try {
    pump(Effort::kAny);
    if (is_current()) scheduler_.dispatcher().report_signals();
    if (is_current() && watchdog_.interval()) {
      Watchdog::Workload work = calls_.workload();
      work.is_building_checks = connection.is_building_checks();
      if (settings::current().timeout) work.runnable = scheduler_.graph().runnable();
      if (const auto overdue = watchdog_.inspect(work)) connection.fail(*overdue);
      report_stuck_waits();
    }
    mutex().hand_over_deferred();
  } catch (const std::exception& error) {
    lifecycle_.abandon(error.what());
  }
  if (!is_current()) return {};
  wakeup_ = {needs_every_notice(connection), timer()};
  return wakeup_;
}

}  // namespace bulkhead::model
