#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include "base/os/clock.h"
#include "base/state/blob.h"
#include "client/model/scheduling/recorder.h"
#include "client/supervisor/connection.h"
#include "client/supervisor/fault.h"
#include "protocol/wire/notices.h"

namespace bulkhead::model {

// Keeps what it takes to bring a context back, and decides what becomes of it after a fault. All calls come
// under the compartment's lock.
class RecoveryPolicy : public Recorder {
 public:
  enum class Commands : std::uint8_t { kMayStart, kMustWait };

  // Called whenever the worker's notices have been taken in. It may take a checkpoint, or have new commands
  // wait until the context is quiet enough for one. Throws WorkerFailed.
  virtual Commands keep_up() = 0;
  // How soon keep_up() should be called even if the program makes no call.
  virtual os::Timeout timer(bool worker_has_work) const = 0;
  // Ends a checkpoint that is still being saved. Call it before the context gives up its connection.
  virtual void drop_unfinished_checkpoint() = 0;
  // Memory for the data of a context that is being parked. Throws std::bad_alloc.
  virtual std::shared_ptr<state::Blob> blob_for_parking(std::size_t bytes) = 0;
  // The same, but only within the job's limits. Throws std::exception, whose text says why there is no room.
  virtual std::shared_ptr<state::Blob> blob_for_suspension(std::size_t bytes) = 0;
  // Why there is no room for all of its data, and why it would not survive its worker. Empty if all is well.
  virtual std::string obstacle_to_saving() const = 0;
  virtual std::string obstacle_to_replay() const = 0;
  // A compiler is about to run, and may crash.
  virtual void expect_build() = 0;
  // The driver has printed something, which the program's stdout may have had already.
  virtual void note_output(const wire::Printed& printed) = 0;

  // A scratch connection with all finished work replayed, for a Rerun. Throws, with the reason, if there can
  // be none.
  virtual std::shared_ptr<supervisor::Connection> replay_beside() = 0;

  // Must end in WorkerLifecycle::resume() or WorkerLifecycle::lose().
  virtual void recover(const supervisor::Fault& fault) = 0;
};

}  // namespace bulkhead::model
