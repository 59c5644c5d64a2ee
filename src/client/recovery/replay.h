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

// Thrown when a read gave other data on replay, so that going on might contradict what the program has seen.
class ReadDiffered : public model::Diverged {
 public:
  using model::Diverged::Diverged;
};

// Replays a journal's history on a new connection, and checks each read against what the program got the
// first time.
//
// Results may vary between runs, as sums made with float atomics do. Where a read differs, the bytes that the
// program got are written back. That is sound only if the variation has reached nothing else, which DataFlow
// must prove.
//
// Members throw as Replayer does.
class Replay {
 public:
  // `output` is where the connection sends what kernels print, if anywhere.
  Replay(History history, supervisor::Connection& connection, KernelOutput* output = nullptr)
      : history_(history), connection_(connection), output_(output) {}

  // Replays for a scratch worker. The program will not go on with it, so differences are tolerated.
  void approximately() { run(Compare::kKeptReads); }
  // Replays for the worker that the program will go on with. Returns a clause for the report on what has
  // differed, or an empty string. Throws ReadDiffered.
  std::string faithfully(settings::OnDivergence on_divergence);

 private:
  enum class Compare : std::uint8_t { kNothing, kKeptReads, kAllReads };

  Differences run(Compare compare);

  History history_;
  supervisor::Connection& connection_;
  KernelOutput* output_;
};

}  // namespace bulkhead::recovery
