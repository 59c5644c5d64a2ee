#include "client/model/runtime/worker_lifecycle.h"

#include <cstddef>
#include <exception>
#include <memory>
#include <new>
#include <optional>
#include <stdexcept>
#include <string>
#include <utility>

#include "base/os/invariant.h"
#include "base/report/report.h"
#include "base/report/trace.h"
#include "base/settings/settings.h"
#include "base/state/blob.h"
#include "base/state/context.h"
#include "base/state/fields.h"
#include "client/model/base/handle.h"
#include "client/model/binding/binding.h"
#include "client/model/binding/event_loop.h"
#include "client/model/objects/buffer_addresses.h"
#include "client/model/objects/context.h"
#include "client/model/objects/memory.h"
#include "client/model/objects/object.h"
#include "client/model/objects/snapshot.h"
#include "client/model/replay/replayer.h"
#include "client/model/replay/step.h"
#include "client/model/runtime/failover.h"
#include "client/model/runtime/live_contexts.h"
#include "client/model/runtime/runtime.h"
#include "client/model/scheduling/verifier.h"
#include "client/supervisor/admission.h"
#include "client/supervisor/connection.h"
#include "client/supervisor/connection_source.h"
#include "client/supervisor/fault.h"
#include "client/supervisor/worker_gate.h"

