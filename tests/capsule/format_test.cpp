#include "capsule/format.h"

#include <sys/stat.h>

#include <random>

#include "capsule/samples.h"
#include "support/black_box.h"

namespace bulkhead::test {
namespace {

using ::testing::ThrowsMessage;

std::string refusal_of(std::string_view archive) {
  try {
    from_bytes(archive);
    return "accepted";
  } catch (const capsule::Error& error) {
    return error.what();
  }
}

std::string edited_archive(const std::string& from, const std::string& to,
                           const capsule::Capsule& sample = full_capsule()) {
  std::string manifest = manifest_of(sample);
  return archive_with_manifest(manifest.replace(manifest.find(from), from.size(), to));
}

using CapsuleFormat = BlackBox;

TEST_F(CapsuleFormat, KeepsEveryMember) {
  capsule::Capsule sample = full_capsule();
  EXPECT_TRUE(from_bytes(to_bytes(sample)) == sample);
  sample.launch.reset();
  sample.time_limit.reset();
  EXPECT_TRUE(from_bytes(to_bytes(sample)) == sample);
}

TEST_F(CapsuleFormat, IsVersionTwoOnlyIfContentsAreOmitted) {
  EXPECT_THAT(manifest_of(full_capsule()), AllOf(HasSubstr("\"version\": 1"), Not(HasSubstr("omitted"))));
  const capsule::Capsule sample = capsule_without_contents();
  EXPECT_THAT(manifest_of(sample), HasSubstr("\"version\": 2"));
  EXPECT_TRUE(from_bytes(to_bytes(sample)) == sample);
  // Argument 4 is a sub-buffer, and 6 an image made from the buffer.
  EXPECT_EQ(capsule::describe(capsule::omission_in(sample).value()),
            "the capsule omits the contents of arguments 3, 4, 5, 6 (280 B): a cause");
}

TEST_F(CapsuleFormat, StreamedContentsGiveTheSameFile) {
  const capsule::Capsule outline = capsule_without_contents();
  capsule::StreamedContents streamed{capsule::omitted_from(*outline.launch)};
  streamed.read = [](capsule::MemoryIndex memory, const auto& append) {
    const bool is_buffer = memory.kind == capsule::MemoryIndex::Kind::kBuffer;
    for (int part = 0; part < (is_buffer ? 32 : 3); ++part) append(std::string(8, is_buffer ? 'b' : 'i'));
  };
  EXPECT_TRUE(to_bytes(outline, streamed) == to_bytes(full_capsule()));
  streamed.read = [](capsule::MemoryIndex, const auto& append) { append("short"); };
  EXPECT_THAT([&] { to_bytes(outline, streamed); }, ThrowsMessage<capsule::Error>(HasSubstr("wrong size")));
}

TEST_F(CapsuleFormat, TheLargestContentsAreLeftOutFirst) {
  using Kind = capsule::MemoryIndex::Kind;
  capsule::Launch launch = capsule_without_contents().launch.value();
  launch.buffers.push_back({.omitted_size = 100});
  const auto within = [&](std::uint64_t bytes) {
    return capsule::smallest_within(bytes, capsule::omitted_from(launch), launch);
  };
  EXPECT_THAT(within(380), SizeIs(3));
  EXPECT_TRUE((within(379) == capsule::MemorySet{{Kind::kBuffer, 1}, {Kind::kImage, 0}}));
  EXPECT_THAT(within(23), IsEmpty());
}

TEST_F(CapsuleFormat, RefusesImpossibleSizesOfOmittedContents) {
  const auto refusal_after = [](const std::string& from, const std::string& to) {
    return refusal_of(edited_archive(from, to, capsule_without_contents()));
  };
  EXPECT_THAT(refusal_after("\"size\": 256", "\"size\": 18446744073709551615"), HasSubstr("impossible size"));
  EXPECT_THAT(refusal_after("\"size\": 256", "\"size\": 0"), HasSubstr("is empty"));
  EXPECT_THAT(refusal_after("\"size\": 256", "\"size\": 255"), HasSubstr("does not fit"));
  EXPECT_THAT(refusal_after("\"size\": 256", "\"bytes\": 256"), HasSubstr("lacks \"size\""));
  EXPECT_THAT(refusal_after("\"height\": 3", "\"height\": 9223372036854775808"),
              HasSubstr("impossible size"));
}

TEST_F(CapsuleFormat, RefusesEveryTruncation) {
  const std::string whole = to_bytes(full_capsule());
  // The last four bytes are zeros that close the archive, and nothing is lost with them.
  for (std::size_t size = 0; size < whole.size() - 4; ++size) {
    ASSERT_NE(refusal_of(whole.substr(0, size)), "accepted") << size;
  }
}

TEST_F(CapsuleFormat, NoDamagedByteChangesWhatIsRead) {
  const capsule::Capsule sample = full_capsule();
  const std::string whole = to_bytes(sample);
  for (std::size_t at = 0; at < whole.size(); at += 5) {
    std::string damaged = whole;
    damaged[at] ^= 0x01;
    if (refusal_of(damaged) == "accepted") {
      ASSERT_TRUE(from_bytes(damaged) == sample) << at;
    }
  }
}

TEST_F(CapsuleFormat, RefusesAnOversizedArchiveBeforeReadingIt) {
  std::string archive = to_bytes(full_capsule());
  constexpr std::size_t kSizeInDirectoryEntry = 24;
  archive[archive.rfind("PK\x01\x02") + kSizeInDirectoryEntry + 3] = '\x7f';
  EXPECT_THAT(refusal_of(archive), HasSubstr("the limit is 1280 MiB"));
}

TEST_F(CapsuleFormat, RefusesPathsThatLeaveTheirFolder) {
  for (const std::string name :
       {"/etc/a.h", "../a.h", "lib/../../a.h", "lib//a.h", "", "a\\n.h", "a\\u0000"}) {
    EXPECT_NE(refusal_of(edited_archive("\"lib/a.h\"", '"' + name + '"')), "accepted") << name;
    EXPECT_NE(refusal_of(edited_archive("\"lib\"", '"' + name + '"')), "accepted") << name;
  }
}

TEST_F(CapsuleFormat, RefusesAManifestThatContradictsItsParts) {
  EXPECT_THAT(refusal_of(edited_archive("\"offset\": 128", "\"offset\": 200")),
              HasSubstr("outside its buffer"));
  EXPECT_THAT(refusal_of(edited_archive("\"buffer\": 0", "\"buffer\": 1")), HasSubstr("does not hold"));
  EXPECT_THAT(refusal_of(edited_archive("\"height\": 3", "\"height\": 4")), HasSubstr("pixels"));
  EXPECT_THAT(refusal_of(edited_archive("\"width\": 64", "\"width\": 65")), HasSubstr("does not fit"));
  EXPECT_THAT(refusal_of(edited_archive("\"size\": 512", "\"size\": -1")), HasSubstr("\"size\""));
  EXPECT_THAT(refusal_of(edited_archive("2a00ff00", "2a00fg00")), HasSubstr("\"bytes\""));
  EXPECT_THAT(refusal_of(archive_with_manifest(std::string(100'000, '[') + std::string(100'000, ']'))),
              HasSubstr("lacks"));
}

TEST_F(CapsuleFormat, LoadingNamesTheCauseAndTheCure) {
  write_file(path("newer"), edited_archive("\"version\": 1", "\"version\": 3"));
  EXPECT_THAT([&] { capsule::load(path("newer")); },
              ThrowsMessage<capsule::Error>(AllOf(HasSubstr("format 3"), HasSubstr("use a newer Bulkhead"))));
  EXPECT_THAT([&] { capsule::load(path("absent")); },
              ThrowsMessage<capsule::Error>(HasSubstr("No such file")));
  ASSERT_EQ(mkfifo(path("fifo").c_str(), 0600), 0);
  EXPECT_THAT([&] { capsule::load(path("fifo")); }, ThrowsMessage<capsule::Error>(HasSubstr("not a file")));
}

TEST_F(CapsuleFormat, WithstandsSeededMutations) {
  std::mt19937 random(1);
  int accepted = 0;
  constexpr int kRounds = 200;
  for (const std::string& seed :
       {to_bytes(full_capsule()), manifest_of(full_capsule()), manifest_of(capsule_without_contents())}) {
    for (int round = 0; round < kRounds; ++round) {
      std::string bytes = seed;
      constexpr std::string_view kTelling = "0129-.\"[]{},/\x7f\xff";
      bytes.replace(random() % bytes.size(), random() % 3, random() % 3,
                    kTelling[random() % kTelling.size()]);
      accepted += read_any_bytes(bytes) ? 1 : 0;
    }
  }
  EXPECT_GT(accepted, kRounds / 10);
  EXPECT_LT(accepted, 2 * kRounds);
}

}  // namespace
}  // namespace bulkhead::test
