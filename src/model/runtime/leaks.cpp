#include "model/runtime/leaks.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <new>
#include <set>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "model/base/handle.h"
#include "model/objects/compartment.h"
#include "model/objects/context.h"
#include "model/objects/context_lock.h"
#include "model/objects/object.h"
#include "os/thread.h"
#include "report/frame.h"
#include "report/host_stack.h"
#include "report/report.h"
#include "settings/settings.h"

namespace bulkhead::model {
namespace {

struct Tally {
  std::uint64_t count = 0;
  std::uint64_t bytes = 0;
  std::set<const Compartment*> released_contexts;
};

class LeakCounter {
 public:
  LeakCounter() {
    Handle::for_each([this](Handle& handle) { count(handle); });
  }

  std::vector<report::LeakGroup> groups() const {
    std::vector<report::LeakGroup> all;
    for (const auto& [key, tally] : tallies_) {
      const auto& [type, stack] = key;
      all.push_back(
          {type, report::site_of(stack), tally.count, tally.bytes, tally.released_contexts.size(), stack});
    }
    std::stable_sort(all.begin(), all.end(), [](const auto& one, const auto& other) {
      return std::tie(one.contexts_kept, one.bytes, one.count) >
             std::tie(other.contexts_kept, other.bytes, other.count);
    });
    return all;
  }

 private:
  // A lock is waited for only briefly: at exit, its holder may be a thread that will never run again.
  void count(Handle& handle) {
    constexpr int kMostTries = 100;
    if (handle.kind() < Kind::kContext) return;
    const auto compartment = std::static_pointer_cast<Compartment>(handle.owner());
    if (!compartment || out_of_reach_.contains(compartment.get())) return;
    for (int tries = 0; tries < kMostTries; ++tries) {
      if (const ContextLock lock(compartment, std::try_to_lock); lock) {
        if (handle.is_owned_by(compartment.get())) count(*static_cast<const Object*>(handle.object()));
        return;
      }
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
    out_of_reach_.insert(compartment.get());
  }

  void count(const Object& object) {
    if (object.retained() == 0) return;
    const auto [stack, is_new] = frames_.try_emplace(object.made_at());
    if (is_new) stack->second = stack->first.frames();
    Tally& tally = tallies_[{object.type_name(), stack->second}];
    ++tally.count;
    tally.bytes += object.bytes();
    if (object.context().retained() == 0) tally.released_contexts.insert(&object.compartment());
  }

  std::map<report::HostStack, report::Frames> frames_;
  std::map<std::pair<std::string, report::Frames>, Tally> tallies_;
  std::set<const Compartment*> out_of_reach_;
};

void publish_leaks(const char* what, const char* advice) try {
  report::Report leaks{
      .kind = report::Kind::kLeak, .what = what, .advice = advice, .leaks = LeakCounter().groups()};
  if (!leaks.leaks.empty()) report::publish(leaks);
} catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): with no memory there is no report.
}

struct LeakWarning {
  std::atomic<bool> given{false};
};

}  // namespace

void report_leaks_once() {
  if (settings::current().leaks || os::per_process<LeakWarning>().given.exchange(true)) return;
  publish_leaks("objects that the program has not released are using up the device",
                "run with --leaks to see where they were made");
}

void report_leaks_at_exit() {
  if (settings::current().leaks) publish_leaks("the program ended without releasing these objects", "");
}

}  // namespace bulkhead::model
