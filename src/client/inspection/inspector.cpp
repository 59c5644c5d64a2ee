#include "client/inspection/inspector.h"

#include <CL/cl.h>

#include <memory>
#include <optional>
#include <string_view>
#include <utility>
#include <variant>

#include "base/drivers/traits.h"
#include "base/report/coverage.h"
#include "base/report/host_stack.h"
#include "base/report/report.h"
#include "base/report/totals.h"
#include "base/settings/settings.h"
#include "base/state/byte_ranges.h"
#include "base/state/fields.h"
#include "base/state/recipe.h"
#include "client/inspection/capture.h"
#include "client/inspection/fault_trace.h"
#include "client/inspection/launch_counts.h"
#include "client/inspection/leaks.h"
#include "client/inspection/shared_kernels.h"
#include "client/model/base/ref.h"
#include "client/model/objects/kernel.h"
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

}  // namespace

Inspector::Inspector(model::Runtime& runtime) : runtime_(runtime) { follow_checks(); }

void Inspector::follow_checks() {
  if (runtime_.checks().bounds) report::expect_coverage();
  sync_.start_over();
  flushes_.flush_all();
  types_.forget_contents();
}

void Inspector::creating_from(const model::Memory& memory, std::string_view host_memory) {
  if (runtime_.checks().sync) host_sizes_.check(host_memory, false, CL_INVALID_HOST_PTR);
  if (runtime_.checks().bounds) types_.note_contents(memory, host_memory);
}

void Inspector::argument_set(model::Kernel& kernel, cl_uint index) {
  if (runtime_.checks().sync) note_argument_set(kernel, index);
}

void Inspector::launched(model::Kernel& kernel) {
  if (runtime_.checks().sync && note_launch(kernel, parameters_)) sync_.excuse(kernel.entry().id());
}

void Inspector::polled(model::Event& event) {
  if (runtime_.checks().any()) sync_.note_polled(event.mark());
  findings_.report_unwritten_reads();
}

model::Observer::Enqueued Inspector::check(model::Queue& queue, model::CommandDesc& desc) {
  const settings::Checks checks = runtime_.checks();
  desc.call = report::CallerStack::current_call();
  if (checks.init) desc.host_read = host_read_of(desc);
  if (checks.sync) {
    if (desc.transfer && desc.transfer->description().purpose == model::Transfer::Description::Purpose::kCopy)
      host_sizes_.check(desc.transfer->host_range(), desc.transfer->to_host(), CL_INVALID_VALUE);
    if (desc.blocking) flushes_.note_flush(queue.id());
    // OpenCL asks for a flush here too, but drivers see to it.
    for (const model::Ref<model::Event>& event : desc.waits) {
      if (const model::Command* other = event->as_command(); other != nullptr && &other->queue() != &queue)
        flushes_.note_flush(other->queue().id());
    }
  }
  if (checks.bounds) types_.enqueueing(desc);
  if (checks.bounds && desc.kernel) findings_.launching(desc);
  return [this, ordered = sync_.enqueueing(queue, desc), may_be_lazy = checks.sync && !desc.blocking,
          is_observed = desc.observed, kernel = desc.kernel](model::Command* command) {
    ordered(command);
    if (command != nullptr && may_be_lazy)
      flushes_.note_enqueued(*command, is_observed, kernel ? kernel->name() : "");
    findings_.report_unwritten_reads();
  };
}

model::Observer::Enqueued Inspector::enqueueing(model::Queue& queue, model::CommandDesc& desc) {
  desc.stack = report::CallerStack::current();
  if (report::is_summing()) habits_.enqueueing(queue, desc);
  Enqueued enqueued = runtime_.checks().any() ? check(queue, desc) : nullptr;
  if (!desc.kernel || (settings::current().capture.empty() && !settings::current().verify.is_on))
    return enqueued;
  desc.number = count_launch(desc.kernel->name());
  desc.is_announced = is_to_be_captured(desc.kernel->name(), desc.number);
  return [kernel = desc.kernel->name(), next = std::move(enqueued)](model::Command* command) {
    if (command == nullptr) take_back_launch(kernel);
    if (next) next(command);
  };
}

void Inspector::setting_user_event(model::Event& event, cl_int status) {
  if (runtime_.checks().any()) sync_.set_user_event(event, status);
}

model::Event::Mark Inspector::waiting_for(const model::Queue& queue) {
  if (report::is_summing()) habits_.waiting();
  flushes_.note_flush(queue.id());
  // The scheduler tells the worker of this wait on every device but a CPU.
  if (runtime_.profile().has(drivers::kUsesHostCores)) ask_for_guard_zones(queue);
  return runtime_.checks().any() ? sync_.end_of(queue) : nullptr;
}

// The worker checks the guard zones unasked before it reports the end of a launch or a transfer.
void Inspector::waiting_for(const model::Command& command) {
  if (report::is_summing()) habits_.waiting();
  if (!command.desc().kernel && command.transfer() == nullptr) ask_for_guard_zones(command.queue());
}

void Inspector::waited(const model::Event::Mark& mark) {
  if (report::is_summing()) habits_.waited();
  if (runtime_.checks().any()) sync_.note_seen(mark);
  findings_.report_unwritten_reads();
}

void Inspector::released(state::Id id) {
  parameters_.forget(id);
  sync_.forget(id);
  types_.forget(id);
  findings_.forget(id);
}

void Inspector::ran_short() { runtime_.mutex().defer(report_leaks_once); }

bool Inspector::proves_guilt(const wire::Finding& finding) const {
  const auto* overflow = std::get_if<wire::Overflowed>(&finding);
  return overflow != nullptr && overflow->may_have_passed_zone();
}

// The capsule comes first, because the traced launch changes the data that it must hold.
void Inspector::faulted(const model::Command& launch, model::Rerun& rerun, report::Report& report) {
  capture_launch(runtime_, launch, rerun, reason_for(report.kind), report);
  trace_fault(runtime_, launch, rerun, report);
}

void Inspector::faulted(const state::Recipe& build, report::Report& report) {
  capture_build(runtime_, build, report);
}

void Inspector::ask_for_guard_zones(const model::Queue& queue) {
  if (!runtime_.key().context.guard_zones || runtime_.scheduler().graph().busy_queue(queue.id()) == nullptr)
    return;
  if (supervisor::Connection* connection = runtime_.binding().connection())
    connection->post(wire::Awaited{queue.id()});
}

std::unique_ptr<model::Observer> make_inspector(model::Runtime& runtime) {
  return std::make_unique<Inspector>(runtime);
}

void report_at_exit() {
  report_leaks_at_exit();
  mention_missed_captures();
}

}  // namespace bulkhead::inspection
