#include "client/inspection/inspector.h"

#include <CL/cl.h>

#include <memory>
#include <optional>
#include <utility>

#include "base/drivers/traits.h"
#include "base/report/coverage.h"
#include "base/report/host_stack.h"
#include "base/report/report.h"
#include "base/settings/settings.h"
#include "base/state/byte_ranges.h"
#include "base/state/fields.h"
#include "base/state/recipe.h"
#include "client/inspection/capture.h"
#include "client/inspection/fault_trace.h"
#include "client/inspection/finding_reporter.h"
#include "client/inspection/launch_counts.h"
#include "client/inspection/leaks.h"
#include "client/inspection/sync_check.h"
#include "client/model/objects/memory.h"
#include "client/model/objects/queue.h"
#include "client/model/runtime/rerun.h"
#include "client/model/runtime/runtime.h"
#include "client/model/scheduling/command.h"
#include "client/model/scheduling/event.h"
#include "client/model/scheduling/observer.h"
#include "client/model/scheduling/transfer.h"
#include "client/supervisor/connection.h"
#include "protocol/wire/notices.h"
#include "protocol/wire/operations.h"
#include "protocol/wire/requests.h"

namespace bulkhead::inspection {
namespace {

// The bytes that the command shows to the program, for --check=init to test. Nothing if they are not to be
// tested.
std::optional<wire::HostRead> host_read_of(const model::CommandDesc& desc) {
  const model::Transfer* const transfer = desc.transfer.get();
  if (transfer == nullptr || !transfer->to_host() || desc.reads.empty()) return std::nullopt;
  const model::Memory& memory = *desc.reads.front();
  // Unwritten bytes are no mistake in a map for writing. Programs also map pinned memory to use it as their
  // own, whatever flags they give.
  const bool may_be_for_writing =
      desc.type == CL_COMMAND_MAP_BUFFER && (transfer->description().map_flags != CL_MAP_READ ||
                                             (memory.client_flags() & CL_MEM_ALLOC_HOST_PTR) != 0);
  if (memory.description().image || may_be_for_writing) return std::nullopt;
  const state::ByteRange row = wire::range_of(transfer->box().device, transfer->box().extent).row(0);
  return wire::HostRead{memory.id(), row.start, row.size};
}

// Passes what happens in one context to the checks that the user has asked for, and adds capsules and source
// lines to the reports of faults.
class Inspector final : public model::Observer {
 public:
  explicit Inspector(model::Runtime& runtime) : runtime_(runtime) {
    if (settings_.check.any()) sync_.emplace(runtime);
    if (settings_.check.bounds) report::expect_coverage();
  }

  Enqueued enqueueing(model::Queue& queue, model::CommandDesc& desc) override {
    Enqueued enqueued;
    if (sync_) {
      desc.call = report::CallerStack::current_call();
      desc.stack = report::CallerStack::current();
      if (settings_.check.init) desc.host_read = host_read_of(desc);
      enqueued = sync_->enqueueing(queue, desc);
    }
    if (!desc.kernel || settings_.capture.empty()) return enqueued;
    desc.announced_as = count_launch(desc.kernel->name());
    return [kernel = desc.kernel->name(), next = std::move(enqueued)](model::Command* command) {
      if (command == nullptr) take_back_launch(kernel);
      if (next) next(command);
    };
  }
  void setting_user_event(model::Event& event, cl_int status) override {
    if (sync_) sync_->set_user_event(event, status);
  }

  model::Event::Mark waiting_for(const model::Queue& queue) override {
    if (!sync_) return nullptr;
    // The scheduler tells the worker of this wait on every device but a CPU.
    if (runtime_.profile().has(drivers::kUsesHostCores)) ask_for_guard_zones(queue);
    return sync_->end_of(queue);
  }
  // The worker checks the guard zones unasked before it reports the end of a launch or a transfer.
  void waiting_for(const model::Command& command) override {
    if (!command.desc().kernel && command.transfer() == nullptr) ask_for_guard_zones(command.queue());
  }
  void waited(const model::Event::Mark& mark) override {
    if (sync_) sync_->note_seen(mark);
  }

  void released(state::Id id) override {
    if (sync_) sync_->forget(id);
  }
  void ran_short() override { runtime_.mutex().defer(report_leaks_once); }

  void found(const wire::Finding& finding) override { findings_.report(finding); }
  // The capsule comes first, because the traced launch changes the data that it must hold.
  void faulted(const model::Command& launch, model::Rerun& rerun, report::Report& report) override {
    capture_launch(runtime_, launch, rerun, reason_for(report.kind), report);
    trace_fault(runtime_, launch, rerun, report);
  }
  void faulted(const state::Recipe& build, report::Report& report) override {
    capture_build(runtime_, build, report);
  }

 private:
  void ask_for_guard_zones(const model::Queue& queue) {
    if (!settings_.check.guard_zones || runtime_.scheduler().graph().busy_queue(queue.id()) == nullptr)
      return;
    if (supervisor::Connection* connection = runtime_.binding().connection())
      connection->post(wire::Awaited{queue.id()});
  }

  model::Runtime& runtime_;
  const settings::Settings& settings_ = settings::current();
  std::optional<SyncCheck> sync_;
  FindingReporter findings_{runtime_};
};

}  // namespace

std::unique_ptr<model::Observer> make_inspector(model::Runtime& runtime) {
  return std::make_unique<Inspector>(runtime);
}

void report_at_exit() {
  report_leaks_at_exit();
  mention_missed_captures();
}

}  // namespace bulkhead::inspection
