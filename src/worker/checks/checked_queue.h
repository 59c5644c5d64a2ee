#pragma once

#include <bitset>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <vector>

#include "base/state/fields.h"
#include "base/state/launch.h"
#include "protocol/checks/analysis.h"
#include "protocol/checks/fault_log.h"
#include "protocol/checks/findings.h"
#include "protocol/wire/fields.h"
#include "protocol/wire/notices.h"
#include "worker/build/checked_program.h"
#include "worker/checks/guard_queue.h"
#include "worker/checks/history.h"
#include "worker/checks/shadow_steps.h"
#include "worker/driver/driver.h"
#include "worker/driver/notice_sender.h"
#include "worker/driver/real_context.h"
#include "worker/objects/issue.h"
#include "worker/objects/objects.h"
#include "worker/objects/pinned_blocks.h"
#include "worker/objects/real_kernel.h"

namespace bulkhead::worker {

// Runs one queue's launches with bounds checks, and reports what they write to its FaultLog.
//
// Launches gather in a round, which ends with a read of the log's first word. Only if that has changed is the
// rest read. Any step may throw the driver's refusal.
class CheckedQueue {
 public:
  // Begins with each wire::LookAgain. A place is reported once in each.
  struct Look {
    std::uint64_t number = 0;
    std::uint32_t fresh_starts = 0;
  };

  CheckedQueue(RealContext& context, cl_command_queue queue, bool in_order);

  // Call it before each launch.
  void join(Look look);

  // Launches one of the kernel's checked forms, or the kernel itself if the launch is proved safe. Returns
  // the driver's status.
  cl_int launch(wire::Ticket ticket, const state::Launch& launch, ShadowSteps& shadows, Objects& objects);

  // As for GuardQueue.
  CheckDone check_done() const;
  void close_round();
  bool awaits_results() const { return !closed_.empty(); }
  void collect(NoticeSender& notices);
  void abandon_round();

 private:
  // A checked launch that the log may name.
  struct Launched {
    wire::Ticket ticket;
    std::shared_ptr<CheckedProgram> program;
    const checks::Kernel* kernel;
    checks::LaunchShape shape;
  };
  // A FaultLog on the device, and how much of it has been reported.
  struct Log {
    Real<cl_mem> memory;
    std::uint32_t places_seen = 0;
    std::bitset<checks::FaultLog::kPlaces> reported;
  };
  // Launches whose results come back in one read of the log.
  struct Round {
    std::shared_ptr<Log> log;
    std::shared_ptr<bool> done = std::make_shared<bool>(false);
    std::vector<Launched> launches;
    void* result = nullptr;
    bool reads_whole_log = false;
    Real<cl_event> read;
  };

  void order();
  void update_svm(std::vector<checks::FaultLog::Range> allocations);
  Target target_of(const state::Argument& argument, const wire::Parameter& parameter, Objects& objects) const;
  std::vector<state::Bytes> hidden_arguments(wire::Ticket ticket, const state::Launch& launch,
                                             const std::vector<Target>& targets, ShadowSteps& shadows,
                                             Objects& objects) const;
  cl_int enqueue(RealKernel& form, const state::Launch& launch, const std::vector<state::Bytes>& hidden,
                 const Slot& slot, Objects& objects) const;
  cl_int enqueue_fast(CheckedProgram::Form wanted, const state::Launch& launch,
                      std::vector<state::Bytes> hidden, const Slot& slot, Objects& objects) const;
  cl_int enqueue_thorough(const state::Launch& launch, const std::vector<Target>& targets,
                          std::vector<state::Bytes> hidden, const Slot& slot, Objects& objects);
  void start_reading(Round& round, std::size_t bytes, PinnedBlocks& blocks);
  void report(const checks::FaultLog& log, Log& known, NoticeSender& notices);
  const Launched* find(std::uint64_t number) const;

  RealContext& context_;
  Real<cl_command_queue> queue_;
  bool in_order_;
  std::shared_ptr<Log> log_;
  Look look_;
  History history_;
  PinnedBlocks words_;
  PinnedBlocks logs_;
  std::optional<Round> open_;
  std::deque<Round> closed_;
  std::vector<checks::FaultLog::Range> svm_;
};

}  // namespace bulkhead::worker
