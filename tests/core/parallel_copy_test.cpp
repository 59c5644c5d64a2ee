#include "base/os/parallel_copy.h"

#include <gtest/gtest.h>

#include <cstddef>
#include <string>
#include <string_view>

#include "base/os/mapping.h"

namespace bulkhead::test {
namespace {

constexpr std::size_t kRoom = std::size_t{8} << 20;

TEST(ParallelCopy, EachKindWritesExactlyItsBytesAtAnyAlignment) {
  const os::Mapping source = os::Mapping::anonymous(kRoom);
  for (std::size_t at = 0; at < kRoom; ++at) source.data()[at] = static_cast<char>(1 + at % 251);
  using Copy = void (*)(char*, const char*, std::size_t);
  const Copy in_parallel = [](char* to, const char* from, std::size_t bytes) {
    os::parallel_copy(to, from, bytes);
  };
  for (const Copy copy : {os::bulk_copy, os::streaming_copy, os::copy_changes, in_parallel}) {
    for (const std::size_t offset : {0, 1, 3, 17, 64}) {
      for (const std::size_t bytes : {0, 100, 4096, (1 << 20) + 37}) {
        const os::Mapping target = os::Mapping::anonymous(kRoom);
        copy(target.data() + offset, source.data() + 1, bytes);
        const std::string expected = std::string(offset, '\0') + std::string(source.data() + 1, bytes) + '\0';
        EXPECT_TRUE(std::string_view(target.data(), expected.size()) == expected) << offset << ' ' << bytes;
      }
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
