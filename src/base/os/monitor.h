#pragma once

#include <csignal>
#include <cstddef>
#include <ctime>

// The process between a program and its HiddenChild. It is cloned with no exit signal, and never execs, which
// would bring SIGCHLD back. It shares the program's memory, so cloning is cheap however large that is.
//
// Schedulers add up the sizes that /proc gives for a job's processes, and would count that memory again.
// Those are the sizes of each first thread, so a monitor's ends at once, and a second does the work.
namespace bulkhead::os::monitor {

// Real-time signals, which no `pkill -f` meant for the program would send.
constexpr int kKillRequest = 60;
constexpr int kDismissRequest = 61;
constexpr int kLingerRequest = 62;
constexpr int kBecomeRequest = 63;  // Its value has a user in the high half, and a group in the low.

constexpr const char* kName = "bulkhead-watch";
constexpr const char* kCompanionsName = "bulkhead-early";

// What a monitor shares with the thread that starts it. Plain arrays, since its code calls no function.
// NOLINTBEGIN(modernize-avoid-c-arrays)
struct Plan {
  static constexpr std::size_t kStackBytes = std::size_t{32} << 10;

  char** arguments = nullptr;
  char** environment = nullptr;
  int output = -1;  // For these two, -1 is /dev/null.
  int errors = -1;
  int socket = -1;
  int kept_open = -1;
  timespec grace{};
  timespec linger{};
  // The last signal that was sent. Linux refuses it if the program has just changed its user.
  int request = 0;

  int start_error = 0;
  int wait_status = SIGKILL;  // Stands if the monitor itself is killed.
  int thread = 0;             // The one that takes requests.

  long parent = 0;
  long parent_thread = 0;
  long self = 0;
  bool is_companion = false;
  bool is_privileged = false;
  alignas(16) char first_stack[kStackBytes];
  alignas(16) char second_stack[kStackBytes];
  alignas(16) char child_stack[kStackBytes];
};
// NOLINTEND(modernize-avoid-c-arrays)

// These return its id, or -1 with errno set. It uses this thread's errno, so the thread must outlast it or
// exec. A watcher's ends with its child or with this thread, and a companion's with the process.
int start_for_watcher(Plan& plan);
int start_for_companion(Plan& plan);

void request(int monitor, Plan& plan, int signal);

}  // namespace bulkhead::os::monitor
