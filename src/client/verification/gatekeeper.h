#pragma once

#include <chrono>
#include <cstdint>
#include <exception>
#include <memory>
#include <optional>
#include <string>

#include "base/os/clock.h"
#include "base/state/context.h"
#include "base/state/fields.h"
#include "client/model/replay/step.h"
#include "client/model/runtime/runtime.h"
#include "client/model/scheduling/command.h"
#include "client/model/scheduling/verifier.h"
#include "client/verification/method.h"
#include "client/verification/tape.h"
#include "client/verification/taping.h"
#include "client/verification/vote.h"
#include "protocol/wire/operations.h"

namespace bulkhead::verification {

// Verifies every launch of a context before the program can see what it wrote. Launches run on unhindered
// until a read, a map or a checkpoint needs their results. The twin then runs them all in one go, so two
// workers on one GPU take turns as seldom as they can.
class Gatekeeper final : public model::Verifier {
 public:
  explicit Gatekeeper(model::Runtime& runtime) : runtime_(runtime) {}

  void enqueueing(const model::CommandDesc& launch) override { launch.kernel->await_behaviour(); }
  bool needs_quiet(const model::Command& command) override;
  void prepare_for(const model::Command& command) override;
  std::optional<wire::TakeChecksums> starting(const model::Command& command) override;
  void ended(const model::Command& command, bool has_run) override;

  bool withholds_results() const override { return taping_.has_value(); }
  void settle() override;
  Replacement take_replacement() override;

  void recorded(const model::Step& step) override;
  void cut() override;
  void saved(const std::shared_ptr<const state::Context>& checkpoint) override;
  void cleared() override;

  void leaving_worker() override;
  bool make_room() override;
  void finish() noexcept override;

 private:
  bool can_open() const;
  void open(std::shared_ptr<const state::Context> base);
  void close(const std::string& because);
  void give_up(const std::exception& error);
  bool must_settle_for(const model::Command& command) const;
  void catch_up();
  Contents read_own(state::Id memory);
  bool fail_over();

  model::Runtime& runtime_;
  // These two exist while launches are being verified.
  std::optional<Taping> taping_;
  std::unique_ptr<Method> method_;
  Vote* vote_ = nullptr;  // The method, unless there is a reference.
  bool is_unsettled_ = false;
  bool owes_repair_ = false;  // A report has promised one.
  bool has_no_spare_ = false;
  // The position on the tape of the checkpoint that is being saved. With no tape, it is set until the context
  // changes.
  std::optional<std::uint64_t> cut_;
  std::string closed_because_;
  os::Clock::time_point next_opening_;
  os::Clock::duration rest_ = std::chrono::milliseconds(100);
};

}  // namespace bulkhead::verification
