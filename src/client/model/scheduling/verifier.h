#pragma once

#include <memory>
#include <optional>

#include "base/state/context.h"
#include "client/model/replay/step.h"
#include "client/model/scheduling/command.h"
#include "client/supervisor/connection.h"
#include "protocol/wire/operations.h"

namespace bulkhead::model {

// The interface through which a context lets its launches be run a second time, under --verify. An Observer
// only listens, while a Verifier may hold commands back and move the context. `verification` implements it.
// All calls come under the context's lock.
class Verifier {
 public:
  // A worker with the context's right state, and that state as a value.
  struct Replacement {
    std::shared_ptr<supervisor::Connection> connection;
    std::shared_ptr<const state::Context> context;
  };

  virtual ~Verifier() = default;

  // The program is enqueueing a launch. This may let go of the lock.
  virtual void enqueueing(const CommandDesc& launch) = 0;

  // Whether the command may start only in a quiet context, and after prepare_for().
  virtual bool needs_quiet(const Command& command) = 0;
  // Throws as settle() does.
  virtual void prepare_for(const Command& command) = 0;
  // Returns what to send right after the command, if anything.
  virtual std::optional<wire::TakeChecksums> starting(const Command& command) = 0;
  // A command that had started has ended. If it has run, its step has just been recorded.
  virtual void ended(const Command& command, bool has_run) = 0;

  // Whether the program, a checkpoint and a parked context may get only results that settle() has passed.
  virtual bool withholds_results() const = 0;
  // Call it in a quiet context. If the worker's state turns out wrong, this retires the connection and throws
  // WorkerFailed. The context must then go on with take_replacement().
  virtual void settle() = 0;
  virtual Replacement take_replacement() = 0;

  // These four follow the journal: a step, the moment of a checkpoint, that checkpoint once it is whole (or
  // null if it has failed), and the loss of all of them.
  virtual void recorded(const Step& step) = 0;
  virtual void cut() = 0;
  virtual void saved(const std::shared_ptr<const state::Context>& checkpoint) = 0;
  virtual void cleared() = 0;

  // The context is leaving its worker, and no command in flight will end there.
  virtual void leaving_worker() = 0;
  // The program is short of device memory. True if this has given some up.
  virtual bool make_room() = 0;
  // The context or the process is ending, so there is nothing left to repair. Never throws.
  virtual void finish() noexcept = 0;
};

}  // namespace bulkhead::model
