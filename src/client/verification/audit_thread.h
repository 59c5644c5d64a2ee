#pragma once

#include <condition_variable>
#include <cstddef>
#include <deque>
#include <memory>
#include <optional>
#include <utility>

#include "base/os/mutex.h"
#include "client/verification/method.h"
#include "client/verification/tape.h"
#include "client/verification/twin.h"

namespace bulkhead::verification {

// Verifies tapes one after another, on a thread that lives while there are any.
class AuditThread : public std::enable_shared_from_this<AuditThread> {
 public:
  explicit AuditThread(std::unique_ptr<Method> method) : method_(std::move(method)) {}

  // `bytes` is the most that the tape keeps in memory.
  void add(Tape tape, std::size_t bytes);
  // Empty if it is idle.
  std::optional<std::size_t> bytes_waiting();
  // Waits until it is idle, after which the caller may use the twin.
  Twin& drain();

 private:
  void run();

  const std::unique_ptr<Method> method_;
  os::Mutex mutex_;
  std::condition_variable is_idle_;
  std::deque<std::pair<Tape, std::size_t>> tapes_ GUARDED_BY(mutex_);  // The first is being verified.
  std::size_t bytes_ GUARDED_BY(mutex_) = 0;
};

}  // namespace bulkhead::verification
