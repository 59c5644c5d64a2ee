#pragma once

#include <condition_variable>
#include <deque>
#include <memory>
#include <optional>
#include <stop_token>
#include <thread>
#include <vector>

#include "base/os/clock.h"
#include "base/os/mutex.h"
#include "base/state/recipe.h"
#include "protocol/checks/analysis.h"
#include "protocol/wire/notices.h"
#include "worker/build/real_program.h"
#include "worker/build/source_analyser.h"
#include "worker/driver/notice_sender.h"
#include "worker/driver/real_context.h"

namespace bulkhead::worker {

// Gives each built program its verdict: what its kernels may do, and whether it has state that cannot be
// moved. Unless the cache has that, it comes from a thread of its own, as a notice. Any thread may use it.
class Judge {
 public:
  Judge(const RealContext& context, SourceAnalyser& analyser, NoticeSender& notices)
      : context_(context), analyser_(analyser), notices_(notices) {}

  // The verdict, if it can be had at once. If not, it is sent later. The recipe must have its record.
  std::optional<wire::Verdict> open_case(const state::Recipe& recipe,
                                         const std::shared_ptr<RealProgram>& program);
  // Waits for it. `program` may be null.
  wire::Verdict judge_now(const state::Recipe& recipe, const RealProgram* program, bool wants_binary);
  // Whether Clang has found that it has no program-scope variables. Does not start Clang.
  bool recalls_no_variables(const state::Recipe& recipe);

  // Around each of the program's builds, which get the driver's compiler first.
  void begin_build();
  void end_build();
  // Forgets the cases that have not begun.
  void drop_cases();
  // Ends its thread, for good.
  void stop();

 private:
  using Variants = std::vector<std::vector<Compilation>>;

  // A built program that is waiting for its verdict.
  struct Case {
    state::Recipe recipe;
    Variants variants;
    std::weak_ptr<RealProgram> program;
    bool needs_compiler = false;  // The driver's.
    os::Clock::time_point opened;
  };

  std::optional<checks::Analysis> recall(const Variants& variants);
  wire::Verdict verdict_from(const state::Recipe& recipe, const checks::Analysis& analysis,
                             const RealProgram* program, bool wants_binary) const;
  std::optional<Case> next_case(const std::stop_token& stop);
  void judge_in_background(const Case& each, const std::stop_token& stop);

  const RealContext& context_;
  SourceAnalyser& analyser_;
  NoticeSender& notices_;
  os::Mutex mutex_;
  std::condition_variable_any changed_;
  std::deque<Case> cases_ GUARDED_BY(mutex_);
  int builds_ GUARDED_BY(mutex_) = 0;
  os::Clock::time_point last_build_ GUARDED_BY(mutex_);
  std::jthread thread_;  // Started for the first case.
};

}  // namespace bulkhead::worker
