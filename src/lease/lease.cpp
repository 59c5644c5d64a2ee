#include "lease/lease.h"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <random>
#include <set>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "lease/folder.h"
#include "lease/holder.h"
#include "lease/policy.h"
#include "lease/record.h"
#include "lease/table.h"

namespace bulkhead::lease {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

// The kernel gives no notice when a lock is released, so a waiter polls the locks that block it.
constexpr auto kPollInterval = 15ms;
constexpr auto kRetryInterval = 250ms;
constexpr auto kAnswerTimeout = 2s;
constexpr auto kReleaseTimeout = 10s;
constexpr auto kFirstProgressDelay = 100ms;  // Shorter waits are not reported.
constexpr auto kProgressInterval = 2s;

Record claim_for(const Request& request) {
  if (request.candidates.size() > kMostResources) {
    throw std::runtime_error(fmt::format(
        "a lease can choose among {} devices at most; narrow them with --select", kMostResources));
  }
  Record claim{.owner = request.owner,
               .capacity = request.capacity,
               .count = static_cast<std::uint32_t>(request.count),
               .purpose = request.purpose,
               .preemptible_job = request.preemptible_job};
  claim.set_resources(request.candidates);
  return claim;
}

std::vector<Resource> resources_of(const Outsiders& outsiders) {
  std::vector<Resource> resources;
  for (const auto& [resource, who] : outsiders) resources.push_back(resource);
  return resources;
}

std::string holder_text(const Record& holder) {
  if (looks_stuck(holder)) return describe(holder) + ", whose worker has not ended yet";
  const std::string reason = holder.answer.reason.get();
  return reason.empty() ? describe(holder)
                        : fmt::format("{}, which stays because {}", describe(holder), reason);
}

std::string obstacle_text(const std::vector<Entry>& blockers, const Outsiders& outsiders) {
  constexpr std::size_t kMostNamed = 4;
  std::vector<std::string> holders;
  std::vector<const Record*> waiters;
  std::set<std::uint64_t> owners;
  for (const auto& [slot, record] : blockers) {
    if (record.holding == 0) {
      waiters.push_back(&record);
    } else if (owners.insert(record.owner).second && owners.size() <= kMostNamed) {
      holders.push_back(holder_text(record));
    }
  }
  if (owners.size() > kMostNamed) holders.push_back(fmt::format("{} more", owners.size() - kMostNamed));
  for (const auto& outsider : outsiders) {
    const auto explains = [&](const Entry& entry) {
      return entry.record.holding != 0 && entry.record.names(outsider.first);
    };
    if (std::ranges::none_of(blockers, explains)) holders.push_back(outsider.second);
  }

  std::string text = holders.empty() ? "" : fmt::format("held by {}", fmt::join(holders, " and "));
  if (waiters.empty()) return text;
  if (!text.empty()) return fmt::format("{}, with {} waiting ahead", text, waiters.size());
  return fmt::format("promised to {}, which was waiting first", describe(*waiters.front()));
}

class Waiter {
 public:
  Waiter(const Folder& folder, const Request& request)
      : folder_(folder), request_(request), table_(folder), claim_(claim_for(request)) {
    set_process_identity(claim_);
    if (!request.command.empty()) claim_.command.assign(request.command);
  }

  // Another description of the table keeps that slot live.
  void queue_in(std::size_t slot) {
    slot_ = slot;
    claim_.is_suspended = 1;
    {
      const Table::Lock lock(table_);
      table_.assign_ticket(lock, claim_);
      write_claim(lock);
    }
    futex().wake_all();
  }

  Lease run() && {
    while (!try_to_take()) {
      if (!slot_ || out_of_time()) throw Busy(obstacle_text(decision_.blockers, outsiders_));
      if (request_.check_cancelled) request_.check_cancelled();
      report_progress();
      sleep();
    }
    return {std::move(table_).release(), claim_.ticket, decision_.resources, *slot_};
  }

 private:
  bool decide_now() {
    seen_ = table_.changes();
    entries_ = table_.entries();
    decision_ = decide(claim_, entries_, resources_of(outsiders_), monotonic_milliseconds());
    return decision_.granted;
  }

  // Takes the lease, or else a place in the queue.
  bool try_to_take() {
    outsiders_.clear();
    // A queued waiter checks without the table's lock first, so that many waiters do not contend for it.
    if (slot_ && !decide_now()) return false;
    if (request_.outsiders) outsiders_ = request_.outsiders();
    {
      const Table::Lock lock(table_);
      if (!decide_now() && (slot_ || out_of_time())) return false;
      write_claim(lock);
    }
    const auto waits = [](const Entry& entry) { return entry.record.holding == 0; };
    if (!decision_.granted || std::ranges::any_of(entries_, waits)) futex().wake_all();
    return decision_.granted;
  }

  void write_claim(const Table::Lock& lock) {
    claim_.since = unix_milliseconds();
    claim_.heartbeat = monotonic_milliseconds();
    claim_.holding = decision_.granted ? 1 : 0;
    if (decision_.granted) {
      claim_.set_resources(decision_.resources);
      claim_.is_suspended = 0;
    }
    if (slot_) {
      table_.write(lock, *slot_, claim_);
    } else {
      slot_ = table_.insert(lock, claim_);
    }
    seen_ = joined_at_ = table_.count_change(lock);
  }

