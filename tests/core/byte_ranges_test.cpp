#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "base/state/byte_ranges.h"
#include "client/model/base/digest.h"

namespace bulkhead::test {
namespace {

using state::ByteRange;
using ::testing::ElementsAre;

TEST(ByteRanges, MergeWhereTheyTouch) {
  state::ByteRanges ranges;
  for (const state::ByteRange range : {state::ByteRange{10, 5}, {30, 10}, {15, 5}, {50, 0}, {28, 4}, {60, 2}})
    ranges.add(range);
  EXPECT_THAT(ranges.within({0, 100}),
              ElementsAre(state::ByteRange{10, 10}, state::ByteRange{28, 12}, state::ByteRange{60, 2}));
  EXPECT_THAT(ranges.within({12, 18}), ElementsAre(state::ByteRange{12, 8}, state::ByteRange{28, 2}));
  EXPECT_THAT(ranges.gaps_within({12, 38}), ElementsAre(state::ByteRange{20, 8}, state::ByteRange{40, 10}));
  ranges.add({0, 61});
  EXPECT_THAT(ranges.within({0, 100}), ElementsAre(state::ByteRange{0, 62}));
}

TEST(ByteRanges, StayFew) {
  state::ByteRanges ranges;
  for (std::size_t i = 0; i <= state::ByteRanges::kMostRanges; ++i) ranges.add({2 * i, 1});
  EXPECT_THAT(ranges.within({0, SIZE_MAX}),
              ElementsAre(state::ByteRange{0, 2 * state::ByteRanges::kMostRanges + 1}));
}

TEST(RangeHash, CoversItsRangesHoweverTheBytesAreDivided) {
  constexpr std::size_t kSize = 3'000'000;
  const std::vector<state::ByteRange> ranges{{1, 2}, {4, 600'000}, {700'000, kSize - 700'001}};
  const auto hash_of = [&](std::size_t step, std::optional<std::size_t> changed = {}) {
    std::string bytes(kSize, 'x');
    if (changed) bytes[*changed] = 'y';
    model::RangeHash hash(ranges);
    model::RangeHash copying(ranges);
    std::string copy(kSize, '?');
    for (std::size_t at = 0; at < kSize; at += step)
      copying.copy_and_add(&copy[at], std::string_view(bytes).substr(at, step));
    for (std::size_t at = 0; at < kSize; at += step) hash.add(std::string_view(bytes).substr(at, step));
    EXPECT_TRUE(copy == bytes && copying.value() == hash.value()) << step;
    return hash.value();
  };
  for (const std::size_t step : {7, 262'144, 300'001, 2'000'000})
    EXPECT_EQ(hash_of(step), hash_of(kSize)) << step;
  for (const std::size_t inside : {1, 4, 262'144, 600'003, 700'000, 2'999'998})
    EXPECT_NE(hash_of(kSize, inside), hash_of(kSize)) << inside;
  for (const std::size_t outside : {0, 3, 600'004, 699'999, 2'999'999})
    EXPECT_EQ(hash_of(kSize, outside), hash_of(kSize)) << outside;
}

}  // namespace
}  // namespace bulkhead::test
