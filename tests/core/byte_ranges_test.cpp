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
  const std::vector<ByteRange> ranges{{1, 2}, {4, 5}};
  for (const std::size_t step : {1, 3, 10}) {
    model::RangeHash hash(ranges);
    const std::string_view bytes = "xabxcdefgx";
    for (std::size_t at = 0; at < bytes.size(); at += step) hash.add(bytes.substr(at, step));
    EXPECT_EQ(hash.value(), wire::hash("abcdefg")) << step;
  }
}

}  // namespace
}  // namespace bulkhead::test
