// A release's capsules open whole, and run as they did.

#include <CL/cl.h>
#include <fmt/format.h>

#include <numeric>

#include "capsule/format.h"
#include "capsule/samples.h"
#include "capsule/store.h"
#include "compatibility/scenes.h"

namespace bulkhead::test {
namespace {

using namespace capsule;
using namespace std::string_literals;

std::string bytes_of(const std::vector<cl_uint>& values) {
  return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(cl_uint)};
}

std::vector<cl_uint> one_to_256() {
  std::vector<cl_uint> values(256);
  std::iota(values.begin(), values.end(), 1);
  return values;
}

TEST(ReleasedCapsule, KeepsALinkedProgramAndEveryKindOfArgument) {
  Capsule expected{
      .reason = Reason::kFault,
      .what = "the driver's process crashed with SIGSEGV",
      .device = {"Portable Computing Language", "Test GPU", "3.1+debian"},
      .program = capsule::Program::of({source_unit(kGather, "", {"."}), source_unit(kTwice, "-DFACTOR=2")},
                                      "", {{"twice.h", kTwiceHeader}}),
      .launch = launch_over({1}, {1}, {3}),
      .kernel = "gather"};
  const state::Id buffer = add_buffer(expected, bytes_of(one_to_256()));
  const state::Id image = expected.add(
      state::ImageRecord{
          {}, {}, CL_MEM_READ_ONLY, CL_RGBA, CL_UNSIGNED_INT8, CL_MEM_OBJECT_IMAGE2D, {2, 1, 1}, 1},
      state::Blob::of("aaaadddd"));
  expected.launch->arguments = {memory_argument(buffer),
                                memory_argument(add_part(expected, buffer, 512, 256)),
                                local_argument(4),
                                memory_argument(),
                                value_argument("\x14\0\0\0"s),
                                memory_argument(image),
                                add_sampler(expected, CL_FALSE, CL_ADDRESS_CLAMP_TO_EDGE, CL_FILTER_NEAREST)};
  const Capsule opened = load(fixture("gather.capsule"));
  EXPECT_TRUE(opened.program == expected.program);
  EXPECT_TRUE(opened.launch == expected.launch);
  EXPECT_TRUE(opened == expected);
}

TEST(ReleasedCapsule, KeepsWhyItWasSaved) {
  EXPECT_EQ(load(fixture("spill.capsule")).reason, Reason::kOverflow);

  const Capsule endless = load(fixture("endless.capsule"));
  EXPECT_EQ(endless.reason, Reason::kTimeout);
  EXPECT_EQ(endless.time_limit, std::chrono::seconds(1));

  const Capsule build = load(fixture("build.capsule"));
  EXPECT_FALSE(build.launch);
  EXPECT_TRUE((build.program == capsule::Program{source_unit(kCompilerCrash, "-DA=1")}));
}

TEST(ReleasedCapsule, OfVersion2KeepsOmittedSizesAndALaunchWithNoFault) {
  const Capsule omitted = load(fixture("omitted.capsule", "ffea9c5"));
  EXPECT_EQ(omitted.omitted_because, "recovery is off");
  EXPECT_EQ(omitted.size_of(omitted.buffers()), 16U + 512U);

  const Capsule captured = load(fixture("captured.capsule", "ffea9c5"));
  EXPECT_EQ(captured.reason, Reason::kNoFault);
  EXPECT_EQ(captured.kernel, "histogram");
}

using ReleasedCapsuleFile = BlackBox;

TEST_F(ReleasedCapsuleFile, IsWrittenAgainByteForByte) {
  for (const Path& file : {fixture("gather.capsule"), fixture("spill.capsule"), fixture("endless.capsule"),
                           fixture("build.capsule"), fixture("omitted.capsule", "ffea9c5"),
                           fixture("captured.capsule", "ffea9c5")})
    EXPECT_TRUE(read_file(Store(path("again")).save(load(file))) == read_file(file)) << file;
}

class ReleasedCapsuleRun : public PoclBlackBox {
 protected:
  ReleasedCapsuleRun() {
    use_test_gpu(*this);
    // Oclgrind preloads its library ahead of the sanitizer's.
    environment()["ASAN_OPTIONS"] += ":verify_asan_link_order=0";
  }

  Outcome replay(const std::string& name) { return run(bulkhead_command({"replay", fixture(name)})); }
};

TEST_F(ReleasedCapsuleRun, ComputesTheRightValues) {
  std::vector<cl_uint> values = one_to_256();
  values[512 / sizeof(cl_uint) + 3] = 2 * 20 + 1 + 'd' + values[3];
  const Outcome outcome = replay("gather.capsule");
  EXPECT_TRUE(succeeded(outcome));
  EXPECT_THAT(outcome.out,
              HasSubstr(fmt::format("buffer 0: checksum {:016x}", checksum_of(bytes_of(values)))));
}

TEST_F(ReleasedCapsuleRun, FailsAsItDid) {
  EXPECT_THAT(replay("spill.capsule").out, AllOf(HasSubstr("4 bytes before"), HasSubstr("8 bytes past")));
  EXPECT_THAT(replay("endless.capsule").out, HasSubstr("the launch had not finished"));
  EXPECT_THAT(replay("build.capsule").out, HasSubstr("the build failed"));
}

TEST_F(ReleasedCapsuleRun, IsExplainedToItsLine) {
  const Report verdict =
      Report::parse(run(bulkhead_command({"explain", "--json", fixture("spill.capsule")})).out);
  EXPECT_EQ(verdict["verdict"], "kernel-bug") << verdict;
  EXPECT_EQ(verdict["defect"], "out-of-bounds");
  EXPECT_EQ(verdict["line"], "2");
}

}  // namespace
}  // namespace bulkhead::test
