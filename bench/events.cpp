// Callbacks and user events. Each figure is the time for one launch, in a batch of the size that it names.

#include <atomic>

#include "cases.h"
#include "steps.h"

namespace bulkhead::bench {
namespace {

using namespace test;

constexpr std::array kEventBatches{1, 100};

// Each launch has a callback, and the program waits for those alone.
void callbacks() {
  static std::atomic<int> pending;  // Static, because the last callback still uses it when the wait ends.
  const auto count_down = [](cl_event /*event*/, cl_int /*status*/, void* /*data*/) {
    if (--pending == 0) pending.notify_one();
  };
  Workload work;
  for (const int batch : kEventBatches) {
    const double seconds = median_seconds([&] {
      pending = batch;
      for (int i = 0; i < batch; ++i) {
        cl::Event done;
        work.step({.done = &done});
        cl::check(clSetEventCallback(done, CL_COMPLETE, count_down, nullptr), "clSetEventCallback");
      }
      cl::check(clFlush(work.queue), "clFlush");
      for (int left = pending; left > 0; left = pending) pending.wait(left);
    });
    record(std::to_string(batch), seconds / batch);
    work.verify();
    expect(pending == 0);
  }
}

// Each launch waits for a user event of its own. They are set once all are enqueued.
void user_events() {
  Workload work;
  for (const int batch : kEventBatches) {
    const double seconds = median_seconds([&] {
      std::vector<cl::Event> gates(batch);
      for (cl::Event& gate : gates) {
        gate = cl::make_user_event(work.context);
        work.step({.after = {gate}});
      }
      for (const cl::Event& gate : gates)
        cl::check(clSetUserEventStatus(gate, CL_COMPLETE), "clSetUserEventStatus");
      cl::check(clFinish(work.queue), "clFinish");
    });
    record(std::to_string(batch), seconds / batch);
    work.verify();
  }
}

}  // namespace

std::vector<Case> event_cases() {
  return {{"callbacks", callbacks, Group::kFeatures}, {"user-events", user_events, Group::kFeatures}};
}

}  // namespace bulkhead::bench
