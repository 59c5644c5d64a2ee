#pragma once

#include <poll.h>

#include <array>
#include <condition_variable>
#include <list>

#include "base/os/fd.h"
#include "base/os/mutex.h"

namespace bulkhead::worker {

class NoticeSender;

// Passes what the driver prints on to the client. Our stdout and stderr are pipes, since the program may
// close or replace its own. Any thread may use it.
class OutputRelay {
 public:
  static OutputRelay& instance();

  // Starts a thread that keeps the pipes from filling up.
  void start(os::Fd output, os::Fd errors);

  // Output goes to the session that asked last. The pipe cannot tell whose kernel printed.
  void direct_to(NoticeSender& recipient);
  void remove(NoticeSender& recipient);

  // Sends all that has been printed so far.
  void drain(bool with_stderr);
  // For the handler of a fatal signal. The client reads what is left in the pipes, but what has been taken
  // from them must get to the ring first.
  static void stop_for_crash();

 private:
  void send_available(bool with_stderr) REQUIRES(mutex_);

  os::Mutex mutex_;
  std::condition_variable has_recipient_;
  std::list<NoticeSender*> recipients_ GUARDED_BY(mutex_);  // The latest first.
  std::array<pollfd, 2> pipes_{{{-1}, {-1}}};               // Open until the process ends.
};

}  // namespace bulkhead::worker
