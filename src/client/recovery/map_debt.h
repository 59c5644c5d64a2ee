#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "base/state/launch.h"

namespace bulkhead::recovery {

// Finds the program that does little but map host memory. Such a map costs the driver nothing, while the
// journal must hash or copy every byte. So mapped bytes are a debt, which launches repay. No clock is read,
// so a program gets the same answer on every run.
class MapDebt {
 public:
  // `all_bytes()` is the size of the context's memory objects, which takes a while to find.
  template <typename Survey>
  void add(std::size_t bytes, const Survey& all_bytes) {
    debt_ += bytes;
    if (debt_ > limit_ && !is_too_high_) limit_ = kFreeBytes + kFreePasses * all_bytes();
    is_too_high_ |= debt_ > limit_;
    debt_ = std::min(debt_, limit_);
  }

  void repay(const state::Launch& launch) {
    if (debt_ == 0) return;
    const std::uint64_t items = std::min(state::items_in(launch.range(launch.global)), debt_);
    debt_ -= std::min(debt_, kBytesPerLaunch + kBytesPerItem * items);
    is_too_high_ &= debt_ != 0;
  }

  // Once true, it stays so until all is repaid. Otherwise checkpoints would be taken only to be given up.
  bool is_too_high() const { return is_too_high_; }

 private:
  static constexpr std::uint64_t kFreeBytes = std::uint64_t{256} << 20;
  // A program may map all of its data for reading and writing, before its launches and after them.
  static constexpr std::uint64_t kFreePasses = 4;
  // Enough for a work-item's float4 to be mapped in and out.
  static constexpr std::uint64_t kBytesPerItem = 32;
  // This much is copied in the time of the shortest launch.
  static constexpr std::uint64_t kBytesPerLaunch = std::uint64_t{64} << 10;

  std::uint64_t debt_ = 0;
  std::uint64_t limit_ = kFreeBytes;
  bool is_too_high_ = false;
};

}  // namespace bulkhead::recovery
