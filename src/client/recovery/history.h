#pragma once

#include <cstddef>
#include <string>
#include <unordered_map>

#include "base/state/context.h"
#include "base/state/fields.h"
#include "base/state/launch.h"
#include "base/state/records.h"
#include "client/model/replay/step.h"

namespace bulkhead::recovery {

// What a replay does: a checkpoint, and the steps after it.
struct History {
  const state::Context& checkpoint;
  const model::Steps& steps;
};

// Finds and describes the objects of a history. Steps are named by their positions.
class HistoryIndex {
 public:
  explicit HistoryIndex(History history);

  // Null if the history has no such object.
  const state::Record* record_of(state::Id object) const;

  // For a report: "a buffer of 4096 bytes".
  std::string describe_memory(state::Id object) const;
  // For a read: "a read of 256 bytes at offset 0 of a buffer of 4096 bytes, after kernel 'sum'". For a
  // launch: "the output of kernel 'sum'".
  std::string describe_step(std::size_t step) const;

 private:
  // The object whose memory this one is a part or a view of, or else itself.
  state::Id root_of(state::Id object) const;
  std::string describe_kernel(const state::Launch& launch) const;

  const model::Steps& steps_;
  std::unordered_map<state::Id, const state::Record*> records_;
};

}  // namespace bulkhead::recovery
