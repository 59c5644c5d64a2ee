#include "client/inspection/leaks.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <new>
#include <set>
#include <span>
#include <string>

#include <array>
#include <cstring>
#include <tuple>
#include <utility>
#include <vector>

#include "base/os/pointer_scan.h"
#include "base/os/thread.h"
#include "base/report/frame.h"
#include "base/report/host_stack.h"
#include "base/report/java_heap.h"
#include "base/report/jvm.h"
#include "base/report/kind.h"
#include "base/report/report.h"
#include "base/settings/settings.h"
#include "client/model/base/handle.h"
#include "client/model/objects/compartment.h"
#include "client/model/objects/context.h"
#include "client/model/objects/context_lock.h"
#include "client/model/objects/object.h"

namespace bulkhead::inspection {
namespace {

using State = report::LeakGroup::State;

constexpr std::chrono::milliseconds kTimeForLock{100};
constexpr std::chrono::seconds kTimeForScan{10};

// One object that the program has not released.
struct Unreleased {
  os::HiddenPointer<model::Handle> handle;
  std::string type;
  report::HostStack made_at;
  std::uint64_t bytes = 0;
  const model::Compartment* released_context = nullptr;
  State state = State::kUnknown;
};

// Each context is locked once, since a busy one's lock is hard to get.
std::vector<Unreleased> find_unreleased(bool& is_complete) {
  std::map<std::shared_ptr<model::Compartment>, std::vector<os::HiddenPointer<model::Handle>>> by_context;
  model::Handle::for_each([&](model::Handle& handle) {
    if (handle.kind() >= model::Kind::kContext)
      by_context[std::static_pointer_cast<model::Compartment>(handle.owner())].emplace_back(&handle);
  });
  by_context.erase(nullptr);
  std::vector<Unreleased> all;
  for (const auto& entry : by_context) {
    const model::Compartment* const compartment = entry.first.get();
    is_complete &= model::with_lock_if_soon(entry.first, kTimeForLock, [&] {
      for (const os::HiddenPointer<model::Handle> handle : entry.second) {
        const auto* object = handle.get()->is_owned_by(compartment)
                                 ? static_cast<const model::Object*>(handle.get()->object())
                                 : nullptr;
        if (object == nullptr || object->retained() == 0) continue;
        all.push_back({handle, object->type_name(), object->made_at(), object->bytes(),
                       object->context().retained() == 0 ? compartment : nullptr});
      }
    });
  }
  return all;
}

// Handles that are left on a stack would pass for the program's own.
[[gnu::noinline]] void wipe_stack_below() {
  std::array<char, 16384> below;
  explicit_bzero(below.data(), below.size());
}

// The handles that a JVM's program could still reach when it ended.
struct HeldByJava {
  std::set<os::HiddenPointer<model::Handle>> handles;
  std::atomic<bool> is_watched{false};
  std::atomic<bool> is_complete{false};
};

// An object is held if its handle is anywhere in the program's memory, as leak checkers judge pointers.
void tell_lost_from_held(std::vector<Unreleased>& all) {
  if (all.empty()) return;
  std::ranges::sort(all, {}, &Unreleased::handle);
  const bool is_complete = os::scan_for_pointers(kTimeForScan, [&](std::span<const std::uintptr_t> words) {
    for (const std::uintptr_t word : words) {
      const os::HiddenPointer<model::Handle> pointer(reinterpret_cast<model::Handle*>(word));
      if (pointer < all.front().handle || pointer > all.back().handle) continue;
      if (const auto found = std::ranges::lower_bound(all, pointer, {}, &Unreleased::handle);
          found->handle == pointer)
        found->state = State::kHeld;
    }
  });
  const auto& java = os::per_process<HeldByJava>();
  std::map<report::HostStack, bool> are_from_java;
  for (Unreleased& object : all) {
    if (is_complete && object.state != State::kHeld) object.state = State::kLost;
    const auto [from_java, is_new] = are_from_java.try_emplace(object.made_at);
    if (is_new) from_java->second = java.is_complete && object.made_at.is_from_java();
    if (from_java->second) object.state = java.handles.contains(object.handle) ? State::kHeld : State::kLost;
  }
}

std::vector<report::LeakGroup> grouped(const std::vector<Unreleased>& objects) {
  // The totals for one group of leaked objects.
  struct Tally {
    std::uint64_t count = 0;
    std::uint64_t bytes = 0;
    std::set<const model::Compartment*> released_contexts;
  };
  std::map<report::HostStack, report::Frames> frames;
  std::map<std::tuple<std::string, report::Frames, State>, Tally> tallies;
  for (const Unreleased& object : objects) {
    const auto [stack, is_new] = frames.try_emplace(object.made_at);
    if (is_new) stack->second = stack->first.frames();
    Tally& tally = tallies[{object.type, stack->second, object.state}];
    ++tally.count;
    tally.bytes += object.bytes;
    if (object.released_context != nullptr) tally.released_contexts.insert(object.released_context);
  }
  std::vector<report::LeakGroup> groups;
  for (const auto& [key, tally] : tallies) {
    const auto& [type, stack, state] = key;
    groups.push_back({type, report::site_of(stack), tally.count, tally.bytes, tally.released_contexts.size(),
                      stack, state});
  }
  std::ranges::stable_sort(groups, std::greater(), [](const report::LeakGroup& group) {
    return std::tie(group.contexts_kept, group.bytes, group.count);
  });
  return groups;
}

void publish_leaks(const char* what, const char* advice, bool is_at_exit) try {
  bool is_complete = true;
  std::vector<Unreleased> objects = find_unreleased(is_complete);
  if (is_at_exit) tell_lost_from_held(objects);
  if (!objects.empty())
    report::publish({.kind = report::Kind::kLeak, .what = what, .advice = advice, .leaks = grouped(objects)});
} catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): with no memory there is no report.
}

// Whether this process has warned of leaks yet.
struct LeakWarning {
  std::atomic<bool> given{false};
};

}  // namespace

LiveObjects live_objects() {
  LiveObjects live;
  live.groups = grouped(find_unreleased(live.is_complete));
  wipe_stack_below();
  return live;
}

void prepare_for_leaks() {
  auto& java = os::per_process<HeldByJava>();
  if (!settings::current().leaks || report::attached_jvm() == nullptr || java.is_watched.exchange(true))
    return;
  report::visit_longs_when_jvm_ends(
      [&java](std::uintptr_t value) {
        if (model::Handle* handle = model::Handle::at(reinterpret_cast<void*>(value)))
          java.handles.emplace(handle);
      },
      [&java] { java.is_complete = true; });
}

void report_leaks_once() {
  if (settings::current().leaks || os::per_process<LeakWarning>().given.exchange(true)) return;
  publish_leaks("objects that the program has not released are using up the device",
                "run with --leaks to see where they were made", false);
}

void report_leaks_at_exit() {
  if (settings::current().leaks) publish_leaks("the program ended without releasing these objects", "", true);
}

}  // namespace bulkhead::inspection
