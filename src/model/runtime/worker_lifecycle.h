#pragma once

#include <memory>
#include <string>

#include "model/binding/binding.h"
#include "report/report.h"
#include "supervisor/admission.h"
#include "supervisor/connection.h"
#include "supervisor/connection_source.h"

namespace bulkhead::model {

class Runtime;

// How a context gets, gives up and loses its worker.
class WorkerLifecycle {
 public:
  WorkerLifecycle(Runtime& runtime, supervisor::ConnectionSource& source);

  // Gets the first worker. Throws Error.
  void open();
  void close();
  // See Compartment for these two.
  supervisor::Connection& connection();
  bool make_room(cl_int status);

  // A fresh connection, on which nothing exists yet. Throws Error or WorkerFailed.
  std::shared_ptr<supervisor::Connection> acquire(supervisor::Need need);
  void recycle(std::shared_ptr<supervisor::Connection> connection);

  // Why it cannot be parked now; empty if it can.
  std::string obstacle_to_parking();
  // Saves the context to host memory and gives up the worker. False if that could not be done.
  bool park();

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
  void unpark();

  Runtime& runtime_;
  Binding& binding_;
  supervisor::ConnectionSource& source_;
};

}  // namespace bulkhead::model
