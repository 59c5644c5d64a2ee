#pragma once

#include <cstddef>
#include <memory>

#include "base/state/blob.h"
#include "client/recovery/blob_store.h"

namespace bulkhead::recovery {

// Allocates the data of a log's steps, as slices of large chunks. Those come in all sizes and go together, so
// blocks of their own would seldom be used again, and fresh pages cost far more than the copy that fills
// them.
class LogArena {
 public:
  static constexpr std::size_t kChunkBytes = std::size_t{8} << 20;

  explicit LogArena(BlobStore& store) : store_(store) {}

  // Throws as BlobStore::allocate() does, which serves the sizes that do not suit a chunk.
  std::shared_ptr<state::Blob> allocate(std::size_t bytes);
  // Nothing will write it again. A chunk may go to disk once it is full and that holds for all of its slices.
  static void seal(const std::shared_ptr<const state::Blob>& blob);

 private:
  BlobStore& store_;
  std::weak_ptr<state::Blob> chunk_;  // Its slices own it, so it goes with the log.
  std::shared_ptr<void> unsealed_;    // Seals the chunk when the last holder lets go.
  std::size_t used_ = 0;
};

}  // namespace bulkhead::recovery
