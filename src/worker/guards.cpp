#include "worker/guards.h"

#include <algorithm>
#include <cstdio>
#include <memory>
#include <utility>
#include <vector>
#include <variant>
#include "drivers/profile.h"
#include "drivers/traits.h"
#include "state/fields.h"
#include "wire/operations.h"
#include "worker/real_context.h"
#include "worker/objects.h"
#include "worker/notice_sender.h"
#include "worker/guard_queue.h"
#include "state/launch.h"
#include "worker/guarded_buffer.h"
#include "wire/requests.h"
#include "worker/issue.h"
#include "worker/driver.h"

namespace bulkhead::worker {
namespace {

// Some may be shared regions, or none.
std::vector<state::Id> objects_moved_by(const wire::Operation& operation) {
  if (const auto* copy = std::get_if<wire::Copy>(&operation)) return {copy->from.object, copy->to.object};
  if (const auto* fill = std::get_if<wire::Fill>(&operation)) return {fill->to.object};
  if (const auto* map = std::get_if<wire::Map>(&operation)) return {map->buffer};
  if (const auto* migrate = std::get_if<wire::Migrate>(&operation)) return migrate->objects;
  return {};
}

}  // namespace

Guards::Guards(RealContext& context, Objects& objects, NoticeSender& notices)
    : context_(context), objects_(objects), notices_(notices), kernel_(context) {}

std::vector<GuardedUse> Guards::uses_of(const state::Launch& launch) {
  std::vector<GuardedUse> uses;
  for (cl_uint index = 0; index < launch.arguments.size(); ++index) {
    const state::Argument& argument = launch.arguments[index];
    if (argument.form != state::Argument::Form::kMemory || argument.object == state::Id::kNone) continue;
    const std::shared_ptr<GuardedBuffer>& buffer = objects_.real_memory(argument.object).guarded;
    if (!buffer) continue;
    const auto known = std::ranges::find(uses, buffer, &GuardedUse::buffer);
    (known != uses.end() ? *known : uses.emplace_back(GuardedUse{buffer})).arguments.push_back(index);
  }
  return uses;
}

cl_int Guards::issue_launch(const wire::Enqueue& request, const state::Launch& launch, const Slot& slot) try {
  const std::vector<GuardedUse> uses = uses_of(launch);
  if (uses.empty()) return worker::issue(request.operation, slot, objects_);

  RealQueue& queue = objects_.queue(request.queue);
  if (!queue.guard_queue)
    queue.guard_queue = std::make_shared<GuardQueue>(context_, kernel_, slot.queue, queue.in_order);
  const std::shared_ptr<GuardQueue>& checks = queue.guard_queue;
  for (const GuardedUse& use : uses) {
    // Two kernels at once on one buffer could not be told apart.
    const auto previous = std::exchange(use.buffer->last_guard_queue, checks).lock();
    if (previous && previous != checks) checks->follow(*previous);
  }
  checks->prepare(launch.kernel, uses);
  check(worker::issue(request.operation, slot, objects_));
  checks->record(launch.kernel, uses);
  if (std::ranges::find(active_, checks) == active_.end()) active_.push_back(checks);
  return CL_SUCCESS;
} catch (const DriverError& error) {
  return error.status();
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

cl_int Guards::issue_other(const wire::Enqueue& request, const Slot& slot) try {
  if (!context_.profile().has(drivers::kGivesMemoryToFirstObjectUsed))
    return worker::issue(request.operation, slot, objects_);
  for (const state::Id object : objects_moved_by(request.operation)) {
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
    return launch ? issue_launch(request, *launch, slot) : issue_other(request, slot);
  };
  cl_int status = attempt();
  if (objects_.make_room(status)) status = attempt();
  // Someone waits for this one, and must not wait for the commands behind it as well.
  const std::shared_ptr<GuardQueue>& checks = objects_.queue(request.queue).guard_queue;
  if (request.observed && checks) close_round(*checks);
  return status;
}

CheckDone Guards::check_done(state::Id queue) {
  const std::shared_ptr<GuardQueue>& checks = objects_.queue(queue).guard_queue;
  return checks ? checks->check_done() : nullptr;
}

void Guards::close_round(GuardQueue& checks) try { checks.close_round(); } catch (const DriverError& error) {
  checks.abandon_round();
  if (context_.survives(error.status()) && !std::exchange(has_lapsed_, true)) {
    static_cast<void>(
        std::fprintf(stderr, "bulkhead: --check missed some launches: the driver refused a check with %d\n",
                     error.status()));
  }
}

void Guards::advance() {
  for (const std::shared_ptr<GuardQueue>& checks : active_) {
    checks->collect(notices_);
    if (!checks->awaits_results()) close_round(*checks);
  }
  std::erase_if(active_, [](const auto& checks) { return !checks->check_done(); });
}

}  // namespace bulkhead::worker
