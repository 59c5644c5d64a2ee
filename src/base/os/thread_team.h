#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>

namespace bulkhead::os {

// Work beside the program has threads of its own, so that it never holds up a call of the program's.
enum class Team : std::uint8_t { kForeground, kBackground };

// Every share but the last is a multiple of this.
constexpr std::size_t kSmallestShare = std::size_t{64} << 10;

// Less is done by the calling thread alone, in the time that waking the others would take.
constexpr std::size_t kSmallestSharedWork = std::size_t{1} << 20;

using ShareOfWork = std::function<void(std::size_t start, std::size_t bytes)>;

// Divides `bytes` into shares of at least `smallest`, and does them on several cores when that pays. `work`
// must not throw.
void share_out(std::size_t bytes, const ShareOfWork& work, Team team = Team::kForeground,
               std::size_t smallest = kSmallestShare);

}  // namespace bulkhead::os
