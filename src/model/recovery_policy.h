#pragma once

#include "model/script.h"

namespace bulkhead::model {

// Keeps what it takes to bring a context back, and decides what becomes of it after a fault. All calls come
// under the compartment's lock.
class RecoveryPolicy {
 public:
  enum class Urgency : std::uint8_t { kNone, kWhenQuiet, kNow };

  virtual ~RecoveryPolicy() = default;

  // Whether it will keep a step that moves this much data. If not, the data need not be copied or hashed.
  virtual bool admits(std::size_t bytes, bool to_host) = 0;
  // Memory for an admitted step's data, or a parked context's. Null if there is none, and then the step is
  // not kept.
  virtual std::shared_ptr<Blob> new_blob(std::size_t bytes) = 0;
  // Something that the worker has finished.
  virtual void record(Step&& step) = 0;

  // kNow has new commands held back until the context is quiet.
  virtual Urgency wants_checkpoint(bool quiet) = 0;
  // Called while nothing is in flight. Throws WorkerFailed.
  virtual void checkpoint() = 0;
  // A compiler is about to run, and may crash.
  virtual void expect_build() = 0;
  // The context's whole state is now `script`.
  virtual void start_over(std::shared_ptr<const Script> script) = 0;

  // A launch that is still in flight wrote into a guard zone. Throws WorkerFailed.
  virtual void note_overflow(const wire::Overflowed& overflow) = 0;

  // The driver has printed something, which the program's stdout may have had already.
  virtual void note_output(const wire::Printed& printed) = 0;

  // Must end in Compartment::resume() or Compartment::lose().
  virtual void recover(const supervisor::Fault& fault) = 0;
};

}  // namespace bulkhead::model
