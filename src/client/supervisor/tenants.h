#pragma once

#include <atomic>
#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>
#include "base/os/mutex.h"

namespace bulkhead::supervisor {

// Lets the contexts that share a worker find out together whose launch caused a fault, since a fault takes
// all of them down. Each connection is one tenant. Any thread may use it.
class Tenants {
 public:
  // What a context has found out about its own commands.
  enum class Finding : std::uint8_t { kPending, kGuilty, kNotShownGuilty };

  struct Tenant {
    std::atomic<bool> has_launches{false};  // In flight. After a fault, as it was then.
    Finding finding = Finding::kPending;
  };

  std::shared_ptr<Tenant> join();
  void leave(const std::shared_ptr<Tenant>& tenant);
  std::size_t count();

  // Whether another's launch may be the cause.
  bool has_other_suspect(const Tenant& tenant);
  // The first finding stands.
  void publish(Tenant& tenant, Finding finding);
  // Waits for the findings of its rivals, and says whether one is guilty.
  bool await_other_guilty(const Tenant& tenant);
  // Held while running suspect launches again, since the next worker is shared too.
  os::Mutex& retry_mutex() { return retry_mutex_; }

 private:
  os::Mutex retry_mutex_;
  os::Mutex mutex_;
  std::condition_variable published_;
  std::vector<std::shared_ptr<Tenant>> tenants_ GUARDED_BY(mutex_);
};

}  // namespace bulkhead::supervisor
