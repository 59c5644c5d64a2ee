#include "base/os/own_memory.h"

#include <gtest/gtest.h>

#include <cstddef>
#include <random>
#include <string>

namespace bulkhead::test {
namespace {

// The host's bytes differ from both sides', so a store to a byte that has not changed shows.
TEST(CarefulAccess, StoresEveryChangedByteAndNoOther) {
  for (unsigned seed = 0; seed < 300; ++seed) {
    std::mt19937 random(seed);
    const std::size_t lead = random() % 70;
    const std::size_t size = random() % 10'000;
    const unsigned changes_in_eight = random() % 9;
    std::string before(size, '\0');
    std::string after = before;
    std::string host(lead + size + 1, '\xff');
    std::string expected = host;
    for (std::size_t at = 0; at < size; ++at) {
      before[at] = after[at] = static_cast<char>(random() % 255);
      if (random() % 8 >= changes_in_eight) continue;
      expected[lead + at] = after[at] = static_cast<char>(before[at] ^ (1U << random() % 8));
    }
    ASSERT_TRUE(os::CarefulAccess().write_changes(&host[lead], before.data(), after.data(), size));
    ASSERT_TRUE(host == expected) << "seed " << seed;
  }
}

}  // namespace
}  // namespace bulkhead::test
