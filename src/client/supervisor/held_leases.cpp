#include "client/supervisor/held_leases.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <exception>
#include <list>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "base/os/mutex.h"
#include "base/os/thread.h"
#include "base/report/report.h"
#include "base/settings/settings.h"
#include "client/supervisor/pool.h"
#include "client/supervisor/worker.h"
#include "lease/demand.h"
#include "lease/lease.h"
#include "lease/record.h"

namespace bulkhead::supervisor {
namespace {

// While someone waits for ours, a context may fall idle at any moment. While anyone waits at all, a waiter
// that was stopped may go on, and that rings no bell.
constexpr std::chrono::milliseconds kOfferEvery{20};
constexpr std::chrono::milliseconds kLookForWaitersEvery{250};

std::atomic<ParkIdleContexts> parking_hook{nullptr};

bool is_staying(const std::weak_ptr<Worker>& worker) {
  const std::shared_ptr<Worker> alive = worker.lock();
  return alive && alive->is_usable();
}

// Returns why the worker stays, if it does.
std::string release_if_idle(const std::weak_ptr<Worker>& wanted, lease::Purpose purpose) {
  std::string reason;
  if (const std::shared_ptr<Worker> worker = wanted.lock()) {
    const ParkIdleContexts park_idle_contexts = parking_hook;
    if (purpose == lease::Purpose::kTurn && park_idle_contexts != nullptr)
      reason = park_idle_contexts(*worker);
    Pool::instance().drop_idle(*worker);
  }
  return reason.empty() ? "it has a context in use" : reason;
}

}  // namespace

void set_parking_hook(ParkIdleContexts park_idle_contexts) { parking_hook = park_idle_contexts; }

HeldLeases& HeldLeases::instance() { return os::per_process<HeldLeases>(); }

std::list<HeldLeases::HeldLease> HeldLeases::current() {
  const os::MutexLock lock(mutex_);
  leases_.remove_if([](const HeldLease& held) { return held.exit->ending().has_value(); });
  return leases_;
}

bool HeldLeases::is_held_by(const Worker& worker, lease::Resource resource) {
  return std::ranges::any_of(current(), [&](const HeldLease& held) {
    return held.exit == worker.exit() && held.resource == resource;
  });
}

std::optional<std::uint64_t> HeldLeases::owner_of(lease::Resource resource) {
  for (const HeldLease& held : current()) {
    if (held.resource == resource && is_staying(held.worker)) return held.owner;
  }
  return std::nullopt;
}

OwnerToken HeldLeases::owner_token_for(lease::Resource resource) {
  const os::MutexLock lock(tokens_mutex_);
  OwnerToken token = tokens_[resource].lock();
  if (!token) token = std::make_shared<std::uint64_t>(owner_of(resource).value_or(lease::new_owner()));
  tokens_[resource] = token;
  return token;
}

void HeldLeases::adopt_token(lease::Resource resource, const OwnerToken& token) {
  const os::MutexLock lock(tokens_mutex_);
  tokens_[resource] = token;
}

void HeldLeases::give(const std::shared_ptr<Worker>& worker, std::vector<LeaseGrant> grants) {
  std::erase_if(grants,
                [&](const LeaseGrant& grant) { return is_held_by(*worker, grant.lease.resources.front()); });
  for (const LeaseGrant& grant : grants) worker->hold(grant.lease.fd);
  const os::MutexLock lock(mutex_);
  for (const auto& [lease, owner, purpose, token] : grants) {
    leases_.push_back({worker, worker->exit(), lease.resources.front(), lease.ticket, owner, purpose});
  }
  if (grants.empty() || watching_) return;
  os::start_thread(
      "bulkhead-lease",
      [this, demand = std::make_shared<lease::Demand>(settings::current().lease_dir)] { watch(demand); });
  watching_ = true;
}

void HeldLeases::answer_or_sleep(const lease::Demand& demand) try {
  const lease::Demand::View view = demand.look();
  if (answer(demand, view)) {
    demand.wait(view, kOfferEvery);
  } else if (demand.is_open()) {
    demand.wait(view, view.has_waiters ? std::optional(kLookForWaitersEvery) : std::nullopt);
  }
} catch (const std::runtime_error&) {
  if (demand.is_open()) throw;
}

void HeldLeases::watch(std::shared_ptr<lease::Demand> demand) {
  try {
    for (;;) {
      if (!demand->is_open()) demand = std::make_shared<lease::Demand>(settings::current().lease_dir);
      answer_or_sleep(*demand);
    }
  } catch (const std::exception& error) {
    report::say(std::string("idle workers may keep other jobs waiting: ") + error.what());
    const os::MutexLock lock(mutex_);
    watching_ = false;
  }
}

bool HeldLeases::answer(const lease::Demand& demand, const lease::Demand::View& view) {
  const std::list<HeldLease> leases = current();
  const auto is_wanted = [&](const HeldLease& held) {
    return std::ranges::count(view.wanted, held.ticket) != 0;
  };
  for (const HeldLease& held : leases) {
    const auto wants_this_worker = [&](const HeldLease& other) {
      return other.exit == held.exit && is_wanted(other);
    };
    if (const auto worker = held.worker.lock())
      worker->set_wanted(std::ranges::any_of(leases, wants_this_worker));
  }
  for (const HeldLease& held : leases) {
    if (!is_wanted(held)) continue;
    const std::string reason = release_if_idle(held.worker, held.purpose);
    if (is_staying(held.worker)) {
      demand.answer_staying(view, held.ticket, reason);
    } else {
      demand.answer_leaving(held.ticket);
    }
  }
  return std::ranges::any_of(leases, is_wanted);
}

}  // namespace bulkhead::supervisor
