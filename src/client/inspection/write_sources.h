#pragma once

#include <cstddef>
#include <cstdint>
#include <list>
#include <memory>
#include <vector>

#include "base/state/strided_range.h"
#include "client/inspection/footprint.h"
#include "client/inspection/happens_before.h"

namespace bulkhead::inspection {

// Detects a program that changes the source of a non-blocking write before it knows that the write has ended.
// Each source is hashed as its write is enqueued, and again at the last moment at which it must be unchanged.
class WriteSources {
 public:
  struct Violation {
    std::shared_ptr<const Footprint> write;
    bool is_unmapped = false;  // Otherwise it has changed.
  };

  void watch(std::shared_ptr<const Footprint> write, ChainPosition position,
             const state::StridedRange& source);
  // These two end the watch: of the writes that the host has seen end,
  std::vector<Violation> verify_seen(const VectorClock& host);
  // and of the sources that a command may now change or take away.
  std::vector<Violation> verify_overlapping(const state::StridedRange& range);

 private:
  struct Source {
    std::shared_ptr<const Footprint> write;
    ChainPosition position;
    state::StridedRange range;
    bool is_sampled = false;
    std::uint64_t hash = 0;
  };

  template <typename Predicate>
  std::vector<Violation> verify_if(const Predicate& is_due);

  std::list<Source> sources_;
  std::size_t bytes_hashed_ = 0;
};

}  // namespace bulkhead::inspection
