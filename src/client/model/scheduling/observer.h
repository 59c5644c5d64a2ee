#pragma once

#include <CL/cl.h>

#include <functional>

#include "base/report/report.h"
#include "base/state/fields.h"
#include "base/state/recipe.h"
#include "client/model/objects/queue.h"
#include "client/model/scheduling/command.h"
#include "client/model/scheduling/event.h"
#include "protocol/wire/notices.h"

namespace bulkhead::model {

class Rerun;

// The interface through which the scheduler and recovery tell the checks what happens in one context. They
// know no check themselves: `inspection` implements this, and explains what it hears to the user. All calls
// come under the context's lock.
class Observer {
 public:
  // Called with the new command just before the program's call returns, or with null if that call fails.
  using Enqueued = std::function<void(Command*)>;

  virtual ~Observer() = default;

  // The program is enqueueing a command. The observer may add to `desc`, and may return an empty function.
  virtual Enqueued enqueueing(Queue& queue, CommandDesc& desc) = 0;
  virtual void setting_user_event(Event& event, cl_int status) = 0;

  // The program begins to wait. The returned mark stands for every command that the queue has been given so
  // far.
  virtual Event::Mark waiting_for(const Queue& queue) = 0;
  virtual void waiting_for(const Command& command) = 0;
  // The program is about to learn that the commands behind `mark` have ended.
  virtual void waited(const Event::Mark& mark) = 0;

  // An object has been destroyed, or a block of SVM freed.
  virtual void released(state::Id id) = 0;
  // The device is short of room, perhaps because the program has leaked objects.
  virtual void ran_short() = 0;

  // A check in the worker has found something in a command that is still in flight. Throws WorkerFailed.
  virtual void found(const wire::Finding& finding) = 0;
  // Whether this, from a launch that was run again alone, shows that the launch can have caused a crash.
  virtual bool proves_guilt(const wire::Finding& finding) const = 0;
  // Recovery has blamed a fault on this launch or build. These two add to the fault's report, and never
  // throw.
  virtual void faulted(const Command& launch, Rerun& rerun, report::Report& report) = 0;
  virtual void faulted(const state::Recipe& build, report::Report& report) = 0;
};

}  // namespace bulkhead::model
