#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/state/context.h"
#include "base/state/fields.h"
#include "client/verification/method.h"
#include "client/verification/mismatch.h"
#include "client/verification/tape.h"

namespace bulkhead::verification {

// Verifies launches on a twin with the context's own devices, where their checksums must be equal. If they
// differ, further runs decide, and the twin goes on with the majority's result.
//
// By then the program's worker has run later launches on a wrong result. So its runs of those are *void*, and
// the twin runs each of them twice.
class Vote final : public Method {
 public:
  // The program's own worker, which an audit cannot reach.
  struct Own {
    std::function<Contents(state::Id memory)> read;
    // The device keeps differing. True if the context's handles have moved off it.
    std::function<bool()> fail_over;
  };

  Vote(const Origin& origin, std::optional<Own> own) : Method(origin, origin.venue), own_(std::move(own)) {}

  void catch_up(Tape& tape) override;
  void shorten(Tape& tape) override {
    tape.rebase(std::make_shared<const state::Context>(twin().save()), tape.played.value());
  }
  void leave_worker(Tape& tape) override {
    twin().leave_worker();
    tape.played.reset();
  }

  // Whether the twin's state must take the place of the own worker's.
  bool is_own_state_void() const { return is_own_state_void_; }
  void set_own_state_void(bool is_void) { is_own_state_void_ = is_void; }

 private:
  // What further runs of a disputed launch have shown. The twin is left with the winner's outputs.
  struct Outcome {
    Sums winner;
    bool has_majority = false;
    bool is_unanimous = false;  // Among the further runs.
  };

  void play_all(Tape& tape);
  void rewind(Tape& tape);
  void play_stretch(Tape& tape);
  void copy_outputs(const Tape::Entry& entry);
  void dispute(Tape& tape, TapedLaunch& launch, Sums sums);
  void decide(Tape& tape);
  Sums run_again(const Tape::Entry& entry, const state::Context& inputs);
  Outcome count_votes(const Tape::Entry& entry, const state::Context& inputs, int lead);
  Outcome vote_on_each_byte(const Tape::Entry& entry, const state::Context& inputs);
  void report_wrong(const Suspect& suspect, const TapedLaunch& launch, const Run& wrong, const Sums& right,
                    const Diagnosis& diagnosis);
  void blame_device(const TapedLaunch& launch, Tape& tape);
  void void_from(Tape& tape, std::size_t position);

  std::optional<Own> own_;
  bool is_own_state_void_ = false;
  bool has_single_runs_ = false;  // Some launches since the base have run only once.
};

}  // namespace bulkhead::verification
