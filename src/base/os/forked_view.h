#pragma once

#include <cstddef>
#include <cstdint>
#include <list>

#include "base/os/thread.h"

namespace bulkhead::os {

// Keeps a forked child from changing shared memory that the program has pointers into. On the bare driver
// that range would be private memory, which the child could neither see change nor change for the parent.
// While this object lives, the child gets a read-only view or a copy.
class ForkedView {
 public:
  enum class Kind : std::uint8_t {
    kReadOnly,    // Still shared, at no cost.
    kCopy,        // Private, as it was at the fork. Must lie within a kReadOnly range.
    kCopyOfFile,  // The same, for the parts of the program's own memory that still show a given file.
  };

  struct Range {
    char* first = nullptr;
    std::size_t size = 0;
    Kind kind = Kind::kReadOnly;
    std::uint64_t inode = 0;
  };

  ForkedView(Kind kind, char* first, std::size_t size, std::uint64_t inode = 0);
  ForkedView(const ForkedView&) = delete;
  ForkedView& operator=(const ForkedView&) = delete;
  ~ForkedView();

 private:
  std::list<Range>::iterator range_;
  unsigned generation_ = fork_generation();
};

}  // namespace bulkhead::os
