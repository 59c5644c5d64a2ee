#pragma once

#include <functional>
#include <memory>
#include <utility>
#include <vector>

#include "client/model/base/callbacks.h"
#include "client/model/base/handle.h"
#include "client/model/objects/object.h"

namespace bulkhead::model {

class Command;
class Scheduler;

// The object behind a cl_event, with its status and callbacks. A plain Event is a user event, and Command
// derives from it. The Dispatcher changes its status.
class Event : public Object {
 public:
  static constexpr Kind kKind = Kind::kEvent;
  using Mark = std::shared_ptr<void>;  // What the Observer keeps about it.
  using Callback = std::function<void(cl_int status)>;

  Event(Compartment& compartment, Scheduler& scheduler, cl_command_type type = CL_COMMAND_USER)
      : Object(compartment),
        scheduler_(scheduler),
        type_(type),
        status_(type == CL_COMMAND_USER ? CL_SUBMITTED : CL_QUEUED) {}
  ~Event() override;

  Scheduler& scheduler() const { return scheduler_; }
  cl_command_type type() const { return type_; }
  cl_int status() const { return status_; }
  bool is_finished() const { return status_ <= CL_COMPLETE; }
  Command* as_command();

  Mark& mark() { return mark_; }

  // Calls back, on a callback thread, once the status has reached `trigger`.
  void when(cl_int trigger, Callback callback);
  CallbackSource callback_source();

 private:
  friend class CommandGraph;
  friend class Dispatcher;

  bool is_user_event() const override { return type_ == CL_COMMAND_USER; }
  void set_status(cl_int status);
  void fire(cl_int trigger, Callback callback);

  Scheduler& scheduler_;
  cl_command_type type_;
  cl_int status_;
  Mark mark_;
  std::vector<std::pair<cl_int, Callback>> callbacks_;
  std::vector<Command*> waiters_;  // Those that have it in their wait list.
};

}  // namespace bulkhead::model
