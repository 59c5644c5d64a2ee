#pragma once

#include <vector>

#include "model/compartment.h"
#include "os/mutex.h"

namespace bulkhead::model {

// The process's live contexts, from which idle ones are chosen for parking. Callers hold their own
// compartment's lock, so another's is only ever tried.
class LiveContexts {
 public:
  enum class Parked : std::uint8_t { kNone, kInUse, kLeaked };

  static LiveContexts& instance();

  void add(const std::shared_ptr<Compartment>& compartment);
  void remove(const Compartment& compartment);

  // Parks contexts until `newcomer` fits within --max-live-contexts on its device, as far as any are idle.
  Parked keep_within_limit(const Compartment& newcomer);
  // Parks the idle context that was used longest ago, of those that share a device with `needy`.
  Parked park_one_beside(const Compartment& needy);

  // Parks every context on a worker whose turn another process wants, or else none. Returns why one never can
  // be.
  std::string park_idle_contexts(const supervisor::Worker& worker);

 private:
  std::vector<std::shared_ptr<Compartment>> neighbours_of(const Compartment& compartment);

  os::Mutex mutex_;
  std::vector<std::pair<const Compartment*, std::weak_ptr<Compartment>>> live_ GUARDED_BY(mutex_);
};

}  // namespace bulkhead::model
