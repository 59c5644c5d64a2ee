#pragma once

#include <cstdint>
#include <list>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/os/mutex.h"
#include "client/supervisor/worker.h"
#include "lease/demand.h"
#include "lease/lease.h"
#include "lease/record.h"

namespace bulkhead::supervisor {

// The owner under which this process asks for a resource. Threads that ask while it exists get the same one.
using OwnerToken = std::shared_ptr<const std::uint64_t>;

// A lease on one resource, on its way to a worker.
struct LeaseGrant {
  lease::Lease lease;
  std::uint64_t owner = 0;
  lease::Purpose purpose = lease::Purpose::kContext;
  OwnerToken token;
};

// Tracks the leases that this process's workers hold. When another job waits for one, a thread here makes
// that worker leave, or tells the waiter why it stays. The thread sleeps while nobody on the node waits.
class HeldLeases {
 public:
  static HeldLeases& instance();

  // From now on the leases end with the worker. Those for what it holds already are dropped.
  void give(const std::shared_ptr<Worker>& worker, std::vector<LeaseGrant> grants);

  bool is_held_by(const Worker& worker, lease::Resource resource);
  // The owner under which a worker that is not on its way out holds it.
  std::optional<std::uint64_t> owner_of(lease::Resource resource);
  // A program keeps its owner only while it holds the resource or is about to. Otherwise a loop that makes
  // and releases contexts would pass the queue for ever, on the strength of workers that are leaving.
  OwnerToken owner_token_for(lease::Resource resource);
  // For a resource that the program has been granted under that token.
  void adopt_token(lease::Resource resource, const OwnerToken& token);

 private:
  struct HeldLease {
    std::weak_ptr<Worker> worker;
    std::shared_ptr<Worker::Exit> exit;
    lease::Resource resource = 0;
    lease::Ticket ticket = 0;
    std::uint64_t owner = 0;
    lease::Purpose purpose = lease::Purpose::kContext;
  };

  std::list<HeldLease> current();
  void watch(std::shared_ptr<lease::Demand> demand);
  void answer_or_sleep(const lease::Demand& demand);
  // False if nobody waits for any of ours.
  bool answer(const lease::Demand& demand, const lease::Demand::View& view);

  os::Mutex mutex_;
  std::list<HeldLease> leases_ GUARDED_BY(mutex_);
  bool watching_ GUARDED_BY(mutex_) = false;

  os::Mutex tokens_mutex_;  // Taken before mutex_.
  std::map<lease::Resource, OwnerToken::weak_type> tokens_ GUARDED_BY(tokens_mutex_);
};

// Parks the idle contexts on a worker whose turn is wanted. Returns why one never can be, as a clause that
// follows "because", or else nothing. The model sets it before it makes its first context.
using ParkIdleContexts = std::string (*)(const Worker&);
void set_parking_hook(ParkIdleContexts park_idle_contexts);

}  // namespace bulkhead::supervisor
