#pragma once

#include <cstdint>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "base/os/clock.h"
#include "base/os/mutex.h"
#include "client/supervisor/admission.h"
#include "client/supervisor/connection.h"
#include "client/supervisor/connection_source.h"
#include "client/supervisor/worker.h"
#include "protocol/wire/notices.h"
#include "protocol/wire/requests.h"

namespace bulkhead::supervisor {

// Starts workers, and keeps a few idle ones warm for a few seconds. Any thread may use it.
class Pool : public ConnectionSource, public Connection::Listener, public std::enable_shared_from_this<Pool> {
 public:
  static Pool& instance();

  std::shared_ptr<Connection> acquire(const WorkerKey& asked, Need need) override;
  void recycle(std::shared_ptr<Connection> connection, const WorkerKey& key) override;
  bool dismiss_idle(const std::string& library) override;

  // Keeps a worker that another process started, as a spare, at least until then.
  void adopt(const std::string& library, std::shared_ptr<Worker> worker, os::Clock::time_point until);

  // Sends a request that needs no context, under the probe's deadline. Throws WorkerFailed.
  wire::Reply ask_driver(const std::string& library, const wire::Request& request);

  // At exit, so that a worker that crashes as it releases a context is reported.
  void await_clean_up();

  // Lets go of all idle connections. True once every worker has ended.
  bool drop_all_idle();

  // Lets go of the idle connections to that worker.
  void drop_idle(const Worker& worker);

  Connection::Wakeup service(Connection& connection) override;

 private:
  struct Idle {
    std::shared_ptr<Connection> connection;
    WorkerKey key;  // Without devices for a spare, which has no context yet.
    os::Clock::time_point until;
  };

  // The one worker that all contexts share, for a driver or a device that admits one process at a time.
  struct SoleWorker {
    os::Mutex starting;
    std::weak_ptr<Worker> worker GUARDED_BY(starting);
  };

  std::optional<Idle> take_idle(const std::function<bool(const Idle&)>& fits);
  void keep(Idle idle);
  void watch_for_exit(const Worker& worker);
  // A connection with no context, to a worker that holds the leases for the key's devices.
  std::shared_ptr<Connection> admit(const WorkerKey& key, Need need);
  std::shared_ptr<Connection> connect_to_sole_worker(const WorkerKey& key, Need need);
  // On a worker of its own, or once the device has its most workers, on the least crowded of those.
  std::shared_ptr<Connection> connect_within_ceiling(const WorkerKey& key, Need need);
  // A spare, if there is one, on `worker` unless that is null.
  std::shared_ptr<Connection> empty_connection(const std::string& library, std::shared_ptr<Worker> worker);

  os::Mutex mutex_;
  std::list<Idle> idle_ GUARDED_BY(mutex_);  // The most recent first.
  std::map<std::string, SoleWorker> sole_workers_ GUARDED_BY(mutex_);
  std::vector<std::shared_ptr<Worker::Exit>> exits_
      GUARDED_BY(mutex_);    // Of the workers that may be running.
  os::Mutex ceiling_mutex_;  // Taken before mutex_.
  std::map<std::tuple<std::string, std::uint32_t, std::uint32_t>, std::vector<std::weak_ptr<Worker>>>
      workers_by_device_ GUARDED_BY(ceiling_mutex_);
};

}  // namespace bulkhead::supervisor
