#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "model/base/byte_ranges.h"
#include "model/base/digest.h"

namespace bulkhead::test {
namespace {

using model::ByteRange;
using ::testing::ElementsAre;

TEST(ByteRanges, MergeWhereTheyTouch) {
  model::ByteRanges ranges;
  for (const ByteRange range : {ByteRange{10, 5}, {30, 10}, {15, 5}, {50, 0}, {28, 4}, {60, 2}})
    ranges.add(range);
  EXPECT_THAT(ranges.within({0, 100}), ElementsAre(ByteRange{10, 10}, ByteRange{28, 12}, ByteRange{60, 2}));
  EXPECT_THAT(ranges.within({12, 18}), ElementsAre(ByteRange{12, 8}, ByteRange{28, 2}));
  EXPECT_THAT(ranges.gaps_within({12, 38}), ElementsAre(ByteRange{20, 8}, ByteRange{40, 10}));
  ranges.add({0, 61});
  EXPECT_THAT(ranges.within({0, 100}), ElementsAre(ByteRange{0, 62}));
}

TEST(ByteRanges, StayFew) {
  model::ByteRanges ranges;
  for (std::size_t i = 0; i <= model::ByteRanges::kMostRanges; ++i) ranges.add({2 * i, 1});
  EXPECT_THAT(ranges.within({0, SIZE_MAX}),
              ElementsAre(ByteRange{0, 2 * model::ByteRanges::kMostRanges + 1}));
}

TEST(RangeHash, CoversItsRangesHoweverTheBytesAreDivided) {
  constexpr std::size_t kSize = 3'000'000;
  const std::vector<ByteRange> ranges{{1, 2}, {4, 600'000}, {700'000, kSize - 700'001}};
  const auto hash_of = [&](std::size_t step, std::optional<std::size_t> changed = {}) {
    std::string bytes(kSize, 'x');
    if (changed) bytes[*changed] = 'y';
    model::RangeHash hash(ranges);
    for (std::size_t at = 0; at < kSize; at += step) hash.add(std::string_view(bytes).substr(at, step));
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
