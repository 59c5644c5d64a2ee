#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <unordered_map>
#include <vector>

#include "base/state/byte_ranges.h"
#include "base/state/fields.h"
#include "base/state/launch.h"
#include "base/state/records.h"
#include "client/model/replay/step.h"
#include "client/recovery/history.h"
#include "protocol/wire/operations.h"

namespace bulkhead::recovery {

// Lists where a replay's results differed from the first run's. Steps are named by their positions.
struct Differences {
  enum class Read : std::uint8_t { kPutBack, kLeft };

  std::map<std::size_t, Read> reads;
  bool output = false;  // Kernels printed a line that they had not printed the first time.

  bool empty() const { return reads.empty() && !output; }
};

// Tries to prove that the state after a replay still agrees with all that the program has seen, although some
// results differed.
//
// The proof describes a valid run that mixes the two. The launches that may vary, and that lead to a
// differing read, are the *origins*: they go as they did the first time. All others go as they did on replay.
// Whatever an origin may have written is *tainted*, as is all that is computed from that, because the worker
// does not hold that run's values there. Bytes are clean again once they are overwritten or released, or once
// a read has shown their first values and the worker holds those. A read of tainted bytes must go as the
// first time too, even if it matched, so what leads to it is an origin as well. The proof holds if nothing is
// tainted at the end.
class DataFlow {
 public:
  // Why there is no proof.
  struct Doubt {
    std::size_t step = 0;               // A read that has differed, or a launch whose output may have.
    state::Id root = state::Id::kNone;  // Memory that is still tainted. None if nothing explains the read.
  };

  DataFlow(History history, const HistoryIndex& index, const Differences& differences);

  // Call it once.
  std::optional<Doubt> find_doubt();

 private:
  using NodeId = std::size_t;

  // A command, a new object, or bytes that a command may have changed in part.
  struct Node {
    std::vector<NodeId> inputs;
    std::vector<NodeId> outputs;
    std::size_t step = 0;
    const state::KernelRecord* kernel = nullptr;
    bool is_new_memory = false;
    bool is_seen = false;  // By the program: it is a read, or it prints.
    bool may_vary = false;
    bool follows_variation = false;  // It may vary, or something that leads to it may.
    bool is_suspect = false;         // It leads to a read that has differed for no known reason.
    bool is_pinned = false;          // It must go as the first time.
    std::optional<std::size_t> tainted_by;
  };

  // Bytes of a root. An image counts as one byte.
  struct Span {
    state::Id root = state::Id::kNone;
    state::ByteRange range;
    bool is_exact = false;  // Otherwise only some of them are meant.
  };

  // Bytes of one root whose values come from one node. Bytes in no piece are the same in every run.
  struct Piece {
    std::size_t end = 0;
    NodeId source = 0;
  };
  using Pieces = std::map<std::size_t, Piece>;  // By start.

  Span span_of(state::Id object) const;
  Span span_of(const wire::Place& place, state::Size3 extent) const;

  NodeId add(Node node);
  void add_sources(const Span& span, std::vector<NodeId>& sources);
  void assign(const Span& span, std::optional<NodeId> source);
  // An exact span gets its values from `source` alone. With none, they are the same in every run.
  void write(const Span& span, std::optional<NodeId> source);

  void follow_creation(const state::Record& record);
  void follow_command(const wire::Operation& operation, std::size_t step);
  void follow_launch(const state::Launch& launch, std::size_t step);
  void follow_transfer(const model::RecordedTransfer& transfer, std::size_t step);

  void suspect_all_that_leads_to(NodeId read);
  void pin(NodeId seen);

  const HistoryIndex& index_;
  const Differences& differences_;
  std::vector<Node> nodes_;
  std::vector<NodeId> differing_;
  std::unordered_map<state::Id, Pieces> memory_;  // By root.
};

}  // namespace bulkhead::recovery
