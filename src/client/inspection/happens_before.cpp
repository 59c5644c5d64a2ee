#include "client/inspection/happens_before.h"

#include <algorithm>
#include <cstddef>
#include <deque>
#include <list>
#include <memory>
#include <utility>
#include "base/state/fields.h"

namespace bulkhead::inspection {
namespace {

// Past this many commands that may all run at once, further ones count as ordered after some of them.
constexpr std::size_t kMostChains = 256;

}  // namespace

void VectorClock::add(ChainPosition position) {
  counts_.resize(std::max(counts_.size(), position.chain + 1));
  counts_[position.chain] = position.number;
}

void VectorClock::join(const VectorClock& other) {
  counts_.resize(std::max(counts_.size(), other.counts_.size()));
  for (std::size_t chain = 0; chain < other.counts_.size(); ++chain)
    counts_[chain] = std::max(counts_[chain], other.counts_[chain]);
}

std::shared_ptr<HappensBefore::Node> HappensBefore::add_command(state::Id queue, bool is_in_order, Role role,
                                                                Nodes waits,
                                                                std::shared_ptr<const Footprint> footprint) {
  Queue& siblings = queues_[queue];
  waits.push_back(role != Role::kWork && waits.empty() ? siblings.end : siblings.barrier);
  std::shared_ptr<Node> node = add(waits, std::move(footprint));
  if (is_in_order || role == Role::kBarrier) siblings.barrier = node;
  siblings.end = is_in_order ? node : add({siblings.end, node}, nullptr);
  return node;
}

std::shared_ptr<HappensBefore::Node> HappensBefore::end_of(state::Id queue) const {
  const auto found = queues_.find(queue);
  return found != queues_.end() ? found->second.end : nullptr;
}

std::shared_ptr<HappensBefore::Node> HappensBefore::add(const Nodes& waits,
                                                        std::shared_ptr<const Footprint> footprint) {
  auto node = std::make_shared<Node>();
  node->footprint_ = std::move(footprint);
  for (const std::shared_ptr<Node>& before : waits) {
    if (!before) continue;
    node->clock_.join(before->clock_);
    if (before->is_placed_) continue;
    if (node->unplaced_waits_++ == 0) unplaced_.push_front(node);
    before->waiters_.push_back(unplaced_.begin());
  }
  if (node->unplaced_waits_ == 0) place(*node);
  return node;
}

void HappensBefore::set_user_event(Node& event, bool is_complete) {
  event.is_aborted_ = !is_complete;
  std::deque<std::list<std::shared_ptr<Node>>::iterator> ready;
  const auto place_and_release = [&](Node& node) {
    place(node);
    for (const auto waiter : std::exchange(node.waiters_, {})) {
      (*waiter)->clock_.join(node.clock_);
      (*waiter)->is_aborted_ |= node.is_aborted_;
      if (--(*waiter)->unplaced_waits_ == 0) ready.push_back(waiter);
    }
  };
  for (place_and_release(event); !ready.empty(); ready.pop_front()) {
    place_and_release(**ready.front());
    unplaced_.erase(ready.front());
  }
}

void HappensBefore::note_all_ended() {
  for (std::size_t chain = 0; chain < chain_lengths_.size(); ++chain)
    host_.add({chain, chain_lengths_[chain]});
  polled_ = host_;
  queues_.clear();
}

void HappensBefore::place(Node& node) {
  node.is_placed_ = true;
  node.clock_.join(host_);
  const std::shared_ptr<const Footprint> footprint = std::move(node.footprint_);
  if (!footprint || node.is_aborted_) return;
  node.position_ = next_position(node.clock_);
  node.clock_.add(node.position_);
  observer_(footprint, node.clock_, node.position_);
}

// Extends any chain whose last command comes before this one.
ChainPosition HappensBefore::next_position(const VectorClock& clock) {
  std::size_t chain = 0;
  while (chain < chain_lengths_.size() && !clock.covers({chain, chain_lengths_[chain]})) ++chain;
  if (chain == kMostChains) chain = 0;
  if (chain == chain_lengths_.size()) chain_lengths_.push_back(0);
  return {chain, ++chain_lengths_[chain]};
}

}  // namespace bulkhead::inspection
