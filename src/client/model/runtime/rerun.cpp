#include "client/model/runtime/rerun.h"

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <exception>
#include <functional>
#include <optional>
#include <string_view>
#include <utility>

#include "base/os/clock.h"
#include "base/settings/settings.h"
#include "client/model/base/transfer_box.h"
#include "client/model/replay/step.h"
#include "client/model/runtime/runtime.h"
#include "client/model/scheduling/command.h"
#include "client/supervisor/connection.h"
#include "client/supervisor/fault.h"

namespace bulkhead::model {
namespace {

// A command that is run alone needs a time limit, because it may never end. A fault may have kept it from
// running the first time, or a bounds check may turn a bad read into a zero that keeps a loop going. It gets
// twice as long as it can have run so far, plus time to compile.
os::Clock::duration time_limit_for_rerun(Runtime& runtime) {
  constexpr std::chrono::seconds kSlack{15};
  const std::optional<supervisor::Fault>& fault = runtime.binding().connection()->fault();
  const auto& timeout = settings::current().timeout;
  if (timeout && fault && fault->cause == supervisor::cause::kTimeout) return *timeout;
  return 2 * (os::Clock::now() - runtime.scheduler().dispatcher().busy_since()) + kSlack;
}

}  // namespace

Rerun::Rerun(Runtime& runtime) : Rerun(runtime, [&runtime] { return runtime.policy().replay_beside(); }) {}

Rerun::Rerun(Runtime& runtime, Source source)
    : runtime_(runtime),
      source_(std::move(source)),
      commands_(runtime.scheduler().graph().in_flight()),
      time_limit_(time_limit_for_rerun(runtime)) {}

std::size_t Rerun::position_of(const Command& command) const {
  // Avoids a search in the usual case: thousands of commands may be in flight, and callers go through them in
  // order.
  if (played_ && *played_ < commands_.size() && commands_[*played_] == &command) return *played_;
  return std::ranges::find(commands_, &command) - commands_.begin();
}

void Rerun::run_to(const Command& command) {
  // The earlier commands get a generous limit. They are not suspects, and the program's own worker may not
  // have run them yet, so their time is unknown.
  constexpr std::chrono::minutes kLongestLeadUp{5};
  const std::size_t position = position_of(command);
  if (!played_ || *played_ > position || connection_->fault()) {
    played_.reset();
    replayer_.reset();
    connection_.reset();  // Two workers may not fit on the device.
    connection_ = source_();
    replayer_.emplace(*connection_);
    played_ = 0;
  }
  play_until(position, settings::current().timeout.value_or(kLongestLeadUp));
}

void Rerun::run_alone(const Command& command) {
  run_to(command);
  play_until(played_.value() + 1, time_limit_);
}

void Rerun::play_until(std::size_t end, os::Clock::duration time_limit) {
  replayer_.value().set_timeout(time_limit);
  for (std::size_t next = std::exchange(played_, std::nullopt).value(); next < end; ++next) {
    if (const std::optional<Step> step = commands_.at(next)->as_step()) replayer_.value().play(*step);
  }
  replayer_.value().wait();
  played_ = end;
}

void Rerun::read(const TransferBox& box, const std::function<void(std::string_view)>& use) {
  replayer_.value().read(box, use);
}

void Rerun::recycle() noexcept try {
  if (!std::exchange(played_, std::nullopt) || connection_->fault()) return;
  replayer_.value().finish();
  replayer_.reset();
  runtime_.lifecycle().recycle(std::move(connection_));
} catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): only the scratch worker is lost.
}

}  // namespace bulkhead::model
