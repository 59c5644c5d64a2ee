#include "client/model/scheduling/command_graph.h"

#include <algorithm>
#include <iterator>
#include <list>
#include <vector>
#include "base/state/fields.h"
#include "client/model/base/ref.h"
#include "client/model/objects/queue.h"
#include "client/model/scheduling/command.h"
#include "client/model/scheduling/event.h"
#include "protocol/wire/fields.h"

namespace bulkhead::model {

QueueCommands& CommandGraph::commands_of(Queue& queue) {
  const auto found = queues_.find(queue.id());
  return found != queues_.end() ? found->second
                                : queues_.emplace(queue.id(), QueueCommands{queue}).first->second;
}

QueueCommands* CommandGraph::busy_queue(state::Id id) const {
  const auto found = busy_queues_.find(id);
  return found == busy_queues_.end() ? nullptr : found->second;
}

void CommandGraph::add(Command& command) {
  QueueCommands& siblings = command.siblings_;
  std::list<Ref<Command>> node{&command};
  if (siblings.unfinished.empty()) busy_queues_.emplace(command.queue().id(), &siblings);
  command.dependencies_.listing = node.begin();
  siblings.unfinished.splice(siblings.unfinished.end(), node);
}

bool CommandGraph::add_dependencies(Command& command) {
  QueueCommands& siblings = command.siblings_;
  Command::Dependencies& dependencies = command.dependencies_;
  std::vector<Ref<Event>>& waits = command.desc_.waits;
  const auto count = [&](Event& before) {
    ++dependencies.unfinished;
    const Command* earlier = before.as_command();
    if (earlier == nullptr || !earlier->is_sent()) ++dependencies.unsent;
  };

  if (!command.queue().is_in_order()) {
    const bool is_marker = command.type() == CL_COMMAND_MARKER || command.type() == CL_COMMAND_BARRIER;
    dependencies.is_fence = is_marker && waits.empty();
    for (auto each = std::make_reverse_iterator(dependencies.listing);
         dependencies.is_fence && each != siblings.unfinished.rend(); ++each) {
      waits.emplace_back(each->get());
      if ((*each)->dependencies_.is_fence) break;
    }
    if (siblings.barrier != nullptr) waits.emplace_back(siblings.barrier);
    if (command.type() == CL_COMMAND_BARRIER) siblings.barrier = &command;
  } else if (dependencies.listing != siblings.unfinished.begin()) {
    dependencies.previous = std::prev(dependencies.listing)->get();
    dependencies.previous->dependencies_.next = &command;
    count(*dependencies.previous);
  }

  bool none_failed = true;
  for (const Ref<Event>& event : waits) {
    none_failed &= event->status() >= CL_COMPLETE;
    if (event->is_finished()) continue;
    event->waiters_.push_back(&command);
    count(*event);
  }
  return none_failed;
}

void CommandGraph::remove(Command& command) {
  QueueCommands& siblings = command.siblings_;
  if (siblings.barrier == &command) siblings.barrier = nullptr;
  siblings.unfinished.erase(command.dependencies_.listing);
  if (siblings.unfinished.empty()) busy_queues_.erase(siblings.queue.id());
}

std::vector<Command*> CommandGraph::unfinished() const {
  std::vector<Command*> commands;
  for (const auto& [id, siblings] : busy_queues_) {
    for (const Ref<Command>& command : siblings->unfinished) commands.push_back(command.get());
  }
  std::ranges::sort(commands, {}, &Command::id);
  return commands;
}

std::vector<Command*> CommandGraph::in_flight() const {
  std::vector<Command*> commands = unfinished();
  std::erase_if(commands, [](const Command* command) { return !command->has_started(); });
  std::ranges::sort(commands, {}, &Command::first_ticket);
  return commands;
}

std::vector<wire::Ticket> CommandGraph::runnable() const {
  std::vector<wire::Ticket> tickets;
  for (const auto& [id, siblings] : busy_queues_) {
    for (const auto& [ticket, command] : siblings->in_flight) {
      if (command != nullptr && command->dependencies_.unfinished == 0) tickets.push_back(ticket);
      if (siblings->queue.is_in_order()) break;
    }
  }
  return tickets;
}

const Command* CommandGraph::command_with(wire::Ticket ticket) const {
  for (const auto& [id, siblings] : busy_queues_) {
    const auto found = std::ranges::find(siblings->in_flight, ticket, &QueueCommands::Submission::ticket);
    if (found != siblings->in_flight.end()) return found->command;
  }
  return nullptr;
}

void CommandGraph::forget_submissions() {
  for (const auto& [id, siblings] : busy_queues_) siblings->in_flight.clear();
}

}  // namespace bulkhead::model
