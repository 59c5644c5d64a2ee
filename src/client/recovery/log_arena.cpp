#include "client/recovery/log_arena.h"

#include <cstddef>
#include <memory>

#include "base/os/toggles.h"
#include "base/state/blob.h"
#include "client/recovery/blob_store.h"

namespace bulkhead::recovery {
namespace {

// The heap recycles smaller ones well.
constexpr std::size_t kSmallestSlice = std::size_t{4} << 10;
constexpr std::size_t kSliceAlignment = 64;

// The deleter of a slice, through which seal() finds the slice's hold on its chunk's seal.
struct Slice {
  void operator()(const state::Blob* blob) {
    unsealed.reset();
    delete blob;
  }

  std::shared_ptr<void> unsealed;
};

}  // namespace

std::shared_ptr<state::Blob> LogArena::allocate(std::size_t bytes) {
  if (bytes < kSmallestSlice || bytes > kChunkBytes / 2 || !os::is_on("log-arena"))
    return store_.allocate(bytes);
  std::shared_ptr<state::Blob> chunk = chunk_.lock();
  if (!chunk || used_ + bytes > kChunkBytes) {
    if (store_.room_for(kChunkBytes) != BlobStore::Room::kInMemory) return store_.allocate(bytes);
    chunk = store_.allocate(kChunkBytes);
    unsealed_ = {chunk.get(), [weak = std::weak_ptr(chunk)](void* /*chunk*/) {
                   if (const std::shared_ptr<const state::Blob> full = weak.lock()) BlobStore::seal(full);
                 }};
    chunk_ = chunk;
    used_ = 0;
  }
  const std::shared_ptr<char> data(chunk, chunk->data() + used_);
  used_ += (bytes + kSliceAlignment - 1) / kSliceAlignment * kSliceAlignment;
  return {new state::Blob(data, bytes, state::Blob::Backing::kSlice), Slice{unsealed_}};
}

void LogArena::seal(const std::shared_ptr<const state::Blob>& blob) {
  auto* const slice = std::get_deleter<Slice>(blob);
  slice != nullptr ? slice->unsealed.reset() : BlobStore::seal(blob);
}

}  // namespace bulkhead::recovery
