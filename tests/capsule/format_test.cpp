#include "capsule/format.h"

#include <sys/stat.h>

#include <random>

#include "capsule/gather.h"
#include "capsule/omission.h"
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
  sample = {.reason = sample.reason, .what = sample.what, .device = sample.device, .program = sample.program};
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
  capsule::StreamedContents streamed{capsule::omitted_from(outline)};
  streamed.read = [](const state::Object& memory, const auto& append) {
    const bool is_buffer = memory.as<state::BufferRecord>() != nullptr;
    for (int part = 0; part < (is_buffer ? 32 : 3); ++part) append(std::string(8, is_buffer ? 'b' : 'i'));
  };
  EXPECT_TRUE(to_bytes(outline, streamed) == to_bytes(full_capsule()));
  streamed.read = [](const state::Object&, const auto& append) { append("short"); };
  EXPECT_THAT([&] { to_bytes(outline, streamed); }, ThrowsMessage<capsule::Error>(HasSubstr("wrong size")));
}

TEST_F(CapsuleFormat, TheLargestContentsAreLeftOutFirst) {
  capsule::Capsule sample = capsule_without_contents();
  const state::Id second_buffer = sample.add(state::BufferRecord{.size = 100});
  const auto within = [&](std::uint64_t bytes) { return capsule::smallest_omitted_within(bytes, sample); };
  EXPECT_THAT(within(380), SizeIs(3));
  EXPECT_THAT(within(379), ::testing::UnorderedElementsAre(second_buffer, sample.images()[0]));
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

TEST_F(CapsuleFormat, RefusesShapesThatOpenClLacks) {
  EXPECT_THAT(refusal_of(edited_archive("\"depth\": 1", "\"depth\": 2")), HasSubstr("that its type lacks"));
  EXPECT_THAT(refusal_of(edited_archive("\"type\": 4337", "\"type\": 4336")), HasSubstr("unknown type"));
  EXPECT_THAT(refusal_of(edited_archive("\"image\": 1", "\"image\": 2")), HasSubstr("does not hold"));
  for (const std::string range : {"\"global\": [", "\"local\": [", "\"offset\": ["}) {
    for (const char* const more : {"1, ", "1, 1, "})
      EXPECT_THAT(refusal_of(edited_archive(range, range + more)), HasSubstr("1 to 3 dimensions")) << range;
  }
}

// A live context's records have flags for the host, inherited access, and anything in unused dimensions.
TEST_F(CapsuleFormat, TakesFromAContextOnlyWhatItsLaunchUses) {
  capsule::Capsule live;
  add_buffer(live, "unused");
  const state::Id second = add_buffer(live, "second", CL_MEM_READ_ONLY | CL_MEM_HOST_NO_ACCESS);
  const state::Id first = add_buffer(live, "first", 0);
  state::Launch launch = launch_over({1});
  launch.kernel = live.add(state::KernelRecord{.name = "k"});
  launch.arguments = {memory_argument(first), memory_argument(add_part(live, second, 2, 4, 0)),
                      local_argument(sizeof(cl_mem)),
                      memory_argument(live.add(
                          state::ImageRecord{{}, {}, 0, CL_R, CL_FLOAT, CL_MEM_OBJECT_IMAGE1D, {1, 0, 9}}))};
  capsule::Capsule gathered{.program = {source_unit("-")}};
  capsule::gather_launch(gathered, live.context, launch, {true, true, true, true});

  const capsule::Capsule saved = from_bytes(to_bytes(gathered));
  ASSERT_THAT(saved.buffers(), SizeIs(2));
  EXPECT_EQ(contents_of_buffer(saved, 0), "first");
  EXPECT_EQ(saved.access_of(saved.launch->arguments[1].object), CL_MEM_READ_ONLY);
  EXPECT_TRUE(saved.launch->arguments[2] == memory_argument());
  EXPECT_EQ(saved.size_of(saved.images().at(0)), sizeof(float));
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
