#include "client/verification/audit_thread.h"

#include <cstddef>
#include <exception>
#include <optional>
#include <utility>

#include "base/os/mutex.h"
#include "base/os/thread.h"
#include "base/report/trace.h"
#include "client/verification/ledger.h"
#include "client/verification/tape.h"
#include "client/verification/twin.h"

namespace bulkhead::verification {

void AuditThread::add(Tape tape, std::size_t bytes) {
  const os::MutexLock lock(mutex_);
  if (tapes_.empty()) os::start_thread("bulkhead-audit", [self = shared_from_this()] { self->run(); });
  tapes_.emplace_back(std::move(tape), bytes);
  bytes_ += bytes;
}

std::optional<std::size_t> AuditThread::bytes_waiting() {
  const os::MutexLock lock(mutex_);
  return tapes_.empty() ? std::nullopt : std::optional(bytes_);
}

Twin& AuditThread::drain() {
  os::MutexLock lock(mutex_);
  is_idle_.wait(lock, [this]() REQUIRES(mutex_) { return tapes_.empty(); });
  return method_->twin();
}

void AuditThread::run() {
  os::MutexLock lock(mutex_);
  for (; !tapes_.empty(); tapes_.pop_front()) {
    Tape tape = std::move(tapes_.front().first);
    lock.unlock();
    try {
      const report::Span span("bulkhead", "audit");
      method_->catch_up(tape);
      method_->twin().release_memory();
    } catch (const std::exception& error) {
      method_->twin().leave_worker();
      Ledger::instance().count_unverified(tape, reason_for(error));
    }
    tape = {};
    lock.lock();
    bytes_ -= tapes_.front().second;
  }
  is_idle_.notify_all();
}

}  // namespace bulkhead::verification
