// Whatever a program does, what Bulkhead holds for it stays within a limit.

#include <algorithm>

#include "support/black_box.h"
#include "support/workload.h"

namespace bulkhead::test {
namespace {

using Bounds = PoclBlackBox;

long heap_mebibytes() { return std::stol(process_status(getpid(), "RssAnon")) >> 10; }

PROGRAM(builds_large_programs) {
  const Workload work;
  // With more data than the budget, no checkpoint can empty the journal.
  const cl::Memory ballast = cl::make_buffer(work.context, 20 << 20);
  const cl_uint zero = 0;
  clEnqueueFillBuffer(work.queue, ballast, &zero, sizeof zero, 0, 20 << 20, 0, nullptr, nullptr);
  const std::string source = "kernel void k() {} /*" + std::string(1 << 20, 'x') + "*/";
  const long before = heap_mebibytes();
  for (int round = 0; round < 100; ++round) {
    const cl::Program program = cl::build(work.context, source);
    if (arguments.at(0) == "used") cl::make_kernel(program, "k");
    ASSERT_LE(heap_mebibytes() - before, 16 + 12);  // The budget, and the copies in flight.
  }
  if (arguments[0] == "used") return;
  kill_workers();
  work.verify();
}

TEST_F(Bounds, TheJournalCountsProgramsAndForgetsThoseNeverUsed) {
  if (sanitized()) GTEST_SKIP() << "a sanitizer keeps freed memory";
  for (const char* use : {"used", "unused"})
    EXPECT_TRUE(succeeded(run_protected(builds_large_programs({use}), {"--journal-budget", "16MiB"}))) << use;
}

// Its arguments say whether they can be parked, and how many workers it may have.
PROGRAM(goes_round_its_contexts) {
  std::vector<Workload> contexts(12);
  for (const Workload& work : contexts) {
    if (arguments.at(0) == "tied") clSVMFree(work.context, clSVMAlloc(work.context, CL_MEM_READ_WRITE, 4, 0));
  }
  for (int round = 0; round < 4; ++round) {
    for (Workload& work : contexts) {
      work.step();
      work.verify();
    }
  }
  // Those that have been dismissed take a moment to end.
  EXPECT_TRUE(eventually([&] {
    for (const Workload& work : contexts) work.verify();
    return workers().size() <= std::stoul(arguments.at(1));
  }));
}

TEST_F(Bounds, ContextsInUseAreParkedPastHalfAgainTheLimit) {
  EXPECT_TRUE(succeeded(run_protected(goes_round_its_contexts({"free", "5"}), {"--max-live-contexts", "2"})));
}

TEST_F(Bounds, ContextsThatCannotBeParkedShareWorkers) {
  EXPECT_TRUE(succeeded(run_protected(goes_round_its_contexts({"tied", "8"}), {"--max-live-contexts", "2"})));
  EXPECT_THAT(reports(), IsEmpty());
}

PROGRAM(makes_many_pinned_buffers) {
  const Workload work;
  const std::vector<cl_uint> values(16384, 3);
  std::vector<cl::Memory> buffers(10000);
  for (cl::Memory& buffer : buffers) {
    buffer = cl::make_buffer(work.context, values.size() * sizeof(cl_uint), CL_MEM_ALLOC_HOST_PTR);
    ASSERT_EQ(cl::write(work.queue, buffer, values), CL_SUCCESS);
  }
  EXPECT_LT(std::ranges::count(read_file("/proc/self/maps"), '\n'), 9000);
  EXPECT_EQ(*cl::map(work.queue, buffers.back(), CL_MAP_READ, 4), 3U);
}

TEST_F(Bounds, PinnedBuffersAndSpilledDataLeaveTheProgramItsMappings) {
  EXPECT_TRUE(succeeded(run_protected(makes_many_pinned_buffers(), {"--recover", "always"})));
}

PROGRAM(has_launches_refused_late) {
  Workload work;
  work.step();
  work.step();
  EXPECT_NE(clFinish(work.queue), CL_SUCCESS);
  work.try_step();
  EXPECT_EQ(clFinish(work.queue), CL_SUCCESS);
}

TEST_F(Bounds, AQueueGoesOnAfterTheWorkerHasForgottenAFailure) {
  keep_on({"known-shapes"});
  plan_failure("-30", "clEnqueueNDRangeKernel:2");
  EXPECT_TRUE(succeeded(run_protected(has_launches_refused_late())));
}

}  // namespace
}  // namespace bulkhead::test
