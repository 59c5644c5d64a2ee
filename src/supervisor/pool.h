#pragma once

#include <list>
#include <tuple>
#include <vector>

#include "os/mutex.h"
#include "supervisor/admission.h"
#include "supervisor/link.h"

namespace bulkhead::supervisor {

// What a link must have for a context to live on it.
struct WorkerKey {
  std::string library;
  wire::OpenContext context;
  bool operator==(const WorkerKey&) const = default;
};

// Starts workers, and keeps a few idle ones warm for a few seconds. Any thread may use it.
class Pool : public Link::Listener, public std::enable_shared_from_this<Pool> {
 public:
  static Pool& instance();

  // A link with that real context open. May wait for its devices. Throws Error if they are held or the driver
  // refuses, or WorkerFailed.
  std::shared_ptr<Link> acquire(const WorkerKey& key, Need need = Need::kNew);
  // Takes back a link that has nothing in flight. One that saw a fault is not kept.
  void recycle(std::shared_ptr<Link> link, const WorkerKey& key);

  // Sends a request that needs no context, under the probe's deadline. Throws WorkerFailed.
  wire::Reply ask_driver(const std::string& library, const wire::Request& request);

  // Ends the driver's idle workers and waits until what they held is free. False if there were none.
  bool dismiss_idle(const std::string& library);

  // Lets go of the idle links to that worker.
  void drop_idle(const Worker& worker);

  Link::Attention attend(Link& link) override;

 private:
  struct Idle {
    std::shared_ptr<Link> link;
    WorkerKey key;  // Without devices for a spare, which has no context yet.
    os::Clock::time_point until;
  };

  // For drivers and devices that admit one process at a time.
  struct SoleWorker {
    os::Mutex starting;
    std::weak_ptr<Worker> worker GUARDED_BY(starting);
  };

  std::optional<Idle> take_idle(const std::function<bool(const Idle&)>& fits);
  void keep(Idle idle);
  // A link with no context, to a worker that holds the leases for the berth's devices.
  std::shared_ptr<Link> admit(const WorkerKey& key, Need need);
  std::shared_ptr<Link> link_to_sole_worker(const WorkerKey& key, Need need);
  // On a worker of its own, or once the device has its most workers, on the least crowded of those.
  std::shared_ptr<Link> link_within_ceiling(const WorkerKey& key, Need need);
  // A spare, if there is one, on `worker` unless that is null.
  std::shared_ptr<Link> empty_link(const std::string& library, std::shared_ptr<Worker> worker);

  os::Mutex mutex_;
  std::list<Idle> idle_ GUARDED_BY(mutex_);  // The most recent first.
  std::map<std::string, SoleWorker> sole_workers_ GUARDED_BY(mutex_);
  os::Mutex ceiling_mutex_;  // Taken before mutex_.
  std::map<std::tuple<std::string, std::uint32_t, std::uint32_t>, std::vector<std::weak_ptr<Worker>>>
      workers_by_device_ GUARDED_BY(ceiling_mutex_);
};

}  // namespace bulkhead::supervisor
