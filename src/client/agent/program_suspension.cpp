#include "client/agent/program_suspension.h"

#include <fmt/format.h>

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <set>
#include <stdexcept>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "base/report/report.h"
#include "base/settings/settings.h"
#include "client/model/binding/binding.h"
#include "client/model/objects/context_lock.h"
#include "client/model/objects/memory.h"
#include "client/model/objects/object.h"
#include "client/model/runtime/live_contexts.h"
#include "client/model/runtime/runtime.h"
#include "client/model/runtime/worker_lifecycle.h"
#include "client/supervisor/admission.h"
#include "client/supervisor/fault.h"
#include "client/supervisor/placement.h"
#include "client/supervisor/pool.h"
#include "client/supervisor/worker_gate.h"
#include "protocol/control/progress.h"
#include "protocol/wire/requests.h"

namespace bulkhead::agent {
namespace {

constexpr std::chrono::milliseconds kTimeForLock{50};
constexpr std::chrono::milliseconds kDrainInterval{2};

// Tells of the bytes that have been copied, out of those in the objects that `counts`.
model::WorkerLifecycle::OnPart teller_for(const model::Runtime& context,
                                          bool (model::Memory::*counts)() const, const std::string& doing,
                                          const control::Progress& progress) {
  std::uint64_t total = 0;
  for (const model::Resource* resource : context.resources()) {
    const auto* memory = dynamic_cast<const model::Memory*>(resource);
    if (memory != nullptr && (memory->*counts)()) total += memory->size();
  }
  return [&progress, doing, total, done = std::uint64_t{0}](std::size_t bytes) mutable {
    done += bytes;
    progress.tell(fmt::format("{} {} of {}", doing, settings::size_text(done), settings::size_text(total)));
  };
}

std::runtime_error refusal(std::uint64_t context, const char* verb, const std::string& because) {
  return std::runtime_error(fmt::format("context {} cannot be {}, because {}", context, verb, because));
}

}  // namespace

void ProgramSuspension::check(const control::Progress& /*progress*/) {
  for (const Context& context : model::LiveContexts::instance().all()) {
    std::string obstacle;
    model::with_lock_if_soon(context, kTimeForLock, [&] {
      if (!context->binding().is<model::Binding::Live>()) return;
      obstacle = context->binding().tied_because();
      if (obstacle.empty()) obstacle = context->policy().obstacle_to_saving();
    });
    if (!obstacle.empty()) throw refusal(contexts_.number_of(*context), "saved", obstacle);
  }
}

// A lock is only ever tried: its holder may have found the context parked, and be waiting at the gate.
bool ProgramSuspension::drain(const std::vector<Context>& live) {
  bool are_drained = true;
  for (const Context& context : live) {
    bool is_drained = false;
    model::with_lock_if_soon(context, kTimeForLock, [&] {
      if (!context->binding().is<model::Binding::Live>()) return;
      const model::NoCallbacksHere scope(*context);
      held_.insert(context);
      context->lifecycle().hold();
      is_drained = context->lifecycle().is_drained();
    });
    are_drained &= is_drained;
  }
  return are_drained;
}

void ProgramSuspension::save(model::Runtime& context, const control::Progress& progress) try {
  const model::NoCallbacksHere scope(context);
  if (!context.lifecycle().is_drained()) return;
  const auto tell = teller_for(context, &model::Memory::has_unsaved_contents, "saving", progress);
  context.lifecycle().suspend([&](std::size_t bytes) {
    progress.check_cancelled();
    tell(bytes);
  });
} catch (const supervisor::WorkerFailed&) {  // NOLINT(bugprone-empty-catch): it is drained again, after its
                                             // recovery.
} catch (const control::Cancelled&) {
  throw;
} catch (const std::exception& error) {
  throw refusal(contexts_.number_of(context), "saved", error.what());
}

void ProgramSuspension::suspend(const control::Progress& progress) {
  supervisor::WorkerGate& gate = supervisor::WorkerGate::instance();
  gate.close();
  for (;; std::this_thread::sleep_for(kDrainInterval)) {
    progress.check_cancelled();
    // In this order, since a pass leads to a worker, and a worker to a live context.
    const bool is_starting = gate.has_passes_out();
    const std::vector<Context> live = model::LiveContexts::instance().all();
    if (live.empty()) {
      if (supervisor::Pool::instance().drop_all_idle() && !is_starting) return;
      progress.tell(is_starting ? "waiting for a new context to get its device"
                                : "waiting for the workers to end");
    } else if (!drain(live)) {
      progress.tell("waiting for running commands to end");
    } else {
      for (const Context& context : live)
        model::with_lock_if_soon(context, kTimeForLock, [&] { save(*context, progress); });
    }
  }
}

std::vector<supervisor::Reservation> ProgramSuspension::wait_for_devices(const control::Progress& progress) {
  supervisor::Placement& placement = supervisor::Placement::instance();
  const auto check_cancelled = [&] { progress.check_cancelled(); };
  placement.follow_job(check_cancelled);
  // After a suspension that stopped halfway, the process still has its devices.
  if (!settings::current().job.empty() || !model::LiveContexts::instance().all().empty()) return {};
  std::set<supervisor::RootDevice> handles;
  for (const Context& context : held_) {
    for (const wire::DevicePath& path : context->key().context.devices)
      handles.insert({context->key().library, path.platform, path.device});
  }
  return placement.choose_afresh(
      handles,
      {.waiting = [&](const std::string& obstacle) { progress.tell(control::kWaitingForDevice + obstacle); },
       .check_cancelled = check_cancelled});
}

void ProgramSuspension::resume(const control::Progress& progress) {
  std::erase_if(held_, [](const Context& context) {
    const model::ContextLock lock(context);
    const bool is_gone = !context->has_context() || context->is_lost();
    if (is_gone) context->lifecycle().let_go();
    return is_gone;
  });
  const std::vector<supervisor::Reservation> reservations = wait_for_devices(progress);
  for (const Context& context : held_) {
    const model::ContextLock lock(context);
    const model::NoCallbacksHere scope(*context);
    try {
      context->lifecycle().restore(
          teller_for(*context, &model::Memory::has_own_contents, "restoring", progress));
    } catch (const supervisor::Error& error) {
      throw refusal(
          contexts_.number_of(*context), "restored",
          fmt::format("the driver returned {} ({})", report::status_name(error.code()), error.code()));
    }
  }
  // Nothing runs until all are back, so that a failure above leaves the program as it was.
  supervisor::WorkerGate::instance().open();
  for (const Context& context : std::exchange(held_, {})) {
    const model::ContextLock lock(context);
    context->lifecycle().let_go();
  }
}

}  // namespace bulkhead::agent
