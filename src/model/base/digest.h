#pragma once

#include <algorithm>
#include <cstdint>
#include <string_view>
#include <vector>

#include "model/base/byte_ranges.h"
#include "wire/hash.h"

namespace bulkhead::model {

// What a read gave the program, for a replay to be checked against.
struct Digest {
  std::vector<ByteRange>
      ranges;  // Of the packed bytes. The others were never written, and are free to differ.
  std::uint64_t hash = 0;
};

// Hashes those ranges of bytes that come in parts.
class RangeHash {
 public:
  explicit RangeHash(const std::vector<ByteRange>& ranges) : next_(ranges.begin()), end_(ranges.end()) {}

  void add(std::string_view bytes) {
    const ByteRange part{position_, bytes.size()};
    position_ = part.end();
    for (; next_ != end_ && next_->start < part.end(); ++next_) {
      const std::size_t start = std::max(next_->start, part.start);
      hash_.add(bytes.substr(start - part.start, next_->end() - start));
      if (next_->end() > part.end()) return;
    }
  }

  std::uint64_t value() const { return hash_.value(); }

 private:
  std::vector<ByteRange>::const_iterator next_;
  std::vector<ByteRange>::const_iterator end_;
  std::size_t position_ = 0;
  wire::StreamHash hash_;
};

}  // namespace bulkhead::model
