#include "recovery/inquest.h"

#include <algorithm>

#include "model/compartment.h"
#include "recovery/capture.h"

namespace bulkhead::recovery {
namespace {

using Cause = supervisor::Fault::Cause;
using settings::OnFault;
using supervisor::Broken;
using supervisor::Link;
using Finding = supervisor::Tenants::Finding;

// A crash that repeats will go on repeating. Kills from outside are independent, so more are forgiven.
constexpr int kMostCrashesInARow = 3;
constexpr int kMostKillsInARow = 20;

// The dead worker's device memory, and its turn on the driver, are free only once it has gone.
constexpr std::chrono::seconds kTimeToDie{2};
constexpr std::chrono::seconds kSlackForReplay{10};

}  // namespace

bool Strikes::allow(const supervisor::Fault& fault, std::uint64_t progress) {
  if (std::exchange(progress_, progress) != progress) kills_ = others_ = 0;
  return fault.is_external() ? ++kills_ <= kMostKillsInARow : ++others_ <= kMostCrashesInARow;
}

Inquest::Inquest(model::Compartment& home, Journal& journal, Strikes& strikes, supervisor::Fault fault)
    : home_(home),
      journal_(journal),
      strikes_(strikes),
      fault_(std::move(fault)),
      in_flight_(home.scheduler().in_flight()),
      worker_(home.link_if_live()->worker().shared_from_this()),
      tenant_(home.link_if_live()->tenant()),
      has_rival_(worker_->tenants().has_rival(tenant_)) {
  std::copy_if(in_flight_.begin(), in_flight_.end(), std::back_inserter(launches_),
               [](const model::Command* command) { return bool(command->order().kernel); });
  // A compiler may crash on a thread of its own, or too hard to leave a note.
  const bool crashed = fault_.cause == Cause::kCrashed || fault_.cause == Cause::kExited;
  if (crashed && !fault_.in_driver_call && !has_rival_ && in_flight_.empty() &&
      home_.build_called(fault_.build) == nullptr)
    fault_.build = home_.only_build();
  if (home_.build_called(fault_.build) == nullptr && fault_.cause != Cause::kBuildTimeout)
    fault_.build = wire::CallId::kNone;
  const bool late = fault_.cause == Cause::kTimeout || fault_.cause == Cause::kBuildTimeout ||
                    fault_.cause == Cause::kSilent;
  report_.kind = late ? report::Kind::kTimeout : report::Kind::kFault;
  report_.what = fault_.describe();
  report_.signal = fault_.signal_name();
  if (fault_.cause == Cause::kPoisoned) report_.code = fault_.code;
}

void Inquest::hold() {
  try {
    if (home_.build_called(fault_.build) != nullptr) {
      blame_build();
    } else if (is_a_launch_suspect()) {
      judge_launches();
    } else if (fault_.cause == Cause::kTimeout && !has_rival_ && !in_flight_.empty()) {
      lose({});
    } else {
      strike(another_context_is_guilty() ? supervisor::Fault{Cause::kNeighbour, 0, report_.what} : fault_);
      resume(report::Kind::kRecovered, "the context was replayed on a new worker, and the program goes on");
    }
  } catch (const Hopeless& hopeless) {
    lose(hopeless.what());
  }
}

bool Inquest::is_a_launch_suspect() const { return !launches_.empty() && !fault_.is_external(); }

void Inquest::strike(const supervisor::Fault& fault) {
  if (strikes_.allow(fault, journal_.progress())) return;
  throw Hopeless(std::to_string(strikes_.count()) +
                 " faults came in a row with no progress, the last because " + fault.describe());
}

void Inquest::blame_build() {
  capture_build(home_, home_.build_called(fault_.build)->recipe, report_);
  home_.blame_build(fault_.build, report_.what);
  resume(report_.kind, "the build failed; the context and its data are intact");
}

void Inquest::name_suspects() {
  std::vector<std::string> names;
  for (const model::Command* launch : launches_) {
    const std::string& name = launch->order().kernel->name();
    if (std::find(names.begin(), names.end(), name) == names.end()) names.push_back(name);
  }
  if (names.size() == 1 && !has_rival_ && fault_.cause != Cause::kTimeout) {
    report_.kernel = names.front();
  } else {
    report_.candidates = std::move(names);
  }
}

// The command that is to blame without a replay to show it, if there is one.
const model::Command* Inquest::sole_suspect() const {
  if (has_rival_ || fault_.in_driver_call) return nullptr;
  if (fault_.cause == Cause::kTimeout) return home_.scheduler().command_with(fault_.overdue);
  const bool gets_another_try =
      settings::current().on_fault == OnFault::kRetry && journal_.obstacle().empty();
  return launches_.size() == 1 && !gets_another_try ? launches_.front() : nullptr;
}

void Inquest::judge_launches() {
  const model::Command* guilty = sole_suspect();
  if (guilty != nullptr && !guilty->order().kernel) return lose({});
  if (guilty == nullptr) {
    if (!fault_.in_driver_call) name_suspects();
    guilty = hunt();
  }
  if (guilty != nullptr) return blame(*guilty);

  const char* outcome = "the launch passed when it was tried again, and the program goes on";
  const bool is_bystander = another_context_is_guilty();
  if (is_bystander || fault_.in_driver_call) {
    report_.kernel.clear();
    report_.candidates.clear();
    outcome = is_bystander
                  ? "the cause was another context on the same worker; this one was replayed, and goes on"
                  : "the context was replayed on a new worker, and the program goes on";
  } else if (settings::current().on_fault != OnFault::kRetry) {
    return lose("the fault did not repeat on replay, which clears no launch");
  }
  strike(is_bystander ? supervisor::Fault{Cause::kNeighbour, 0, report_.what} : fault_);
  resume(report::Kind::kRecovered, outcome);
}

void Inquest::blame(const model::Command& guilty) {
  worker_->tenants().publish(tenant_, Finding::kGuilty);
  await_other_contexts();
  report_.kernel = guilty.order().kernel->name();
  report_.candidates.clear();
  if (fault_.cause == Cause::kPoisoned)
    report_.what += "; " + std::to_string(fault_.code) + " here follows a kernel fault";
  capture(guilty);
  const OnFault policy = settings::current().on_fault;
  if (policy != OnFault::kSkip) return lose(policy == OnFault::kLose ? "" : journal_.obstacle());
  home_.scheduler().fail_from(guilty, CL_OUT_OF_RESOURCES);
  resume(report_.kind,
         "the launch was skipped: commands fail until a wait has returned the error, and then the "
         "context goes on as it was before the launch");
}

// They may be trying their launches again, which can bring the next worker down too.
void Inquest::await_other_contexts() { another_context_is_guilty(); }

bool Inquest::another_context_is_guilty() {
  worker_->tenants().publish(tenant_, Finding::kNotShownGuilty);
  return worker_->tenants().await_guilty_rival(tenant_);
}

void Inquest::capture(const model::Command& guilty) {
  capture_launch(
      home_, [&]() -> const model::Command& { return guilty; }, [this] { return replay(); }, report_);
  if (!report_.advice.empty() && !journal_.advice().empty()) report_.advice += "; " + journal_.advice();
}

const model::Command* Inquest::hunt() {
  const auto turn = worker_->tenants().take_turn();
  while (true) {
    std::shared_ptr<Link> link = replay();
    // A launch that the fault kept from running might never end.
    model::Player player(*link, settings::current().timeout.value_or(2 * journal_.age() + kSlackForReplay));
    const model::Command* running = nullptr;
    try {
      for (const model::Command* command : in_flight_) {
        running = command;
        if (const std::optional<model::Step> step = command->as_step()) player.play(*step);
        player.settle();
      }
      return nullptr;
    } catch (const Broken& broken) {
      const bool timed_out = broken.fault().cause == Cause::kTimeout;
      if (timed_out && (fault_.cause != Cause::kTimeout || !running->order().kernel))
        throw Hopeless("a command did not end on replay");
      link->worker().fate()->await(kTimeToDie);
      if (!broken.fault().is_external() && running->order().kernel) return running;
      strike(broken.fault());
    } catch (const model::Error& error) {
      throw Hopeless(std::string("replay failed: ") + error.what());
    }
  }
}

std::shared_ptr<Link> Inquest::replay() {
  if (const std::string obstacle = journal_.obstacle(); !obstacle.empty()) throw Hopeless(obstacle);
  const report::Span span("bulkhead", "replay");
  worker_->fate()->await(kTimeToDie);
  while (true) {
    try {
      std::shared_ptr<Link> link = home_.acquire_link(supervisor::Arrival::kReplay);
      KernelOutput& output = journal_.output();
      output.begin_replay();
      link->redirect_output([&output](const wire::Printed& printed) { output.take_replayed(printed.text); });
      model::Player player(*link, settings::current().timeout);
      journal_.replay(player);
      player.finish();
      link->driver_messages().clear();
      link->overflows().clear();
      return link;
    } catch (const Broken& broken) {
      strike(broken.fault());
    } catch (const model::Diverged& diverged) {
      throw Hopeless(diverged.what());
    } catch (const model::Error& error) {
      if (!home_.make_room(error.code()))
        throw Hopeless("replay failed with error " + std::to_string(error.code()));
    }
  }
}

void Inquest::resume(report::Kind kind, const std::string& outcome) {
  await_other_contexts();
  home_.resume(replay());
  report_.kind = kind;
  report_.outcome = outcome;
  home_.report(report_);
}

void Inquest::lose(const std::string& because) {
  report_.outcome = "the context is lost" + (because.empty() ? "" : ": " + because) +
                    "; its calls now return CL_OUT_OF_RESOURCES, and other contexts go on";
  if (!because.empty() && report_.advice.empty()) report_.advice = journal_.advice();
  home_.lose(report_);
}

}  // namespace bulkhead::recovery
