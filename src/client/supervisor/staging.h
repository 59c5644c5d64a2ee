#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "base/os/fd.h"
#include "base/os/forked_view.h"
#include "base/os/mapping.h"
#include "base/state/byte_ranges.h"
#include "base/state/fields.h"
#include "protocol/wire/operations.h"

namespace bulkhead::supervisor {

class SharedMemory;

// An id that this process has never used.
state::Id new_id();

// A region of memory that this process shares with a worker. It stays valid here when the worker has gone.
struct Region {
  Region();
  Region(const Region&) = delete;
  Region& operator=(const Region&) = delete;
  ~Region();

  // Each takes one of the 65,530 mappings that Linux allows a process by default, and up to three in the
  // worker.
  static bool are_scarce();

  static constexpr std::size_t kSmallestSparseBytes = std::size_t{16} << 20;

  state::Id id = new_id();
  os::Mapping memory;
  os::Fd file;                                // Only a large one keeps it, for present_in().
  std::optional<os::ForkedView> forked_view;  // Once the program has pointers into it.

  // Reading a page of shared memory makes it take room. These are the parts of `bytes` that may have some
  // already, and the rest is zeros.
  std::vector<state::ByteRange> present_in(std::string_view bytes) const;

  wire::Place place_of(const char* address) const {
    return {id, {static_cast<std::size_t>(address - memory.data())}};
  }
};

// Hands out the blocks of shared memory through which one connection's transfers pass. It grows on demand, up
// to a budget.
class Staging {
  struct FreeBlocks;

 public:
  static constexpr std::size_t kLargestBlock = std::size_t{8} << 20;
  // The size of block that moves `bytes` in about that many parts.
  static std::size_t block_size_for(std::size_t bytes, std::size_t parts);

  // Owns one block of staging memory, and gives it back on destruction.
  class Block {
   public:
    Block() = default;
    Block(Block&&) noexcept = default;
    Block& operator=(Block&& other) noexcept;
    ~Block();

    char* data() const { return space_.data; }
    wire::Place place() const { return space_.region->place_of(space_.data); }

   private:
    friend class Staging;
    struct Space {
      std::shared_ptr<Region> region;
      char* data = nullptr;
      std::size_t size = 0;
    };

    std::shared_ptr<FreeBlocks> blocks_;
    Space space_;
  };

  explicit Staging(SharedMemory& shared);

  // Nothing while the budget is in use. Throws as SharedMemory::share() does.
  std::optional<Block> take(std::size_t bytes);
  // How many blocks of that size, a power of two, it can give without making new ones.
  std::size_t spares(std::size_t size) const { return blocks_->free.count(size); }

 private:
  struct FreeBlocks {
    std::multimap<std::size_t, Block::Space> free;
    std::size_t in_use = 0;
  };

  Block::Space carve(std::size_t size);
  void discard_large_spares();

  SharedMemory& shared_;
  std::shared_ptr<FreeBlocks> blocks_;
  Block::Space uncarved_;
  std::size_t in_own_regions_ = 0;
};

}  // namespace bulkhead::supervisor
