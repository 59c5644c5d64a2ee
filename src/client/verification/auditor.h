#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <unordered_set>

#include "base/os/clock.h"
#include "base/state/context.h"
#include "base/state/fields.h"
#include "client/model/replay/step.h"
#include "client/model/runtime/runtime.h"
#include "client/model/scheduling/command.h"
#include "client/model/scheduling/verifier.h"
#include "client/verification/taping.h"
#include "protocol/wire/operations.h"

namespace bulkhead::verification {

class AuditThread;

// Verifies a share of the process's launches on a thread of its own, while the program goes on.
//
// It takes them in *windows* of launches in a row, since each window needs the context's data as it was at
// its start. A checkpoint gives that for nothing. Between checkpoints, a window starts only if saving the
// data costs a small part of the share.
class Auditor final : public model::Verifier {
 public:
  Auditor(model::Runtime& runtime, double share) : runtime_(runtime), share_(share) {}

  void enqueueing(const model::CommandDesc& launch) override;
  bool needs_quiet(const model::Command& command) override;
  void prepare_for(const model::Command& command) override;
  std::optional<wire::TakeChecksums> starting(const model::Command& command) override;
  void ended(const model::Command& command, bool has_run) override;

  bool withholds_results() const override { return false; }
  void settle() override { submit(); }
  Replacement take_replacement() override { throw std::logic_error("an audit repairs nothing"); }

  void recorded(const model::Step& step) override;
  void cut() override;
  void saved(const std::shared_ptr<const state::Context>& checkpoint) override;
  void cleared() override;

  void leaving_worker() override { drop("their worker was lost"); }
  bool make_room() override;
  void finish() noexcept override;

 private:
  enum class Window : std::uint8_t {
    kNone,
    kDue,      // It starts with the next launch, which then has its host stack.
    kOpen,     // Each launch is chosen.
    kClosing,  // Some of the chosen are in flight.
    kClosed,   // It waits for a quiet moment, or for its checkpoint.
  };
  struct Survey {
    std::size_t bytes = 0;
    os::Clock::duration cost{};
  };

  void move_to(Window next);
  bool is_taping() const { return window_ == Window::kOpen || window_ == Window::kClosing; }
  double launches_owed() const;
  bool owes_a_window() const;
  Survey survey() const;
  bool has_room_for(const Survey& survey) const;
  bool pay_for(const Survey& survey) const;
  bool can_afford_saving();
  void open(std::shared_ptr<const state::Context> base, const Survey& survey);
  void submit();
  void drop(const std::string& because);

  model::Runtime& runtime_;
  const double share_;
  Window window_ = Window::kNone;
  std::optional<Taping> taping_;
  std::size_t window_bytes_ = 0;
  // Those that have been launched since the last window. Windows grow long enough to meet each of them.
  std::unordered_set<state::Id> kernels_;
  os::Clock::time_point next_look_;
  std::shared_ptr<AuditThread> thread_;
};

}  // namespace bulkhead::verification
