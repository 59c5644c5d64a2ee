#pragma once

#include "wire/requests.h"
#include "state/fields.h"
#include "state/launch.h"
#include "wire/operations.h"
#include "worker/guard_kernel.h"
#include <vector>
#include <memory>
#include "worker/guard_queue.h"
#include "worker/guarded_buffer.h"
#include "worker/issue.h"
#include "worker/real_context.h"
#include "worker/objects.h"
#include "worker/notice_sender.h"

namespace bulkhead::worker {

// --check for one context: sees to it that the guard zones of each buffer are checked after a launch that
// could write it, and that an overflow is reported before that launch is seen to end.
class Guards {
 public:
  Guards(RealContext& context, Objects& objects, NoticeSender& notices);

  // In place of issue().
  cl_int issue(const wire::Enqueue& request, const Slot& slot);

  // What the end of the queue's latest command must wait for.
  CheckDone check_done(state::Id queue);

  // Never blocks. Closes a queue's round only once the one before has ended, so that a busy device gets few.
  void advance();
  bool is_busy() const { return !active_.empty(); }

 private:
  std::vector<GuardedUse> uses_of(const state::Launch& launch);
  cl_int issue_launch(const wire::Enqueue& request, const state::Launch& launch, const Slot& slot);
  GuardedBuffer* allocation_behind(state::Id object);
  wire::Operation without_views(wire::Migrate migrate);
  cl_int issue_other(const wire::Enqueue& request, const Slot& slot);
  void close_round(GuardQueue& checks);

  RealContext& context_;
  Objects& objects_;
  NoticeSender& notices_;
  GuardKernel kernel_;
  std::vector<std::shared_ptr<GuardQueue>> active_;  // Those with launches that are not yet cleared.
  bool has_lapsed_ = false;
};

}  // namespace bulkhead::worker
