#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <utility>

namespace bulkhead::state {

// Bytes in the client's own memory, or in a file, where no worker can reach them.
class Blob {
 public:
  // On the heap, and not zeroed.
  explicit Blob(std::size_t size)
      : Blob(std::shared_ptr<char>(new char[size], std::default_delete<char[]>()), size) {
  }  // NOLINT(modernize-avoid-c-arrays)
  Blob(std::shared_ptr<char> data, std::size_t size) : data_(std::move(data)), size_(size) {}

  char* data() const { return data_.get(); }
  std::size_t size() const { return size_; }

 private:
  std::shared_ptr<char> data_;
  std::size_t size_;
};

using BlobMaker = std::function<std::shared_ptr<Blob>(std::size_t)>;

}  // namespace bulkhead::state
