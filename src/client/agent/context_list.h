#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <vector>

#include "base/os/mutex.h"
#include "client/model/runtime/runtime.h"
#include "protocol/control/messages.h"

namespace bulkhead::agent {

// Numbers all of the process's contexts, in any state, and describes them for `bulkhead status`. Any thread
// may use it.
class ContextList {
 public:
  void add(const std::shared_ptr<model::Runtime>& context);
  std::vector<std::shared_ptr<model::Runtime>> all();
  // 0 for one that has gone.
  std::uint64_t number_of(const model::Runtime& context);
  // Fills in the contexts that were used last. It does not wait long for any.
  void describe(control::Status& status);

 private:
  os::Mutex mutex_;
  std::map<std::uint64_t, std::weak_ptr<model::Runtime>> by_number_ GUARDED_BY(mutex_);
  std::uint64_t made_ GUARDED_BY(mutex_) = 0;
  std::size_t prune_at_ GUARDED_BY(mutex_) = 0;
};

}  // namespace bulkhead::agent
