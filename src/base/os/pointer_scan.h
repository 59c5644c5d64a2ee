#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <span>

namespace bulkhead::os {

// Holds a pointer in a form that scan_for_pointers() does not find, so that the search for leaks sees only
// the program's own copies.
template <typename T>
class HiddenPointer {
 public:
  // NOLINTNEXTLINE(google-explicit-constructor)
  HiddenPointer(T* pointer = nullptr) : inverted_(~reinterpret_cast<std::uintptr_t>(pointer)) {}

  T* get() const { return reinterpret_cast<T*>(~inverted_); }
  auto operator<=>(const HiddenPointer&) const = default;  // NOLINT(modernize-use-nullptr)

 private:
  std::uintptr_t inverted_;
};

// Shows `visit` the words of this process's private, writable and resident memory, less
// the calling thread's stack. Other threads may go on running. False if it could not look at all of that in
// time.
bool scan_for_pointers(std::chrono::milliseconds time_limit,
                       const std::function<void(std::span<const std::uintptr_t>)>& visit);

}  // namespace bulkhead::os
