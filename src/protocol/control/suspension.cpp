#include "protocol/control/suspension.h"

#include <array>
#include <atomic>
#include <chrono>
#include <cstddef>
#include <exception>
#include <optional>
#include <set>
#include <stdexcept>
#include <string>
#include <thread>

#include "base/os/mutex.h"
#include "base/os/thread.h"
#include "base/report/report.h"
#include "protocol/control/channel.h"
#include "protocol/control/progress.h"

namespace bulkhead::control {
namespace {

constexpr std::chrono::seconds kRetryInterval{1};

}  // namespace

bool Suspension::suspend(const std::string& hold, const Progress& progress) {
  ++contenders_;
  const os::MutexLock turn(operation_);
  --contenders_;
  subject_.check(progress);
  state_ = State::kSuspending;
  try {
    subject_.suspend(progress);
  } catch (const std::exception&) {
    state_ = State::kSuspended;  // In part, at least.
    come_back_in_background();
    throw;
  }
  state_ = State::kSuspended;
  const os::MutexLock lock(holds_mutex_);
  return holds_.insert(hold).second;
}

bool Suspension::resume(const std::string& hold, const Progress& progress) {
  // With no such hold, it may be coming back by itself, and must not lose its place in the queue.
  if (state_ != State::kSuspending && !holds().contains(hold)) return false;
  ++contenders_;
  const os::MutexLock turn(operation_);
  --contenders_;
  if (holds() == std::set{hold}) bring_back(progress);
  os::MutexLock lock(holds_mutex_);
  const bool was_held = holds_.erase(hold) != 0;
  lock.unlock();
  if (state_ != State::kRunning) come_back_in_background();  // The other holds may have gone meanwhile.
  return was_held;
}

void Suspension::bring_back(const Progress& progress) {
  const auto is_contended = [this] { return contenders_ != 0; };
  state_ = State::kResuming;
  try {
    subject_.resume({progress.tell, [&] { return is_contended() || progress.is_cancelled(); }});
    state_ = State::kRunning;
  } catch (const std::exception&) {
    try {
      subject_.suspend({.is_cancelled = is_contended});
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the next operation goes on from there.
    }
    state_ = State::kSuspended;
    throw;
  }
}

void Suspension::let_go(const std::string& hold) {
  {
    const os::MutexLock lock(holds_mutex_);
    holds_.erase(hold);
  }
  come_back_in_background();
}

bool Suspension::should_come_back() {
  const os::MutexLock lock(holds_mutex_);
  return is_coming_back_ = holds_.empty() && state_ != State::kRunning;
}

void Suspension::come_back_in_background() {
  const os::MutexLock lock(holds_mutex_);
  if (is_coming_back_) return;
  os::start_thread("bulkhead-resume", [this] {
    for (;; std::this_thread::sleep_for(kRetryInterval)) {
      try {
        const os::MutexLock turn(operation_);
        if (!should_come_back()) return;
        bring_back({.tell = [](const std::string& text) {
          if (text.starts_with(kWaitingForDevice)) report::say(text);
        }});
        if (!should_come_back()) return;
      } catch (const Cancelled&) {  // NOLINT(bugprone-empty-catch): it is tried again after that request.
      } catch (const std::exception& error) {
        report::say_once(error.what(),
                         std::string("cannot resume yet, and will keep trying: ") + error.what());
      }
    }
  });
  is_coming_back_ = true;
}

void Suspension::answer(const Channel& channel, const Message& request) {
  const Progress progress{[&](const std::string& text) { channel.send_progress(text); },
                          [&] { return channel.is_closed(); }};
  const std::string& hold = request.text;
  if (request.kind == request::kCheck) {
    subject_.check(progress);
    channel.send(answer::kDone);
  } else if (request.kind == request::kResume) {
    channel.send(resume(hold, progress) ? answer::kDone : answer::kUnchanged);
  } else if (request.kind != request::kSuspend) {
    throw std::runtime_error("its release of Bulkhead does not know that request");
  } else if (!suspend(hold, progress)) {
    channel.send(answer::kUnchanged);
  } else {
    channel.send(answer::kDone);
    const std::optional<Message> next = channel.receive(std::nullopt);
    if (!next || next->kind != request::kCommit) let_go(hold);
  }
}

const char* Suspension::state_name() const {
  return std::array{"running", "suspending", "suspended", "resuming"}.at(
      static_cast<std::size_t>(state_.load()));
}

std::set<std::string> Suspension::holds() {
  const os::MutexLock lock(holds_mutex_);
  return holds_;
}

}  // namespace bulkhead::control