namespace bulkhead::model {

using supervisor::Connection;

WorkerLifecycle::WorkerLifecycle(Runtime& runtime, supervisor::ConnectionSource& source)
    : runtime_(runtime), binding_(runtime.binding()), source_(source) {}

void WorkerLifecycle::move_to(Binding::State next) {
  if (!binding_.may_become(next)) {
    const std::string what = std::string("a context that was ") + Binding::name_of(binding_.state()) +
                             " cannot become " + Binding::name_of(next);
    os::invariant_broken(what);
    return lose({.what = supervisor::Fault{supervisor::cause::kAbandoned, 0, what}.describe(),
                 .outcome = "the context is lost"});
  }
  runtime_.loop().announce();
  std::shared_ptr<Connection> old = binding_.shared_connection();
  if (old) detach(*old);
  binding_.exchange(std::move(next));

  if (Connection* fresh = binding_.connection()) {
    runtime_.listen_to(*fresh);
    LiveContexts::instance().add(runtime_.shared());
  } else if (old && !binding_.is<Binding::Lost>() && binding_.worker_is_reusable()) {
    recycle(std::move(old));
  }
}

void WorkerLifecycle::detach(Connection& connection) {
  runtime_.policy().drop_unfinished_checkpoint();
  if (Verifier* verifier = runtime_.verifier()) verifier->leaving_worker();
  runtime_.scheduler().in_place().leave_worker();
  for (Resource* resource : runtime_.resources()) {
    if (auto* memory = dynamic_cast<Memory*>(resource)) memory->leave_worker(connection);
  }
  LiveContexts::instance().remove(runtime_);
  connection.redirect_output({});
}

void WorkerLifecycle::open() try {
  move_to(Binding::Live{acquire(supervisor::Need::kNew)});
} catch (const supervisor::WorkerFailed& failed) {
  runtime_.report(
      {.what = failed.what(), .outcome = "clCreateContext failed", .signal = failed.fault().signal_name()});
  throw Error(CL_OUT_OF_RESOURCES);
}

void WorkerLifecycle::close() {
  if (Connection* live = binding_.connection()) live->expect_clean_up();
  if (Verifier* verifier = runtime_.verifier()) verifier->finish();
  runtime_.policy().start_over(nullptr);
  move_to(Binding::Closed{});
}

Connection& WorkerLifecycle::connection() {
  if (is_held_) runtime_.loop().wait_until([this] { return !is_held_ || !binding_.is<Binding::Parked>(); });
  if (binding_.is<Binding::Parked>()) unpark();
  if (!binding_.is<Binding::Live>()) throw Error(CL_OUT_OF_RESOURCES);
  binding_.note_use();
  return *binding_.connection();
}

std::shared_ptr<Connection> WorkerLifecycle::acquire(supervisor::Need need) {
  // The gate keeps a suspended process from starting workers. Two cases need no pass: a live context's
  // recovery, because a suspension waits for it, and a held context, because only the suspension restores
  // that.
  std::optional<supervisor::WorkerGate::Pass> pass;
  if (!binding_.is<Binding::Live>() && !is_held_) pass.emplace();
  if (!binding_.is<Binding::Live>() &&
      LiveContexts::instance().keep_within_limit(runtime_) == LiveContexts::Parked::kLeaked)
    runtime_.observer().ran_short();
  // A context that is resuming from a suspension may move to another device even without --failover.
  for (bool may_move = settings::current().failover || (is_held_ && binding_.is<Binding::Parked>());;) {
    try {
      return source_.acquire(runtime_.key(), need);
    } catch (const supervisor::NotAdmitted&) {
      throw;
    } catch (const Error& error) {
      // An exclusive-mode GPU refuses a second process in these ways too.
      const bool taken = error.code() == CL_DEVICE_NOT_AVAILABLE || error.code() == CL_INVALID_DEVICE;
      if (make_room(taken ? CL_OUT_OF_RESOURCES : error.code())) continue;
      if (!std::exchange(may_move, false) || !leave_failed_devices()) throw;
    } catch (const supervisor::WorkerFailed&) {
      if (!std::exchange(may_move, false) || !leave_failed_devices()) throw;
    }
  }
}

std::shared_ptr<Connection> WorkerLifecycle::acquire_for_replay() {
  std::shared_ptr<Connection> connection = acquire(supervisor::Need::kReplay);
  runtime_.verdicts().settle(*connection);
  if (const std::string obstacle = runtime_.policy().obstacle_to_replay(); !obstacle.empty())
    throw Diverged(obstacle);
  return connection;
}

bool WorkerLifecycle::leave_failed_devices() {
  const Failover failover = fail_over(runtime_.key(), {}, Leave::kIfProbeFails);
  if (!failover.what.empty()) report::say(failover.what);
  return failover.result == Failover::Result::kMoved;
}

void WorkerLifecycle::recycle(std::shared_ptr<Connection> connection) {
  source_.recycle(std::move(connection), runtime_.key());
}

bool WorkerLifecycle::make_room(cl_int status) {
  if (status != CL_MEM_OBJECT_ALLOCATION_FAILURE && status != CL_OUT_OF_RESOURCES &&
      status != CL_OUT_OF_HOST_MEMORY)
    return false;
  if (runtime_.is_lost()) return false;
  if (source_.dismiss_idle(runtime_.key().library)) return true;
  if (runtime_.verifier() != nullptr && runtime_.verifier()->make_room()) return true;

  const LiveContexts::Parked parked = LiveContexts::instance().park_one_beside(runtime_);
  if (parked == LiveContexts::Parked::kLeaked ||
      (parked == LiveContexts::Parked::kNone && status != CL_OUT_OF_RESOURCES))
    runtime_.observer().ran_short();
  if (parked == LiveContexts::Parked::kNone) return false;
  // A context that is being opened can take over the parked context's worker. A context that has a worker
  // needs the device's memory instead, so the idle worker is ended.
  if (binding_.is<Binding::Live>()) source_.dismiss_idle(runtime_.key().library);
  return true;
}

std::string WorkerLifecycle::obstacle_to_parking() {
  if (!binding_.tied_because().empty()) return binding_.tied_because();
  return runtime_.is_idle() ? "" : "it has work in progress";
}

void WorkerLifecycle::settle_before_parking() try {
  if (Verifier* verifier = runtime_.verifier()) verifier->settle();
} catch (const supervisor::WorkerFailed& failed) {
  if (failed.fault().cause != supervisor::cause::kOutvoted) throw;
  take_replacement();
}

void WorkerLifecycle::take_replacement() {
  std::shared_ptr<Connection> old = binding_.shared_connection();
  old->reinstate();
  auto [fresh, context] = runtime_.verifier()->take_replacement();
  resume(std::move(fresh));
  runtime_.policy().start_over(std::move(context));
  // It has the context's programs built, so it makes a good twin.
  if (binding_.worker_is_reusable() && runtime_.calls().empty()) recycle(std::move(old));
}

void WorkerLifecycle::save_and_park(const state::BlobMaker& new_blob, const OnPart& between_parts) {
  std::shared_ptr<const state::Context> saved;
  const auto refuse_if_tied = [this] {
    if (!binding_.tied_because().empty()) throw std::runtime_error(binding_.tied_because());
  };
  try {
    runtime_.verdicts().settle_and_save(*binding_.connection());
    refuse_if_tied();
    settle_before_parking();
    runtime_.policy().drop_unfinished_checkpoint();  // It holds the memory and the bus that this needs.
    saved = std::make_shared<const state::Context>(snapshot(runtime_, new_blob, between_parts));
    BufferAddresses(runtime_).search(*saved, binding_);
    refuse_if_tied();
  } catch (const std::exception&) {
    binding_.connection()->wake_service_thread();  // If that was a fault, the service thread handles it.
    throw;
  }
  move_to(Binding::Parked{saved});
  runtime_.policy().start_over(saved);
}

bool WorkerLifecycle::park() {
  if (!obstacle_to_parking().empty()) return false;
  const report::Span span("bulkhead", "park");
  try {
    save_and_park([this](std::size_t bytes) { return runtime_.policy().blob_for_parking(bytes); },
                  [](std::size_t /*bytes*/) {});
  } catch (const std::exception&) {
    return false;
  }
  return true;
}

void WorkerLifecycle::hold() {
  is_held_ = true;
  runtime_.scheduler().dispatcher().pause(true);
}

void WorkerLifecycle::let_go() {
  is_held_ = false;
  runtime_.scheduler().dispatcher().pause(false);
  runtime_.loop().announce();
}

// A call that awaits its reply is no obstacle: its request is sent again to the next worker, as after a
// recovery.
bool WorkerLifecycle::is_drained() {
  runtime_.loop().pump(Effort::kAny);
  const Connection* live = binding_.connection();
  return live != nullptr && !live->fault() && runtime_.scheduler().dispatcher().is_quiet() &&
         !runtime_.loop().has_unlocked_work();
}

void WorkerLifecycle::suspend(const OnPart& between_parts) {
  const report::Span span("bulkhead", "suspend");
  save_and_park([this](std::size_t bytes) { return runtime_.policy().blob_for_suspension(bytes); },
                between_parts);
}

void WorkerLifecycle::restore(const OnPart& between_parts) {
  constexpr int kMostAttempts = 4;
  const report::Span span("bulkhead", "unpark");
  for (int attempt = 1; const Binding::Parked* parked = binding_.parked(); ++attempt) {
    try {
      std::shared_ptr<Connection> fresh = acquire(supervisor::Need::kExistingContext);
      Replayer replayer(*fresh);
      replayer.restore(*parked->context, between_parts);
      for (const state::Id id : parked->released) replayer.play(Released{id});
      replayer.finish();
      resume(std::move(fresh));
    } catch (const supervisor::WorkerFailed&) {
      if (attempt >= kMostAttempts) throw;
    } catch (const Error& error) {
      if (!make_room(error.code())) throw;
    }
  }
}

void WorkerLifecycle::unpark() {
  const auto give_up = [this](const std::exception& error) {
    runtime_.report(
        {.what = error.what(), .outcome = "a parked context could not be brought back, and stays parked"});
    throw Error(CL_OUT_OF_RESOURCES);
  };
  try {
    restore({});
  } catch (const supervisor::WorkerFailed& failed) {
    give_up(failed);
  } catch (const Diverged& diverged) {
    give_up(diverged);
  }
}

void WorkerLifecycle::handle_fault() {
  const report::Span span("bulkhead", "recovery");
  const supervisor::Fault fault = *binding_.connection()->fault();
  if (fault.cause == supervisor::cause::kAbandoned)
    return lose({.what = fault.describe(), .outcome = "the context is lost"});
  try {
    fault.cause == supervisor::cause::kOutvoted ? take_replacement() : runtime_.policy().recover(fault);
  } catch (const std::exception& error) {
    lose({.what = fault.describe(), .outcome = std::string("the context is lost: ") + error.what()});
  }
}

void WorkerLifecycle::resume(std::shared_ptr<Connection> connection) {
  move_to(Binding::Live{std::move(connection)});
  runtime_.scheduler().dispatcher().rewind();
  runtime_.scheduler().dispatcher().pause(is_held_);
}

void WorkerLifecycle::lose(report::Report report) {
  if (!binding_.may_become(Binding::Lost{})) return;
  if (Connection* live = binding_.connection()) live->worker().kill();
  move_to(Binding::Lost{});
  runtime_.policy().start_over(nullptr);
  try {
    runtime_.context().notify(report.what);
    runtime_.report(std::move(report));
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): the threads that wait matter more.
  }
  runtime_.scheduler().fail_all(CL_OUT_OF_RESOURCES);
}

void WorkerLifecycle::abandon(const std::string& why) {
  if (Connection* live = binding_.connection()) live->fail({supervisor::cause::kAbandoned, 0, why});
}

}  // namespace bulkhead::model
