// A replay is checked against all that the program could have seen, and no more.

#include <thread>

#include "support/black_box.h"
#include "support/large_state.h"
#include "support/workload.h"

namespace bulkhead::test {
namespace {

class ReplayChecks : public BlackBox {
 protected:
  Outcome run_without_checkpoints(const Command& command) {
    return run_protected(command, without_checkpoints(*this));
  }
};

PROGRAM(looks_through_a_map_for_writing) {
  const Uncheckpointed work;
  // Where the stack lies is the one thing that a kernel can see of its process.
  const cl::Kernel where = cl::make_kernel(cl::build(work.context, R"(kernel void where(global uint* out) {
    volatile uint here = 0;
    *out = ((ulong)&here >> 12) + here;
  })"),
                                           "where");
  cl::set_arguments(where, work.buffer);
  cl::launch(work.queue, where, 1);
  clEnqueueUnmapMemObject(work.queue, work.buffer, cl::map(work.queue, work.buffer, CL_MAP_WRITE, 4), 0,
                          nullptr, nullptr);
  clFinish(work.queue);
  kill_workers();
  EXPECT_EQ(clEnqueueMarkerWithWaitList(work.queue, 0, nullptr, nullptr) | clFinish(work.queue),
            CL_OUT_OF_RESOURCES);
}

TEST_F(ReplayChecks, CoverAMapForWriting) {
  REQUIRE_POCL();
  if (read_file("/proc/sys/kernel/randomize_va_space") == "0\n") GTEST_SKIP() << "addresses do not vary here";
  const Outcome outcome = run_without_checkpoints(looks_through_a_map_for_writing());
  EXPECT_TRUE(succeeded(outcome));
  EXPECT_THAT(outcome.err, HasSubstr("replay gave other data"));
}

PROGRAM(unmaps_before_the_map_has_ended) {
  Uncheckpointed work;
  constexpr std::size_t kSharedBytes = 64 << 10;
  work.buffer = cl::make_buffer(work.context, kSharedBytes, CL_MEM_ALLOC_HOST_PTR);
  cl::write(work.queue, work.buffer, work.expected);
  for (int round = 0; round < 4; ++round) {
    work.step();
    clEnqueueUnmapMemObject(work.queue, work.buffer,
                            work.map_later(work.buffer, CL_MAP_READ, 0, Workload::kBytes), 0, nullptr,
                            nullptr);
  }
  work.step();
  std::this_thread::sleep_for(std::chrono::milliseconds(50));  // The worker runs ahead of us.
  clFinish(work.queue);
  kill_workers();
  work.verify();
}

TEST_F(ReplayChecks, AreOfTheBytesAsTheyWereAtTheMap) {
  EXPECT_TRUE(succeeded(run_without_checkpoints(unmaps_before_the_map_has_ended())));
  EXPECT_THAT(report_kinds(), ElementsAre("recovered"));
}

PROGRAM(fills_a_buffer_in_parts) {
  Uncheckpointed work;
  // On a CPU device, a new buffer this large gets the memory of the last, and a later worker's does not.
  constexpr std::size_t kRecycledBytes = 1 << 20;
  for (int round = 0; round < 2; ++round) {
    clFinish(work.queue);
    work.buffer.reset();
    work.buffer = cl::make_buffer(work.context, kRecycledBytes);
    const cl_uint junk = 0xbad;
    if (round == 0)
      clEnqueueFillBuffer(work.queue, work.buffer, &junk, sizeof junk, 0, kRecycledBytes, 0, nullptr,
                          nullptr);
  }
  for (std::size_t item = 0; item < Workload::kItems; item += 128) {
    auto* const part =
        static_cast<cl_uint*>(work.map_later(work.buffer, CL_MAP_WRITE, item * sizeof(cl_uint), 512));
    clFinish(work.queue);
    std::copy_n(&work.expected[item], 128, part);
    clEnqueueUnmapMemObject(work.queue, work.buffer, part, 0, nullptr, nullptr);
  }
  std::vector<cl_uint> with_junk(2 * Workload::kItems);
  cl::read(work.queue, work.buffer, with_junk);
  kill_workers();
  work.verify();
}

TEST_F(ReplayChecks, LeaveOutBytesThatNothingWrote) {
  EXPECT_TRUE(succeeded(run_without_checkpoints(fills_a_buffer_in_parts())));
  EXPECT_THAT(report_kinds(), ElementsAre("recovered"));
}

PROGRAM(prints_from_two_queues) {
  const Uncheckpointed work;
  const cl::Queue second = cl::make_queue(work.context, work.device);
  const cl::Kernel say = cl::make_kernel(cl::build(work.context, R"(kernel void say(int number) {
    volatile int sum = 0;
    for (int i = 0; i < 300000; ++i) sum += i;
    printf("launch %d\n", number);
  })"),
                                         "say");
  std::vector<cl::Event> events(200);
  for (cl_int number = 0; number < 200; ++number) {
    cl::set_arguments(say, number);
    cl::launch(number % 2 == 0 ? work.queue : second, say, 1, {.done = &events[number]});
  }
  for (const int moment : {30, 90, 150}) {
    ASSERT_EQ(cl::wait_for(events[moment]), CL_SUCCESS);
    // The launch may have ended before the last kill, and then only this waits for a new worker.
    cl::make_buffer(work.context, 4);
    kill_workers();
  }
  EXPECT_EQ(clFinish(work.queue), CL_SUCCESS);
  EXPECT_EQ(clFinish(second), CL_SUCCESS);
}

using KernelPrinting = ReplayChecks;

TEST_F(KernelPrinting, IsNeitherLostNorRepeatedAcrossKills) {
  const Outcome outcome = run_without_checkpoints(prints_from_two_queues());
  EXPECT_TRUE(succeeded(outcome));
  EXPECT_EQ(count_of("\n", outcome.out), 200U);
  for (int number = 0; number < 200; ++number)
    EXPECT_EQ(count_of("launch " + std::to_string(number) + '\n', outcome.out), 1U) << number;
}

PROGRAM(prints_much) {
  const Workload work;
  const cl::Kernel say = cl::make_kernel(
      cl::build(work.context,
                R"(kernel void say() { printf("0123456789012345678901234567890123456789012345678\n"); })"),
      "say");
  for (int round = 0; round < 50; ++round) {
    ASSERT_EQ(cl::launch(work.queue, say, 1000), CL_SUCCESS);
    ASSERT_EQ(clFinish(work.queue), CL_SUCCESS);
  }
}

TEST_F(KernelPrinting, IsNotCutByALimitOnFileSizes) {
  const Command limited{"bash", "-c", R"(ulimit -f 2000; "$@" | wc -l)", "bash"};
  EXPECT_EQ(run_protected(joined(limited, prints_much())).out, "50000\n");
}

}  // namespace
}  // namespace bulkhead::test
