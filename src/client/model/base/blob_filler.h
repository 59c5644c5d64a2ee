#pragma once

#include <cstddef>
#include <memory>
#include <string_view>
#include <utility>
#include <vector>

#include "base/os/thread_team.h"
#include "base/state/blob.h"
#include "base/state/byte_ranges.h"

namespace bulkhead::model {

// Copies an object's contents into a blob, part by part. Programs reserve far more than they use, so a part
// that is mostly zeros takes memory only for the rest.
class BlobFiller {
 public:
  BlobFiller(std::shared_ptr<state::Blob> blob, os::Team team) : blob_(std::move(blob)), team_(team) {}

  std::size_t done() const { return done_; }
  // Only the `present` ranges of the part are read, and the rest is zeros.
  void append(std::string_view part, std::vector<state::ByteRange> present);
  void append(std::string_view part) { append(part, {{0, part.size()}}); }
  std::shared_ptr<state::Blob> finish() &&;

 private:
  bool clear(std::size_t bytes);
  void populate(std::size_t bytes);

  std::shared_ptr<state::Blob> blob_;
  os::Team team_;
  std::size_t done_ = 0;
  std::size_t populated_ = 0;
  std::vector<state::ByteRange> filled_;
  bool has_holes_ = false;
};

}  // namespace bulkhead::model
