#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>

#include "base/settings/settings.h"
#include "client/model/replay/replayer.h"
#include "client/recovery/data_flow.h"
#include "client/recovery/history.h"
#include "client/recovery/kernel_output.h"
#include "client/supervisor/connection.h"

namespace bulkhead::recovery {

// A read gave other data on replay, and going on might contradict what the program got.
class ReadDiffered : public model::Diverged {
 public:
  using model::Diverged::Diverged;
};

// Brings a connection on which nothing exists yet to the state at the end of a history.
//
// Results may vary between runs, as sums by float atomics do. Where a read differs, the bytes that the
// program got are put back. That is sound only if the variation has reached nothing else, which DataFlow must
// prove.
//
// Members throw as Replayer does.
class Replay {
 public:
  // `output` is where the connection sends what kernels print, if anywhere.
  Replay(History history, supervisor::Connection& connection, KernelOutput* output = nullptr)
      : history_(history), connection_(connection), output_(output) {}

  // For a worker that the program will not go on with, so that no difference matters.
  void approximately() { run(Compare::kKeptReads); }
  // For one that it will. Returns a clause on what has differed, or nothing.
  std::string faithfully(settings::OnDivergence on_divergence);

 private:
  enum class Compare : std::uint8_t { kNothing, kKeptReads, kAllReads };

  Differences run(Compare compare);

  History history_;
  supervisor::Connection& connection_;
  KernelOutput* output_;
};

}  // namespace bulkhead::recovery
