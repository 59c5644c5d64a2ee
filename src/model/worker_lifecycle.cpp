// How a compartment gets, gives up and loses its worker.
#include "drivers/traits.h"
#include "model/context.h"
#include "model/executable.h"
#include "model/leaks.h"
#include "model/live_contexts.h"
#include "model/memory.h"

namespace bulkhead::model {

using supervisor::Link;
using supervisor::Pool;

void Compartment::open(std::unique_ptr<RecoveryPolicy> policy) {
  policy_ = std::move(policy);
  try {
    adopt(acquire_link(supervisor::Need::kNew));
  } catch (const supervisor::WorkerFailed& failed) {
    report(
        {.what = failed.what(), .outcome = "clCreateContext failed", .signal = failed.fault().signal_name()});
    throw Error(CL_OUT_OF_RESOURCES);
  }
}

std::shared_ptr<Link> Compartment::acquire_link(supervisor::Need need) {
  if (!link_ && LiveContexts::instance().keep_within_limit(*this) == LiveContexts::Parked::kLeaked)
    defer(report_leaks_once);
  while (true) {
    try {
      return Pool::instance().acquire(key_, need);
    } catch (const supervisor::NotAdmitted&) {
      throw;
    } catch (const Error& error) {
      // An exclusive-mode GPU refuses a second process in these ways too.
      const bool taken = error.code() == CL_DEVICE_NOT_AVAILABLE || error.code() == CL_INVALID_DEVICE;
      if (!make_room(taken ? CL_OUT_OF_RESOURCES : error.code())) throw;
    }
  }
}

bool Compartment::make_room(cl_int status) {
  if (status != CL_MEM_OBJECT_ALLOCATION_FAILURE && status != CL_OUT_OF_RESOURCES &&
      status != CL_OUT_OF_HOST_MEMORY) {
    return false;
  }
  if (lost_) return false;
  if (Pool::instance().dismiss_idle(key_.library)) return true;
  const LiveContexts::Parked parked = LiveContexts::instance().park_one_beside(*this);
  if (parked == LiveContexts::Parked::kLeaked ||
      (parked == LiveContexts::Parked::kNone && status != CL_OUT_OF_RESOURCES)) {
    defer(report_leaks_once);
  }
  if (parked == LiveContexts::Parked::kNone) return false;
  // A context that is being opened can take over the worker. One that has a worker needs the memory.
  if (link_) Pool::instance().dismiss_idle(key_.library);
  return true;
}

void Compartment::adopt(std::shared_ptr<Link> link) {
  drop_link();
  link_ = std::move(link);
  ++links_so_far_;
  attention_ = {};
  watchdog_ = {};
  last_used_ = os::Clock::now();
  if (!profile_.has(drivers::kUsesHostCores)) link_->spin_longer();
  link_->listen(weak_from_this());
  link_->redirect_output([this](const wire::Printed& printed) { policy_->note_output(printed); });
  if (!link_->worker().is_usable()) link_->wake_service_thread();
  LiveContexts::instance().add(shared_from_this());
}

std::shared_ptr<Link> Compartment::drop_link() {
  announce();
  if (!link_) return nullptr;
  for (Resource* resource : resources_) {
    if (auto* memory = dynamic_cast<Memory*>(resource)) memory->leave_worker(*link_);
  }
  LiveContexts::instance().remove(*this);
  link_->redirect_output({});
  scheduler_.command_memory().clear();
  return std::exchange(link_, nullptr);
}

void Compartment::vacate() {
  context_ = nullptr;
  parked_.reset();
  policy_.reset();
  give_up_worker();
}

void Compartment::give_up_worker() {
  std::shared_ptr<Link> link = drop_link();
  if (link && worker_is_reusable_) Pool::instance().recycle(std::move(link), key_);
}

Link& Compartment::link() {
  if (parked_) unpark();
  if (lost_) throw Error(CL_OUT_OF_RESOURCES);
  last_used_.store(os::Clock::now(), std::memory_order_relaxed);
  return *link_;
}

void Compartment::tie_to_worker(const std::string& because) {
  if (tied_because_.empty()) tied_because_ = because;
  keep_worker_from_reuse();  // What ties the context to it may outlive the context in the driver.
}

std::string Compartment::obstacle_to_parking() {
  if (!tied_because_.empty()) return tied_because_;
  // A recovery here would run under the lock of another context, which it may have to wait for.
  pump(Effort::kLight, false);
  if (!link_ || link_->fault() || has_work() || unlocked_ != 0 || scheduler_.has_unfinished())
    return "it has work in progress";
  return {};
}

void Compartment::save_programs() {
  for (Resource* resource : resources_) {
    if (auto* executable = dynamic_cast<Executable*>(resource)) executable->save();
  }
}

bool Compartment::park() {
  if (!obstacle_to_parking().empty()) return false;
  const report::Span span("bulkhead", "park");
  try {
    save_programs();
    if (!tied_because_.empty()) return false;
    parked_ = std::make_shared<const Script>(
        snapshot(*this, [this](std::size_t bytes) { return policy_->new_blob(bytes); }));
  } catch (const std::exception&) {
    link_->wake_service_thread();  // If that was a fault, the link's thread sees to it.
    return false;
  }
  give_up_worker();
  policy_->start_over(parked_);
  return true;
}

// If this throws, the context is still parked and whole, and a later call may have more luck.
void Compartment::unpark() {
  constexpr int kMostAttempts = 4;
  const report::Span span("bulkhead", "unpark");
  for (int attempt = 1; parked_; ++attempt) {
    try {
      std::shared_ptr<Link> fresh = acquire_link(supervisor::Need::kExistingContext);
      Replayer replayer(*fresh);
      replayer.play(*parked_);
      for (const wire::Id id : released_while_parked_) replayer.play(wire::Release{id});
      replayer.finish();
      released_while_parked_.clear();
      parked_.reset();
      ++times_unparked_;
      adopt(std::move(fresh));
    } catch (const supervisor::WorkerFailed& failed) {
      if (attempt < kMostAttempts) continue;
      report(
          {.what = failed.what(), .outcome = "a parked context could not be brought back, and stays parked"});
      throw Error(CL_OUT_OF_RESOURCES);
    } catch (const Diverged& diverged) {
      report({.what = diverged.what(),
              .outcome = "a parked context could not be brought back, and stays parked"});
      throw Error(CL_OUT_OF_RESOURCES);
    } catch (const Error& error) {
      if (!make_room(error.code())) throw;
    }
  }
}

void Compartment::handle_fault() {
  const report::Span span("bulkhead", "recovery");
  const supervisor::Fault fault = *link_->fault();
  if (fault.cause == supervisor::cause::kAbandoned) {
    return lose({.what = fault.describe(), .outcome = "the context is lost"});
  }
  try {
    policy_->recover(fault);
  } catch (const std::exception& error) {
    lose({.what = fault.describe(), .outcome = std::string("the context is lost: ") + error.what()});
  }
}

void Compartment::resume(std::shared_ptr<Link> link) {
  adopt(std::move(link));
  scheduler_.rewind();
}

void Compartment::lose(report::Report report) {
  if (std::exchange(lost_, true)) return;
  if (link_) link_->worker().kill();
  drop_link();
  parked_.reset();
  policy_->start_over(nullptr);
  try {
    context_->notify(report.what);
    this->report(std::move(report));
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): those who wait matter more.
  }
  scheduler_.fail_all(CL_OUT_OF_RESOURCES);
}

void Compartment::report(report::Report report) {
  for (const auto& device : devices_) report.device += (report.device.empty() ? "" : ", ") + device->name();
  report::publish(report);
  last_report_ = std::move(report);
}

}  // namespace bulkhead::model
