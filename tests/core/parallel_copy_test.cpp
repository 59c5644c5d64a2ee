#include "base/os/parallel_copy.h"

#include <gtest/gtest.h>

#include <cstddef>
#include <string>
#include <string_view>

#include "base/os/mapping.h"

namespace bulkhead::test {
namespace {

constexpr std::size_t kRoom = std::size_t{8} << 20;

TEST(ParallelCopy, TwiceWritesExactlyItsBytesAtAnyAlignment) {
  std::string source(kRoom, '\0');
  for (std::size_t at = 0; at < kRoom; ++at) source[at] = static_cast<char>(1 + at % 251);
  for (const std::size_t offset : {0, 3, 64}) {
    for (const std::size_t bytes : {100, 1 << 20, (5 << 20) + 37}) {
      const os::Mapping one = os::Mapping::anonymous(kRoom);
      const os::Mapping other = os::Mapping::anonymous(kRoom);
      os::parallel_copy_twice(one.data(), other.data() + offset, source.data() + 1, bytes);
      const std::string expected = source.substr(1, bytes) + '\0';
      EXPECT_TRUE(std::string_view(one.data(), bytes + 1) == expected) << offset << ' ' << bytes;
      EXPECT_TRUE(std::string_view(other.data() + offset, bytes + 1) == expected) << offset << ' ' << bytes;
    }
  }
}

TEST(ParallelCopy, FaultingInChangesNoByte) {
  const os::Mapping memory = os::Mapping::anonymous(kRoom);
  EXPECT_TRUE(os::is_mostly_absent(memory.data(), kRoom));
  std::string expected(kRoom, '\0');
  for (const std::size_t at : {std::size_t{4}, kRoom / 2, kRoom - 1}) memory.data()[at] = expected[at] = 'x';
  EXPECT_FALSE(os::is_mostly_absent(memory.data(), kRoom));
  os::parallel_fault_in(memory.data() + 5, kRoom - 7);
  EXPECT_TRUE(std::string_view(memory.data(), kRoom) == expected);
}

}  // namespace
}  // namespace bulkhead::test
