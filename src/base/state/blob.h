#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/state/byte_ranges.h"

namespace bulkhead::state {

// Holds saved data, such as a buffer's contents, in the client's own memory or in a file, where no worker can
// reach it.
class Blob {
 public:
  // What lies behind the bytes, which decides whether a range can be zeroed without taking memory.
  enum class Backing : std::uint8_t {
    kAny,
    kAnonymousPages,
    kNewFile,
    kSlice,  // A part of a larger block, all of which it keeps alive.
  };

  // On the heap, and not zeroed.
  explicit Blob(std::size_t size)
      : Blob(std::shared_ptr<char>(new char[size], std::default_delete<char[]>()), size) {
  }  // NOLINT(modernize-avoid-c-arrays)
  Blob(std::shared_ptr<char> data, std::size_t size, Backing backing = Backing::kAny)
      : data_(std::move(data)), size_(size), backing_(backing) {}

  static std::shared_ptr<const Blob> of(std::string bytes) {
    const auto owner = std::make_shared<std::string>(std::move(bytes));
    return std::make_shared<const Blob>(std::shared_ptr<char>(owner, owner->data()), owner->size());
  }

  std::string_view bytes() const { return {data(), size_}; }
  char* data() const { return data_.get(); }
  std::size_t size() const { return size_; }
  Backing backing() const { return backing_; }

  // For a blob that is mostly zeros, the ranges outside which every byte is zero. Otherwise null.
  const std::vector<ByteRange>* filled() const { return filled_.get(); }
  void note_filled(std::vector<ByteRange> filled) {
    filled_ = std::make_unique<std::vector<ByteRange>>(std::move(filled));
  }

 private:
  std::shared_ptr<char> data_;
  std::size_t size_;
  Backing backing_;
  std::unique_ptr<std::vector<ByteRange>> filled_;
};

using BlobMaker = std::function<std::shared_ptr<Blob>(std::size_t)>;

}  // namespace bulkhead::state
