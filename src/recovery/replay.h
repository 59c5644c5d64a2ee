#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <stdexcept>
#include <string>
#include <utility>

#include "model/replay/replayer.h"
#include "recovery/history.h"
#include "settings/settings.h"
#include "state/context.h"
#include "state/fields.h"
#include "supervisor/connection.h"

namespace bulkhead::recovery {

// A read gave other data on replay, and going on might contradict what the program got.
class ReadDiffered : public model::Diverged {
 public:
  using model::Diverged::Diverged;
};

// Brings a connection on which nothing exists yet to the state at the end of a history.
//
// Results may vary between runs, as sums by float atomics do. Where a read differs, the bytes that the
// program got are put back. That is sound only if the variation has reached nothing else, which further
// replays must show: the read has to differ between them too, while all other memory that is still in use
// comes out the same.
//
// Members throw as Replayer does.
class Replay {
 public:
  // `on_start` is called before each time through the history.
  Replay(
      History history, supervisor::Connection& connection, std::function<void()> on_start = [] {})
      : history_(history), connection_(connection), on_start_(std::move(on_start)) {}

  // For a worker that the program will not go on with, so that no difference matters.
  void approximately();
  // For one that it will. `now` lists the context's objects. Returns a clause on what has differed, or
  // nothing.
  std::string faithfully(const state::Context& now, settings::OnDivergence on_divergence);

 private:
  struct Options {
    bool checks_reads = true;
    bool is_strict = true;  // A read that cannot be put back throws.
    // Memory is fingerprinted after this step. Buffers then start as zeros, so that chance contents do not
    // count.
    std::optional<std::size_t> compare_at;
  };
  struct Result {
    std::map<std::size_t, std::uint64_t> differing_reads;  // Their hashes, by step.
    std::map<state::Id, std::uint64_t> fingerprints;
  };

  Result run(const Options& options);
  void check_read(model::Replayer& replayer, std::size_t step, const Options& options, Result& result);
  void take_fingerprints(model::Replayer& replayer, std::size_t step, Result& result);
  void show_that_nothing_else_varies(const Result& first);
  std::set<state::Id> roots_that_differ(const Result& one, const Result& other);
  [[noreturn]] void give_up(std::size_t read, const std::string& because);
  const HistoryIndex& index();

  History history_;
  supervisor::Connection& connection_;
  std::function<void()> on_start_;
  const state::Context* now_ = nullptr;
  std::optional<HistoryIndex> index_;  // Made only if a read differs.
  bool has_run_ = false;
};

}  // namespace bulkhead::recovery
