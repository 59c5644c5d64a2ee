#pragma once

#include <cstdint>
#include <functional>
#include <optional>

namespace bulkhead::report {

// Tells whether an array on a JVM's heap is still at the address that the program gave. It is sure to stay
// there only until the next garbage collection starts.
class JavaArray {
 public:
  // Nothing if the address is not on such a heap. The caller must have the array pinned, as JNI code does.
  static std::optional<JavaArray> at(const void* address);

  // Says so once, with the cure, if it may have moved.
  bool is_in_place() const {
    return while_in_place([] {});
  }
  // The same, and if it is in place, runs `use` while the collector waits.
  bool while_in_place(const std::function<void()>& use) const;

 private:
  explicit JavaArray(std::optional<std::uint64_t> collections) : collections_(collections) {}

  std::optional<std::uint64_t> collections_;  // Those before it. Nothing if the JVM will not tell.
};

}  // namespace bulkhead::report
