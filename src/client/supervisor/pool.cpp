#include "client/supervisor/pool.h"

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/os/clock.h"
#include "base/os/mutex.h"
#include "base/os/thread.h"
#include "base/os/toggles.h"
#include "base/report/trace.h"
#include "base/settings/settings.h"
#include "client/supervisor/admission.h"
#include "client/supervisor/connection.h"
#include "client/supervisor/early_start.h"
#include "client/supervisor/fault.h"
#include "client/supervisor/held_leases.h"
#include "client/supervisor/placement.h"
#include "client/supervisor/worker.h"
#include "client/supervisor/worker_process.h"
#include "protocol/wire/notices.h"
#include "protocol/wire/requests.h"

namespace bulkhead::supervisor {
namespace {

constexpr std::chrono::seconds kIdleLife{3};
constexpr long kMostIdlePerDriver = 2;
constexpr std::chrono::seconds kTimeToLeave{2};
// Contexts that cannot be parked may take this many times --max-live-contexts in workers.
constexpr std::size_t kWorkersPerLiveContext = 4;

// Holds the process's Pool by a shared pointer, which connections need in order to have it as their listener.
struct PoolOwner {
  std::shared_ptr<Pool> pool = std::make_shared<Pool>();
};

bool has_ended(const std::shared_ptr<Worker::Exit>& exit) { return exit->ending().has_value(); }

bool needs_own_worker(Need need) { return need == Need::kReplay || need == Need::kProbe; }

// A worker that is killed from outside before it has been put to use is simply replaced.
template <typename Attempt>
auto retrying_if_killed(const Attempt& attempt) {
  constexpr int kMostAttempts = 8;
  for (int made = 1;; ++made) {
    try {
      return attempt();
    } catch (const WorkerFailed& failed) {
      if (failed.fault().cause != cause::kKilled || made == kMostAttempts) throw;
    }
  }
}

}  // namespace

Pool& Pool::instance() { return *os::per_process<PoolOwner>().pool; }

std::shared_ptr<Connection> Pool::empty_connection(const std::string& library,
                                                   std::shared_ptr<Worker> worker) {
  const auto is_spare = [&](const Idle& idle) {
    return idle.key == WorkerKey{library} && idle.connection->worker().is_reachable() &&
           (!worker || &idle.connection->worker() == worker.get());
  };
  if (std::optional<Idle> spare = take_idle(is_spare)) return spare->connection;
  if (!worker) {
    std::vector<LeaseGrant> turn = leases_to_load(library);
    worker = std::make_shared<WorkerProcess>(library);
    HeldLeases::instance().give(worker, std::move(turn));
    watch_for_exit(*worker);
  }
  return Connection::open(std::move(worker));
}

void Pool::watch_for_exit(const Worker& worker) {
  const os::MutexLock lock(mutex_);
  std::erase_if(exits_, has_ended);
  exits_.push_back(worker.exit());
}

void Pool::adopt(const std::string& library, std::shared_ptr<Worker> worker, os::Clock::time_point until) {
  watch_for_exit(*worker);
  std::shared_ptr<Connection> connection = Connection::open(std::move(worker));
  connection->post(wire::SetEnvironment{worker_environment()});
  keep({std::move(connection), {library}, until});
}

std::shared_ptr<Connection> Pool::connect_to_sole_worker(const WorkerKey& key, Need need) {
  os::MutexLock lock(mutex_);
  SoleWorker& sole = sole_workers_[key.library];
  lock.unlock();
  const os::MutexLock starting(sole.starting);
  std::shared_ptr<Worker> worker = sole.worker.lock();
  if (worker && !(worker->is_usable() && worker->is_reachable())) worker.reset();
  std::vector<LeaseGrant> grants = leases_for_sole_use(key.library, key.context.devices, need, worker.get());
  std::shared_ptr<Connection> connection = empty_connection(key.library, std::move(worker));
  HeldLeases::instance().give(connection->worker().shared_from_this(), std::move(grants));
  sole.worker = connection->worker().shared_from_this();
  return connection;
}

std::shared_ptr<Connection> Pool::connect_within_ceiling(const WorkerKey& key, Need need) {
  if (key.context.devices.empty()) return empty_connection(key.library, nullptr);
  const os::MutexLock lock(ceiling_mutex_);
  const wire::DevicePath& device = key.context.devices.front();
  std::vector<std::weak_ptr<Worker>>& workers =
      workers_by_device_[{key.library, device.platform, device.device}];
  std::shared_ptr<Worker> least_crowded;
  std::erase_if(workers, [&](const std::weak_ptr<Worker>& each) {
    const std::shared_ptr<Worker> worker = each.lock();
    if (!worker || !worker->is_usable()) return true;
    if (worker->is_reachable() &&
        (!least_crowded || worker->tenants().count() < least_crowded->tenants().count()))
      least_crowded = worker;
    return false;
  });
  if (least_crowded && !needs_own_worker(need) &&
      workers.size() >= kWorkersPerLiveContext * settings::current().max_live_contexts)
    return empty_connection(key.library, std::move(least_crowded));
  std::shared_ptr<Connection> connection = empty_connection(key.library, nullptr);
  workers.push_back(connection->worker().weak_from_this());
  return connection;
}

// Devices come before the turn, as they do for a job, so that neither waits for the other.
std::shared_ptr<Connection> Pool::admit(const WorkerKey& key, Need need) {
  std::vector<LeaseGrant> grants = leases_to_share(key.library, key.context.devices, need);
  std::shared_ptr<Connection> connection = needs_one_worker(key.library, key.context.devices)
                                               ? connect_to_sole_worker(key, need)
                                               : connect_within_ceiling(key, need);
  HeldLeases::instance().give(connection->worker().shared_from_this(), std::move(grants));
  return connection;
}

std::optional<Pool::Idle> Pool::take_idle(const std::function<bool(const Idle&)>& fits) {
  const os::MutexLock lock(mutex_);
  idle_.remove_if([](const Idle& idle) {
    if (!idle.connection->worker().is_usable()) idle.connection->receive();  // It may have a crash to report.
    return !idle.connection->worker().is_usable() || idle.connection->worker().is_wanted();
  });
  const auto found = std::find_if(idle_.begin(), idle_.end(), fits);
  if (found == idle_.end()) return std::nullopt;
  Idle taken = std::move(*found);
  idle_.erase(found);
  return taken;
}

void Pool::keep(Idle idle) {
  if (idle.connection->fault() || idle.connection->worker().is_wanted()) return;
  idle.until = std::max(idle.until, os::Clock::now() + kIdleLife);
  const os::MutexLock lock(mutex_);
  idle.connection->listen(weak_from_this());
  idle.connection->wake_service_thread();
  idle_.push_front(std::move(idle));
  long kept = 0;
  const std::string library = idle_.front().key.library;
  idle_.remove_if(
      [&](const Idle& each) { return each.key.library == library && ++kept > kMostIdlePerDriver; });
}

std::shared_ptr<Connection> Pool::acquire(const WorkerKey& asked, Need need) {
  const WorkerKey key = need == Need::kProbe ? asked : Placement::instance().for_context(asked);
  const bool wants_own_worker = needs_own_worker(need) && !needs_one_worker(key.library, key.context.devices);
  const auto is_warm = [&](const Idle& idle) {
    return os::is_on("warm-workers") && idle.key == key &&
           (!wants_own_worker || idle.connection->worker().tenants().count() == 1);
  };
  if (std::optional<Idle> warm = take_idle(is_warm)) return warm->connection;
  return retrying_if_killed([&] {
    const report::Span span("bulkhead", "open a real context");
    std::shared_ptr<Connection> connection = admit(key, need);
    // Loading has a deadline even when nothing else has.
    const wire::AskDevice load{wire::AskDevice::Topic::kPlatform, key.context.devices.at(0),
                               CL_PLATFORM_NAME};
    connection->call(load, settings::current().probe_timeout);
    require_success(connection->call(key.context, need == Need::kProbe ? settings::current().probe_timeout
                                                                       : Connection::timeout_for_calls()));
    connection->note_devices(key.context.devices);
    note_context(key);
    return connection;
  });
}

void Pool::recycle(std::shared_ptr<Connection> connection, const WorkerKey& key) {
  connection->post(wire::Reset{});
  connection->ping_after_clean_up();
  connection->redirect_output({});
  connection->driver_messages().clear();
  connection->findings().clear();
  WorkerKey placed = key;
  placed.context.devices = connection->devices();
  keep({std::move(connection), std::move(placed)});
}

wire::Reply Pool::ask_driver(const std::string& library, const wire::Request& request) {
  const auto attempt = [&] {
    std::optional<Idle> idle = take_idle([&](const Idle& each) { return each.key.library == library; });
    if (!idle) idle = Idle{admit({library}, Need::kNew), {library}};
    wire::Reply reply = idle->connection->call(request, settings::current().probe_timeout);
    keep(std::move(*idle));
    return reply;
  };
  return retrying_if_killed(attempt);
}

bool Pool::dismiss_idle(const std::string& library) {
  std::vector<std::pair<std::weak_ptr<Worker>, std::shared_ptr<Worker::Exit>>> dismissed;
  while (const std::optional<Idle> idle =
             take_idle([&](const Idle& each) { return each.key.library == library; })) {
    dismissed.emplace_back(idle->connection->worker().shared_from_this(), idle->connection->worker().exit());
  }
  for (const auto& [worker, exit] : dismissed) {
    if (worker.expired()) exit->await(kTimeToLeave);  // A sole worker may serve other contexts, and stay.
  }
  return !dismissed.empty();
}

void Pool::await_clean_up() {
  const os::MutexLock lock(mutex_);
  for (const Idle& idle : idle_) idle.connection->await_clean_up();
}

bool Pool::drop_all_idle() {
  const os::MutexLock lock(mutex_);
  idle_.clear();
  std::erase_if(exits_, has_ended);
  return exits_.empty();
}

void Pool::drop_idle(const Worker& worker) {
  const os::MutexLock lock(mutex_);
  idle_.remove_if([&](const Idle& idle) { return &idle.connection->worker() == &worker; });
}

Connection::Wakeup Pool::service(Connection& connection) {
  const os::MutexLock lock(mutex_);
  const auto idle = std::find_if(idle_.begin(), idle_.end(),
                                 [&](const Idle& each) { return each.connection.get() == &connection; });
  if (idle == idle_.end()) return {};
  connection.receive();
  const os::Clock::duration left = idle->until - os::Clock::now();
  if (!connection.fault() && left > os::Clock::duration::zero()) return {connection.has_backlog(), left};
  idle_.erase(idle);
  return {};
}

}  // namespace bulkhead::supervisor
