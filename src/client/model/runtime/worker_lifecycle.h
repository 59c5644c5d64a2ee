#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <string>

#include "base/report/report.h"
#include "base/state/blob.h"
#include "client/model/binding/binding.h"
#include "client/supervisor/admission.h"
#include "client/supervisor/connection.h"
#include "client/supervisor/connection_source.h"

namespace bulkhead::model {

class Runtime;

// Moves a context between workers: it gets the first worker, parks and restores the context, and after a
// fault resumes it on a new worker or loses it.
class WorkerLifecycle {
 public:
  using OnPart = std::function<void(std::size_t)>;

  WorkerLifecycle(Runtime& runtime, supervisor::ConnectionSource& source);

  // Gets the first worker. Throws Error.
  void open();
  void close();
  // See Compartment for these two.
  supervisor::Connection& connection();
  bool make_room(cl_int status);

  // Returns a new connection, which has no objects yet. Throws Error or WorkerFailed.
  std::shared_ptr<supervisor::Connection> acquire(supervisor::Need need);
  // The same, but it also gets the missing verdicts on the context's kernels. Throws Diverged if a verdict
  // forbids a replay.
  std::shared_ptr<supervisor::Connection> acquire_for_replay();
  void recycle(std::shared_ptr<supervisor::Connection> connection);

  // Why the context cannot be parked now; empty if it can.
  std::string obstacle_to_parking();
  // Saves the context to host memory and gives up the worker. False if that could not be done.
  bool park();

  // These begin and end a suspension. While a context is *held*, no command starts, and a call that finds it
  // parked waits instead of restoring it. It is suspended once it is both held and parked.
  void hold();
  void let_go();
  bool is_held() const { return is_held_; }
  // Whether a held context is live, and every command that it had started has ended.
  bool is_drained();
  // Parks a drained context, which keeps the commands that have not started. On failure it throws a
  // std::exception whose text gives the reason. Both this and restore() call `between_parts` with the size of
  // each part of the data, and let its exceptions through.
  void suspend(const OnPart& between_parts);
  // Brings a parked context back onto a worker. If this throws, the context is still parked and intact.
  void restore(const OnPart& between_parts);

  // Has the recovery policy deal with the connection's fault.
  void handle_fault();
  // Binds the context to a connection on which all finished work has been replayed. The commands that were in
  // flight start again.
  void resume(std::shared_ptr<supervisor::Connection> connection);
  // Loses the context for good: kills its worker, publishes the report, and fails all commands.
  void lose(report::Report report);
  // Makes the next pump lose the context. This is for when an error in Bulkhead itself has left the commands'
  // bookkeeping inconsistent.
  void abandon(const std::string& why);

 private:
  // The one function that changes the binding's state. An illegal change loses the context instead.
  void move_to(Binding::State next);
  void detach(supervisor::Connection& connection);
  void settle_before_parking();
  // Goes on with the worker that the Verifier has brought to the right state.
  void take_replacement();
  void save_and_park(const state::BlobMaker& new_blob, const OnPart& between_parts);
  void unpark();
  bool leave_failed_devices();

  Runtime& runtime_;
  Binding& binding_;
  supervisor::ConnectionSource& source_;
  bool is_held_ = false;
};

}  // namespace bulkhead::model
