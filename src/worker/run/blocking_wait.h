#pragma once

#include <atomic>
#include <chrono>
#include <memory>

#include "worker/driver/driver.h"

namespace bulkhead::worker {

// Waits for an event in the driver, on a thread of its own. Some drivers look for a hung device only there.
class BlockingWait {
 public:
  // A command is worth a thread once it has been polled for this long.
  static constexpr std::chrono::milliseconds kAfter{400};

  // Does nothing if it has started already, or if too many waits are under way.
  void start(cl_event event);
  // What the wait returned, if it has failed. Otherwise CL_SUCCESS.
  cl_int error() const { return result_ ? result_->load() : CL_SUCCESS; }

 private:
  std::shared_ptr<std::atomic<cl_int>> result_;
};

}  // namespace bulkhead::worker
