#include "client/inspection/launch_habits.h"

#include <CL/cl.h>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>

#include "base/os/clock.h"
#include "base/report/totals.h"
#include "base/state/launch.h"
#include "client/model/objects/executable.h"
#include "client/model/objects/queue.h"
#include "client/model/runtime/runtime.h"
#include "client/model/scheduling/command.h"
#include "protocol/wire/fields.h"
#include "protocol/wire/notices.h"
#include "protocol/wire/requests.h"

namespace bulkhead::inspection {

void LaunchHabits::enqueueing(const model::Queue& queue, const model::CommandDesc& desc) {
  const std::optional<os::Clock::duration> wait = std::exchange(lone_wait_, std::nullopt);
  // With host memory in place, the program may have looked at the results with no command.
  if (wait && latest_ && desc.kernel && model::scheduler_of(queue).in_place().is_empty())
    report::count_lone_wait(*latest_, *wait);
  commands_since_wait_ = desc.blocking ? 0 : commands_since_wait_ + 1;
  latest_.reset();
  if (!desc.kernel) return;
  const report::LaunchKind kind = desc.launch_kind();
  latest_ = kind;
  ask_for_preference(queue, desc, kind);
}

void LaunchHabits::waited() {
  const std::optional<os::Clock::time_point> since = std::exchange(waiting_since_, std::nullopt);
  if (std::exchange(commands_since_wait_, 0) == 1 && since) lone_wait_ = os::Clock::now() - *since;
}

void LaunchHabits::ask_for_preference(const model::Queue& queue, const model::CommandDesc& desc,
                                      const report::LaunchKind& kind) {
  constexpr std::uint64_t kLargestSuspectGroup = 32;
  constexpr std::size_t kMostAsked = 4096;
  if (kind.local.empty() || state::items_in(kind.local) > kLargestSuspectGroup ||
      desc.kernel->facts().requires_group_size || asked_.size() == kMostAsked || !asked_.insert(kind).second)
    return;
  const wire::Answer answer =
      desc.kernel->executable().ask({wire::Query::Topic::kWorkGroup, desc.kernel->id(),
                                     CL_KERNEL_PREFERRED_WORK_GROUP_SIZE_MULTIPLE, queue.device()},
                                    desc.kernel.get());
  report::note_preferred_multiple(kind, wire::from_bytes<std::size_t>(answer.value));
}

}  // namespace bulkhead::inspection
