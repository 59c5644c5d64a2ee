#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "base/os/clock.h"
#include "base/state/context.h"
#include "base/state/fields.h"
#include "client/model/objects/executable.h"
#include "client/model/objects/memory.h"
#include "client/model/replay/step.h"
#include "client/model/runtime/runtime.h"
#include "client/model/scheduling/command.h"
#include "client/verification/tape.h"
#include "client/verification/verification.h"
#include "protocol/wire/checksum.h"
#include "protocol/wire/operations.h"

namespace bulkhead::verification {

// Writes a tape from what a context does, beginning at a quiet moment. Call it under the context's lock.
//
// A checksum must cover what its launch wrote and nothing else. So two commands that OpenCL lets overlap are
// kept apart if one writes memory that the other uses.
class Taping {
 public:
  // `base` may be filled in later.
  Taping(model::Runtime& runtime, std::shared_ptr<const state::Context> base)
      : runtime_(runtime), tape_{std::move(base)} {
    ++contexts_taping;
  }
  Taping(const Taping&) = delete;
  Taping& operator=(const Taping&) = delete;
  ~Taping() { --contexts_taping; }

  Tape& tape() { return tape_; }

  bool needs_quiet(const model::Command& command);
  // A launch that is not `chosen` is left off the tape, and so must be all that come after it.
  std::optional<wire::TakeChecksums> starting(const model::Command& command, bool is_chosen);
  void recorded(const model::Step& step);
  // Returns whether the command is a launch that is now on the tape. Throws as collect() does.
  bool ended(const model::Command& command, bool has_run);
  bool has_launches_in_flight() const { return !in_flight_.empty(); }
  // Whether the copies of outputs take so much memory that the tape should be verified and cut.
  bool is_heavy() const { return copied_bytes_ > kMostCopiedBytes; }
  void note_cut() { copied_bytes_ = 0; }

  // In a quiet context: gives the tape's launches the checksums of the program's runs. Throws as Replayer
  // does.
  void collect();
  // The worker has gone, and its checksums with it.
  void forget_worker();
  // While the worker's state may be wrong, its runs do not count.
  void set_trust(bool trusts) { trusts_ = trusts; }

 private:
  static constexpr std::size_t kMostCopiedBytes = std::size_t{128} << 20;

  // The commands that have used a memory object since the context was last quiet.
  struct Use {
    state::Id queue = state::Id::kNone;  // None unless they are all on one in-order queue.
    bool writes = false;
  };

  bool copies_outputs(const model::Command& command);
  bool conflicts(const model::Command& command) const;
  const std::shared_ptr<const TapedKernel>& kernel_of(const model::KernelEntry& entry);
  void copy_outputs(const model::Command& command, TapedLaunch& launch);

  model::Runtime& runtime_;
  Tape tape_;
  bool trusts_ = true;
  std::unordered_map<state::Id, std::shared_ptr<const TapedKernel>> kernels_;
  std::unordered_map<state::Id, Use> uses_;  // By root.
  struct InFlight {
    std::unique_ptr<TapedLaunch> launch;
    os::Clock::time_point start;
  };
  std::unordered_map<const model::Command*, InFlight> in_flight_;
  std::vector<TapedLaunch*> uncollected_;
  const model::Command* alone_ = nullptr;  // A launch whose outputs are copied before anything else starts.
  // Each output's latest copy, which serves again while its checksum stays.
  std::unordered_map<state::Id, std::pair<wire::Checksum, Contents>> copied_;
  std::size_t copied_bytes_ = 0;
};

// A base for a tape. The context must be quiet. Throws as model::snapshot() does.
std::shared_ptr<const state::Context> save_context(model::Runtime& runtime);

}  // namespace bulkhead::verification
