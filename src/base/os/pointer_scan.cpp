#include "base/os/pointer_scan.h"

#include <sys/mman.h>

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "base/os/mapping.h"
#include "base/os/own_memory.h"

namespace bulkhead::os {
namespace {

// A larger mapping is a sanitizer's shadow or a runtime's reserve.
constexpr std::uintptr_t kLargestScannedMapping = std::uintptr_t{1} << 38;
constexpr std::size_t kPagesPerRead = 256;

// A stack is left out because the frames of a main() that has returned still lie in it.
bool is_scanned(const MappedArea& area) {
  const auto* const stack = static_cast<const char*>(__builtin_frame_address(0));
  return area.is_writable && area.is_private && area.size <= kLargestScannedMapping &&
         (stack < area.first || stack >= area.first + area.size);
}

}  // namespace

bool scan_for_pointers(std::chrono::milliseconds time_limit,
                       const std::function<void(std::span<const std::uintptr_t>)>& visit) {
  const auto deadline = std::chrono::steady_clock::now() + time_limit;
  const std::size_t part = kPagesPerRead * page_size();
  std::vector<std::uintptr_t> words(part / sizeof(std::uintptr_t));
  bool has_read_any = false;
  for (const MappedArea& area : mapped_areas()) {
    if (!is_scanned(area)) continue;
    for (std::size_t at = 0; at < area.size; at += part) {
      if (std::chrono::steady_clock::now() > deadline) return false;
      const std::size_t size = std::min(part, area.size - at);
      std::vector<unsigned char> resident(kPagesPerRead);
      if (mincore(area.first + at, size, resident.data()) == 0 &&
          std::ranges::count(resident, 0) == kPagesPerRead)
        continue;
      const std::size_t bytes = copy_readable(words.data(), area.first + at, size);
      if (bytes > 0) visit(std::span(words).first(bytes / sizeof(std::uintptr_t)));
      has_read_any |= bytes > 0;
    }
  }
  return has_read_any;
}

}  // namespace bulkhead::os
