#include "client/agent/live_objects.h"

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <new>
#include <optional>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "base/os/clock.h"
#include "base/os/mutex.h"
#include "base/os/thread.h"
#include "base/report/report.h"
#include "base/settings/settings.h"
#include "client/inspection/leaks.h"
#include "protocol/control/channel.h"
#include "protocol/control/messages.h"

namespace bulkhead::agent {
namespace {

constexpr std::chrono::milliseconds kShortestCountingInterval{250};
// Counting holds the contexts' locks, so many objects are counted seldom.
constexpr std::chrono::microseconds kPausePerObject{10};
constexpr std::chrono::milliseconds kPausePerSite{2};

struct LiveObjectsSender {
  os::Mutex mutex;  // So that nothing arrives after the last message.
  bool has_stopped GUARDED_BY(mutex) = false;
};

void send_live_objects(std::vector<report::LeakGroup> groups) {
  groups.resize(std::min(groups.size(), control::LiveObjects::kMostGroups));
  control::tell(settings::current().leak_listener, control::request::kLiveObjects,
                control::to_text(control::LiveObjects{std::move(groups)}), std::chrono::seconds(1));
}

bool has_leak_listener() { return settings::current().leaks && !settings::current().leak_listener.empty(); }

// Returns how long to pause, or nothing once there is to be no more.
os::Timeout count_and_send() try {
  constexpr std::uint64_t kBytesPerObject = 1024;
  auto& sender = os::per_process<LiveObjectsSender>();
  const os::MutexLock lock(sender.mutex);
  if (sender.has_stopped) return std::nullopt;
  inspection::LiveObjects live = inspection::live_objects();
  os::Clock::duration pause = kShortestCountingInterval;
  for (const report::LeakGroup& group : live.groups) pause += kPausePerObject * group.count + kPausePerSite;
  std::ranges::stable_sort(live.groups, std::greater(), [](const report::LeakGroup& group) {
    return group.bytes + group.count * kBytesPerObject;
  });
  if (live.is_complete) send_live_objects(std::move(live.groups));
  return pause;
} catch (const std::bad_alloc&) {
  return kShortestCountingInterval;
}

}  // namespace

std::vector<control::ObjectCount> count_live_objects() {
  std::vector<report::LeakGroup> groups = inspection::live_objects().groups;
  std::ranges::stable_sort(groups, std::greater(), &report::LeakGroup::count);
  std::map<std::pair<std::string, std::string>, control::ObjectCount> merged;
  for (const report::LeakGroup& group : groups) {
    const bool has_room =
        merged.size() < control::Status::kMostSites || merged.contains({group.type, group.site});
    const std::string site = settings::current().leaks && has_room ? group.site : "";
    control::ObjectCount& total =
        merged.try_emplace({group.type, site}, control::ObjectCount{group.type, site}).first->second;
    total.count += group.count;
    total.bytes += group.bytes;
  }
  std::vector<control::ObjectCount> counts;
  counts.reserve(merged.size());
  for (auto& [key, total] : merged) counts.push_back(std::move(total));
  std::ranges::stable_sort(counts, std::greater(), &control::ObjectCount::count);
  return counts;
}

void keep_sending_live_objects() {
  if (!has_leak_listener()) return;
  os::start_thread("bulkhead-leaks", [] {
    for (os::Timeout pause = kShortestCountingInterval; pause; pause = count_and_send())
      std::this_thread::sleep_for(*pause);
  });
}

void stop_sending_live_objects() {
  if (!has_leak_listener()) return;
  auto& sender = os::per_process<LiveObjectsSender>();
  const os::MutexLock lock(sender.mutex);
  sender.has_stopped = true;
  send_live_objects({});
}

}  // namespace bulkhead::agent
