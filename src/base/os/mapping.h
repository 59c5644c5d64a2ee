#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <utility>

#include "base/os/fd.h"
#include "base/os/thread.h"

namespace bulkhead::os {

std::size_t page_size();
// `size` bytes, rounded up.
inline std::size_t whole_pages(std::size_t size) {
  return (size + page_size() - 1) / page_size() * page_size();
}

// Owns a range of address space, and unmaps it on destruction. The factories throw std::system_error.
class Mapping {
 public:
  Mapping() = default;
  Mapping(Mapping&& other) noexcept { *this = std::move(other); }
  Mapping& operator=(Mapping&& other) noexcept;
  ~Mapping();

  // A forked child does not get it, unless a ForkedView says otherwise.
  static Mapping shared(const Fd& file, std::size_t size);
  static Mapping read_only(const Fd& file, std::size_t size);
  // The same, with `margin` private bytes, a whole number of pages, on each side. data() is the first of
  // them.
  static Mapping shared_between(std::size_t margin, const Fd& file, std::size_t size);
  // Zeroed memory that costs nothing until it is touched.
  static Mapping anonymous(std::size_t size);

  // The same at a given page-aligned address; nothing if part of that range is in use.
  static std::optional<Mapping> anonymous_at(void* address, std::size_t size);

  // Zeroed memory that a forked child shares.
  static Mapping anonymous_shared(std::size_t size);

  // For large data that neither a forked child nor a core dump needs: anonymous, in huge pages where
  // possible.
  static Mapping for_bulk_data(std::size_t size);

  void prefer_huge_pages() const;

  // Has a page-aligned range show the same range of a file, which frees its memory. Other threads may be
  // reading.
  void replace_with(const Fd& file, std::size_t offset, std::size_t size) const;

  // A pointer to the byte at `offset`, which owns the whole range.
  std::shared_ptr<char> into_pointer(std::size_t offset = 0) &&;

  char* data() const { return data_; }
  std::size_t size() const { return size_; }

 private:
  Mapping(void* data, std::size_t size) : data_(static_cast<char*>(data)), size_(size) {}

  char* data_ = nullptr;
  std::size_t size_ = 0;
  unsigned generation_ = fork_generation();  // In a forked child, the range may be in use for something else.
};

// Has whole pages that the caller owns show the start of a file, or with none, private zeros again.
void overlay(void* address, std::size_t size, const Fd& file);

// Zeroes private anonymous memory by giving its pages back, and keeps it from getting huge ones. False if
// Linux refuses, as it does for locked pages.
bool discard_pages(char* first, std::size_t size);
// Zeroes shared memory, and gives its whole pages back.
void zero_shared(char* first, std::size_t size);

// Gives a file `size` bytes of real space.
void reserve(const Fd& file, std::size_t size);

// Makes a file as long as it may be, which takes no space.
void grow_to_limit(const Fd& file);

// A file in memory that nobody can shrink, so that another process cannot make our mapping raise SIGBUS.
Fd create_shared_memory(const char* name, std::size_t size);

}  // namespace bulkhead::os
