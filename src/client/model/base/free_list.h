#pragma once

#include <cstddef>
#include <new>
#include <utility>

namespace bulkhead::model {

// Keeps freed blocks of one size for the next object. After a burst of commands, malloc would hand their
// memory back to the kernel, and the next burst would fault it in again.
class FreeList {
 public:
  FreeList() = default;
  FreeList(const FreeList&) = delete;
  FreeList& operator=(const FreeList&) = delete;
  ~FreeList() { clear(); }

  void* take(std::size_t size) {
    if (first_ == nullptr) return ::operator new(size);
    --count_;
    return std::exchange(first_, first_->next);
  }

  void give_back(void* block) {
    if (count_ == kMostKept) return ::operator delete(block);
    first_ = new (block) Spare{first_};
    ++count_;
  }

  void clear() {
    while (first_ != nullptr) ::operator delete(take(0));
  }

 private:
#ifdef __SANITIZE_ADDRESS__
  static constexpr std::size_t kMostKept = 0;  // Reuse would hide a use after free.
#else
  static constexpr std::size_t kMostKept = 4096;
#endif

  struct Spare {
    Spare* next;
  };

  Spare* first_ = nullptr;
  std::size_t count_ = 0;
};

}  // namespace bulkhead::model
