#include "client/supervisor/worker_gate.h"

#include "base/os/mutex.h"

namespace bulkhead::supervisor {

WorkerGate::Pass::Pass() {
  os::MutexLock lock(gate_.mutex_);
  while (!gate_.is_open_) gate_.opened_.wait(lock);
  ++gate_.passes_;
}

WorkerGate::Pass::~Pass() {
  const os::MutexLock lock(gate_.mutex_);
  --gate_.passes_;
}

void WorkerGate::close() {
  const os::MutexLock lock(mutex_);
  is_open_ = false;
}

void WorkerGate::open() {
  const os::MutexLock lock(mutex_);
  is_open_ = true;
  opened_.notify_all();
}

bool WorkerGate::has_passes_out() {
  const os::MutexLock lock(mutex_);
  return passes_ != 0;
}

}  // namespace bulkhead::supervisor
