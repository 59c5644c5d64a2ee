#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <vector>

#include "base/os/mutex.h"
#include "base/state/fields.h"
#include "worker/driver/driver.h"

namespace bulkhead::worker {

// Owns a cl_context and passes on the driver's messages about it. It may be made before the session that will
// use it.
class DriverContext {
 public:
  struct Description {
    cl_platform_id platform = nullptr;
    std::vector<cl_device_id> devices;
    state::Properties properties;
    bool operator==(const Description&) const = default;
  };
  using Listener = std::function<void(const char* message)>;

  explicit DriverContext(Description description);

  const Description& description() const { return description_; }
  cl_context handle() const { return handle_.get(); }
  // Call it once. The driver's earlier messages are dropped.
  void listen(Listener listener);

 private:
  Description description_;
  Listener listener_;
  std::atomic<bool> has_listener_{false};
  Real<cl_context> handle_;
};

// Gives sessions their DriverContexts, and can make the process's first one ahead of time. Any thread may use
// it.
class ContextSource {
 public:
  // Does nothing once open() has been called.
  void prepare(DriverContext::Description description);
  void drop_prepared();
  // Waits for one that is being prepared, and releases it if it does not fit.
  std::unique_ptr<DriverContext> open(DriverContext::Description description);

 private:
  os::Mutex mutex_;
  bool has_opened_ GUARDED_BY(mutex_) = false;
  std::unique_ptr<DriverContext> prepared_ GUARDED_BY(mutex_);
};

}  // namespace bulkhead::worker
