// Results that vary between runs: the context goes on only where that contradicts nothing that was read.

#include <chrono>
#include <thread>

#include "support/large_state.h"

namespace bulkhead::test {
namespace {

constexpr const char* kVaryingSource = R"(
uint ticks() {
#ifdef __NV_CL_C_VERSION
  uint now;
  asm volatile("mov.u32 %0, %%clock;" : "=r"(now));
  return now;
#else
  return __builtin_readcyclecounter();
#endif
}
kernel void vary(global uint* seen, global uint* other, uint second) {
  seen[0] = seen[second] = ticks();
  if (other && seen[0] % 1024 == 0) other[0] = 1;
}
kernel void sample(global uint* seen, global const uint* state) { seen[0] = ticks() + state[0]; })";

// One launch writes a value that is never the same twice, and the program reads it. If it `spreads`, it also
// sets a flag in another buffer, but so rarely that replays would hardly show it.
struct VaryingResult : Uncheckpointed {
  explicit VaryingResult(std::size_t items = 4) : values(items) {}

  void launch_and_read(cl_uint second, bool spreads, std::size_t items_read) {
    cl::set_arguments(vary, seen, spreads ? other.get() : nullptr, second);
    cl::launch(queue, vary, 1);
    values.resize(items_read);
    cl::check(cl::read(queue, seen, values), "reading");
  }
  cl_int status_after_kill() const {
    kill_workers();
    return try_verify();
  }

