// Turns a kernel's real crash into the way that the posed driver fails.

#include <dlfcn.h>
#include <execinfo.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <list>
#include <mutex>
#include <set>
#include <span>
#include <utility>

#include "driver.h"

namespace test_driver {
namespace {

constexpr cl_int kAbortedByHang = -777;  // Intel's status for such an event.

cl_icd_dispatch before_habit;
struct sigaction earlier_action;
struct sigaction earlier_abort_action;
std::atomic<bool> kernel_crashed = false;

cl_int real_status(cl_event event) {
  cl_int status = CL_QUEUED;
  pocl().clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, nullptr);
  return status;
}

cl_command_queue queue_of(cl_event event) {
  cl_command_queue queue = nullptr;
  pocl().clGetEventInfo(event, CL_EVENT_COMMAND_QUEUE, sizeof(cl_command_queue), &queue, nullptr);
  return queue;
}

// A queue is broken if it was running a launch when a kernel crashed.
class Queues {
 public:
  static Queues& instance() {
    static auto* const queues = new Queues;
    return *queues;
  }

  // Takes a reference.
  void add_launch(cl_event event) {
    const std::lock_guard lock(mutex_);
    while (!launches_.empty() && real_status(launches_.front()) <= CL_COMPLETE) {
      pocl().clReleaseEvent(launches_.front());
      launches_.pop_front();
    }
    launches_.push_back(event);
  }

  bool is_stuck(cl_event event) {
    if (!kernel_crashed || real_status(event) <= CL_COMPLETE) return false;
    const std::lock_guard lock(mutex_);
    for (cl_event launch : std::exchange(launches_, {})) {
      if (real_status(launch) == CL_RUNNING) broken_.insert(queue_of(launch));
    }
    return broken_.contains(queue_of(event));
  }

  std::atomic<bool> has_been_waited_for = false;

 private:
  std::mutex mutex_;
  std::list<cl_event> launches_;
  std::set<cl_command_queue> broken_;
};

bool is_in_a_kernel() {
  std::array<void*, 16> frames{};
  return std::ranges::any_of(std::span(frames).first(backtrace(frames.data(), frames.size())),
                             [](void* frame) {
                               Dl_info place{};
                               return dladdr(frame, &place) != 0 && place.dli_sname != nullptr &&
                                      std::string_view(place.dli_sname).starts_with("_pocl_kernel");
                             });
}

void on_crash(int signal, siginfo_t* info, void* context) {
  if (info->si_code <= 0 || !is_in_a_kernel()) {
    if ((earlier_action.sa_flags & SA_SIGINFO) != 0) earlier_action.sa_sigaction(signal, info, context);
    static_cast<void>(std::signal(signal, SIG_DFL));
    static_cast<void>(raise(signal));
    return;
  }
  if (pose() == Pose::kRocm) {
    std::fprintf(stderr,
                 "Memory access fault by GPU node-1 (Agent handle: 0x55d0) on address 0x%zx. Reason: %s.\n",
                 reinterpret_cast<size_t>(info->si_addr), "Page not present or supervisor privilege");
    // LLVM's handler for the abort would take this one away, while the kernel's other threads are still to
    // crash.
    sigaction(SIGABRT, &earlier_abort_action, nullptr);
    std::abort();
  }
  kernel_crashed = true;
  for (;;) pause();
}

// At each launch, since LLVM puts its own handler in as it compiles.
void catch_crashes() {
  struct sigaction ours {};
  ours.sa_sigaction = on_crash;
  ours.sa_flags = SA_SIGINFO | SA_ONSTACK;
  sigaction(SIGSEGV, &ours, nullptr);
}

cl_int launch_and_follow(cl_command_queue queue, cl_kernel kernel, cl_uint dimensions, const size_t* offset,
                         const size_t* global, const size_t* local, cl_uint waits, const cl_event* wait_list,
                         cl_event* event) {
  catch_crashes();
  cl_event made = nullptr;
  const cl_int status = before_habit.clEnqueueNDRangeKernel(queue, kernel, dimensions, offset, global, local,
                                                            waits, wait_list, &made);
  if (status != CL_SUCCESS) return status;
  if (event != nullptr) pocl().clRetainEvent(*event = made);
  Queues::instance().add_launch(made);
  return status;
}

cl_int event_info_by_habit(cl_event event, cl_event_info name, size_t size, void* value, size_t* size_ret) {
  if (name != CL_EVENT_COMMAND_EXECUTION_STATUS || !Queues::instance().is_stuck(event))
    return before_habit.clGetEventInfo(event, name, size, value, size_ret);
  const cl_int of_intel = Queues::instance().has_been_waited_for ? kAbortedByHang : CL_SUBMITTED;
  return give(bytes_of(pose() == Pose::kIntel ? of_intel : CL_OUT_OF_RESOURCES), size, value, size_ret);
}

cl_int wait_by_habit(cl_uint count, const cl_event* events) {
  for (cl_event event : std::span(events, count)) {
    while (real_status(event) > CL_COMPLETE) {
      if (Queues::instance().is_stuck(event)) {
        Queues::instance().has_been_waited_for = true;
        return CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST;
      }
      usleep(20);
    }
  }
  return before_habit.clWaitForEvents(count, events);
}

cl_int finish_by_habit(cl_command_queue queue) {
  cl_event marker = nullptr;
  if (const cl_int status = pocl().clEnqueueMarkerWithWaitList(queue, 0, nullptr, &marker);
      status != CL_SUCCESS)
    return status;
  pocl().clFlush(queue);
  const bool failed = wait_by_habit(1, &marker) != CL_SUCCESS;
  pocl().clReleaseEvent(marker);
  return failed && pose() == Pose::kIntel ? CL_OUT_OF_RESOURCES : CL_SUCCESS;
}

}  // namespace

void add_fault_habit(cl_icd_dispatch& table) {
  if (pose() == Pose::kNone || pose() == Pose::kUnknown) return;
  is_in_a_kernel();  // Loads the unwinder, which a signal handler could not.
  sigaction(SIGSEGV, nullptr, &earlier_action);
  sigaction(SIGABRT, nullptr, &earlier_abort_action);
  before_habit = table;
  table.clEnqueueNDRangeKernel = launch_and_follow;
  if (pose() == Pose::kRocm) return;
  table.clGetEventInfo = event_info_by_habit;
  table.clWaitForEvents = wait_by_habit;
  table.clFinish = finish_by_habit;
  // Other queues go on working, though the kernel may have kept all of PoCL's threads for ever.
  table.clEnqueueWriteBuffer = [](auto queue, auto buffer, auto blocks, auto... rest) {
    return kernel_crashed && blocks ? CL_SUCCESS
                                    : before_habit.clEnqueueWriteBuffer(queue, buffer, blocks, rest...);
  };
  table.clEnqueueReadBuffer = [](auto queue, auto buffer, auto blocks, auto... rest) {
    return kernel_crashed && blocks ? CL_SUCCESS
                                    : before_habit.clEnqueueReadBuffer(queue, buffer, blocks, rest...);
  };
}

}  // namespace test_driver
