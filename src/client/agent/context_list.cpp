#include "client/agent/context_list.h"

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "base/os/clock.h"
#include "base/os/mutex.h"
#include "base/report/frame.h"
#include "client/model/binding/binding.h"
#include "client/model/objects/context_lock.h"
#include "client/model/objects/object.h"
#include "client/model/runtime/runtime.h"
#include "client/model/scheduling/command.h"
#include "client/model/scheduling/command_graph.h"
#include "client/supervisor/catalog.h"
#include "client/supervisor/connection.h"
#include "lease/device.h"
#include "protocol/control/messages.h"
#include "protocol/wire/requests.h"

namespace bulkhead::agent {
namespace {

// For all locks together. One is held for longer only while its context is saved, restored or recovered.
constexpr std::chrono::milliseconds kTimeForLocks{300};
constexpr std::chrono::milliseconds kTimeForVerdicts{700};

std::vector<control::DeviceName> names_of(const model::Runtime& context,
                                          const std::vector<wire::DevicePath>& paths) {
  std::vector<control::DeviceName> names;
  for (const wire::DevicePath& path : paths) {
    const lease::Device& device = supervisor::identity_of(context.key().library, path);
    names.push_back({device.id, device.name});
  }
  return names;
}

void describe_launches(model::Runtime& context, control::ContextStatus& status) {
  constexpr std::size_t kLongestName = 200;
  const model::CommandGraph& graph = context.scheduler().graph();
  const std::vector<model::Command*> unfinished = graph.unfinished();
  status.commands = unfinished.size();
  for (const model::Command* command : unfinished) {
    if (!command->has_started() || !command->desc().kernel) continue;
    if (status.kernels.empty())
      status.seconds = std::chrono::duration<double>(os::Clock::now() -
                                                     graph.busy_queue(command->queue().id())->busy_since)
                           .count();
    const std::string name = command->desc().kernel->name().substr(0, kLongestName);
    if (std::ranges::count(status.kernels, name) == 0) status.kernels.push_back(name);
    if (status.kernels.size() == control::Status::kMostKernels) return;
  }
}

void describe_locked(model::Runtime& context, control::ContextStatus& status,
                     os::Clock::time_point deadline) {
  // A verdict may yet tie it to its worker, and is seldom far off.
  const auto is_unjudged = [&] {
    return context.binding().is<model::Binding::Live>() && context.verdicts().has_unjudged_kernel();
  };
  context.loop().wait_until([&] { return !is_unjudged() || os::Clock::now() > deadline; });
  const model::Binding& binding = context.binding();
  const bool is_suspended = binding.is<model::Binding::Parked>() && context.lifecycle().is_held();
  status.state = is_suspended ? "suspended" : model::Binding::name_of(binding.state());
  if (const supervisor::Connection* live = binding.connection())
    status.devices = names_of(context, live->devices());
  for (const model::Resource* resource : context.resources()) status.bytes += resource->bytes();
  status.unprotected_because = context.is_lost() ? "it is lost" : context.policy().obstacle_to_replay();
  if (status.unprotected_because.empty() && is_unjudged())
    status.unprotected_because = "Clang has yet to tell whether its kernels can run on another worker";
  describe_launches(context, status);
  if (const auto stuck = context.scheduler().user_events().stuck_wait()) {
    status.stuck_seconds = std::chrono::duration<double>(stuck->time).count();
    status.stuck_event_site = report::site_of(stuck->event_made_at.frames());
  }
}

}  // namespace

void ContextList::add(const std::shared_ptr<model::Runtime>& context) {
  const os::MutexLock lock(mutex_);
  if (by_number_.size() >= prune_at_) {
    std::erase_if(by_number_, [](const auto& entry) { return entry.second.expired(); });
    prune_at_ = 2 * by_number_.size();
  }
  by_number_.emplace(++made_, context);
}

std::vector<std::shared_ptr<model::Runtime>> ContextList::all() {
  std::vector<std::shared_ptr<model::Runtime>> contexts;
  const os::MutexLock lock(mutex_);
  for (const auto& [number, weak] : by_number_) {
    if (auto context = weak.lock()) contexts.push_back(std::move(context));
  }
  return contexts;
}

std::uint64_t ContextList::number_of(const model::Runtime& context) {
  const os::MutexLock lock(mutex_);
  const auto found =
      std::ranges::find(by_number_, &context, [](const auto& entry) { return entry.second.lock().get(); });
  return found == by_number_.end() ? 0 : found->first;
}

void ContextList::describe(control::Status& status) {
  std::multimap<os::Clock::time_point, std::pair<std::uint64_t, std::shared_ptr<model::Runtime>>,
                std::greater<>>
      latest_first;
  os::MutexLock lock(mutex_);
  for (const auto& [number, weak] : by_number_) {
    if (const auto context = weak.lock())
      latest_first.emplace(context->binding().last_used(), std::pair(number, context));
  }
  lock.unlock();

  const os::Clock::time_point deadline = os::Clock::now() + kTimeForLocks;
  for (const auto& [time, entry] : latest_first) {
    if (status.contexts.size() == control::Status::kMostContexts) {
      ++status.more_contexts;
      continue;
    }
    const std::shared_ptr<model::Runtime>& context = entry.second;
    std::vector<wire::DevicePath> paths;
    for (const auto& device : context->devices()) paths.push_back(device->placed_path());
    control::ContextStatus described{entry.first, names_of(*context, paths), "busy"};
    const auto patience = std::max(std::chrono::ceil<std::chrono::milliseconds>(deadline - os::Clock::now()),
                                   std::chrono::milliseconds(1));
    model::with_lock_if_soon(context, patience,
                             [&] { describe_locked(*context, described, deadline + kTimeForVerdicts); });
    if (described.state != "closed") status.contexts.push_back(std::move(described));
  }
  std::ranges::sort(status.contexts, {}, &control::ContextStatus::number);
}

}  // namespace bulkhead::agent
