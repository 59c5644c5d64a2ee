#include "client/verification/gatekeeper.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <utility>

#include "base/os/clock.h"
#include "base/report/kind.h"
#include "base/report/report.h"
#include "base/report/trace.h"
#include "base/settings/settings.h"
#include "base/state/context.h"
#include "base/state/fields.h"
#include "client/model/objects/memory.h"
#include "client/model/objects/object.h"
#include "client/model/replay/replayer.h"
#include "client/model/replay/step.h"
#include "client/model/runtime/failover.h"
#include "client/model/scheduling/command.h"
#include "client/model/scheduling/verifier.h"
#include "client/supervisor/connection.h"
#include "client/supervisor/fault.h"
#include "client/verification/comparison.h"
#include "client/verification/ledger.h"
#include "client/verification/mismatch.h"
#include "client/verification/tape.h"
#include "client/verification/taping.h"
#include "client/verification/twin.h"
#include "client/verification/vote.h"
#include "protocol/wire/operations.h"

namespace bulkhead::verification {

bool Gatekeeper::can_open() const {
  return runtime_.policy().is_recording() && os::Clock::now() >= next_opening_;
}

void Gatekeeper::open(std::shared_ptr<const state::Context> base) {
  const Origin origin{
      {runtime_.key(), runtime_.shares_host_memory()}, runtime_.devices(), [this](report::Report report) {
        owes_repair_ |= report.mismatch && report.mismatch->is_repaired;
        runtime_.report(std::move(report));
      }};
  if (settings::current().verify_on.empty()) {
    auto vote = std::make_unique<Vote>(
        origin,
        Vote::Own{[this](state::Id memory) { return read_own(memory); }, [this] { return fail_over(); }});
    vote_ = vote.get();
    method_ = std::move(vote);
  } else {
    method_ = std::make_unique<Comparison>(origin);
  }
  taping_.emplace(runtime_, std::move(base));
  cut_.reset();
}

void Gatekeeper::close(const std::string& because) {
  closed_because_ = because;
  cut_.reset();
  if (!taping_) return;
  Ledger::instance().count_unverified(taping_->tape(), because);
  if (std::exchange(owes_repair_, false)) {
    runtime_.report({.kind = report::Kind::kMismatch,
                     .what = "a wrong result could not be repaired after all: " + because,
                     .outcome = "the program goes on with the wrong result"});
  }
  method_->twin().retire();
  taping_.reset();
  method_.reset();
  vote_ = nullptr;
  is_unsettled_ = false;
}

// What failed may well fail again, so each rest is longer.
void Gatekeeper::give_up(const std::exception& error) {
  if (method_) method_->twin().leave_worker();
  close(reason_for(error));
  next_opening_ = os::Clock::now() + rest_;
  rest_ *= 4;
}

bool Gatekeeper::must_settle_for(const model::Command& command) const {
  const bool shows_results = command.transfer() != nullptr && command.transfer()->to_host();
  return (is_unsettled_ && shows_results) || taping_.value().is_heavy();
}

bool Gatekeeper::needs_quiet(const model::Command& command) {
  if (!taping_) return command.desc().kernel && can_open();
  return taping_->needs_quiet(command) || must_settle_for(command);
}

void Gatekeeper::prepare_for(const model::Command& command) {
  if (taping_) return must_settle_for(command) ? settle() : void();
  try {
    open(save_context(runtime_));
  } catch (const supervisor::WorkerFailed&) {
    throw;
  } catch (const std::exception& error) {
    give_up(error);
  }
}

std::optional<wire::TakeChecksums> Gatekeeper::starting(const model::Command& command) {
  if (!taping_) {
    cut_.reset();
    return std::nullopt;
  }
  is_unsettled_ |= bool(command.desc().kernel);
  return taping_->starting(command, true);
}

void Gatekeeper::ended(const model::Command& command, bool has_run) try {
  const bool has_launched = has_run && command.desc().kernel;
  if (has_launched) Ledger::instance().count_launch();
  if ((taping_ && taping_->ended(command, has_run)) || !has_launched) return;
  const std::string obstacle = runtime_.policy().obstacle_to_replay();
  Ledger::instance().count_unverified(obstacle.empty() ? closed_because_ : reason_for_obstacle(obstacle));
} catch (const supervisor::WorkerFailed&) {  // NOLINT(bugprone-empty-catch): the connection has the fault.
} catch (const std::exception& error) {
  give_up(error);
}

// Lets through only the faults of the context's own worker.
void Gatekeeper::catch_up() {
  const report::Span span("bulkhead", "verify");
  try {
    if (!runtime_.policy().is_recording())
      throw std::runtime_error(reason_for_obstacle(runtime_.policy().obstacle_to_replay()));
    Taping& taping = taping_.value();
    taping.collect();
    method_->catch_up(taping.tape());
    if (vote_ != nullptr && vote_->is_own_state_void()) {
      method_->shorten(taping.tape());
      method_->twin().complete();
    } else if (taping.is_heavy()) {
      method_->shorten(taping.tape());
      taping.note_cut();
    }
  } catch (const std::exception& error) {
    if (const auto& fault = runtime_.binding().connection()->fault()) throw supervisor::WorkerFailed(*fault);
    give_up(error);
  }
}

void Gatekeeper::settle() {
  if (!taping_ || (!is_unsettled_ && taping_->tape().played == taping_->tape().entries.size())) return;
  catch_up();
  is_unsettled_ = vote_ != nullptr && vote_->is_own_state_void();
  if (!is_unsettled_) return;
  const supervisor::Fault outvoted{supervisor::cause::kOutvoted};
  runtime_.binding().connection()->retire(outvoted);
  throw supervisor::WorkerFailed(outvoted);
}

// Other threads may have made and released objects since settle().
model::Verifier::Replacement Gatekeeper::take_replacement() {
  Tape& tape = taping_.value().tape();
  method_->catch_up(tape);
  method_->shorten(tape);
  method_->twin().complete();
  Replacement replacement{method_->twin().hand_over(), tape.base};
  runtime_.verdicts().settle(*replacement.connection);
  owes_repair_ = false;
  close("");
  return replacement;
}

Contents Gatekeeper::read_own(state::Id memory) {
  const auto resource = std::ranges::find(runtime_.resources(), memory, &model::Resource::id);
  if (resource == runtime_.resources().end()) return nullptr;
  model::Replayer replayer(*runtime_.binding().connection());
  Contents contents =
      read_whole(replayer, {(*resource)->shared_record(), static_cast<model::Memory*>(*resource)->shape()});
  replayer.finish();
  return contents;
}

bool Gatekeeper::fail_over() {
  if (!settings::current().failover || has_no_spare_) return false;
  const model::Failover failover = model::fail_over(runtime_.key(), {}, model::Leave::kIfProbeFails);
  if (!failover.what.empty()) report::say(failover.what);
  has_no_spare_ = failover.result != model::Failover::Result::kMoved;
  return !has_no_spare_;
}

void Gatekeeper::recorded(const model::Step& step) { taping_ ? taping_->recorded(step) : cut_.reset(); }

void Gatekeeper::cut() { cut_ = taping_ ? taping_->tape().dropped + taping_->tape().entries.size() : 0; }

void Gatekeeper::saved(const std::shared_ptr<const state::Context>& checkpoint) {
  const std::optional<std::uint64_t> cut = std::exchange(cut_, std::nullopt);
  if (!cut || !checkpoint) return;
  // A parked context may come back with other checks.
  if (!taping_)
    return os::Clock::now() >= next_opening_ && runtime_.binding().parked() == nullptr ? open(checkpoint)
                                                                                       : void();
  Tape& tape = taping_->tape();
  if (*cut < tape.dropped) return;
  tape.rebase(checkpoint, *cut - tape.dropped);
  taping_->note_cut();
}

void Gatekeeper::cleared() {
  const std::string& tie = runtime_.binding().tied_because();
  close(runtime_.is_lost() ? "their context was lost"
        : tie.empty()      ? "their context's journal was given up"
                           : reason_for_obstacle("it cannot be replayed, because " + tie));
}

// A recovery's replay is not verified, and may differ from the twin's run without being wrong.
void Gatekeeper::leaving_worker() {
  if (!taping_) return;
  taping_->forget_worker();
  const auto is_launch = [](const Tape::Entry& entry) { return entry.launch != nullptr; };
  const Tape& tape = taping_->tape();
  if (vote_ == nullptr || (tape.dropped == 0 && std::ranges::none_of(tape.entries, is_launch))) return;
  vote_->set_own_state_void(true);
  taping_->set_trust(false);
  is_unsettled_ = true;
}

bool Gatekeeper::make_room() {
  if (!taping_ || !method_->twin().has_worker()) return false;
  method_->leave_worker(taping_->tape());
  return true;
}

void Gatekeeper::finish() noexcept {
  try {
    const supervisor::Connection* const live = runtime_.binding().connection();
    if (taping_ && is_unsettled_ && live != nullptr && !live->fault() &&
        runtime_.scheduler().dispatcher().is_quiet() && runtime_.policy().is_recording()) {
      taping_->collect();
      method_->catch_up(taping_->tape());
    }
    owes_repair_ = false;
    close("the program ended with commands in flight");
  } catch (const std::exception& error) {
    owes_repair_ = false;
    give_up(error);
  }
}

}  // namespace bulkhead::verification
