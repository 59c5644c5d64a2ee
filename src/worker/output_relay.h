#pragma once

#include <condition_variable>
#include <list>

#include "os/fd.h"
#include "os/mutex.h"

namespace bulkhead::worker {

class NoticeSender;

// Passes what the driver prints on to the client. Our stdout is a pipe, since a file would be subject to the
// job's limit on file sizes. Any thread may use it.
class OutputRelay {
 public:
  static OutputRelay& instance();

  // Starts a thread that keeps the pipe from filling up.
  void start(os::Fd pipe);

  // Output goes to the session that asked last. The pipe cannot tell whose kernel printed.
  void direct_to(NoticeSender& recipient);
  void remove(NoticeSender& recipient);

  // Sends all that has been printed so far.
  void drain();

 private:
  void send_available() REQUIRES(mutex_);

  os::Mutex mutex_;
  std::condition_variable has_recipient_;
  std::list<NoticeSender*> recipients_ GUARDED_BY(mutex_);  // The latest first.
  int pipe_ = -1;                                           // Open until the process ends.
};

}  // namespace bulkhead::worker
