#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "base/os/mutex.h"
#include "client/model/runtime/runtime.h"
#include "client/supervisor/worker.h"

namespace bulkhead::model {

// Lists the process's live contexts, and parks idle ones when a device needs room. Callers hold their own
// compartment's lock, so this only ever tries the lock of another.
class LiveContexts {
 public:
  enum class Parked : std::uint8_t { kNone, kInUse, kLeaked };

  static LiveContexts& instance();

  void add(const std::shared_ptr<Runtime>& runtime);
  void remove(const Runtime& runtime);
  std::vector<std::shared_ptr<Runtime>> all();

  // Parks contexts until `newcomer` fits within --max-live-contexts on its device, as far as any are idle.
  Parked keep_within_limit(const Runtime& newcomer);
  // Parks the idle context that was used longest ago, of those that share a device with `requester`.
  Parked park_one_beside(const Runtime& requester);

  // Parks every context on a worker whose turn another process wants, or else none. Returns why one never can
  // be.
  std::string park_idle_contexts(const supervisor::Worker& worker);

  // At exit, so that a worker that crashes on the program's last releases is reported.
  void await_clean_up();

 private:
  std::vector<std::shared_ptr<Runtime>> neighbours_of(const Runtime& runtime);

  os::Mutex mutex_;
  std::vector<std::pair<const Runtime*, std::weak_ptr<Runtime>>> live_ GUARDED_BY(mutex_);
};

}  // namespace bulkhead::model
