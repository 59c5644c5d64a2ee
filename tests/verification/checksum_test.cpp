#include "protocol/wire/checksum.h"

#include <gtest/gtest.h>

#include <cstddef>
#include <optional>
#include <random>
#include <string>
#include <utility>

namespace bulkhead::wire {
namespace {

TEST(Checksum, FindsAnyOneChangedByte) {
  std::mt19937_64 random(32);  // NOLINT(*-msc32-c,*-msc51-cpp,bugprone-random-generator-seed)
  for (int round = 0; round < 2000; ++round) {
    std::string bytes(1 + random() % 5000, '\0');
    for (char& byte : bytes) byte = static_cast<char>(round % 2 == 0 ? random() : 0);
    std::string changed = bytes;
    const std::size_t at = random() % bytes.size();
    const unsigned bits = round % 3 == 0 ? 0x80 : 1 + random() % 255;
    changed[at] = static_cast<char>(changed[at] ^ bits);
    const ChangedWord found = change_behind(checksum_of(changed), bytes).value_or(ChangedWord());
    ASSERT_EQ(found.offset, at / 4 * 4) << round;
    ASSERT_EQ(found.flipped_bits, bits << (8 * (at % 4))) << round;
  }
}

TEST(Checksum, ShowsTwoChangesAndMovedWordsWithoutNamingOne) {
  const std::string bytes = "abcdefgh" + std::string(4000, '\0');
  for (std::size_t at = 12; at < bytes.size(); ++at) {
    std::string changed = bytes;
    changed[11] = changed[at] = '\x80';
    ASSERT_NE(checksum_of(changed), checksum_of(bytes)) << at;
    ASSERT_FALSE(change_behind(checksum_of(changed), bytes)) << at;
  }
  EXPECT_NE(checksum_of("efghabcd"), checksum_of("abcdefgh"));
}

}  // namespace
}  // namespace bulkhead::wire
