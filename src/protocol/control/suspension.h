#pragma once

#include <atomic>
#include <cstdint>
#include <set>
#include <string>

#include "base/os/mutex.h"
#include "protocol/control/channel.h"
#include "protocol/control/progress.h"

namespace bulkhead::control {

// The interface to something that can be taken off its devices and brought back: a program, or a whole job.
// On failure each member throws a std::exception whose text gives the reason.
class Suspendable {
 public:
  virtual ~Suspendable() = default;

  // Changes nothing.
  virtual void check(const Progress& progress) = 0;
  // Each of these may stop halfway, and then either can go on from there.
  virtual void suspend(const Progress& progress) = 0;
  virtual void resume(const Progress& progress) = 0;
};

// A hold is one reason to be suspended, and says who asked: "by its user".
constexpr const char* kUsersHold = "by its user";

// Keeps its subject suspended while there is any hold, and otherwise running. Any thread may use it, and it
// must last as long as the process.
class Suspension {
 public:
  explicit Suspension(Suspendable& subject) : subject_(subject) {}

  // Returns once the subject is suspended; false if that hold was there already. If it throws, the subject
  // comes back by itself.
  bool suspend(const std::string& hold, const Progress& progress);
  // Returns once it runs, or only other holds are left; false if there was no such hold. If it throws, the
  // hold stays.
  bool resume(const std::string& hold, const Progress& progress);
  // Drops the hold. The subject comes back in the background.
  void let_go(const std::string& hold);

  // Deals with a request to check, suspend or resume, and refuses any other.
  void answer(const Channel& channel, const Message& request);

  const char* state_name() const;
  std::set<std::string> holds();

 private:
  enum class State : std::uint8_t { kRunning, kSuspending, kSuspended, kResuming };

  void bring_back(const Progress& progress) REQUIRES(operation_);
  void come_back_in_background();
  bool should_come_back();

  Suspendable& subject_;
  os::Mutex operation_;             // Taken before holds_mutex_.
  std::atomic<int> contenders_{0};  // They wait for operation_, so a wait for a device gives way.
  std::atomic<State> state_{State::kRunning};
  os::Mutex holds_mutex_;
  std::set<std::string> holds_ GUARDED_BY(holds_mutex_);
  bool is_coming_back_ GUARDED_BY(holds_mutex_) = false;
};

}  // namespace bulkhead::control
