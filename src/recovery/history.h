#pragma once

#include <cstddef>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "model/replay/step.h"
#include "state/context.h"
#include "state/fields.h"
#include "state/records.h"

namespace bulkhead::recovery {

// What a replay does: a checkpoint, and the steps after it.
struct History {
  const state::Context& checkpoint;
  const model::Steps& steps;
};

// Answers questions about the memory objects of a history. Steps are named by their positions.
class HistoryIndex {
 public:
  explicit HistoryIndex(History history);

  // The object whose memory this one is a part or a view of, or else itself.
  state::Id root_of(state::Id object) const;
  // The root that a transfer reads or writes.
  state::Id root_at(std::size_t transfer) const;
  // Null if the history has no such object.
  const state::Record* record_of(state::Id object) const;

  // The roots that a launch, a copy or a fill has used, up to and with that step.
  std::set<state::Id> computed_until(std::size_t last) const;
  // Whether the root's contents after that step can no longer matter: it is released or overwritten whole
  // before anything else uses it.
  bool is_dead_after(state::Id root, std::size_t step) const;
  // The last read of any of those roots.
  std::size_t last_read_of(const std::set<state::Id>& roots) const;
  // For a report: "a read of 256 bytes at offset 0 of a buffer of 4096 bytes, after kernel 'sum'".
  std::string describe_read(std::size_t read) const;

 private:
  std::vector<state::Id> roots_used_by(const model::Step& step) const;
  bool overwrites(const model::Step& step, state::Id root) const;

  const model::Steps& steps_;
  std::unordered_map<state::Id, const state::Record*> records_;
  std::unordered_map<state::Id, std::vector<std::size_t>> uses_;  // Of each root, in order, with its release.
};

}  // namespace bulkhead::recovery
