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

// How a context gets, gives up and loses its worker.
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

  // A fresh connection, on which nothing exists yet. Throws Error or WorkerFailed.
  std::shared_ptr<supervisor::Connection> acquire(supervisor::Need need);
  // The same, once the verdicts on all kernels are in. Throws Diverged if one of them forbids a replay.
  std::shared_ptr<supervisor::Connection> acquire_for_replay();
  void recycle(std::shared_ptr<supervisor::Connection> connection);

  // Why it cannot be parked now; empty if it can.
  std::string obstacle_to_parking();
  // Saves the context to host memory and gives up the worker. False if that could not be done.
  bool park();

  // A context is suspended while it is both held and parked. While it is held, no command starts, and a call
  // that finds it parked waits.
  void hold();
  void let_go();
  bool is_held() const { return is_held_; }
  // For a held context: whether it is live, and all that it had started has ended.
  bool is_drained();
  // Parks a drained context, with the commands that have not started. Throws std::exception, whose text says
  // why not. This and restore() call `between_parts` with the size of each part of the data, and pass on what
  // it throws.
  void suspend(const OnPart& between_parts);
  // Brings a parked context back. If that throws, it is still parked and whole.
  void restore(const OnPart& between_parts);

  // Has the recovery policy deal with the connection's fault.
  void handle_fault();
  // Goes on with a connection on which all finished work has been replayed. Commands in flight start again.
  void resume(std::shared_ptr<supervisor::Connection> connection);
  // Fails all commands, for good.
  void lose(report::Report report);
  // Has the context lost at the next pump, because Bulkhead itself has left its commands in disorder.
  void abandon(const std::string& why);

 private:
  // The one function that changes the binding's state. An illegal change loses the context instead.
  void move_to(Binding::State next);
  void detach(supervisor::Connection& connection);
  void save_and_park(const state::BlobMaker& new_blob, const OnPart& between_parts);
  void unpark();
  bool leave_failed_devices();

  Runtime& runtime_;
  Binding& binding_;
  supervisor::ConnectionSource& source_;
  bool is_held_ = false;
};

}  // namespace bulkhead::model
