#include "client/icd/reserve.h"

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <new>
#include <utility>
#include "base/os/mutex.h"

namespace bulkhead::icd {
namespace {

// Memory that the library's operator new falls back on when the heap is exhausted. It gives out blocks whose
// sizes are powers of two, and costs nothing until it is touched.
class Reserve {
 public:
  void* take(std::size_t size) {
    // What is larger may be the program's data, which can be done without.
    const std::size_t limit = size <= kLargestRecord ? kBytes : kBytes / 2;
    if (size > kBytes / 8) return nullptr;
    const std::size_t bytes = std::bit_ceil(size + sizeof(Header));
    const os::MutexLock lock(mutex_);
    Header*& spare = spares_.at(std::countr_zero(bytes));
    if (spare == nullptr && carved_ + bytes > limit) return nullptr;
    void* block = spare;
    if (spare != nullptr) {
      spare = spare->next;
    } else {
      block = &memory_.at(std::exchange(carved_, carved_ + bytes));
    }
    set_used(used_ + bytes);
    return new (block) Header{bytes} + 1;
  }

  bool holds(const void* address) const {
    return reinterpret_cast<std::uintptr_t>(address) - reinterpret_cast<std::uintptr_t>(memory_.data()) <
           kBytes;
  }

  void give_back(void* address) {
    Header* const header = static_cast<Header*>(address) - 1;
    const os::MutexLock lock(mutex_);
    header->next = std::exchange(spares_.at(std::countr_zero(header->bytes)), header);
    set_used(used_ - header->bytes);
  }

 private:
  static constexpr std::size_t kBytes = std::size_t{8} << 20;
  static constexpr std::size_t kLargestRecord = std::size_t{80} << 10;

  struct alignas(std::max_align_t) Header {
    std::size_t bytes = 0;
    Header* next = nullptr;
  };

  void set_used(std::size_t bytes) REQUIRES(mutex_) {
    used_ = bytes;
    reserve_is_low = used_ > kBytes / 8;
  }

  alignas(Header) std::array<char, kBytes> memory_{};
  os::Mutex mutex_;
  std::array<Header*, 64> spares_ GUARDED_BY(mutex_){};
  std::size_t carved_ GUARDED_BY(mutex_) = 0;
  std::size_t used_ GUARDED_BY(mutex_) = 0;
};

[[maybe_unused]] constinit Reserve the_reserve;

}  // namespace

bool heap_is_exhausted() {
  void* volatile const probe = std::malloc(std::size_t{1} << 20);
  const bool failed = probe == nullptr;
  std::free(probe);
  return failed;
}

}  // namespace bulkhead::icd

// The C++ runtime is linked in and hidden, so these serve this library alone. Sanitizers bring their own.
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
[[gnu::noinline]] void* operator new(std::size_t size) {
  void* block = std::malloc(size == 0 ? 1 : size);
  if (block == nullptr) block = bulkhead::icd::the_reserve.take(size);
  if (block == nullptr) throw std::bad_alloc();
  return block;
}

[[gnu::noinline]] void operator delete(void* block) noexcept {
  bulkhead::icd::the_reserve.holds(block) ? bulkhead::icd::the_reserve.give_back(block) : std::free(block);
}

[[gnu::noinline]] void operator delete(void* block, std::size_t /*size*/) noexcept { operator delete(block); }
#endif
