#pragma once

#include <cstddef>
#include <unordered_map>

#include "base/state/fields.h"
#include "base/state/records.h"
#include "client/model/replay/step.h"

namespace bulkhead::recovery {

// The memory that a record takes in a journal.
std::size_t footprint(const state::Record& record);

// Keeps the steps that a context has finished since its checkpoint, and counts their memory.
class StepLog {
 public:
  void add(model::Step&& step);
  // Marks the moment of the next checkpoint.
  void cut();
  // That checkpoint is whole, so the steps before it are no longer needed.
  void drop_to_cut();

  const model::Steps& steps() const { return steps_; }
  // These two are the memory of the steps themselves, and of their data.
  std::size_t step_bytes() const { return total_.step_bytes; }
  std::size_t data_bytes() const { return total_.data_bytes; }

 private:
  struct Amount {
    std::size_t steps = 0;
    std::size_t step_bytes = 0;
    std::size_t data_bytes = 0;
  };

  bool cancels_unused_program(const model::Step& step);

  model::Steps steps_;
  Amount total_;
  Amount before_cut_;
  // Those made since the cut, with their steps. A deque's elements stay where they are.
  std::unordered_map<state::Id, model::Step*> programs_without_kernels_;
};

}  // namespace bulkhead::recovery
