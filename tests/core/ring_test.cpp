#include "protocol/wire/ring.h"

#include <gtest/gtest.h>

#include <random>

namespace bulkhead::wire {
namespace {

class Ring : public testing::Test {
 protected:
  // Whatever has arrived once both ends have done all that they can.
  std::vector<std::string> drain() {
    std::vector<std::string> texts;
    do {
      for (Notice notice; reader.get(notice);) texts.push_back(std::get<DriverSaid>(notice).text);
    } while (writer.flush());
    return texts;
  }

  RingPositions positions;
  std::array<char, 256> storage{};
  RingWriter writer{positions, storage};
  RingReader reader{positions, storage};
};

TEST_F(Ring, CarriesMessagesLargerThanItselfInOrder) {
  std::vector<std::string> sent;
  for (std::size_t size = 0; size < 2000; size += 37) {
    sent.emplace_back(size, static_cast<char>('a' + size % 26));
    writer.put(Notice(DriverSaid{sent.back()}));
  }
  EXPECT_EQ(drain(), sent);
  EXPECT_EQ(writer.backlog(), 0U);
}

TEST_F(Ring, RefusesAWritePositionOutOfRange) {
  positions.written = storage.size() + 1;
  EXPECT_THROW(drain(), Corrupt);
}

TEST_F(Ring, RefusesAReadPositionOutOfRange) {
  writer.put(Notice(DriverSaid{std::string(1000, 'x')}));
  positions.read = 5000;
  EXPECT_THROW(writer.flush(), Corrupt);
}

TEST(RingDamage, EveryChangedByteIsNoticed) {
  for (std::size_t at = 0;; ++at) {
    RingPositions positions;
    std::array<char, 256> storage{};
    RingWriter writer(positions, storage);
    writer.put(Notice(Completed{Id{7}, Ticket{9}}));
    writer.flush();
    if (at == positions.written) break;
    storage.at(at) ^= 0x10;
    Notice notice;
    EXPECT_THROW(RingReader(positions, storage).get(notice), Corrupt) << "byte " << at;
  }
}

TEST(Codec, DamagedNoticesAreRefusedOrReadWithinBounds) {
  Bytes whole;
  Encoder(whole).put(
      Reply{CallId{1}, 0, Inventory{{Platform{{{1, {0, "name"}}}, {{{2, {0, "device"}}}}, 0}}}});
  Decoder decoder;
  Notice notice;
  for (std::size_t size = 0; size < whole.size(); ++size) {
    EXPECT_THROW(decoder.get(whole.substr(0, size), notice), Corrupt) << size << " bytes";
  }
  std::mt19937 random(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp): repeatable on purpose.
  int refused = 0;
  for (int round = 0; round < 2000; ++round) {
    Bytes damaged = whole;
    damaged[random() % damaged.size()] = static_cast<char>(random());
    try {
      decoder.get(damaged, notice);
    } catch (const Corrupt&) {
      ++refused;
    }
  }
  EXPECT_GT(refused, 0);
}

TEST(Codec, AReusedRequestKeepsNothingOfTheLast) {
  const state::Launch first{
      Id{1}, {{state::Argument::Form::kBytes, {}, 0, "abcd"}, {}}, {5}, 2, Size3{1, 2, 3}, Size3{4, 5, 6}};
  Decoder decoder;
  CallId call{};
  Request request;
  for (const state::Launch& launch : {first, state::Launch{Id{2}}}) {
    Bytes bytes;
    Encoder(bytes).put(CallId::kNone, Enqueue{.operation = launch});
    decoder.get(bytes, call, request);
    const auto& decoded = std::get<state::Launch>(std::get<Enqueue>(request).operation);
    EXPECT_EQ(
        std::tie(decoded.kernel, decoded.arguments, decoded.svm_pointers, decoded.offset, decoded.global),
        std::tie(launch.kernel, launch.arguments, launch.svm_pointers, launch.offset, launch.global));
  }
}

}  // namespace
}  // namespace bulkhead::wire
