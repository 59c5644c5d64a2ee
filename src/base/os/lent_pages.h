#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "base/os/fd.h"
#include "base/os/forked_view.h"
#include "base/os/thread.h"

namespace bulkhead::os {

// Shares whole pages of the program's own memory with another process, by mapping an in-memory file over them
// for this object's lifetime. They keep their address and their bytes throughout.
class LentPages {
 public:
  // Whether all of them are private and writable, and nothing else depends on which pages they are.
  static bool can_lend(const char* first, std::size_t size);

  // They show the file from `offset` on, which must be empty there. Throws std::system_error.
  LentPages(char* first, std::size_t size, Fd file, std::size_t offset);
  LentPages(const LentPages&) = delete;
  LentPages& operator=(const LentPages&) = delete;
  // Makes the pages private again, and empties the file.
  ~LentPages();

  // Whether another thread wrote them as they were being lent. Its bytes were carried over, but for an
  // instant it may have read older ones.
  bool met_writer() const { return met_writer_; }
  // False once the program has unmapped or replaced any of them.
  bool is_intact() const;

 private:
  void lend();
  void take_back() noexcept;

  char* first_;
  std::size_t size_;
  Fd file_;
  std::size_t offset_;
  std::uint64_t inode_ = 0;
  bool met_writer_ = false;
  std::optional<ForkedView> forked_view_;
  unsigned generation_ = fork_generation();
};

}  // namespace bulkhead::os
