#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/state/byte_ranges.h"
#include "client/model/base/transfer_box.h"

namespace bulkhead::model {

// What a read gave the program, for a replay to be checked against.
struct Digest {
  enum class Access : std::uint8_t { kRead, kMapForReading, kMapForWriting };

  // Of the packed bytes. The others were never written, and are free to differ.
  std::vector<state::ByteRange> ranges;
  std::uint64_t hash = 0;
  Access access = Access::kRead;
};

// Hashes some ranges of bytes that come in parts, however those are divided. The value is a sum over blocks,
// so that several cores can work on it.
class RangeHash {
 public:
  // `ranges` are in order, and must outlive it.
  explicit RangeHash(std::span<const state::ByteRange> ranges) : ranges_(ranges) {}

  void add(std::string_view bytes);
  // The same, and copies the bytes to `to`, so that they are read from memory once.
  void copy_and_add(char* to, std::string_view bytes);
  // Once the last range has come.
  std::uint64_t value() const { return value_; }

 private:
  // `bytes` starts a block, and ends one or the last range.
  void add_blocks(std::string_view bytes, char* copy = nullptr);
  std::size_t end() const { return ranges_.empty() ? 0 : ranges_.back().end(); }

  std::span<const state::ByteRange> ranges_;
  std::size_t position_ = 0;  // Where the next block starts.
  std::string unfinished_;    // What has come of that block.
  std::uint64_t value_ = 0;
};

// Of those ranges of a box's packed bytes, as the host has them.
std::uint64_t hash_of(const TransferBox& box, const HostRows& host, std::span<const state::ByteRange> ranges);

}  // namespace bulkhead::model
