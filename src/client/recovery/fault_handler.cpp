#include "client/recovery/fault_handler.h"

#include <algorithm>
#include <chrono>
#include <iterator>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "base/os/mutex.h"
#include "base/report/kind.h"
#include "base/report/report.h"
#include "base/report/trace.h"
#include "base/settings/settings.h"
#include "client/model/base/handle.h"
#include "client/model/replay/replayer.h"
#include "client/model/runtime/failover.h"
#include "client/model/runtime/rerun.h"
#include "client/model/runtime/runtime.h"
#include "client/model/scheduling/command.h"
#include "client/recovery/journal.h"
#include "client/recovery/kernel_output.h"
#include "client/recovery/replay.h"
#include "client/recovery/retry_limit.h"
#include "client/supervisor/connection.h"
#include "client/supervisor/fault.h"
#include "client/supervisor/tenants.h"
#include "protocol/wire/fields.h"
#include "protocol/wire/notices.h"
#include "protocol/wire/operations.h"

namespace bulkhead::recovery {
namespace {

namespace cause = supervisor::cause;
using settings::OnFault;
using supervisor::Connection;
using supervisor::WorkerFailed;
using Finding = supervisor::Tenants::Finding;

// How long to wait for a failed worker to exit. Its device memory, and its turn on the driver, are free only
// then.
constexpr std::chrono::seconds kTimeToDie{2};

bool is_work(const model::Command* command) {
  return command->desc().transfer || !std::holds_alternative<wire::Marker>(command->desc().operation);
}

}  // namespace

FaultHandler::FaultHandler(model::Runtime& runtime, Journal& journal, RetryLimit& retries,
                           supervisor::Fault fault)
    : runtime_(runtime),
      journal_(journal),
      retries_(retries),
      fault_(std::move(fault)),
      in_flight_(runtime.scheduler().graph().in_flight()),
      worker_(runtime.binding().connection()->worker().shared_from_this()),
      tenant_(runtime.binding().connection()->tenant()),
      devices_(runtime.binding().connection()->devices()),
      has_other_suspect_(worker_->tenants().has_other_suspect(tenant_)),
      was_idle_(runtime.calls().workload().builds.empty() && std::ranges::none_of(in_flight_, is_work)) {
  std::copy_if(in_flight_.begin(), in_flight_.end(), std::back_inserter(launches_),
               [](const model::Command* command) { return bool(command->desc().kernel); });
  // A compiler may crash on a thread of its own, or too badly to leave a crash note. So if a single build was
  // all that was running, that build gets the blame.
  const bool crashed = fault_.cause == cause::kCrashed || fault_.cause == cause::kExited;
  if (crashed && !fault_.in_driver_call && !has_other_suspect_ && in_flight_.empty() &&
      runtime_.calls().build_called(fault_.build) == nullptr)
    fault_.build = runtime_.calls().only_build();
  if (runtime_.calls().build_called(fault_.build) == nullptr && fault_.cause != cause::kBuildTimeout)
    fault_.build = wire::CallId::kNone;
  report_.kind = fault_.cause.kind;
  report_.what = fault_.describe();
  report_.signal = fault_.signal_name();
  if (fault_.cause.has_status) report_.code = fault_.code;
}

void FaultHandler::run() {
  try {
    if (runtime_.calls().build_called(fault_.build) != nullptr) {
      blame_build();
    } else if (!fault_.is_external() && leave_failed_device(model::Leave::kIfProbeFails)) {
      resume(report::Kind::kRecovered, "the context was replayed on that device, and the program goes on");
    } else if (is_a_launch_suspect()) {
      find_blame_among_launches();
    } else if (fault_.cause == cause::kTimeout && !has_other_suspect_ && !in_flight_.empty()) {
      lose({});
    } else {
      count_retry(another_context_is_guilty() ? supervisor::Fault{cause::kNeighbour, 0, report_.what}
                                              : fault_);
      resume(report::Kind::kRecovered, "the context was replayed on a new worker, and the program goes on");
    }
  } catch (const Unrecoverable& unrecoverable) {
    lose(unrecoverable.what());
  }
}

// A failed device fails its launches too, so the device is probed before any launch is blamed.
bool FaultHandler::leave_failed_device(model::Leave leave) {
  if (!settings::current().failover) return false;
  worker_->exit()->await(kTimeToDie);
  const model::Failover failover = model::fail_over(runtime_.key(), devices_, leave);
  if (failover.result == model::Failover::Result::kNoSpare) throw Unrecoverable(failover.what);
  if (failover.result == model::Failover::Result::kNotNeeded) return false;
  report_.what += "; " + failover.what;
  return true;
}

bool FaultHandler::is_a_launch_suspect() const { return !launches_.empty() && !fault_.is_external(); }

void FaultHandler::count_retry(const supervisor::Fault& fault) {
  if (retries_.allow(fault, journal_.progress())) return;
  if (settings::current().failover && !fault.is_external() && retries_.allow_move() &&
      leave_failed_device(model::Leave::kRegardless))
    return;
  throw Unrecoverable(std::to_string(retries_.count()) +
                      " faults came in a row with no progress, the last because " + fault.describe());
}

void FaultHandler::blame_build() {
  runtime_.observer().faulted(runtime_.calls().build_called(fault_.build)->recipe, report_);
  runtime_.calls().blame_build(fault_.build, report_.what);
  resume(report_.kind, "the build failed; the context and its data are intact");
}

void FaultHandler::name_suspects() {
  std::vector<std::string> names;
  for (const model::Command* launch : launches_) {
    const std::string& name = launch->desc().kernel->name();
    if (std::find(names.begin(), names.end(), name) == names.end()) names.push_back(name);
  }
  if (names.size() == 1 && !has_other_suspect_ && fault_.cause != cause::kTimeout) {
    report_.kernel = names.front();
  } else {
    report_.candidates = std::move(names);
  }
}

// The command that is to blame, if that is clear without a replay. Otherwise null.
const model::Command* FaultHandler::sole_suspect() const {
  const model::Command* const named = runtime_.scheduler().graph().command_with(fault_.guilty);
  if (fault_.cause == cause::kCancelled || fault_.cause == cause::kOverran) return named;
  if (has_other_suspect_ || fault_.in_driver_call) return nullptr;
  if (fault_.cause == cause::kTimeout) return named;
  const bool gets_another_try =
      settings::current().on_fault == OnFault::kRetry && journal_.obstacle_to_replay().empty();
  return launches_.size() == 1 && !gets_another_try ? launches_.front() : nullptr;
}

void FaultHandler::find_blame_among_launches() {
  const model::Command* guilty = sole_suspect();
  if (guilty != nullptr && !guilty->desc().kernel) return lose({});
  if (guilty == nullptr) {
    if (!fault_.in_driver_call) name_suspects();
    guilty = find_faulting_launch();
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
  count_retry(is_bystander ? supervisor::Fault{cause::kNeighbour, 0, report_.what} : fault_);
  resume(report::Kind::kRecovered, outcome);
}

void FaultHandler::blame(const model::Command& guilty) {
  worker_->tenants().publish(tenant_, Finding::kGuilty);
  await_other_contexts();
  report_.kernel = guilty.desc().kernel->name();
  report_.stack = guilty.desc().stack.frames();
  report_.candidates.clear();
  // Drivers do not say which of the launches in flight is running.
  if (fault_.cause == cause::kCancelled) name_suspects();
  if (!report_.candidates.empty()) report_.kernel.clear();
  if (fault_.cause.has_status)
    report_.what += "; " + std::to_string(fault_.code) + " here follows a kernel fault";
  explain(guilty);
  const OnFault policy = settings::current().on_fault;
  if (policy != OnFault::kSkip) return lose(policy == OnFault::kLose ? "" : journal_.obstacle_to_replay());
  runtime_.scheduler().fail_from(guilty, CL_OUT_OF_RESOURCES);
  resume(report_.kind,
         "the launch was skipped: commands fail until a wait has returned the error, and then the "
         "context goes on as it was before the launch");
}

// The worker's other contexts may be trying their launches again, which can bring the next worker down too.
void FaultHandler::await_other_contexts() { another_context_is_guilty(); }

bool FaultHandler::another_context_is_guilty() {
  worker_->tenants().publish(tenant_, Finding::kNotShownGuilty);
  return worker_->tenants().await_other_guilty(tenant_);
}

void FaultHandler::explain(const model::Command& guilty) {
  model::Rerun rerun = new_rerun();
  runtime_.observer().faulted(guilty, rerun, report_);
  if (!report_.advice.empty() && !journal_.advice().empty()) report_.advice += "; " + journal_.advice();
}

const model::Command* FaultHandler::find_faulting_launch() {
  const os::MutexLock one_at_a_time(worker_->tenants().retry_mutex());
  model::Rerun rerun = new_rerun();
  while (true) {
    const model::Command* running = nullptr;
    try {
      for (const model::Command* command : rerun.commands()) {
        running = command;
        rerun.run_to(*command);
        rerun.connection().findings().clear();
        rerun.run_alone(*command);
        // Whether a stray write crashes depends on what lies beside its buffer, which differs on each worker.
        const auto proves_guilt = [this](const wire::Finding& each) {
          return runtime_.observer().proves_guilt(each);
        };
        if (command->desc().kernel && std::ranges::any_of(rerun.connection().findings(), proves_guilt))
          return command;
      }
      return nullptr;
    } catch (const WorkerFailed& failed) {
      const bool timed_out = failed.fault().cause == cause::kTimeout;
      if (timed_out && (fault_.cause != cause::kTimeout || !running->desc().kernel))
        throw Unrecoverable("a command did not end on replay");
      rerun.connection().worker().exit()->await(kTimeToDie);
      if (!failed.fault().is_external() && running->desc().kernel) return running;
      count_retry(failed.fault());
    } catch (const model::Error& error) {
      throw Unrecoverable(std::string("replay failed: ") + error.what());
    }
  }
}

model::Rerun FaultHandler::new_rerun() {
  return {runtime_, [this] { return with_retries([this] { return journal_.replay_beside(); }); }};
}

std::shared_ptr<Connection> FaultHandler::replay_faithfully() {
  std::shared_ptr<Connection> connection = runtime_.lifecycle().acquire_for_replay();
  KernelOutput& output = journal_.output();
  connection->redirect_output(
      [&output](const wire::Printed& printed) { output.take_replayed(printed.text); });
  divergence_ =
      Replay(journal_.history(), *connection, &output).faithfully(settings::current().on_divergence);
  connection->driver_messages().clear();
  connection->findings().clear();
  return connection;
}

std::shared_ptr<Connection> FaultHandler::with_retries(const model::Rerun::Source& replay) {
  if (const std::string obstacle = journal_.obstacle_to_replay(); !obstacle.empty())
    throw Unrecoverable(obstacle);
  const report::Span span("bulkhead", "replay");
  worker_->exit()->await(kTimeToDie);
  while (true) {
    try {
      return replay();
    } catch (const WorkerFailed& failed) {
      count_retry(failed.fault());
    } catch (const ReadDiffered& differed) {
      report_.advice +=
          std::string(report_.advice.empty() ? "" : "; ") +
          "if the program's results may vary between runs, --on-divergence accept goes on with "
          "those of the replay; if they should not, --check=all looks for a race or an unset value";
      throw Unrecoverable(differed.what());
    } catch (const model::Diverged& diverged) {
      throw Unrecoverable(diverged.what());
    } catch (const model::Error& error) {
      if (!runtime_.make_room(error.code()))
        throw Unrecoverable("replay failed with error " + std::to_string(error.code()));
    }
  }
}

void FaultHandler::resume(report::Kind kind, const std::string& outcome) {
  await_other_contexts();
  runtime_.lifecycle().resume(with_retries([this] { return replay_faithfully(); }));
  if (was_idle_) retries_.forgive_kills();
  report_.kind = kind;
  report_.outcome = outcome + (divergence_.empty() ? "" : "; " + divergence_);
  runtime_.report(report_);
}

void FaultHandler::lose(const std::string& because) {
  report_.outcome = "the context is lost" + (because.empty() ? "" : ": " + because) +
                    "; its calls now return CL_OUT_OF_RESOURCES, and other contexts go on";
  if (!because.empty() && report_.advice.empty()) report_.advice = journal_.advice();
  runtime_.lifecycle().lose(report_);
}

}  // namespace bulkhead::recovery
