#include "os/pointer_scan.h"

#include <sys/mman.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <fstream>
#include <functional>
#include <ios>
#include <span>
#include <sstream>
#include <string>
#include <utility>
#include <vector>

#include "os/mapping.h"

namespace bulkhead::os {
namespace {

// A larger mapping is a sanitizer's shadow or a runtime's reserve.
constexpr std::uintptr_t kLargestScannedMapping = std::uintptr_t{1} << 38;
constexpr std::size_t kPagesPerRead = 256;

struct AddressRange {
  std::uintptr_t start = 0;
  std::uintptr_t end = 0;
};

// A stack is left out because the frames of a main() that has returned still lie in it.
std::vector<AddressRange> mappings_to_scan() {
  const auto stack = reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0));
  std::vector<AddressRange> ranges;
  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line);) {
    AddressRange range;
    char dash = 0;
    std::string mode;
    std::istringstream(line) >> std::hex >> range.start >> dash >> range.end >> mode;
    if (mode.starts_with("rw") && mode.ends_with('p') && range.end - range.start <= kLargestScannedMapping &&
        (stack < range.start || stack >= range.end))
      ranges.push_back(range);
  }
  return ranges;
}

}  // namespace

bool scan_for_pointers(std::chrono::milliseconds time_limit,
                       const std::function<void(std::span<const std::uintptr_t>)>& visit) {
  const auto deadline = std::chrono::steady_clock::now() + time_limit;
  const std::size_t part = kPagesPerRead * page_size();
  std::vector<std::uintptr_t> words(part / sizeof(std::uintptr_t));
  bool has_read_any = false;
  for (const AddressRange& range : mappings_to_scan()) {
    for (std::uintptr_t at = range.start; at < range.end; at += part) {
      if (std::chrono::steady_clock::now() > deadline) return false;
      const iovec from{reinterpret_cast<void*>(at), std::min(part, range.end - at)};
      std::vector<unsigned char> resident(kPagesPerRead);
      if (mincore(from.iov_base, from.iov_len, resident.data()) == 0 &&
          std::ranges::count(resident, 0) == kPagesPerRead)
        continue;
      const iovec to{words.data(), from.iov_len};
      const ssize_t bytes = process_vm_readv(getpid(), &to, 1, &from, 1, 0);
      if (bytes > 0) visit(std::span(words).first(bytes / sizeof(std::uintptr_t)));
      has_read_any |= bytes > 0;
    }
  }
  return has_read_any;
}

}  // namespace bulkhead::os
