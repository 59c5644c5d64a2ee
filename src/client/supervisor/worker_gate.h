#pragma once

#include <condition_variable>

#include "base/os/mutex.h"
#include "base/os/thread.h"

namespace bulkhead::supervisor {

// Keeps a suspended process from starting workers. Any thread may use it.
class WorkerGate {
 public:
  // Permission to start a worker. The constructor waits until the gate is open. Hold the pass until the
  // worker has been started.
  class Pass {
   public:
    Pass();
    Pass(const Pass&) = delete;
    Pass& operator=(const Pass&) = delete;
    ~Pass();

   private:
    WorkerGate& gate_ = instance();
  };

  static WorkerGate& instance() { return os::per_process<WorkerGate>(); }

  void close();
  void open();
  bool has_passes_out();

 private:
  os::Mutex mutex_;
  std::condition_variable opened_;
  bool is_open_ GUARDED_BY(mutex_) = true;
  int passes_ GUARDED_BY(mutex_) = 0;
};

}  // namespace bulkhead::supervisor
