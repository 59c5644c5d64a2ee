#include "client/verification/auditor.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <memory>
#include <optional>
#include <random>
#include <string>
#include <utility>

#include "base/os/clock.h"
#include "base/os/thread.h"
#include "base/report/report.h"
#include "base/settings/settings.h"
#include "base/state/context.h"
#include "client/model/objects/memory.h"
#include "client/model/objects/object.h"
#include "client/model/replay/step.h"
#include "client/model/scheduling/command.h"
#include "client/verification/audit_thread.h"
#include "client/verification/comparison.h"
#include "client/verification/ledger.h"
#include "client/verification/method.h"
#include "client/verification/mismatch.h"
#include "client/verification/tape.h"
#include "client/verification/taping.h"
#include "client/verification/twin.h"
#include "client/verification/verification.h"
#include "client/verification/vote.h"
#include "protocol/wire/operations.h"

namespace bulkhead::verification {
namespace {

using namespace std::chrono_literals;

// Starting windows may take this part of the share, of the time so far and one second more.
constexpr double kOverheadPerShare = 0.5;
constexpr os::Clock::duration kTimeInAdvance = 1s;
// The first is for a twin's turns on the device.
constexpr os::Clock::duration kCostPerWindow = 1ms;
constexpr os::Clock::duration kCostPerObject = 40us;
constexpr std::size_t kBytesPerNanosecond = 5;
// Windows grow with the launches audited so far, so that a short program gets its share and a long one has
// few.
constexpr std::uint64_t kAuditedPerWindow = 4;
constexpr std::uint64_t kLongestWantedWindow = 64;
constexpr std::size_t kMostBytesWaiting = std::size_t{256} << 20;

// What the process has audited, in all of its contexts.
struct Quota {
  std::atomic<std::uint64_t> launches{0};
  std::atomic<std::uint64_t> chosen{0};
  std::atomic<os::Clock::rep> spent{0};
  const os::Clock::time_point start = os::Clock::now();
  // So that each launch has its chance, even in a process that makes few.
  const double head_start = static_cast<double>(std::random_device()()) / 0x1p32;
};

}  // namespace

void Auditor::move_to(Window next) {
  contexts_taping += static_cast<int>(next == Window::kDue) - static_cast<int>(window_ == Window::kDue);
  if (next == Window::kNone) taping_.reset();
  window_ = next;
}

// The next launch counts too.
double Auditor::launches_owed() const {
  const Quota& quota = os::per_process<Quota>();
  return static_cast<double>(quota.launches + 1) * share_ + quota.head_start -
         static_cast<double>(quota.chosen);
}

bool Auditor::owes_a_window() const {
  const std::uint64_t chosen = os::per_process<Quota>().chosen;
  const std::uint64_t wanted = std::max(
      {std::uint64_t{1}, std::min<std::uint64_t>(kernels_.size(), chosen), chosen / kAuditedPerWindow});
  return launches_owed() >= static_cast<double>(std::min(wanted, kLongestWantedWindow));
}

Auditor::Survey Auditor::survey() const {
  Survey survey{.cost = kCostPerWindow};
  for (const model::Resource* resource : runtime_.resources()) {
    survey.bytes += resource->bytes();
    const auto* memory = dynamic_cast<const model::Memory*>(resource);
    if (memory != nullptr && memory->has_unsaved_contents())
      survey.cost += kCostPerObject + std::chrono::nanoseconds(memory->size() / kBytesPerNanosecond);
  }
  return survey;
}

bool Auditor::has_room_for(const Survey& survey) const {
  const std::optional<std::size_t> waiting = thread_ ? thread_->bytes_waiting() : std::nullopt;
  return !waiting || *waiting + survey.bytes <= kMostBytesWaiting;
}

bool Auditor::pay_for(const Survey& survey) const {
  Quota& quota = os::per_process<Quota>();
  const auto earned = (os::Clock::now() - quota.start + kTimeInAdvance) * kOverheadPerShare * share_;
  if (os::Clock::duration(quota.spent) + survey.cost > earned || !has_room_for(survey)) return false;
  quota.spent += survey.cost.count();
  return true;
}

bool Auditor::can_afford_saving() {
  constexpr int kRestPerSurvey = 1000;
  const os::Clock::time_point start = os::Clock::now();
  if (start < next_look_) return false;
  if (pay_for(survey())) return true;
  next_look_ = start + kRestPerSurvey * (os::Clock::now() - start);
  return false;
}

void Auditor::enqueueing(const model::CommandDesc& launch) {
  if (window_ == Window::kDue || window_ == Window::kOpen) launch.kernel->await_behaviour();
}

bool Auditor::needs_quiet(const model::Command& command) {
  if (is_taping()) return taping_.value().needs_quiet(command);
  return window_ == Window::kDue && command.desc().kernel;
}

void Auditor::prepare_for(const model::Command& /*command*/) try {
  if (window_ != Window::kDue) return;
  move_to(Window::kNone);
  if (!runtime_.policy().is_recording()) return;
  // It fetches those of the kernels that have been made and not launched yet.
  runtime_.verdicts().settle(*runtime_.binding().connection());
  if (runtime_.policy().is_recording()) open(save_context(runtime_), survey());
} catch (const std::exception& error) {
  if (runtime_.binding().connection()->fault()) throw;
  Ledger::instance().count_unverified(reason_for(error));
}

void Auditor::open(std::shared_ptr<const state::Context> base, const Survey& survey) {
  taping_.emplace(runtime_, std::move(base));
  window_bytes_ = survey.bytes;
  kernels_.clear();
  move_to(Window::kOpen);
}

std::optional<wire::TakeChecksums> Auditor::starting(const model::Command& command) {
  std::optional<wire::TakeChecksums> outputs =
      is_taping() ? taping_.value().starting(command, window_ == Window::kOpen) : std::nullopt;
  if (!command.desc().kernel) return outputs;
  Quota& quota = os::per_process<Quota>();
  if (window_ == Window::kOpen) {
    ++quota.chosen;
    ++quota.launches;
    if (launches_owed() < 1 || taping_.value().is_heavy()) move_to(Window::kClosing);
    return outputs;
  }
  if (launches_owed() >= 1 && !runtime_.policy().is_recording()) {
    ++quota.chosen;
    Ledger::instance().count_unverified(reason_for_obstacle(runtime_.policy().obstacle_to_replay()));
  }
  ++quota.launches;
  if (kernels_.size() < kLongestWantedWindow) kernels_.insert(command.desc().kernel->id());
  if (window_ == Window::kNone && owes_a_window() && can_afford_saving()) move_to(Window::kDue);
  return outputs;
}

void Auditor::ended(const model::Command& command, bool has_run) try {
  if (has_run && command.desc().kernel) Ledger::instance().count_launch();
  if (is_taping()) taping_.value().ended(command, has_run);
  if (window_ == Window::kClosing && !taping_.value().has_launches_in_flight()) move_to(Window::kClosed);
  if (window_ == Window::kClosed && runtime_.scheduler().dispatcher().is_quiet()) submit();
} catch (const std::exception& error) {
  drop(reason_for(error));
}

// The context must be quiet.
void Auditor::submit() try {
  if (!taping_) return;
  move_to(Window::kClosed);
  taping_->collect();
  Tape& tape = taping_->tape();
  if (!tape.base) return;
  while (!tape.entries.empty() && !tape.entries.back().launch) tape.entries.pop_back();
  if (!thread_) {
    const Origin origin{{runtime_.key(), runtime_.shares_host_memory()},
                        runtime_.devices(),
                        [](const report::Report& report) { report::publish(report); }};
    thread_ = std::make_shared<AuditThread>(
        settings::current().verify_on.empty()
            ? std::unique_ptr<Method>(std::make_unique<Vote>(origin, std::nullopt))
            : std::make_unique<Comparison>(origin));
  }
  if (!tape.entries.empty()) thread_->add(std::move(tape), window_bytes_);
  move_to(Window::kNone);
} catch (const std::exception& error) {
  drop(reason_for(error));
}

void Auditor::drop(const std::string& because) {
  if (taping_) Ledger::instance().count_unverified(taping_->tape(), because);
  move_to(Window::kNone);
}

void Auditor::recorded(const model::Step& step) {
  if (is_taping()) taping_.value().recorded(step);
}

void Auditor::cut() {
  submit();
  if (taping_ || !owes_a_window() || runtime_.verdicts().has_unjudged_kernel()) return;
  if (const Survey context{survey().bytes, kCostPerWindow}; pay_for(context)) open(nullptr, context);
}

void Auditor::saved(const std::shared_ptr<const state::Context>& checkpoint) {
  if (!taping_ || taping_->tape().base) return;
  if (!checkpoint) return drop("their checkpoint failed");
  taping_->tape().base = checkpoint;
  if (window_ == Window::kClosed) submit();
}

void Auditor::cleared() {
  drop("their context's journal was given up");
  if (thread_) std::exchange(thread_, nullptr)->drain().retire();
}

bool Auditor::make_room() {
  if (!thread_) return false;
  Twin& twin = thread_->drain();
  if (!twin.has_worker()) return false;
  twin.leave_worker();
  return true;
}

void Auditor::finish() noexcept {
  if (taping_ && runtime_.binding().connection() != nullptr && runtime_.scheduler().dispatcher().is_quiet())
    submit();
  drop("the program ended first");
  cleared();
}

}  // namespace bulkhead::verification
