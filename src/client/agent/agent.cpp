#include "client/agent/agent.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <chrono>
#include <exception>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <utility>

#include "base/os/mutex.h"
#include "base/os/thread.h"
#include "base/report/repeats.h"
#include "base/report/totals.h"
#include "base/settings/settings.h"
#include "client/agent/check_switch.h"
#include "client/agent/context_list.h"
#include "client/agent/live_objects.h"
#include "client/agent/program_suspension.h"
#include "client/agent/summary_sender.h"
#include "client/model/objects/context_lock.h"
#include "client/model/runtime/runtime.h"
#include "client/supervisor/placement.h"
#include "lease/job.h"
#include "protocol/control/channel.h"
#include "protocol/control/endpoint.h"
#include "protocol/control/messages.h"
#include "protocol/control/suspension.h"

namespace bulkhead::agent {
namespace {

// Answers `bulkhead status`, `cancel`, `suspend` and `resume` from inside the program, on its control socket.
class Agent {
 public:
  // It listens before it looks at its job. So a wrapper that suspends the job either finds it, or is waited
  // for.
  void start() {
    const os::MutexLock lock(starting_);
    if (has_started_) return;
    has_started_ = true;
    const std::optional<lease::Job> job = lease::Job::enclosing(settings::current());
    control::serve(control::Role::kProgram, job ? job->owner : 0,
                   [this](const control::Channel& channel, const control::Message& request) {
                     answer(channel, request);
                   });
    keep_sending_totals();
    keep_sending_live_objects();
    supervisor::Placement::instance().follow_job([] {});
  }

  ContextList& contexts() { return contexts_; }

 private:
  void answer(const control::Channel& channel, const control::Message& request) {
    if (request.kind == control::request::kStatus) {
      channel.send(control::answer::kDone, control::to_text(status()));
    } else if (request.kind == control::request::kCancel) {
      const std::set<std::string> kernels = cancel();
      channel.send(kernels.empty() ? control::answer::kUnchanged : control::answer::kDone,
                   fmt::to_string(fmt::join(kernels, ", ")));
    } else if (request.kind == control::request::kSetChecks) {
      if (const auto checks = control::parse_checks(request.text)) switch_checks(contexts_, *checks);
      report::start_afresh();
      channel.send(control::answer::kDone);
    } else if (request.kind == control::request::kSummary) {
      channel.send(control::answer::kDone, totals());
    } else if (request.kind == control::request::kStartAfresh) {
      report::start_afresh();
      channel.send(control::answer::kDone);
    } else {
      suspension_.answer(channel, request);
    }
  }

  control::Status status() {
    const std::set<std::string> holds = suspension_.holds();
    control::Status status{suspension_.state_name(), {holds.begin(), holds.end()}};
    contexts_.describe(status);
    status.objects = count_live_objects();
    return status;
  }

  // Empty if this process counts nothing.
  std::string totals() {
    constexpr std::chrono::milliseconds kPatience{200};
    if (!report::is_summing()) return "";
    for (const std::shared_ptr<model::Runtime>& context : contexts_.all()) {
      model::with_lock_if_soon(context, kPatience, [&] {
        const model::NoCallbacksHere scope(*context);
        context->take_in_completions();
      });
    }
    return control::to_text(control::TotalsOfProcess{.totals = report::totals_so_far()});
  }

  std::set<std::string> cancel() {
    std::set<std::string> kernels;
    for (const std::shared_ptr<model::Runtime>& context : contexts_.all()) {
      const model::ContextLock lock(context);
      const model::NoCallbacksHere scope(*context);
      for (std::string& kernel : context->cancel()) kernels.insert(std::move(kernel));
    }
    return kernels;
  }

  os::Mutex starting_;
  bool has_started_ GUARDED_BY(starting_) = false;
  ContextList contexts_;
  ProgramSuspension program_{contexts_};
  control::Suspension suspension_{program_};
};

}  // namespace

void start() try {
  os::per_process<Agent>().start();
} catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): a bad setting or no thread, which
                                   // discovery will tell.
}

void add(const std::shared_ptr<model::Runtime>& context) { os::per_process<Agent>().contexts().add(context); }

}  // namespace bulkhead::agent
