#include "worker/checks/guards.h"

#include <algorithm>
#include <chrono>
#include <exception>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <variant>
#include <vector>
#include "base/drivers/profile.h"
#include "base/drivers/traits.h"
#include "base/report/report.h"
#include "base/settings/settings.h"
#include "base/state/fields.h"
#include "base/state/launch.h"
#include "protocol/checks/analysis.h"
#include "protocol/wire/notices.h"
#include "protocol/wire/operations.h"
#include "protocol/wire/requests.h"
#include "worker/build/checked_program.h"
#include "worker/checks/checked_queue.h"
#include "worker/checks/guard_queue.h"
#include "worker/checks/readbacks.h"
#include "worker/checks/shadow_scan.h"
#include "worker/checks/shadow_steps.h"
#include "worker/driver/coverage_notes.h"
#include "worker/driver/driver.h"
#include "worker/driver/notice_sender.h"
#include "worker/driver/real_context.h"
#include "worker/objects/guarded_buffer.h"
#include "worker/objects/issue.h"
#include "worker/objects/objects.h"
#include "worker/objects/real_kernel.h"
#include "worker/objects/shadow.h"

namespace bulkhead::worker {
namespace {

// For a program that polls a marker, or has a callback on it.
constexpr std::chrono::milliseconds kLongestSharedRound{1};

// The driver has turned out not to build a kernel's checks.
struct ChecksRefused : std::exception {};

// It may have checks even so, for one launch that is run again to find a fault's line.
bool is_left_out_of_checks(const RealKernel& kernel) {
  return !is_chosen_for_checks(kernel.name()) &&
         (!kernel.has_checks() || !kernel.checks()->analysis().has_variables);
}

}  // namespace

Guards::Guards(RealContext& context, Objects& objects, NoticeSender& notices)
    : context_(context),
      objects_(objects),
      notices_(notices),
      kernel_(context),
      schedule_(settings::current().recover != settings::Recover::kOff) {}

// The elements of uses_ are kept for their storage.
std::span<GuardedUse> Guards::uses_of(const state::Launch& launch) {
  uses_.resize(std::max(uses_.size(), launch.arguments.size()));
  auto end = uses_.begin();
  for (cl_uint index = 0; index < launch.arguments.size(); ++index) {
    const state::Argument& argument = launch.arguments[index];
    if (argument.form != state::Argument::Form::kMemory || argument.object == state::Id::kNone) continue;
    GuardedBuffer* const buffer = objects_.real_memory(argument.object).guarded.get();
    if (buffer == nullptr) continue;
    const auto use = std::ranges::find(uses_.begin(), end, buffer, &GuardedUse::buffer);
    if (use == end) {
      use->buffer = buffer;
      use->arguments.clear();
      ++end;
    }
    use->arguments.push_back(index);
  }
  return {uses_.begin(), end};
}

cl_int Guards::issue_launch(const wire::Enqueue& request, const state::Launch& launch,
                            ShadowSteps& shadows) try {
  const Slot& slot = shadows.slot();
  const std::span<GuardedUse> uses = uses_of(launch);
  const RealKernel& kernel = objects_.kernel(launch.kernel);
  const bool is_fully_checked = kernel.has_checks() && kernel.facts()->unchecked.empty();
  if (is_fully_checked && context_.profile().has(drivers::kGivesMemoryToFirstObjectUsed)) {
    for (const GuardedUse& use : uses)
      use.buffer->make_resident(slot.queue, objects_.queue(request.queue).in_order);
  }
  if (uses.empty() || is_fully_checked) return issue_kernel(request, launch, shadows);

  RealQueue& queue = objects_.queue(request.queue);
  if (!queue.guard_queue)
    queue.guard_queue =
        std::make_shared<GuardQueue>(context_, kernel_, schedule_, slot.queue, queue.in_order);
  const std::shared_ptr<GuardQueue>& checks = queue.guard_queue;
  for (const GuardedUse& use : uses) {
    // Two kernels at once on one buffer could not be told apart.
    const auto previous = std::exchange(use.buffer->last_guard_queue, checks).lock();
    const bool may_overlap = schedule_.shares_checks() && use.buffer->is_seen_armed;
    if (previous && previous != checks && !may_overlap) checks->follow(*previous);
  }
  checks->prepare(launch.kernel, uses);
  check(issue_kernel(request, launch, shadows));
  checks->record(launch.kernel, uses);
  if (std::ranges::find(active_, checks) == active_.end()) active_.push_back(checks);
  return CL_SUCCESS;
} catch (const ChecksRefused&) {
  return issue_launch(request, launch, shadows);  // Now with guard zones.
} catch (const DriverError& error) {
  return error.status();
}

cl_int Guards::issue_checked(const wire::Enqueue& request, const state::Launch& launch,
                             ShadowSteps& shadows) try {
  RealQueue& queue = objects_.queue(request.queue);
  if (!queue.checked_queue)
    queue.checked_queue = std::make_shared<CheckedQueue>(context_, queue.handle.get(), queue.in_order);
  if (std::ranges::find(active_checked_, queue.checked_queue) == active_checked_.end())
    active_checked_.push_back(queue.checked_queue);
  queue.checked_queue->join(look_);
  check(queue.checked_queue->launch(request.ticket, launch, shadows, objects_));
  for (const std::shared_ptr<Shadow>& shadow : shadows.used()) {
    if (ShadowScan::is_due(*shadow))
      scan_.start(shadow, queue.handle.get(), shadows.slot().waits, readbacks_of(request.queue));
  }
  return CL_SUCCESS;
} catch (const DriverError& error) {
  return error.status();
}

cl_int Guards::issue_kernel(const wire::Enqueue& request, const state::Launch& launch, ShadowSteps& shadows) {
  const RealKernel& kernel = objects_.kernel(launch.kernel);
  CoverageNotes& coverage = context_.coverage();
  // Gaps are told before the launch, which may end this process.
  const bool is_left_out = is_left_out_of_checks(kernel);
  if ((is_left_out || !kernel.has_checks()) && context_.checks().bounds)
    coverage.unchecked(kernel.name(), is_left_out ? "--check-kernels leaves it out" : kernel.why_unchecked());
  if (!kernel.has_checks()) return issue_unchecked(request, launch, shadows);
  const checks::Analysis& analysis = kernel.checks()->analysis();
  const std::string& rest = kernel.facts()->unchecked;
  if (!rest.empty() && !is_left_out) coverage.partly_checked(kernel.name(), "no check covers " + rest);
  // The first build has variables of its own, so it cannot stand in.
  const bool can_fall_back = !analysis.has_variables;
  const bool was_muted = can_fall_back && context_.mute(true);
  const cl_int checked = issue_checked(request, launch, shadows);
  if (can_fall_back) context_.mute(was_muted);
  if (!kernel.has_checks()) throw ChecksRefused();
  if (checked == CL_SUCCESS && !is_left_out) {
    coverage.checked(kernel.name());
    if (const auto& parameter = shadows.assumed_written(); parameter && rest.empty())
      coverage.partly_checked(kernel.name(),
                              "--check=init cannot follow its writes to '" + *parameter + '\'');
  }
  if (checked == CL_SUCCESS || !can_fall_back) return checked;
  // Checks take registers, which can make a work-group too large. If the launch is wrong in itself, this says
  // how.
  const cl_int plain = issue_unchecked(request, launch, shadows);
  if (plain == CL_SUCCESS)
    coverage.unchecked(kernel.name(), "the driver refused a launch with checks (" +
                                          report::status_name(checked) + "); a smaller work-group may fit");
  return plain;
}

cl_int Guards::issue_unchecked(const wire::Enqueue& request, const state::Launch& launch,
                               ShadowSteps& shadows) {
  const cl_int status = worker::issue(request.operation, shadows.slot(), objects_);
  if (status == CL_SUCCESS) shadows.after_unchecked_launch(launch, objects_.kernel(launch.kernel).facts());
  return status;
}

Readbacks& Guards::readbacks_of(state::Id queue) {
  RealQueue& real = objects_.queue(queue);
  if (!real.readbacks) real.readbacks = std::make_shared<Readbacks>(context_, real.handle.get());
  if (std::ranges::find(active_readbacks_, real.readbacks) == active_readbacks_.end())
    active_readbacks_.push_back(real.readbacks);
  return *real.readbacks;
}

GuardedBuffer* Guards::allocation_behind(state::Id object) {
  const RealMemory* const memory = objects_.find_memory(object);
  return memory != nullptr ? memory->guarded.get() : nullptr;
}

// A migration is only a hint, so guarded buffers are left out. A driver that may discard the content of a
// view could discard the zones too.
static_assert(drivers::is_assumed_everywhere(drivers::kCrashesOnMigratedSubBuffer));
wire::Operation Guards::without_views(wire::Migrate migrate) {
  std::erase_if(migrate.objects, [this](state::Id object) { return allocation_behind(object) != nullptr; });
  if (migrate.objects.empty() && migrate.svm_pointers.empty()) return wire::Marker{};
  return migrate;
}

cl_int Guards::issue_other(const wire::Enqueue& request, ShadowSteps& shadows) try {
  if (request.host_read)
    shadows.before_host_read(request.ticket, *request.host_read, readbacks_of(request.queue));
  shadows.before_transfer(request.operation);
  const Slot& slot = shadows.slot();
  if (!context_.profile().has(drivers::kGivesMemoryToFirstObjectUsed))
    return worker::issue(request.operation, slot, objects_);
  for (const state::Id object : wire::objects_moved_by(request.operation)) {
    if (GuardedBuffer* const buffer = allocation_behind(object))
      buffer->make_resident(slot.queue, objects_.queue(request.queue).in_order);
  }
  if (const auto* migrate = std::get_if<wire::Migrate>(&request.operation))
    return worker::issue(without_views(*migrate), slot, objects_);
  return worker::issue(request.operation, slot, objects_);
} catch (const DriverError& error) {
  return error.status();
}

cl_int Guards::issue(const wire::Enqueue& request, const Slot& slot) {
  const auto* launch = std::get_if<state::Launch>(&request.operation);
  const auto attempt = [&] {
    ShadowSteps shadows(context_, objects_, slot);
    return launch ? issue_launch(request, *launch, shadows) : issue_other(request, shadows);
  };
  cl_int status = attempt();
  if (objects_.make_room(status)) status = attempt();
  // Someone waits for this one, and must not wait for the commands behind it as well.
  const RealQueue& queue = objects_.queue(request.queue);
  if (request.observed && queue.guard_queue && !schedule_.shares_checks()) close_round(*queue.guard_queue);
  // A marker's event mostly serves other queues. The client says if the program waits for it.
  if (request.observed && !std::holds_alternative<wire::Marker>(request.operation)) close_shared_rounds();
  if (request.observed && queue.checked_queue) close_round(*queue.checked_queue);
  return status;
}

PendingChecks Guards::pending(state::Id queue) {
  const RealQueue& real = objects_.queue(queue);
  return {real.guard_queue ? real.guard_queue->check_done() : nullptr,
          real.checked_queue ? real.checked_queue->check_done() : nullptr,
          real.readbacks ? real.readbacks->check_done() : nullptr};
}

template <typename Queue>
void Guards::close_round(Queue& checks) try {
  checks.close_round();
} catch (const DriverError& error) {
  checks.abandon_round();
  if (context_.survives(error.status()))
    context_.coverage().lapsed("the driver refused a check (" + report::status_name(error.status()) + ')');
}

void Guards::close_shared_rounds() {
  if (!schedule_.shares_checks()) return;
  for (const auto& checks : active_) close_round(*checks);
}

void Guards::advance() {
  const auto advance_all = [this](auto& queues, const auto& is_due) {
    for (const auto& checks : queues) {
      checks->collect(notices_);
      if (!checks->awaits_results() && is_due(*checks)) close_round(*checks);
    }
    std::erase_if(queues, [](const auto& checks) { return !checks->check_done(); });
  };
  advance_all(active_, [this](const GuardQueue& checks) {
    return !schedule_.shares_checks() || checks.has_been_open_for(kLongestSharedRound);
  });
  advance_all(active_checked_, [](const CheckedQueue& /*checks*/) { return true; });
  std::erase_if(active_readbacks_, [this](const std::shared_ptr<Readbacks>& readbacks) {
    readbacks->collect(notices_);
    return readbacks->pending() == 0;
  });
}

}  // namespace bulkhead::worker
