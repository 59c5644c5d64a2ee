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

// A context's unfinished commands, and what each waits for.
class CommandGraph {
 public:
  QueueCommands& commands_of(Queue& queue);
  // The object with that id, which may be a queue, has been destroyed.
  void forget(state::Id id) { queues_.erase(id); }

  // Keeps the command alive until remove(). This changes nothing if it throws.
  void add(Command& command);
  // Links it to the earlier commands that it waits for. False if one of its events has failed already.
  static bool add_dependencies(Command& command);
  void remove(Command& command);

  template <typename Visitor>
  static void for_each_dependent(Command& command, const Visitor& visit) {
    if (command.dependencies_.next != nullptr) visit(*command.dependencies_.next);
    for (Command* waiter : command.waiters_) visit(*waiter);
  }
  // The same, for an event that has finished. Its links are cut.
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
  // Whether all of them are on one in-order queue.
  bool is_serial() const {
    return busy_queues_.size() == 1 && busy_queues_.begin()->second->queue.is_in_order();
  }
  // Null unless that queue has unfinished commands.
  QueueCommands* busy_queue(state::Id id) const;
  // In the order of enqueueing.
  std::vector<Command*> unfinished() const;
  // Those that have started, in the order that they did.
  std::vector<Command*> in_flight() const;
  // The submissions that the device is free to run now, and the command behind one.
  std::vector<wire::Ticket> runnable() const;
  const Command* command_with(wire::Ticket ticket) const;
  void forget_submissions();

 private:
  std::unordered_map<state::Id, QueueCommands> queues_;
  std::map<state::Id, QueueCommands*> busy_queues_;
};

}  // namespace bulkhead::model