  std::vector<cl_uint> values;
  cl::Program varying = cl::build(context, kVaryingSource);
  cl::Kernel vary = cl::make_kernel(varying, "vary");
  cl::Memory seen = cl::make_buffer(context, values.size() * sizeof(cl_uint));
  cl::Memory other = cl::make_buffer(context, 64);
};

class Divergence : public BlackBox {
 protected:
  Report report_of(const Command& command, const Command& flags = {}) {
    EXPECT_TRUE(succeeded(run_protected(command, without_checkpoints(*this, flags))));
    return reports().empty() ? Report() : reports().back();
  }
};

PROGRAM(reads_all_that_varies) {
  VaryingResult work;
  for (int round = 0; round < 3; ++round) {
    work.launch_and_read(3, false, 4);
    work.step();
  }
  for (int kill = 0; kill < 2; ++kill) {
    ASSERT_EQ(work.status_after_kill(), CL_SUCCESS);
    std::vector<cl_uint> again(4);
    ASSERT_EQ(cl::read(work.queue, work.seen, again), CL_SUCCESS);
    EXPECT_EQ(again, work.values);
  }
}

TEST_F(Divergence, WhatWasReadIsPutBack) {
  const Report report = report_of(reads_all_that_varies());
  EXPECT_EQ(report["kind"], "recovered");
  EXPECT_THAT(report["outcome"], HasSubstr("results vary between runs"));
}

PROGRAM(reads_varying_samples_of_a_steady_state) {
  VaryingResult work;
  const cl::Kernel sample = cl::make_kernel(work.varying, "sample");
  ASSERT_EQ(cl::set_arguments(sample, work.seen, work.buffer), CL_SUCCESS);
  for (int round = 0; round < 3; ++round) {
    work.step();
    ASSERT_EQ(cl::launch(work.queue, sample, 1) | cl::read(work.queue, work.seen, work.values), CL_SUCCESS);
  }
  work.step();
  ASSERT_EQ(clFinish(work.queue), CL_SUCCESS);
  EXPECT_EQ(work.status_after_kill(), CL_SUCCESS);
}

TEST_F(Divergence, DoesNotReachWhatAVaryingKernelOnlyReads) {
  REQUIRE_POCL();  // NVIDIA's clock takes assembly, which may write anything.
  EXPECT_THAT(report_of(reads_varying_samples_of_a_steady_state())["outcome"],
              HasSubstr("results vary between runs"));
}

PROGRAM(reads_part_of_what_varies) {
  VaryingResult work;
  arguments.at(0) == "other buffer" ? work.launch_and_read(0, true, 4) : work.launch_and_read(3, false, 2);
  if (arguments.size() > 2) work.other.reset();
  EXPECT_EQ(work.status_after_kill(), std::stoi(arguments.at(1)));
}

TEST_F(Divergence, ThatReachesUnreadMemoryIsLoudAndNamesTheRead) {
  const Report report = report_of(reads_part_of_what_varies({"other buffer", "-5"}));
  EXPECT_THAT(report["outcome"],
              HasSubstr("a read of 16 bytes at offset 0 of a buffer of 16 bytes, after kernel 'vary'; "
                        "what is now in a buffer of 64 bytes may contradict that"));
  EXPECT_THAT(report["advice"], AllOf(HasSubstr("--on-divergence accept"), HasSubstr("--check=all")));
  EXPECT_THAT(report_of(reads_part_of_what_varies({"same buffer", "-5"}))["outcome"],
              HasSubstr("a read of 8 bytes"));
}

TEST_F(Divergence, InMemoryThatIsReleasedDoesNotMatter) {
  EXPECT_EQ(report_of(reads_part_of_what_varies({"other buffer", "0", "release"}))["kind"], "recovered");
}

TEST_F(Divergence, CanBeAccepted) {
  const Report report =
      report_of(reads_part_of_what_varies({"other buffer", "0"}), {"--on-divergence", "accept"});
  EXPECT_EQ(report["kind"], "recovered");
  EXPECT_THAT(report["outcome"], AllOf(HasSubstr("a read of 16 bytes"), HasSubstr("accepted")));
}

PROGRAM(reads_once_what_varies) {
  VaryingResult work;
  std::this_thread::sleep_for(
      std::chrono::milliseconds(300));  // A checkpoint may take a share of the time so far.
  work.launch_and_read(3, true, 1);
  ASSERT_EQ(work.status_after_kill(), CL_SUCCESS);
  std::vector<cl_uint> all(4);
  ASSERT_EQ(cl::read(work.queue, work.seen, all), CL_SUCCESS);
  EXPECT_EQ(all[3], work.values[0]);
}

TEST_F(Divergence, CannotComeFromARareReadBecauseACheckpointFollowsIt) {
  EXPECT_TRUE(succeeded(run_protected(reads_once_what_varies())));
}

PROGRAM(prints_what_varies) {
  const Uncheckpointed work;
  const std::string source = std::string(kVaryingSource) +
                             R"(kernel void say(global uint* kept) { printf("%u\n", *kept = ticks()); })";
  const cl::Kernel say = cl::make_kernel(cl::build(work.context, source), "say");
  ASSERT_EQ(cl::set_arguments(say, work.buffer) | cl::launch(work.queue, say, 1) | clFinish(work.queue),
            CL_SUCCESS);
  kill_workers();
  EXPECT_EQ(work.try_verify(), CL_OUT_OF_RESOURCES);
}

TEST_F(Divergence, InPrintedOutputIsLoudToo) {
  EXPECT_THAT(report_of(prints_what_varies())["outcome"], HasSubstr("the output of kernel 'say'"));
}

PROGRAM(reads_too_much_to_keep) {
  constexpr std::size_t kItems = kBallastBytes / sizeof(cl_uint);
  VaryingResult work(kItems);
  work.launch_and_read(1, false, kItems);
  const cl_uint zero = 0;
  if (arguments.at(0) == "0")
    clEnqueueFillBuffer(work.queue, work.seen, &zero, sizeof zero, 0, kBallastBytes, 0, nullptr, nullptr);
  clFinish(work.queue);
  EXPECT_EQ(work.status_after_kill(), std::stoi(arguments[0]));
}

TEST_F(Divergence, InALargeReadMattersUnlessTheBufferIsOverwrittenNext) {
  EXPECT_EQ(report_of(reads_too_much_to_keep({"-5"}))["kind"], "fault");
  EXPECT_EQ(report_of(reads_too_much_to_keep({"0"}))["kind"], "recovered");
}

}  // namespace
}  // namespace bulkhead::test
