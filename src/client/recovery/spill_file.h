#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include "base/os/fd.h"

namespace bulkhead::recovery {

// An unnamed file in the temporary folder, for journal data that is not to be in memory.
class SpillFile {
 public:
  // A folder that is itself in memory helps only against --journal-budget.
  enum class Reason : std::uint8_t { kOverBudget, kShortOfMemory };

  // Its space is reserved, so that a full disk cannot raise SIGBUS later. Throws std::runtime_error with the
  // cause.
  SpillFile(std::size_t bytes, Reason reason);
  SpillFile(const SpillFile&) = delete;
  SpillFile& operator=(const SpillFile&) = delete;
  ~SpillFile();

  // A new one, mapped.
  static std::shared_ptr<char> map(std::size_t bytes, Reason reason);
  static bool has_room_for(std::size_t bytes, Reason reason);

  // The caller may close it once the file is mapped.
  os::Fd& descriptor() { return descriptor_; }

 private:
  os::Fd descriptor_;
  std::size_t bytes_;
};

}  // namespace bulkhead::recovery
