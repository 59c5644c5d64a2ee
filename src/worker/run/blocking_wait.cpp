#include "worker/run/blocking_wait.h"

#include <atomic>
#include <memory>
#include <system_error>

#include "base/os/thread.h"
#include "worker/driver/driver.h"

namespace bulkhead::worker {
namespace {

// A driver may spin as it waits, and a reset ends the waits on all of a device's queues.
constexpr int kMostBlockingWaits = 4;
std::atomic<int> blocking_waits{0};

}  // namespace

void BlockingWait::start(cl_event event) {
  if (result_ || blocking_waits >= kMostBlockingWaits || api(event).clRetainEvent(event) != CL_SUCCESS)
    return;
  ++blocking_waits;
  const std::shared_ptr<_cl_event> retained(event, [](cl_event ended) {
    api(ended).clReleaseEvent(ended);
    --blocking_waits;
  });
  result_ = std::make_shared<std::atomic<cl_int>>(CL_SUCCESS);
  try {
    os::start_thread("bulkhead-wait", [retained, result = result_] {
      cl_event awaited = retained.get();
      *result = api(awaited).clWaitForEvents(1, &awaited);
    });
  } catch (const std::system_error&) {
    result_.reset();  // The next poll tries again.
  }
}

}  // namespace bulkhead::worker
