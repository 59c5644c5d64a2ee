// A checked run says which kernels it has checked, and shows that its builds go on.

#include <csignal>
#include <string>

#include "rig.h"

namespace bulkhead::test {
namespace {

using ::testing::EndsWith;

constexpr const char* kOneInFull = "bulkhead: checked 1 kernel in full\n";
constexpr const char* kNoKernel = "bulkhead: no kernel ran, so none was checked\n";
constexpr const char* kBinaryReason =
    "its program came as a binary with no source; turn off or delete the library's own cache, as with "
    "PYOPENCL_NO_CACHE=1";

constexpr const char* kKernels = R"(kernel void a(global int* x) { x[get_global_id(0)] = 1; }
kernel void b(global int* x) { x[get_global_id(0)] = 2; }
kernel void c(global int* x) { x[get_global_id(0)] = 3; }
kernel void d(global int* x) { x[get_global_id(0)] = 4; }
kernel void assembly(global int* x) { __asm__("" : : "r"(x)); x[get_global_id(0)] = 5; }
kernel void wild(global int* x) { x[-(1L << 44)] = 6; }
kernel void hides(global int* x) { global int* held[1] = {x}; held[0][get_global_id(0)] = 7; })";

PROGRAM(saves_a_binary) {
  const KernelRig rig(kKernels);
  std::string binary(cl::info<std::size_t>(clGetProgramInfo, rig.program, CL_PROGRAM_BINARY_SIZES), '\0');
  char* start = binary.data();
  cl::check(
      clGetProgramInfo(rig.program, CL_PROGRAM_BINARIES, sizeof start, static_cast<void*>(&start), nullptr),
      "asking");
  write_file("own.bin", binary);
}

void load_binary(KernelRig& rig) {
  const std::string binary = read_file("own.bin");
  const auto* bytes = reinterpret_cast<const unsigned char*>(binary.data());
  const std::size_t size = binary.size();
  rig.program =
      cl::Program(cl::create(clCreateProgramWithBinary, rig.context, 1, &rig.device, &size, &bytes, nullptr));
  cl::check(clBuildProgram(rig.program, 0, nullptr, nullptr, nullptr, nullptr), "building");
}

// Launches each kernel that is named, on a new buffer. After "binary", they come from the saved binary.
PROGRAM(launches) {
  KernelRig rig(kKernels);
  for (const std::string& word : arguments) {
    if (word == "binary") {
      load_binary(rig);
    } else if (word == "die") {
      raise(SIGKILL);
    } else {
      const cl::Memory buffer = cl::make_buffer(rig.context, 64);
      rig.run(rig.kernel(word, buffer));
    }
  }
}

std::string shell_line(const Command& command) {
  std::string line;
  for (const std::string& word : command) line += " '" + word + '\'';
  return line;
}

class Coverage : public ChecksFixture {
 protected:
  void SetUp() override { REQUIRE_POCL(); }

