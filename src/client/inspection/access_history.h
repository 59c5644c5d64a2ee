#pragma once

#include <memory>
#include <unordered_map>
#include <vector>

#include "base/state/fields.h"
#include "base/state/strided_range.h"
#include "client/inspection/footprint.h"
#include "client/inspection/happens_before.h"

namespace bulkhead::inspection {

// Finds pairs of commands that touch the same memory with nothing to order them. For each space, it keeps the
// accesses that a later command might not be ordered after, and the parts that are mapped.
class AccessHistory {
 public:
  // Two accesses that overlap, and that nothing keeps apart. One of them may write.
  struct Suspect {
    Touch later;
    Touch earlier;
    bool is_mapped = false;  // `earlier` is a map that has not been undone.
    bool is_polled = false;  // A query of a status has shown that `earlier` had ended.
  };

  // What the host has waited for is forgotten, since every later command comes after it.
  void add(const std::shared_ptr<const Footprint>& command, const VectorClock& clock, ChainPosition position,
           const HappensBefore& order, std::vector<Suspect>& suspects);
  bool has_accesses(state::Id space) const { return spaces_.contains(space); }
  void forget(state::Id space) { spaces_.erase(space); }

 private:
  struct Entry {
    Touch touch;
    ChainPosition position;
  };
  struct Space {
    std::vector<Entry> entries;  // The oldest first.
    std::vector<Touch> maps;
  };

  static void follow_maps(Space& space, const Touch& touch, std::vector<Suspect>& suspects);
  static void remember(Space& space, Entry entry);

  std::unordered_map<state::Id, Space> spaces_;
};

}  // namespace bulkhead::inspection
