#pragma once

#include <deque>
#include <vector>

#include <utility>
#include "client/model/binding/event_loop.h"
#include "client/model/scheduling/command.h"

namespace bulkhead::model {

// Holds the commands that the Dispatcher has work to do for, in one list for each thing that the work may be
// waiting for.
class RunQueue {
 public:
  // Each of these two does nothing for a command that is queued already.
  void add_runnable(Command& command) {
    if (!std::exchange(command.is_queued_, true)) runnable_.push_back(&command);
  }
  void add_finishable(Command& command) {
    if (!std::exchange(command.is_queued_, true)) finishable_.push_back(&command);
  }
  static bool holds(const Command& command) { return command.is_queued_; }

  bool has_work(Effort effort) const {
    return !runnable_.empty() || !finishable_.empty() || (effort == Effort::kAny && !heavy_.empty());
  }
  // Null if there is none.
  Command* take_finishable() { return take_first(finishable_); }
  // The command counts as queued until it is given to one of the next four.
  Command* take_runnable() { return take_first(runnable_.empty() ? heavy_ : runnable_); }
  static void release(Command& command) { command.is_queued_ = false; }
  void wait_for_effort(Command& command) { heavy_.push_back(&command); }
  void wait_for_staging(Command& command) { starved_.push_back(&command); }
  void wait_for_resume(Command& command) { paused_.push_back(&command); }

  void staging_freed() { requeue(starved_); }
  void resume() { requeue(paused_); }
  bool has_paused() const { return !paused_.empty(); }

  // The caller must release() every command.
  void clear() {
    runnable_.clear();
    heavy_.clear();
    finishable_.clear();
    starved_.clear();
    paused_.clear();
  }

 private:
  static Command* take_first(std::deque<Command*>& list) {
    if (list.empty()) return nullptr;
    Command* first = list.front();
    list.pop_front();
    return first;
  }
  void requeue(std::vector<Command*>& list) {
    if (list.empty()) return;
    runnable_.insert(runnable_.end(), list.begin(), list.end());
    list.clear();
  }

  std::deque<Command*> runnable_;
  std::deque<Command*> heavy_;  // Their next step is a large copy.
  std::deque<Command*> finishable_;
  std::vector<Command*> starved_;
  std::vector<Command*> paused_;
};

}  // namespace bulkhead::model
