#include "model/runtime/worker_lifecycle.h"

#include <cstddef>
#include <exception>
#include <memory>
#include <new>
#include <string>
#include <utility>

#include "model/base/handle.h"
#include "model/binding/binding.h"
#include "model/objects/context.h"
#include "model/objects/executable.h"
#include "model/objects/memory.h"
#include "model/objects/object.h"
#include "model/objects/snapshot.h"
#include "model/replay/replayer.h"
#include "model/replay/step.h"
#include "model/runtime/leaks.h"
#include "model/runtime/live_contexts.h"
#include "model/runtime/runtime.h"
#include "os/invariant.h"
#include "report/report.h"
#include "report/trace.h"
#include "state/context.h"
#include "state/fields.h"
#include "supervisor/admission.h"
#include "supervisor/connection.h"
#include "supervisor/connection_source.h"
#include "supervisor/fault.h"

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
  runtime_.policy().leave_worker();
  for (Resource* resource : runtime_.resources()) {
    if (auto* memory = dynamic_cast<Memory*>(resource)) memory->leave_worker(connection);
  }
  LiveContexts::instance().remove(runtime_);
  connection.redirect_output({});
  runtime_.scheduler().command_memory().clear();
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
  runtime_.policy().start_over(nullptr);
  move_to(Binding::Closed{});
}

Connection& WorkerLifecycle::connection() {
  if (binding_.is<Binding::Parked>()) unpark();
  if (!binding_.is<Binding::Live>()) throw Error(CL_OUT_OF_RESOURCES);
  binding_.note_use();
  return *binding_.connection();
}

std::shared_ptr<Connection> WorkerLifecycle::acquire(supervisor::Need need) {
  if (!binding_.is<Binding::Live>() &&
      LiveContexts::instance().keep_within_limit(runtime_) == LiveContexts::Parked::kLeaked)
    runtime_.mutex().defer(report_leaks_once);
  while (true) {
    try {
      return source_.acquire(runtime_.key(), need);
    } catch (const supervisor::NotAdmitted&) {
      throw;
    } catch (const Error& error) {
      // An exclusive-mode GPU refuses a second process in these ways too.
      const bool taken = error.code() == CL_DEVICE_NOT_AVAILABLE || error.code() == CL_INVALID_DEVICE;
      if (!make_room(taken ? CL_OUT_OF_RESOURCES : error.code())) throw;
    }
  }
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

  const LiveContexts::Parked parked = LiveContexts::instance().park_one_beside(runtime_);
  if (parked == LiveContexts::Parked::kLeaked ||
      (parked == LiveContexts::Parked::kNone && status != CL_OUT_OF_RESOURCES))
    runtime_.mutex().defer(report_leaks_once);
  if (parked == LiveContexts::Parked::kNone) return false;
  // A context that is being opened can take over the parked one's worker. One that has a worker needs the
  // memory.
  if (binding_.is<Binding::Live>()) source_.dismiss_idle(runtime_.key().library);
  return true;
}

std::string WorkerLifecycle::obstacle_to_parking() {
  if (!binding_.tied_because().empty()) return binding_.tied_because();
  return runtime_.is_idle() ? "" : "it has work in progress";
}

bool WorkerLifecycle::park() {
  if (!obstacle_to_parking().empty()) return false;
  const report::Span span("bulkhead", "park");
  std::shared_ptr<const state::Context> saved;
  try {
    for (Resource* resource : runtime_.resources()) {
      if (auto* executable = dynamic_cast<Executable*>(resource)) executable->save();
    }
    if (!binding_.tied_because().empty()) return false;
    saved = std::make_shared<const state::Context>(
        snapshot(runtime_, [this](std::size_t bytes) { return runtime_.policy().blob_for_parking(bytes); }));
  } catch (const std::exception&) {
    binding_.connection()->wake_service_thread();  // If that was a fault, the service thread handles it.
    return false;
  }
  move_to(Binding::Parked{saved});
  runtime_.policy().start_over(saved);
  return true;
}

// If this throws, the context is still parked and whole, and a later call may succeed.
void WorkerLifecycle::unpark() {
  constexpr int kMostAttempts = 4;
  const report::Span span("bulkhead", "unpark");
  const auto give_up = [this](const std::exception& error) {
    runtime_.report(
        {.what = error.what(), .outcome = "a parked context could not be brought back, and stays parked"});
    throw Error(CL_OUT_OF_RESOURCES);
  };
  for (int attempt = 1; const Binding::Parked* parked = binding_.parked(); ++attempt) {
    try {
      std::shared_ptr<Connection> fresh = acquire(supervisor::Need::kExistingContext);
      Replayer replayer(*fresh);
      replayer.restore(*parked->context);
      for (const state::Id id : parked->released) replayer.play(Released{id});
      replayer.finish();
      move_to(Binding::Live{std::move(fresh)});
    } catch (const supervisor::WorkerFailed& failed) {
      if (attempt >= kMostAttempts) give_up(failed);
    } catch (const Diverged& diverged) {
      give_up(diverged);
    } catch (const Error& error) {
      if (!make_room(error.code())) throw;
    }
  }
}

void WorkerLifecycle::handle_fault() {
  const report::Span span("bulkhead", "recovery");
  const supervisor::Fault fault = *binding_.connection()->fault();
  if (fault.cause == supervisor::cause::kAbandoned)
    return lose({.what = fault.describe(), .outcome = "the context is lost"});
  try {
    runtime_.policy().recover(fault);
  } catch (const std::exception& error) {
    lose({.what = fault.describe(), .outcome = std::string("the context is lost: ") + error.what()});
  }
}

void WorkerLifecycle::resume(std::shared_ptr<Connection> connection) {
  move_to(Binding::Live{std::move(connection)});
  runtime_.scheduler().dispatcher().rewind();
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
