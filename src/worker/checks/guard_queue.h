#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "base/os/clock.h"
#include "base/state/fields.h"
#include "protocol/wire/notices.h"
#include "worker/checks/guard_kernel.h"
#include "worker/checks/guard_schedule.h"
#include "worker/driver/driver.h"
#include "worker/driver/notice_sender.h"
#include "worker/driver/real_context.h"
#include "worker/objects/guarded_buffer.h"
#include "worker/objects/pinned_blocks.h"

namespace bulkhead::worker {

// A guarded buffer that a launch may write, and the arguments through which it may.
struct GuardedUse {
  GuardedBuffer* buffer = nullptr;
  std::vector<cl_uint> arguments;
};

// Becomes true once what the launches before it did to their guard zones has been reported.
using CheckDone = std::shared_ptr<const bool>;

// Decides when to check the guard zones of one queue's launches, and reports the damage that it finds.
//
// A check is put off while that cannot blur the blame: until another kernel, or another argument, is about to
// write the buffer, or longer if the GuardSchedule says so. Checks gather in a round, whose results come back
// in one read. Any step may throw the driver's refusal.
class GuardQueue {
 public:
  GuardQueue(RealContext& context, GuardKernel& kernel, GuardSchedule& schedule, cl_command_queue queue,
             bool in_order);

  // These two stand on either side of a launch; the second only if the driver took it.
  void prepare(state::Id kernel, std::span<const GuardedUse> uses);
  void record(state::Id kernel, std::span<const GuardedUse> uses);

  // Makes this queue wait until `other` has checked all that it was given.
  void follow(GuardQueue& other);

  // Null if nothing is unreported.
  CheckDone check_done() const;

  // Enqueues the checks that were put off, and the read of the round's results.
  void close_round();
  bool awaits_results() const { return !closed_.empty(); }
  bool has_been_open_for(os::Clock::duration time) const {
    return open_ && os::Clock::now() - open_->opened >= time;
  }

  // Reports the overflows of the rounds that have ended, and clears those rounds.
  void collect(NoticeSender& notices);

  // After a refusal: lets the open round's commands complete unchecked.
  void abandon_round();

 private:
  // Who is to blame if the buffer's zones turn out damaged.
  struct Suspect {
    GuardedUse use;
    std::shared_ptr<GuardedBuffer> kept;
    state::Id kernel;
    unsigned shared_findings;  // The buffer's, at the launch.
  };
  // Checks whose results come back in one read.
  struct Round {
    std::shared_ptr<bool> done = std::make_shared<bool>(false);
    os::Clock::time_point opened = os::Clock::now();
    std::vector<Suspect> slots;
    std::uint64_t checks = 0;
    GuardDamage* results = nullptr;
    Real<cl_event> read;
  };

  void check_suspects();
  void enqueue_check(std::span<GuardedBuffer* const> buffers, std::size_t first_slot,
                     GuardKernel::Repair repair);
  static std::vector<wire::Overflowed> findings_of(const Round& round);

  RealContext& context_;
  GuardKernel& kernel_;
  GuardSchedule& schedule_;
  Real<cl_command_queue> queue_;
  bool in_order_;
  Real<cl_mem> results_;
  std::vector<Suspect> suspects_;
  std::optional<Round> open_;
  std::deque<Round> closed_;
  PinnedBlocks pinned_;
};

}  // namespace bulkhead::worker
