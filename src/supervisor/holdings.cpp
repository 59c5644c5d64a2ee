#include "supervisor/holdings.h"

#include <algorithm>
#include <set>

#include "os/thread.h"
#include "report/report.h"
#include "settings/settings.h"
#include "supervisor/pool.h"

namespace bulkhead::supervisor {
namespace {

// While someone waits for ours, a context may fall idle at any moment. While anyone waits at all, a waiter
// that was stopped may go on, and that rings no bell.
constexpr std::chrono::milliseconds kOfferEvery{20};
constexpr std::chrono::milliseconds kLookForWaitersEvery{250};

std::atomic<StepAside> step_aside_hook{nullptr};

bool is_staying(const std::weak_ptr<Worker>& worker) {
  const std::shared_ptr<Worker> alive = worker.lock();
  return alive && alive->is_usable();
}

// Returns why the worker stays, if it does.
std::string make_way(const std::weak_ptr<Worker>& wanted, lease::Purpose purpose) {
  std::string reason;
  if (const std::shared_ptr<Worker> worker = wanted.lock()) {
    const StepAside step_aside = step_aside_hook;
    if (purpose == lease::Purpose::kTurn && step_aside != nullptr) reason = step_aside(*worker);
    Pool::instance().drop_idle(*worker);
  }
  return reason.empty() ? "it has a context in use" : reason;
}

}  // namespace

void set_step_aside(StepAside step_aside) { step_aside_hook = step_aside; }

Holdings& Holdings::instance() { return os::per_process<Holdings>(); }

std::list<Holdings::Holding> Holdings::current() {
  const std::lock_guard lock(mutex_);
  holdings_.remove_if([](const Holding& holding) { return holding.fate->ending().has_value(); });
  return holdings_;
}

bool Holdings::is_held_by(const Worker& worker, lease::Resource resource) {
  return std::ranges::any_of(current(), [&](const Holding& holding) {
    return holding.fate == worker.fate() && holding.resource == resource;
  });
}

std::optional<std::uint64_t> Holdings::owner_of(lease::Resource resource) {
  for (const Holding& holding : current()) {
    if (holding.resource == resource && is_staying(holding.worker)) return holding.owner;
  }
  return std::nullopt;
}

Applicant Holdings::apply_for(lease::Resource resource) {
  const std::lock_guard lock(applicants_mutex_);
  Applicant applicant = applicants_[resource].lock();
  if (!applicant)
    applicant = std::make_shared<std::uint64_t>(owner_of(resource).value_or(lease::new_owner()));
  applicants_[resource] = applicant;
  return applicant;
}

void Holdings::give(const std::shared_ptr<Worker>& worker, std::vector<Permit> permits) {
  std::erase_if(permits,
                [&](const Permit& permit) { return is_held_by(*worker, permit.lease.resources.front()); });
  for (const Permit& permit : permits) worker->hold(permit.lease.fd);
  const std::lock_guard lock(mutex_);
  for (const auto& [lease, owner, purpose, applicant] : permits) {
    holdings_.push_back({worker, worker->fate(), lease.resources.front(), lease.ticket, owner, purpose});
  }
  if (permits.empty() || watching_) return;
  os::start_thread(
      "bulkhead-lease",
      [this, demand = std::make_shared<lease::Demand>(settings::current().lease_dir)] { watch(demand); });
  watching_ = true;
}

void Holdings::answer_or_sleep(const lease::Demand& demand) try {
  const lease::Demand::View view = demand.look();
  if (answer(demand, view)) {
    demand.wait(view, kOfferEvery);
  } else if (demand.is_open()) {
    demand.wait(view, view.has_waiters ? std::optional(kLookForWaitersEvery) : std::nullopt);
  }
} catch (const std::runtime_error&) {
  if (demand.is_open()) throw;
}

void Holdings::watch(std::shared_ptr<lease::Demand> demand) {
  try {
    for (;;) {
      if (!demand->is_open()) demand = std::make_shared<lease::Demand>(settings::current().lease_dir);
      answer_or_sleep(*demand);
    }
  } catch (const std::exception& error) {
    report::say(std::string("idle workers may keep other jobs waiting: ") + error.what());
    const std::lock_guard lock(mutex_);
    watching_ = false;
  }
}

bool Holdings::answer(const lease::Demand& demand, const lease::Demand::View& view) {
  const std::list<Holding> holdings = current();
  const auto is_wanted = [&](const Holding& holding) {
    return std::ranges::count(view.wanted, holding.ticket) != 0;
  };
  for (const Holding& holding : holdings) {
    const auto wants_this_worker = [&](const Holding& other) {
      return other.fate == holding.fate && is_wanted(other);
    };
    if (const auto worker = holding.worker.lock())
      worker->set_wanted(std::ranges::any_of(holdings, wants_this_worker));
  }
  for (const Holding& holding : holdings) {
    if (!is_wanted(holding)) continue;
    const std::string reason = make_way(holding.worker, holding.purpose);
    if (is_staying(holding.worker)) {
      demand.answer_staying(view, holding.ticket, reason);
    } else {
      demand.answer_leaving(holding.ticket);
    }
  }
  return std::ranges::any_of(holdings, is_wanted);
}

}  // namespace bulkhead::supervisor
