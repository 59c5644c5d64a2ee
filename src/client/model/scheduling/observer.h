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

// Hears what the program does with one context and what becomes of that, in order to explain it to the user.
// It is the only way from the scheduler and recovery to the checks. All calls come under the context's lock.
class Observer {
 public:
  // Is given the command just before its call returns, or null if the call fails.
  using Enqueued = std::function<void(Command*)>;

  virtual ~Observer() = default;

  // The program is enqueueing a command, whose description the observer may add to. The result may be empty.
  virtual Enqueued enqueueing(Queue& queue, CommandDesc& desc) = 0;
  virtual void setting_user_event(Event& event, cl_int status) = 0;

  // The program begins to wait. The mark stands for all that the queue holds now.
  virtual Event::Mark waiting_for(const Queue& queue) = 0;
  virtual void waiting_for(const Command& command) = 0;
  // The program is about to learn that what the mark stands for has ended.
  virtual void waited(const Event::Mark& mark) = 0;

  // An object, or a block of SVM, has gone.
  virtual void released(state::Id id) = 0;
  // The device is short of room, and objects that the program has not released may be why.
  virtual void ran_short() = 0;

  // The worker has found something in a command that is still in flight. Throws WorkerFailed.
  virtual void found(const wire::Finding& finding) = 0;
  // Recovery has blamed a fault on this launch or build. These add to its report, and never throw.
  virtual void faulted(const Command& launch, Rerun& rerun, report::Report& report) = 0;
  virtual void faulted(const state::Recipe& build, report::Report& report) = 0;
};

}  // namespace bulkhead::model
