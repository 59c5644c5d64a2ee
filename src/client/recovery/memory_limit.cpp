#include "client/recovery/memory_limit.h"

#include <sys/resource.h>

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "base/os/available_memory.h"

namespace bulkhead::recovery {
namespace {

constexpr std::size_t kLeftAlone = std::size_t{128} << 20;
constexpr std::size_t kLeastCriticalRoom = std::size_t{64} << 20;
constexpr std::size_t kMostCriticalRoom = std::size_t{4} << 30;
// Twice what eight threads can take by touching new memory.
constexpr std::size_t kFastestGrowthPerMillisecond = std::size_t{40} << 20;

}  // namespace

MemoryLimit MemoryLimit::from(std::size_t available, std::size_t held) {
  const std::size_t spare = std::max(available + held, kLeftAlone) - kLeftAlone;
  const std::size_t critical_room = std::clamp(held / 4, kLeastCriticalRoom, kMostCriticalRoom);
  const std::size_t milliseconds =
      (available - std::min(available, critical_room)) / kFastestGrowthPerMillisecond;
  return {spare / 3 * 2, available < critical_room,
          std::chrono::milliseconds(std::clamp<std::size_t>(milliseconds, 2, 250))};
}

MemoryLimit MemoryLimit::measure(std::size_t held) {
  MemoryLimit limit = from(os::available_memory(), held);
  limit.bytes = std::min(limit.bytes, fixed_memory_limit().value_or(SIZE_MAX));
  return limit;
}

std::optional<std::size_t> fixed_memory_limit() {
  std::size_t least = os::is_in_yarn_container() ? std::size_t{256} << 20 : SIZE_MAX;
  for (const auto resource : {RLIMIT_AS, RLIMIT_DATA}) {
    if (rlimit limit{}; getrlimit(resource, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY)
      least = std::min<std::size_t>(least, limit.rlim_cur / 8);
  }
  return least == SIZE_MAX ? std::nullopt : std::optional(least);
}

}  // namespace bulkhead::recovery
