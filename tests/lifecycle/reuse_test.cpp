// A released context's worker serves the next context, which cannot tell.

#include <atomic>
#include <thread>

#include "support/black_box.h"
#include "support/workload.h"

namespace bulkhead::test {
namespace {

using Reuse = BlackBox;

PROGRAM(churns) {
  for (int round = 0; round < 50; ++round) do_healthy_work();
}

TEST_F(Reuse, ALoopNeedsFewRealContextsAndBuilds) {
  REQUIRE_POCL();
  keep_on({"warm-workers", "kept-programs"});
  use_test_driver({{"TEST_DRIVER_LOG", path("calls")}});
  EXPECT_TRUE(succeeded(run_protected(churns())));
  const std::string calls = read_file(path("calls"));
  EXPECT_GE(count_of("clEnqueueNDRangeKernel", calls), 50U);
  EXPECT_LE(count_of("clCreateContext", calls), 3U);
  EXPECT_LE(count_of("clBuildProgram", calls), 3U);
}

PROGRAM(looks_for_an_earlier_contexts_state) {
  static std::atomic<int> stale_notifications = 0;
  cl_device_id device = cl::first_device();
  {
    const auto notify = [](const char*, const void*, size_t, void*) { ++stale_notifications; };
    Workload earlier(device, cl::Context(cl::create(clCreateContext, nullptr, 1, &device, +notify, nullptr)));
    earlier.step();
    earlier.verify();
  }
  Workload work(device);
  EXPECT_EQ(cl::launch(work.queue, work.mix, Workload::kItems), CL_INVALID_KERNEL_ARGS);
  const cl::Program unbuilt = cl::make_program(work.context, Workload::kSource);
  EXPECT_EQ(cl::info<cl_build_status>(clGetProgramBuildInfo, unbuilt, device, CL_PROGRAM_BUILD_STATUS),
            CL_BUILD_NONE);
  work.step();
  work.verify();
  EXPECT_NE(work.crash(), CL_SUCCESS);
  do_healthy_work();
  EXPECT_EQ(stale_notifications, 0);
}

TEST_F(Reuse, ArgumentsBuildsAndCallbacksDoNotCarryOver) {
  EXPECT_TRUE(succeeded(run_protected(looks_for_an_earlier_contexts_state())));
}

PROGRAM(counts_in_a_program_scope_variable) {
  for (int round = 0; round < 2; ++round) {
    const Workload work;
    const cl::Program program = cl::build(
        work.context, "global uint calls = 0; kernel void count(global uint* out) { *out = ++calls; }",
        "-cl-std=CL2.0");
    EXPECT_EQ(work.result_of(program, "count"), 1U);
    EXPECT_EQ(work.result_of(program, "count"), 2U);
  }
}

TEST_F(Reuse, ProgramScopeVariablesStartAfresh) {
  EXPECT_TRUE(succeeded(run_protected(counts_in_a_program_scope_variable())));
}

PROGRAM(abandons_a_bad_launch) {
  Workload().launch_wild_write();
  for (int round = 0; round < 5; ++round) do_healthy_work();
}

TEST_F(Reuse, AFaultOfAReleasedContextIsNotTheNextOnes) {
  EXPECT_TRUE(succeeded(run_protected(abandons_a_bad_launch(), {"--recover", "off"})));
  if (!on_pocl()) return;
  plan_failure("poison", "kernel:wild_write");
  EXPECT_TRUE(succeeded(run_protected(abandons_a_bad_launch(), {"--recover", "off"})));
}

PROGRAM(alternates_devices) {
  const std::vector<cl_device_id> devices = cl::devices();
  ASSERT_THAT(devices, SizeIs(2));
  for (int round = 0; round < 6; ++round) do_healthy_work(devices[round % 2]);
}

TEST_F(Reuse, AWorkerServesOnlyACompatibleContext) {
  REQUIRE_POCL();
  environment()["POCL_DEVICES"] = "pthread pthread";
  EXPECT_TRUE(succeeded(run_protected(alternates_devices())));
}

PROGRAM(loses_its_idle_workers) {
  do_healthy_work();
  kill_workers();
  do_healthy_work();
}

TEST_F(Reuse, AnIdleWorkerThatDiedIsNotHandedOut) {
  EXPECT_TRUE(succeeded(run_protected(loses_its_idle_workers())));
}

PROGRAM(releases_everything_and_rests) {
  const std::size_t before = descendants().size();
  { const std::vector<Workload> at_once(6); }
  EXPECT_TRUE(eventually([&] { return descendants().size() == before; }, std::chrono::seconds(30)));
  do_healthy_work();
}

TEST_F(Reuse, IdleWorkersEnd) {
  EXPECT_TRUE(succeeded(run_protected(releases_everything_and_rests())));
  EXPECT_THAT(reports(), IsEmpty());
}

PROGRAM(churns_on_four_threads) {
  std::vector<std::jthread> threads(4);
  for (std::jthread& thread : threads) {
    thread = std::jthread([] {
      for (int round = 0; round < 10; ++round) do_healthy_work();
    });
  }
}

TEST_F(Reuse, ThreadsChurnAtOnce) {
  EXPECT_TRUE(succeeded(run_protected(churns_on_four_threads())));
  EXPECT_THAT(reports(), IsEmpty());
}

// Of this process and all below it.
struct Resources {
  Resources() {
    for (const pid_t pid : pids) {
      std::error_code ended;
      descriptors += std::distance(
          std::filesystem::directory_iterator("/proc/" + std::to_string(pid) + "/fd", ended), {});
      threads += std::stol('0' + process_status(pid, "Threads"));
      heap_kib += std::stol('0' + process_status(pid, "RssAnon"));
    }
  }

  std::vector<pid_t> pids = [] {
    std::vector<pid_t> all = descendants();
    all.push_back(getpid());
    return all;
  }();
  long descriptors = 0;
  long threads = 0;
  long heap_kib = 0;
};

PROGRAM(churns_for_long) {
  cl_device_id device = cl::first_device();
  const auto churn = [&](int rounds) {
    for (int round = 0; round < rounds; ++round) do_healthy_work(device);
  };
  churn(3000);  // Fills the quarantine of released handles.
  const Resources before;
  churn(std::stoi(arguments.at(0)));
  const Resources after;
  EXPECT_LE(after.pids.size(), before.pids.size());
  EXPECT_LE(after.descriptors, before.descriptors + 2);
  EXPECT_LE(after.threads, before.threads + 2);
  EXPECT_LE(after.heap_kib, before.heap_kib + 2048);
}

TEST_F(Reuse, ResourcesStayFlat) {
  keep_on({"warm-workers", "kept-programs"});
  if (sanitized()) GTEST_SKIP() << "a sanitizer keeps freed memory";
  const Command program = churns_for_long({variable_or("TEST_ROUNDS", "6000")});
  EXPECT_TRUE(succeeded(run(under_bulkhead(program), std::chrono::minutes(9))));
}

}  // namespace
}  // namespace bulkhead::test
