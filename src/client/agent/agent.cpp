#include "client/agent/agent.h"

#include <exception>
#include <memory>
#include <optional>
#include <set>
#include <string>

#include "base/os/mutex.h"
#include "base/os/thread.h"
#include "base/settings/settings.h"
#include "client/agent/context_list.h"
#include "client/agent/program_suspension.h"
#include "client/agent/summary_sender.h"
#include "client/model/runtime/runtime.h"
#include "client/supervisor/placement.h"
#include "lease/job.h"
#include "protocol/control/channel.h"
#include "protocol/control/endpoint.h"
#include "protocol/control/messages.h"
#include "protocol/control/suspension.h"

namespace bulkhead::agent {
namespace {

// Answers `bulkhead status`, `suspend` and `resume` from inside the program, on its control socket.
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
    supervisor::Placement::instance().follow_job([] {});
  }

  ContextList& contexts() { return contexts_; }

 private:
  void answer(const control::Channel& channel, const control::Message& request) {
    if (request.kind != control::request::kStatus) return suspension_.answer(channel, request);
    const std::set<std::string> holds = suspension_.holds();
    control::Status status{suspension_.state_name(), {holds.begin(), holds.end()}};
    contexts_.describe(status);
    channel.send(control::answer::kDone, control::to_text(status));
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
