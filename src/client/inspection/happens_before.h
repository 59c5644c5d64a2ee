#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <utility>
#include <vector>

#include "base/state/fields.h"

namespace bulkhead::inspection {

struct Footprint;

// A command's place in a chain: a series of commands, each of which is ordered after the one before.
struct ChainPosition {
  std::size_t chain = 0;
  std::uint64_t number = 0;  // From 1.
};

// Records which commands are known to have ended before some point, as a count for each chain.
class VectorClock {
 public:
  bool covers(ChainPosition position) const {
    return position.chain < counts_.size() && counts_[position.chain] >= position.number;
  }
  void add(ChainPosition position);
  void join(const VectorClock& other);

 private:
  std::vector<std::uint64_t> counts_;
};

// Works out the order that OpenCL guarantees among one context's commands, from queues, events and the host's
// waits. How long anything takes plays no part.
class HappensBefore {
 public:
  // A command or a user event in that order. What it comes after is known only once the user events before it
  // are set, and it is then *placed*.
  class Node {
   public:
    // Of a placed command that touches memory.
    ChainPosition position() const { return position_; }
    bool is_placed() const { return is_placed_; }

   private:
    friend class HappensBefore;

    VectorClock clock_;
    ChainPosition position_;
    bool is_placed_ = false;
    bool is_aborted_ = false;
    std::size_t unplaced_waits_ = 0;
    std::vector<std::list<std::shared_ptr<Node>>::iterator> waiters_;
    std::shared_ptr<const Footprint> footprint_;
  };
  using Nodes = std::vector<std::shared_ptr<Node>>;

  enum class Role : std::uint8_t { kWork, kMarker, kBarrier };
  // Gets each command that touches memory, as it is placed.
  using Observer =
      std::function<void(const std::shared_ptr<const Footprint>&, const VectorClock&, ChainPosition)>;

  explicit HappensBefore(Observer observer) : observer_(std::move(observer)) {}

  std::shared_ptr<Node> add_command(state::Id queue, bool is_in_order, Role role, Nodes waits,
                                    std::shared_ptr<const Footprint> footprint);
  // Stands for all that the queue has been given so far. Null if that is nothing.
  std::shared_ptr<Node> end_of(state::Id queue) const;
  void forget_queue(state::Id queue) { queues_.erase(queue); }

  static std::shared_ptr<Node> new_user_event() { return std::make_shared<Node>(); }
  void set_user_event(Node& event, bool is_complete);

  // The program has been told that it has ended, so it comes before all that the program does next.
  void note_host_saw(const Node& node) { host_.join(node.clock_); }
  const VectorClock& host() const { return host_; }
  // The same by any means. A query of an event's status tells the program so, but orders no later command.
  void note_host_polled(const Node& node) { polled_.join(node.clock_); }
  const VectorClock& polled() const { return polled_; }
  void note_all_ended();

 private:
  struct Queue {
    std::shared_ptr<Node> barrier;  // What its next command comes after.
    std::shared_ptr<Node> end;
  };

  std::shared_ptr<Node> add(const Nodes& waits, std::shared_ptr<const Footprint> footprint);
  void place(Node& node);
  ChainPosition next_position(const VectorClock& clock);

  Observer observer_;
  VectorClock host_;
  VectorClock polled_;
  std::vector<std::uint64_t> chain_lengths_;
  std::map<state::Id, Queue> queues_;
  std::list<std::shared_ptr<Node>> unplaced_;
};

}  // namespace bulkhead::inspection
