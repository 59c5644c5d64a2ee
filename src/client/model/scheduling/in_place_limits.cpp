// The part of InPlace that tells the user where a mirror is not as good as the memory itself.

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <set>
#include <string_view>
#include <utility>

#include "base/os/clock.h"
#include "base/report/report.h"
#include "base/state/behaviour.h"
#include "base/state/fields.h"
#include "base/state/records.h"
#include "client/model/objects/context.h"
#include "client/model/objects/memory.h"
#include "client/model/scheduling/command.h"
#include "client/model/scheduling/command_graph.h"
#include "client/model/scheduling/in_place.h"

namespace bulkhead::model {
namespace {

// A launch that ends sooner might have missed the program's write on the bare driver too.
constexpr std::chrono::milliseconds kLongLaunch{100};
constexpr std::chrono::seconds kLongStall{2};

const state::KernelRecord& kernel_of(const CommandDesc& launch) {
  return std::get<state::KernelRecord>(launch.kernel->record());
}

// Without atomics or volatile memory, a kernel cannot count on seeing a change.
bool may_poll(const CommandDesc& launch) {
  const state::KernelBehaviour* const known = kernel_of(launch).behaviour();
  return known == nullptr || known->may_vary || known->uses_volatile;
}

}  // namespace

std::string_view InPlace::Use::host_range() const {
  if (!area->box.is_linear()) return area->host_range();
  const std::size_t first = area->range().start;
  const std::size_t start = std::max(range.start, first);
  return area->host_range().substr(start - first, range.end() - start);
}

void InPlace::report_aliases(const CommandDesc& launch) const {
  for (const Use& pointer : uses_) {
    // Two buffers' windows never share memory, and there may be thousands.
    if (pointer.area->kind != Area::Kind::kHostPointer) continue;
    const auto is_alias = [&](const Use& other) {
      return other.area->root != pointer.area->root && (pointer.writes || other.writes) &&
             intersect(other.host_range(), pointer.host_range());
    };
    if (std::ranges::none_of(uses_, is_alias)) continue;
    return report::say_once("aliases",
                            "kernel '" + kernel_of(launch).name +
                                "' got two buffers on the same host memory, and will not see in one "
                                "what it writes to the other; pass one buffer, or its sub-buffers");
  }
}

bool InPlace::shares_pages() const { return unseen_ != 0 || !compartment_.context().svm().is_empty(); }

const Command* InPlace::find_listener() const {
  if (!shares_pages()) return nullptr;
  for (const Command* command : graph_.in_flight()) {
    if (!command->desc().kernel || !may_poll(command->desc())) continue;
    bool can_hear = !compartment_.context().svm().is_empty();
    command->desc().for_each_memory([&](const Memory& memory) {
      const state::Id root = memory.root().id();
      for (auto each = areas_.lower_bound({root});
           !can_hear && each != areas_.end() && each->first.root == root; ++each)
        can_hear = each->second.is_unseen();
    });
    if (can_hear) return command;
  }
  return nullptr;
}

void InPlace::report_signals(bool waits_for_quiet) {
  const os::Clock::time_point start = os::Clock::now();
  if (is_empty() || start < next_look_for_signals_) return;
  const auto silence_of = [&](const Command& command) {
    return start - graph_.busy_queue(command.queue().id())->busy_since;
  };
  if (const Command* listener = waits_for_quiet ? find_listener() : nullptr;
      listener != nullptr && silence_of(*listener) > kLongStall)
    report::say_once("stall",
                     "host memory that the program uses in place cannot be updated until kernel '" +
                         kernel_of(listener->desc()).name +
                         "' has ended; if that kernel waits for the program, run it in a context of its own");
  // Any launch of a silent queue may be the running one, since the worker does not report every end.
  std::set<const Area*> compared;
  for (const Command* command : graph_.in_flight()) {
    const CommandDesc& desc = command->desc();
    if (!desc.kernel || silence_of(*command) <= kLongLaunch || !may_poll(desc)) continue;
    find_uses(*command);
    const auto is_changed = [&](const Use& use) {
      return compared.insert(use.area).second && use.host_has_changes();
    };
    if (std::ranges::none_of(std::exchange(uses_, {}), is_changed)) continue;
    report::say_once("signals",
                     "the program changed host memory that kernel '" + kernel_of(desc).name +
                         "' is using, and that launch will not see the change; to signal to a running "
                         "kernel, map a buffer of 64 KiB or more with CL_MEM_ALLOC_HOST_PTR");
  }
  next_look_for_signals_ =
      start + std::max<os::Clock::duration>(kLongLaunch, (os::Clock::now() - start) * kTimePerMirrorTime);
}

// It cannot be lent, and programs that map it as they should must not be slowed down for good.
void InPlace::give_up_svm() {
  svm_.clear();
  report::say_once("svm in place",
                   "keeping SVM up to date without maps takes too long on this device, so from now on the "
                   "program must map it; --copy-back keeps it up to date at whatever cost");
}

}  // namespace bulkhead::model
