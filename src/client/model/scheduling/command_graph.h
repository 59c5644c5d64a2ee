#pragma once

#include <map>
#include <unordered_map>
#include <utility>
#include <vector>

#include "base/state/fields.h"
#include "client/model/objects/queue.h"
#include "client/model/scheduling/command.h"
#include "client/model/scheduling/event.h"
#include "protocol/wire/fields.h"

namespace bulkhead::model {

// Holds a context's unfinished commands, and records what each one waits for.
class CommandGraph {
 public:
  QueueCommands& commands_of(Queue& queue);
  // Called when any object is destroyed. If it was a queue, this drops the queue's entry.
  void forget(state::Id id) { queues_.erase(id); }

  // Keeps the command alive until remove(). This changes nothing if it throws.
  void add(Command& command);
  // Links the command to the commands and user events that it waits for. False if one of them has failed
  // already.
  static bool add_dependencies(Command& command);
  void remove(Command& command);

  template <typename Visitor>
  static void for_each_dependent(Command& command, const Visitor& visit) {
    if (command.dependencies_.next != nullptr) visit(*command.dependencies_.next);
    for (Command* waiter : command.waiters_) visit(*waiter);
  }
  // The commands that have the event in their wait lists.
  static const std::vector<Command*>& waiters_of(const Event& event) { return event.waiters_; }
  // Visits the commands that wait for a finished event, and unlinks them from it.
  template <typename Visitor>
  static void release_dependents(Event& event, const Visitor& visit) {
    if (Command* command = event.as_command(); command != nullptr && command->dependencies_.next != nullptr) {
      Command& next = *std::exchange(command->dependencies_.next, nullptr);
      next.dependencies_.previous = nullptr;
      visit(next);
    }
    for (Command* waiter : std::exchange(event.waiters_, {})) visit(*waiter);
  }

  bool empty() const { return busy_queues_.empty(); }
  // Whether all unfinished commands are on one in-order queue.
  bool is_serial() const {
    return busy_queues_.size() == 1 && busy_queues_.begin()->second->queue.is_in_order();
  }
  // Null unless that queue has unfinished commands.
  QueueCommands* busy_queue(state::Id id) const;
  // In the order of enqueueing.
  std::vector<Command*> unfinished() const;
  // The unfinished commands that have started, in the order that they started.
  std::vector<Command*> in_flight() const;
  // The submissions that wait for nothing, so that the device is free to run them now.
  std::vector<wire::Ticket> runnable() const;
  // The command that a submission in flight belongs to, or null.
  const Command* command_with(wire::Ticket ticket) const;
  void forget_submissions();

 private:
  std::unordered_map<state::Id, QueueCommands> queues_;
  std::map<state::Id, QueueCommands*> busy_queues_;
};

}  // namespace bulkhead::model
