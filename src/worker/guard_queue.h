#pragma once

#include <cstddef>
#include <deque>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "state/fields.h"
#include "wire/notices.h"
#include "worker/driver.h"
#include "worker/guard_kernel.h"
#include "worker/guarded_buffer.h"
#include "worker/notice_sender.h"
#include "worker/pinned_blocks.h"
#include "worker/real_context.h"

namespace bulkhead::worker {

// A guarded buffer that a launch may write, and the arguments through which it may.
struct GuardedUse {
  std::shared_ptr<GuardedBuffer> buffer;
  std::vector<cl_uint> arguments;
};

// Becomes true once what the launches before it did to their guard zones has been reported.
using CheckDone = std::shared_ptr<const bool>;

// The checks of one queue.
//
// A check is put off while that cannot blur the blame: until another kernel, or another argument, is about to
// write the buffer. Checks gather in a round, whose results come back in one read. Any step may throw the
// driver's refusal.
class GuardQueue {
 public:
  GuardQueue(RealContext& context, GuardKernel& kernel, cl_command_queue queue, bool in_order);

  // These two stand on either side of a launch; the second only if the driver took it.
  void prepare(state::Id kernel, const std::vector<GuardedUse>& uses);
  void record(state::Id kernel, const std::vector<GuardedUse>& uses);

  // Makes this queue wait until `other` has checked all that it was given.
  void follow(GuardQueue& other);

  // Null if nothing is unreported.
  CheckDone check_done() const;

  // Enqueues the checks that were put off, and the read of the round's results.
  void close_round();
  bool awaits_results() const { return !closed_.empty(); }

  // Reports the overflows of the rounds that have ended, and clears those rounds.
  void collect(NoticeSender& notices);

  // After a refusal: lets the open round's commands complete unchecked.
  void abandon_round();

 private:
  // Who is to blame if the buffer's zones turn out damaged.
  struct Suspect {
    GuardedUse use;
    state::Id kernel;
  };
  struct Round {
    std::shared_ptr<bool> done = std::make_shared<bool>(false);
    std::vector<wire::Overflowed> slots;
    GuardDamage* results = nullptr;
    Real<cl_event> read;
  };

  void check_suspects();
  void enqueue_check(std::span<GuardedBuffer* const> buffers, std::size_t first_slot);

  RealContext& context_;
  GuardKernel& kernel_;
  Real<cl_command_queue> queue_;
  bool in_order_;
  Real<cl_mem> results_;
  std::vector<Suspect> suspects_;
  std::optional<Round> open_;
  std::deque<Round> closed_;
  PinnedBlocks pinned_;
};

}  // namespace bulkhead::worker