  void save_a_binary() { ASSERT_TRUE(succeeded(run(saves_a_binary()))); }
  Outcome run_checked(const Command& command, const Command& flags = {}) {
    return run_protected(command, joined({"--check=bounds", "--no-capsules"}, flags));
  }
  Outcome run_without_wrapper(const Command& command) {
    return run({"sh", "-c",
                "eval \"$(" + shell_line(bulkhead_command({"env", "--check=bounds"})) + ")\"; exec" +
                    shell_line(command)});
  }
};

TEST_F(Coverage, CountsEachLaunchedKernelOnce) {
  EXPECT_EQ(run_checked(launches({"a", "b", "a"})).err, "bulkhead: checked 2 kernels in full\n");
  EXPECT_EQ(run_checked(launches()).err, kNoKernel);
  EXPECT_EQ(run_checked({"true"}).err, kNoKernel);
  EXPECT_EQ(run_protected(launches({"a"}), {"--check=sync,1"}).err, "");
  EXPECT_THAT(unchecked_kernels(), IsEmpty());
}

TEST_F(Coverage, GivesEveryReasonAndTheCureInOneLine) {
  save_a_binary();
  const Outcome outcome = run_checked(launches({"hides", "assembly", "binary", "a", "b", "c", "d"}));
  EXPECT_EQ(outcome.err,
            "bulkhead: checked 1 kernel in full, 1 in part and 4 not at all. 'a', 'b', 'c' and 1 more: " +
                std::string(kBinaryReason) +
                ". 'assembly': no check covers inline assembly at kernel.cl:5\n");
  ASSERT_THAT(unchecked_kernels(), SizeIs(5));
  expect_fields(unchecked_kernels().front(), {{"kernel", "assembly"}, {"coverage", "part"}});
  expect_fields(unchecked_kernels().back(), {{"kernel", "d"}, {"coverage", "none"}});
}

TEST_F(Coverage, AKernelWithSomeUncheckedLaunchesIsCheckedInPart) {
  save_a_binary();
  EXPECT_THAT(run_checked(launches({"a", "binary", "a"})).err,
              HasSubstr("checked 0 kernels in full, 1 in part and 0 not at all. 'a': its program came"));
}

TEST_F(Coverage, SoIsOneWhoseWritesInitCannotFollow) {
  EXPECT_EQ(run_protected(launches({"hides", "a"}), {"--check=init"}).err,
            "bulkhead: checked 1 kernel in full, 1 in part and 0 not at all. 'hides': --check=init cannot "
            "follow its writes to 'x'\n");
}

PROGRAM(has_local_memory_beside_assembly) {
  const KernelRig rig(
      std::string(kKernels) +
      "kernel void shares(global int* x) { local int t[4]; x[get_global_id(0)] = t[get_local_id(0)]; }");
  rig.run(rig.kernel("shares", rig.zeros()));
}

TEST_F(Coverage, SoIsOneWhoseUnsetValuesAnotherKernelHides) {
  EXPECT_THAT(
      run_protected(has_local_memory_beside_assembly(), {"--check=init"}).err,
      HasSubstr("1 in part and 0 not at all. 'shares': no check covers unset values in local memory"));
}

TEST_F(Coverage, SoIsOneWhoseThoroughLaunchIsRefused) {
  plan_failure("-5", "clEnqueueFillBuffer:2");  // The first fills the buffer's shadow.
  EXPECT_THAT(run_protected(launches({"a"}), {"--check=init"}).err,
              HasSubstr("1 in part and 0 not at all. 'a': races and unset values were not looked for"));
}

TEST_F(Coverage, SoIsEachKernelOfAContextInWhichACheckLapsed) {
  plan_failure("-5", "clEnqueueFillBuffer:3");
  const Outcome outcome = run_protected(launches({"a", "b", "c"}), {"--check=init"});
  EXPECT_TRUE(succeeded(outcome));
  EXPECT_THAT(outcome.err, HasSubstr("3 in part and 0 not at all. 'a', 'b', 'c': the driver refused"));
}

// The launch is run again with checks to find the line, which must not count.
TEST_F(Coverage, CountsAKernelThatWasLeftOutEvenIfItCrashes) {
  EXPECT_THAT(
      run_checked(launches({"a", "wild"}), {"--check-kernels", "a"}).err,
      EndsWith("1 kernel in full, 0 in part and 1 not at all. 'wild': --check-kernels leaves it out\n"));
  EXPECT_THAT(report_kinds(), ElementsAre("fault"));
}

TEST_F(Coverage, AddsUpProcessesThatDieOfSignals) {
  const Outcome outcome = run_checked(
      {"sh", "-c", shell_line(launches({"a", "b"})) + "; exec" + shell_line(launches({"b", "c", "die"}))});
  EXPECT_EQ(outcome.signal, SIGKILL);
  EXPECT_EQ(outcome.err, "bulkhead: checked 3 kernels in full\n");
}

TEST_F(Coverage, WithoutTheWrapperEachProcessSaysItsOwn) {
  save_a_binary();
  EXPECT_EQ(run_without_wrapper(launches({"a"})).err, kOneInFull);
  EXPECT_EQ(run_without_wrapper(launches()).err, kNoKernel);
  EXPECT_EQ(run_without_wrapper(launches({"binary", "a", "b", "die"})).err,
            "bulkhead: kernel 'a' is not checked: " + std::string(kBinaryReason) + '\n');
}

TEST_F(Coverage, AProcessThatCannotReachTheWrapperSaysItsOwn) {
  EXPECT_EQ(run_checked(joined({"env", "BULKHEAD_COVERAGE_LISTENERS=bulkhead-gone/1"}, launches({"a"}))).err,
            std::string(kOneInFull) + kNoKernel);
}

TEST_F(Coverage, GapsFailARunOnlyWhenTheyAreNamed) {
  const Command program = launches({"a", "assembly"});
  EXPECT_TRUE(succeeded(run_checked(program, {"--error-exitcode", "9"})));
  EXPECT_TRUE(succeeded(run_checked(program, {"--fail-on", "all"})));
  EXPECT_TRUE(exited_with(9, run_checked(program, {"--fail-on", "all,unchecked", "--error-exitcode", "9"})));
  EXPECT_TRUE(exited_with(1, run_protected(program, {"--fail-on", "unchecked"})));
  EXPECT_TRUE(succeeded(run_protected(launches({"a"}), {"--fail-on", "unchecked"})));
}

TEST_F(Coverage, ASuppressedGapIsCountedButFailsNothing) {
  write_file(path("rules"), "unchecked kernel=assem*");
  const Outcome outcome =
      run_checked(launches({"assembly"}), {"--fail-on", "unchecked", "--suppress", "rules"});
  EXPECT_TRUE(succeeded(outcome));
  EXPECT_EQ(outcome.err,
            "bulkhead: checked 0 kernels in full, 1 in part and 0 not at all, as --suppress allows\n");
  EXPECT_THAT(unchecked_kernels(), IsEmpty());
}

TEST_F(Coverage, OnlyATerminalShowsALongBuild) {
  const auto on_a_terminal = [&](const Command& command) {
    return run({"script", "-qec", shell_line(command), "/dev/null"}).out;
  };
  plan_failure("hang", "clBuildProgram:2");  // The first builds the check of guard zones.
  const Command hangs =
      under_bulkhead(launches(), {"--check=bounds", "--build-timeout", "5s", "--no-capsules"});
  const std::string shown = on_a_terminal(hangs);
  EXPECT_THAT(shown, HasSubstr("\r\x1b[Kbulkhead: building program 1 with checks, 3s so far\r\x1b[K"));
  EXPECT_THAT(shown, Not(HasSubstr("2s so far")));
  EXPECT_THAT(run(hangs).err, AllOf(HasSubstr("timeout"), Not(HasSubstr("so far"))));
}

}  // namespace
}  // namespace bulkhead::test