  bool out_of_time() const {
    if (!request_.wait) return false;
    const auto overdue = Clock::now() - start_ - *request_.wait;
    return overdue >= 0s && !would_be_granted_if_gone([&](const Record& holder) {
             const bool answered =
                 slot_ && static_cast<std::int32_t>(holder.answer.to_change - joined_at_) >= 0;
             if (holder.purpose == Purpose::kJob || holder.holding == 0) return false;
             return holder.answer.leaving != 0 ? overdue < kReleaseTimeout
                                               : !answered && overdue < kAnswerTimeout;
           });
  }

  bool would_be_granted_if_gone(const std::function<bool(const Record&)>& may_go) const {
    std::vector<Entry> staying = entries_;
    std::vector<Resource> unusable = resources_of(outsiders_);
    std::erase_if(staying, [&](const Entry& entry) {
      if (!may_go(entry.record)) return false;
      // The process that seems to use the device without a lease may be this holder's own worker.
      std::erase_if(unusable, [&](Resource resource) { return entry.record.names(resource); });
      return true;
    });
    return decide(claim_, staying, unusable, monotonic_milliseconds()).granted;
  }

  void report_progress() {
    const auto now = Clock::now();
    if (!request_.waiting || now < next_progress_at_) return;
    // Only a change of holders is reported again: the queue's length changes too often.
    std::vector<Entry> holders = decision_.blockers;
    std::erase_if(holders, [](const Entry& entry) { return entry.record.holding == 0; });
    std::string holders_text = obstacle_text(holders, outsiders_);
    if (holders_text == last_reported_) return;
    request_.waiting(obstacle_text(decision_.blockers, outsiders_));
    last_reported_ = std::move(holders_text);
    next_progress_at_ = now + kProgressInterval;
  }

  // Sleeps until the table changes, or a blocking holder or the waiter just ahead ends.
  void sleep() {
    if (table_.removed()) {
      throw std::runtime_error(fmt::format(
          "the lease table in {} was removed while in use; start the job again once its holders have ended",
          folder_.path()));
    }
    claim_.heartbeat = monotonic_milliseconds();
    table_.write_heartbeat(*slot_, claim_.heartbeat);
    std::vector<std::size_t> watched;
    std::optional<std::size_t> just_ahead;
    for (const auto& [slot, record] : decision_.blockers) {
      if (record.holding != 0) {
        watched.push_back(slot);
      } else {
        just_ahead = slot;
      }
    }
    if (just_ahead) watched.push_back(*just_ahead);

    auto until = Clock::now() + kRetryInterval;
    if (request_.wait && start_ + *request_.wait > Clock::now())
      until = std::min(until, start_ + *request_.wait);
    const auto is_live = [&](std::size_t slot) { return table_.is_live(slot); };
    while (Clock::now() < until && table_.changes() == seen_ && std::ranges::all_of(watched, is_live)) {
      futex().wait(seen_, kPollInterval);
    }
  }

  const ChangeFutex& futex() {
    if (!futex_) futex_.emplace(folder_);
    return *futex_;
  }

  const Folder& folder_;
  const Request& request_;
  const Clock::time_point start_ = Clock::now();
  Table table_;
  std::optional<ChangeFutex> futex_;
  Record claim_;
  std::optional<std::size_t> slot_;
  std::uint32_t joined_at_ = 0;

  // As of the last decision.
  std::uint32_t seen_ = 0;
  std::vector<Entry> entries_;
  Outsiders outsiders_;
  Decision decision_;

  std::optional<std::string> last_reported_;
  Clock::time_point next_progress_at_ = start_ + kFirstProgressDelay;
};

}  // namespace

std::uint64_t new_owner() {
  std::random_device random;
  return std::uint64_t{random()} << 32U | random();
}

Lease acquire(const Folder& folder, const Request& request) { return Waiter(folder, request).run(); }

void vacate(const Folder& folder, Lease& lease) {
  const Table table(folder);
  {
    const Table::Lock lock(table);
    for (auto& [slot, record] : table.entries()) {
      if (slot != lease.slot) continue;
      record.is_suspended = 1;
      record.holding = 0;
      record.heartbeat = 0;  // As a waiter that is stopped, it blocks nobody.
      record.resource_count = 0;
      table.write(lock, slot, record);
    }
    table.count_change(lock);
  }
  lease.resources.clear();
  ChangeFutex(folder).wake_all();
}

// The table is locked through a description of its own. The lease's would keep that lock if this process
// died.
void reacquire(const Folder& folder, const Request& request, Lease& lease) try {
  Waiter waiter(folder, request);
  waiter.queue_in(lease.slot);
  Lease granted = std::move(waiter).run();
  lease.ticket = granted.ticket;
  lease.resources = std::move(granted.resources);
} catch (...) {
  vacate(folder, lease);
  throw;
}

std::optional<std::string> obstacle(const Folder& folder, const Request& request) {
  const Outsiders outsiders = request.outsiders ? request.outsiders() : Outsiders();
  const Decision decision =
      decide(claim_for(request), Table(folder).entries(), resources_of(outsiders), monotonic_milliseconds());
  if (decision.granted) return std::nullopt;
  return obstacle_text(decision.blockers, outsiders);
}

void update_record(const Folder& folder, Ticket ticket, const std::function<void(Record&)>& change) {
  const Table table(folder);
  const Table::Lock lock(table);
  for (auto& [slot, record] : table.entries()) {
    if (record.ticket != ticket) continue;
    change(record);
    table.write(lock, slot, record);
  }
}

}  // namespace bulkhead::lease
