// Released memory serves the next buffer, which cannot tell, and gives way when it is needed.

#include <algorithm>
#include <chrono>
#include <csignal>
#include <cstddef>
#include <future>
#include <string>
#include <thread>
#include <vector>

#include "support/black_box.h"
#include "support/large_state.h"
#include "support/workload.h"

namespace bulkhead::test {
namespace {

using Temporaries = PoclBlackBox;

constexpr std::size_t kTemporaryItems = 1 << 19;
constexpr std::size_t kTemporaryBytes = kTemporaryItems * sizeof(cl_uint);

void use_and_release(const Workload& work) {
  const cl::Memory buffer = cl::make_buffer(work.context, kTemporaryBytes);
  cl::check(cl::write(work.queue, buffer, std::vector<cl_uint>(kTemporaryItems, 7)), "writing");
}

void expect_zeros_after_a_launch(const Workload& work, cl_mem buffer) {
  cl::check(cl::set_arguments(work.mix, buffer, cl_uint{0}), "clSetKernelArg");
  cl::check(cl::launch(work.queue, work.mix, 1), "launching");
  std::vector<cl_uint> values(kTemporaryItems, 1);
  cl::check(cl::read(work.queue, buffer, values), "reading");
  EXPECT_EQ(std::ranges::count(values, 0U), kTemporaryItems);
}

// Takes the driver's log. At any one try, the spare may not be wiped yet, or may have grown old.
PROGRAM(looks_into_a_spare) {
  const Workload work;
  const auto allocations = [&] {
    work.verify();  // The worker has dealt with all earlier calls by then.
    return count_of("clCreateBuffer", read_file(arguments.at(0)));
  };
  EXPECT_TRUE(eventually([&] {
    use_and_release(work);
    const std::size_t before = allocations();
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
    const cl::Memory buffer = cl::make_buffer(work.context, kTemporaryBytes);
    if (allocations() != before) return false;
    expect_zeros_after_a_launch(work, buffer);
    return true;
  }));
}

TEST_F(Temporaries, AReusedBufferIsZeroOnAGpu) {
  keep_on({"spare-buffers"});
  use_test_driver({{"TEST_DRIVER_GPU", "1"}, {"TEST_DRIVER_LOG", path("calls")}});
  EXPECT_TRUE(succeeded(run_protected(looks_into_a_spare({path("calls")}))));
}

// Then makes a buffer that has room only without the spares: in this context, or in another with its own
// worker.
PROGRAM(loops_and_then_needs_room) {
  const Workload work;
  const Workload other;
  for (int round = 0; round < 40; ++round) use_and_release(work);
  const Workload& last = arguments.at(0) == "same" ? work : other;
  const cl::Memory large = cl::make_buffer(last.context, 9'000'000);
  cl::check(cl::write(last.queue, large, {1}), "writing");
}

TEST_F(Temporaries, ALoopNeedsFewAllocationsAndTheyGiveWay) {
  keep_on({"spare-buffers"});
  use_test_driver(
      {{"TEST_DRIVER_GPU", "1"}, {"TEST_DRIVER_MAX_MEMORY", "10000000"}, {"TEST_DRIVER_LOG", path("calls")}});
  for (const char* context : {"same", "other"}) {
    // With no parking to fall back on.
    EXPECT_TRUE(succeeded(run_protected(loops_and_then_needs_room({context}), {"--recover=off"})));
    const std::string calls = read_file(path("calls"));
    EXPECT_LT(count_of("clCreateBuffer", calls), 40U);
    EXPECT_EQ(count_of("clCreateContext", calls), 2U) << "no context was parked to make room";
    std::filesystem::remove(path("calls"));
  }
}

// Stops its worker, so that a call returns only if it needs no answer. Takes the way to end the stop.
PROGRAM(reuses_without_the_worker) {
  const Workload work;
  const cl::Kernel store =
      cl::make_kernel(cl::build(work.context, "kernel void five(global uint* out) { *out = 5; }"), "five");
  const auto new_buffer_with_a_five = [&] {
    cl::Memory buffer = cl::make_buffer(work.context, kTemporaryBytes);
    cl::check(cl::set_arguments(store, buffer), "clSetKernelArg");
    cl::check(cl::launch(work.queue, store, 1), "launching");
    return buffer;
  };
  new_buffer_with_a_five();
  cl::check(clFinish(work.queue), "clFinish");
  // The wipe, or a checkpoint, may be in the way at any one try.
  EXPECT_TRUE(eventually([&] {
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
    signal_workers(SIGSTOP);
    std::future<cl::Memory> made = std::async(std::launch::async, new_buffer_with_a_five);
    const bool needed_no_answer = made.wait_for(std::chrono::seconds(1)) == std::future_status::ready;
    signal_workers(needed_no_answer && arguments.at(0) == "kill" ? SIGKILL : SIGCONT);
    std::vector<cl_uint> values(1);
    cl::check(cl::read(work.queue, made.get(), values), "reading");
    EXPECT_THAT(values, ElementsAre(5));
    return needed_no_answer;
  }));
}

TEST_F(Temporaries, AReusedBufferCostsNoRoundTripAndIsReplayed) {
  keep_on({"spare-buffers", "spare-offers", "known-shapes"});
  use_test_driver({{"TEST_DRIVER_GPU", "1"}});
  EXPECT_TRUE(succeeded(run_protected(reuses_without_the_worker({"continue"}))));
  EXPECT_TRUE(succeeded(run_protected(reuses_without_the_worker({"continue"}), {"--check"})));
  EXPECT_TRUE(succeeded(run_protected(reuses_without_the_worker({"kill"}))));
  EXPECT_THAT(report_kinds(), ElementsAre("recovered"));
}

// Takes the driver's log.
PROGRAM(releases_and_idles) {
  const Workload work;
  use_and_release(work);
  const auto count = [&](const char* call) { return count_of(call, read_file(arguments.at(0))); };
  EXPECT_TRUE(eventually([&] { return count("clEnqueueFillBuffer") == 1; }));
  const std::size_t before = count("clReleaseMemObject");
  EXPECT_TRUE(eventually([&] { return count("clReleaseMemObject") > before; }));
}

TEST_F(Temporaries, AnUnusedSpareIsReleased) {
  keep_on({"spare-buffers"});
  use_test_driver({{"TEST_DRIVER_GPU", "1"}, {"TEST_DRIVER_LOG", path("calls")}});
  EXPECT_TRUE(succeeded(run_protected(releases_and_idles({path("calls")}))));
}

// A replay releases a buffer while the launch that reads it is still to run.
PROGRAM(sums_temporaries_across_a_kill) {
  const Workload work;
  const cl::Kernel add = cl::make_kernel(cl::build(work.context, R"(
    kernel void add(global const uint* in, global uint* sum) { for (int i = 0; i < 1 << 19; ++i) *sum += in[i]; })"),
                                         "add");
  std::vector<cl_uint> sum{0};
  const cl::Memory total = cl::make_buffer(work.context, 4, CL_MEM_COPY_HOST_PTR, sum.data());
  for (int round = 0; round < 8; ++round) {
    const cl::Memory buffer = cl::make_buffer(work.context, kTemporaryBytes);
    cl::check(cl::write(work.queue, buffer, std::vector<cl_uint>(kTemporaryItems, 1)), "writing");
    cl::check(cl::set_arguments(add, buffer, total), "clSetKernelArg");
    cl::check(cl::launch(work.queue, add, 1), "launching");
  }
  cl::check(clFinish(work.queue), "clFinish");
  for (const pid_t worker : workers()) kill(worker, SIGKILL);
  cl::check(cl::read(work.queue, total, sum), "reading");
  EXPECT_EQ(sum[0], 8 * kTemporaryItems);
}

TEST_F(Temporaries, AreNotWipedUnderAReplay) {
  use_test_driver({{"TEST_DRIVER_GPU", "1"}});
  EXPECT_TRUE(succeeded(run_protected(sums_temporaries_across_a_kill(), {"--recover=always"})));
  EXPECT_THAT(reports(), SizeIs(1));
}

PROGRAM(has_room_for_one_temporary_across_a_kill) {
  const Uncheckpointed work;
  for (int round = 0; round < 3; ++round) {
    const cl::Memory buffer = cl::make_buffer(work.context, kTemporaryBytes);
    cl::check(cl::write(work.queue, buffer, {1}), "writing");
  }
  kill_workers();
  work.verify();
}

// A replay makes no spares, and asks for each temporary straight after it has released the last.
TEST_F(Temporaries, AReplayWaitsForADriverThatFreesLate) {
  use_test_driver({{"TEST_DRIVER_GPU", "1"},
                   {"TEST_DRIVER_MAX_MEMORY", std::to_string(kBallastBytes + kTemporaryBytes * 3 / 2)},
                   {"TEST_DRIVER_FREES_LATE", "1"}});
  EXPECT_TRUE(
      succeeded(run_protected(has_room_for_one_temporary_across_a_kill(), without_checkpoints(*this))));
  EXPECT_THAT(report_kinds(), ElementsAre("recovered"));
}

// Takes when it changes workers: "before" or "after" the launch that takes a new buffer for zero, or
// "parked".
PROGRAM(leans_on_zeros_across_workers) {
  const Uncheckpointed work;
  work.verify();
  const cl::Memory buffer = cl::make_buffer(work.context, kTemporaryBytes);
  if (arguments.at(0) == "before") kill_workers();
  if (arguments[0] == "parked") do_healthy_work();
  cl::check(cl::set_arguments(work.mix, buffer, cl_uint{1}), "clSetKernelArg");
  cl::check(cl::launch(work.queue, work.mix, kTemporaryItems), "launching");
  cl::check(clFinish(work.queue), "clFinish");
  if (arguments[0] == "after") kill_workers();
  std::vector<cl_uint> values(kTemporaryItems);
  cl::check(cl::read(work.queue, buffer, values), "reading");
  EXPECT_EQ(std::ranges::count(values, 1U), kTemporaryItems);
}

TEST_F(Temporaries, ANewBufferIsZeroOnAnotherWorkerToo) {
  REQUIRE_NO_POSE();
  environment()["MALLOC_PERTURB_"] = "1";  // So that the driver's own memory is never zero.
  const Command flags = without_checkpoints(*this, {"--max-live-contexts", "1"});
  for (const bool on_gpu : {false, true}) {
    if (on_gpu) use_test_driver({{"TEST_DRIVER_GPU", "1"}});
    for (const char* when : {"before", "after", "parked"}) {
      EXPECT_TRUE(succeeded(run_protected(leans_on_zeros_across_workers({when}), flags)))
          << when << (on_gpu ? " on a GPU" : " on a CPU");
    }
  }
  EXPECT_THAT(report_kinds(), AllOf(SizeIs(4), Each("recovered")));
}

TEST_F(Temporaries, TheZerosOfAReplayDoNotCountAsWritten) {
  EXPECT_TRUE(succeeded(run_protected(leans_on_zeros_across_workers({"before"}), {"--check=init"})));
  EXPECT_THAT(report_kinds(), ElementsAre("recovered", "uninitialized"));
}

}  // namespace
}  // namespace bulkhead::test
