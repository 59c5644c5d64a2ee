#include "supervisor/pool.h"

#include <algorithm>

#include "os/thread.h"
#include "report/trace.h"
#include "settings/settings.h"

namespace bulkhead::supervisor {
namespace {

constexpr std::chrono::seconds kIdleLife{3};
constexpr long kMostIdlePerDriver = 2;
constexpr std::chrono::seconds kTimeToLeave{2};
// Contexts that cannot be parked may take this many times --max-live-contexts in workers.
constexpr std::size_t kWorkersPerLiveContext = 4;

struct PoolOwner {
  std::shared_ptr<Pool> pool = std::make_shared<Pool>();
};

// A worker that is killed from outside before it has been put to use is simply replaced.
template <typename Attempt>
auto despite_kills(const Attempt& attempt) {
  constexpr int kMostAttempts = 8;
  for (int made = 1;; ++made) {
    try {
      return attempt();
    } catch (const Broken& broken) {
      if (broken.fault().cause != Fault::Cause::kKilled || made == kMostAttempts) throw;
    }
  }
}

}  // namespace

Pool& Pool::instance() { return *os::per_process<PoolOwner>().pool; }

std::shared_ptr<Link> Pool::empty_link(const std::string& library, std::shared_ptr<Worker> worker) {
  const auto is_spare = [&](const Idle& idle) {
    return idle.berth == Berth{library} && idle.link->worker().is_reachable() &&
           (!worker || &idle.link->worker() == worker.get());
  };
  if (std::optional<Idle> spare = take_idle(is_spare)) return spare->link;
  if (!worker) {
    std::vector<Permit> turn = permits_to_load(library);
    worker = std::make_shared<Worker>(library);
    Holdings::instance().give(worker, std::move(turn));
  }
  return Link::open(std::move(worker));
}

std::shared_ptr<Link> Pool::link_to_sole_worker(const Berth& berth, Arrival arrival) {
  std::unique_lock lock(mutex_);
  SoleWorker& sole = sole_workers_[berth.library];
  lock.unlock();
  const std::lock_guard starting(sole.starting);
  std::shared_ptr<Worker> worker = sole.worker.lock();
  if (worker && !(worker->is_usable() && worker->is_reachable())) worker.reset();
  std::vector<Permit> permits =
      permits_for_sole_use(berth.library, berth.context.devices, arrival, worker.get());
  std::shared_ptr<Link> link = empty_link(berth.library, std::move(worker));
  Holdings::instance().give(link->worker().shared_from_this(), std::move(permits));
  sole.worker = link->worker().shared_from_this();
  return link;
}

std::shared_ptr<Link> Pool::link_within_ceiling(const Berth& berth, Arrival arrival) {
  if (berth.context.devices.empty()) return empty_link(berth.library, nullptr);
  const std::lock_guard lock(ceiling_mutex_);
  const wire::DevicePath& device = berth.context.devices.front();
  std::vector<std::weak_ptr<Worker>>& workers =
      workers_by_device_[{berth.library, device.platform, device.device}];
  std::shared_ptr<Worker> least_crowded;
  std::erase_if(workers, [&](const std::weak_ptr<Worker>& each) {
    const std::shared_ptr<Worker> worker = each.lock();
    if (!worker || !worker->is_usable()) return true;
    if (worker->is_reachable() &&
        (!least_crowded || worker->tenants().count() < least_crowded->tenants().count()))
      least_crowded = worker;
    return false;
  });
  if (least_crowded && arrival != Arrival::kReplay &&
      workers.size() >= kWorkersPerLiveContext * settings::current().max_live_contexts)
    return empty_link(berth.library, std::move(least_crowded));
  std::shared_ptr<Link> link = empty_link(berth.library, nullptr);
  workers.push_back(link->worker().weak_from_this());
  return link;
}

// Devices come before the turn, as they do for a job, so that neither waits for the other.
std::shared_ptr<Link> Pool::admit(const Berth& berth, Arrival arrival) {
  std::vector<Permit> permits = permits_to_share(berth.library, berth.context.devices, arrival);
  std::shared_ptr<Link> link = needs_one_worker(berth.library, berth.context.devices)
                                   ? link_to_sole_worker(berth, arrival)
                                   : link_within_ceiling(berth, arrival);
  Holdings::instance().give(link->worker().shared_from_this(), std::move(permits));
  return link;
}

std::optional<Pool::Idle> Pool::take_idle(const std::function<bool(const Idle&)>& fits) {
  const std::lock_guard lock(mutex_);
  idle_.remove_if(
      [](const Idle& idle) { return !idle.link->worker().is_usable() || idle.link->worker().is_wanted(); });
  const auto found = std::find_if(idle_.begin(), idle_.end(), fits);
  if (found == idle_.end()) return std::nullopt;
  Idle taken = std::move(*found);
  idle_.erase(found);
  return taken;
}

void Pool::keep(Idle idle) {
  if (idle.link->fault() || idle.link->worker().is_wanted()) return;
  idle.until = os::Clock::now() + kIdleLife;
  const std::lock_guard lock(mutex_);
  idle.link->listen(weak_from_this());
  idle.link->poke();
  idle_.push_front(std::move(idle));
  long kept = 0;
  const std::string library = idle_.front().berth.library;
  idle_.remove_if(
      [&](const Idle& each) { return each.berth.library == library && ++kept > kMostIdlePerDriver; });
}

std::shared_ptr<Link> Pool::acquire(const Berth& berth, Arrival arrival) {
  const bool wants_solitude =
      arrival == Arrival::kReplay && !needs_one_worker(berth.library, berth.context.devices);
  const auto is_warm = [&](const Idle& idle) {
    return idle.berth == berth && (!wants_solitude || idle.link->worker().tenants().count() == 1);
  };
  if (std::optional<Idle> warm = take_idle(is_warm)) return warm->link;
  return despite_kills([&] {
    const report::Span span("bulkhead", "open a real context");
    std::shared_ptr<Link> link = admit(berth, arrival);
    // Loading has a deadline even when nothing else has.
    const wire::AskDevice load{wire::AskDevice::Topic::kPlatform, berth.context.devices.at(0),
                               CL_PLATFORM_NAME};
    link->call(load, settings::current().probe_timeout);
    require_success(link->call(berth.context));
    return link;
  });
}

void Pool::recycle(std::shared_ptr<Link> link, const Berth& berth) {
  link->post(wire::Reset{});
  link->redirect_output({});
  link->driver_messages().clear();
  link->overflows().clear();
  keep({std::move(link), berth});
}

wire::Reply Pool::ask_driver(const std::string& library, const wire::Request& request) {
  const auto attempt = [&] {
    std::optional<Idle> idle = take_idle([&](const Idle& each) { return each.berth.library == library; });
    if (!idle) idle = Idle{admit({library}, Arrival::kNew), {library}};
    wire::Reply reply = idle->link->call(request, settings::current().probe_timeout);
    keep(std::move(*idle));
    return reply;
  };
  return despite_kills(attempt);
}

bool Pool::dismiss_idle(const std::string& library) {
  std::vector<std::pair<std::weak_ptr<Worker>, std::shared_ptr<Worker::Fate>>> dismissed;
  while (const std::optional<Idle> idle =
             take_idle([&](const Idle& each) { return each.berth.library == library; })) {
    dismissed.emplace_back(idle->link->worker().shared_from_this(), idle->link->worker().fate());
  }
  for (const auto& [worker, fate] : dismissed) {
    if (worker.expired()) fate->await(kTimeToLeave);  // A sole worker may serve other contexts, and stay.
  }
  return !dismissed.empty();
}

void Pool::drop_idle(const Worker& worker) {
  const std::lock_guard lock(mutex_);
  idle_.remove_if([&](const Idle& idle) { return &idle.link->worker() == &worker; });
}

Link::Attention Pool::attend(Link& link) {
  const std::lock_guard lock(mutex_);
  const auto idle =
      std::find_if(idle_.begin(), idle_.end(), [&](const Idle& each) { return each.link.get() == &link; });
  if (idle == idle_.end()) return {};
  link.receive();
  const os::Clock::duration left = idle->until - os::Clock::now();
  if (!link.fault() && left > os::Clock::duration::zero()) return {link.has_backlog(), left};
  idle_.erase(idle);
  return {};
}

}  // namespace bulkhead::supervisor
