#include "client/model/base/transfer_box.h"

#include <gtest/gtest.h>

namespace bulkhead::model {
namespace {

// Every byte offset of the host's rows, in the order that parts of at most `limit` bytes visit them.
std::vector<std::size_t> offsets_by_parts(const TransferBox& box, const HostRows& host, std::size_t limit) {
  std::vector<std::size_t> offsets;
  while (offsets.size() < box.bytes()) {
    const TransferBox::Part part = box.part_at(offsets.size(), limit);
    EXPECT_LE(part.bytes, limit);
    host.for_each_run(box, part.range(), 7, [&](const char* first, state::ByteRange run) {
      EXPECT_EQ(run.start, offsets.size());
      for (std::size_t i = 0; i < run.size; ++i) offsets.push_back(first + i - host.first);
    });
  }
  return offsets;
}

TEST(TransferBox, PartsOfAnySizeCoverTheBoxOnceInPackedOrder) {
  const TransferBox box = TransferBox::of_image(true, state::Id{1}, {2, 1, 3}, {5, 3, 4}, 4);
  std::array<char, 400> memory{};
  const HostRows host{memory.data(), 28, 100};
  std::vector<std::size_t> expected;
  expected.reserve(box.bytes());
  for (std::size_t i = 0; i < box.bytes(); ++i) expected.push_back(i / 60 * 100 + i % 60 / 20 * 28 + i % 20);
  for (std::size_t limit = box.element; limit <= box.bytes(); ++limit) {
    EXPECT_EQ(offsets_by_parts(box, host, limit), expected) << "limit " << limit;
  }
}

TEST(TransferBox, APartKeepsItsPlaceOnTheDevice) {
  const TransferBox box = TransferBox::of_image(false, state::Id{1}, {2, 1, 3}, {5, 3, 4}, 4);
  const wire::Copy copy = box.copy_of(box.part_at(80, 45), {state::Id{2}});
  EXPECT_EQ(copy.to.origin, (state::Size3{2, 2, 4}));
  EXPECT_EQ(copy.extent, (state::Size3{5, 2, 1}));
}

}  // namespace
}  // namespace bulkhead::model
