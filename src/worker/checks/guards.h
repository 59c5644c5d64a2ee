#pragma once

#include <memory>
#include <span>
#include <vector>
#include "base/state/fields.h"
#include "base/state/launch.h"
#include "protocol/wire/operations.h"
#include "protocol/wire/requests.h"
#include "worker/checks/checked_queue.h"
#include "worker/checks/guard_kernel.h"
#include "worker/checks/guard_queue.h"
#include "worker/checks/guard_schedule.h"
#include "worker/checks/readbacks.h"
#include "worker/checks/shadow_scan.h"
#include "worker/checks/shadow_steps.h"
#include "worker/driver/notice_sender.h"
#include "worker/driver/real_context.h"
#include "worker/objects/guarded_buffer.h"
#include "worker/objects/issue.h"
#include "worker/objects/objects.h"

namespace bulkhead::worker {

// The checks that must be done before the end of a command may be reported.
struct PendingChecks {
  CheckDone zones;
  CheckDone bounds;
  CheckDone readbacks;

  bool exist() const { return zones || bounds || readbacks; }
  bool are_done() const { return (!zones || *zones) && (!bounds || *bounds) && (!readbacks || *readbacks); }
};

// Runs the worker's part of --check for one context. It launches a kernel's checked form if there is one, and
// otherwise has the guard zones of the launch's buffers checked afterwards. What either finds is reported
// before that launch is seen to end.
class Guards {
 public:
  Guards(RealContext& context, Objects& objects, NoticeSender& notices);

  // For the next context.
  void reset() { schedule_.reset(); }

  void look_again(const wire::LookAgain& request) { look_ = {look_.number + 1, request.fresh_starts}; }

  // In place of issue().
  cl_int issue(const wire::Enqueue& request, const Slot& slot);

  // For the queue's latest command.
  PendingChecks pending(state::Id queue);

  // For when the program waits. It may wait for several queues through one.
  void close_shared_rounds();

  // Never blocks. Closes a queue's round only once the one before has ended, so that a busy device gets few.
  void advance();
  bool is_busy() const { return !active_.empty() || !active_checked_.empty() || !active_readbacks_.empty(); }

 private:
  std::span<GuardedUse> uses_of(const state::Launch& launch);
  cl_int issue_launch(const wire::Enqueue& request, const state::Launch& launch, ShadowSteps& shadows);
  GuardedBuffer* allocation_behind(state::Id object);
  wire::Operation without_views(wire::Migrate migrate);
  cl_int issue_other(const wire::Enqueue& request, ShadowSteps& shadows);
  cl_int issue_kernel(const wire::Enqueue& request, const state::Launch& launch, ShadowSteps& shadows);
  cl_int issue_checked(const wire::Enqueue& request, const state::Launch& launch, ShadowSteps& shadows);
  cl_int issue_unchecked(const wire::Enqueue& request, const state::Launch& launch, ShadowSteps& shadows);
  Readbacks& readbacks_of(state::Id queue);
  template <typename Queue>
  void close_round(Queue& checks);

  RealContext& context_;
  Objects& objects_;
  NoticeSender& notices_;
  GuardKernel kernel_;
  ShadowScan scan_{context_};
  GuardSchedule schedule_;
  CheckedQueue::Look look_;
  std::vector<GuardedUse> uses_;
  std::vector<std::shared_ptr<GuardQueue>> active_;  // Those with launches that are not yet cleared.
  std::vector<std::shared_ptr<CheckedQueue>> active_checked_;
  std::vector<std::shared_ptr<Readbacks>> active_readbacks_;
};

}  // namespace bulkhead::worker
