// A worker that is killed, or dies with no launch running, is replaced without the program noticing.

#include <atomic>
#include <random>
#include <thread>

#include "support/black_box.h"
#include "support/common_programs.h"
#include "support/every_object.h"

namespace bulkhead::test {
namespace {

class Recovery : public BlackBox {
 protected:
  void expect_recovery(const Command& command, const Command& flags = {}) {
    EXPECT_TRUE(succeeded(run_protected(command, flags)));
    EXPECT_THAT(report_kinds(), AllOf(Not(IsEmpty()), Each("recovered")));
  }
};

TEST_F(Recovery, AKillFromOutsideIsOnlyAReport) {
  Process program = start(under_bulkhead(healthy_until_told()));
  program.await("ready");
  ASSERT_TRUE(all_end(signal_workers(SIGKILL, program.pid())));
  EXPECT_TRUE(succeeded(program.wait()));
  ASSERT_THAT(report_kinds(), ElementsAre("recovered"));
  EXPECT_EQ(reports()[0]["signal"], "SIGKILL");
  EXPECT_EQ(reports()[0]["kernel"], "");
}

PROGRAM(has_every_kind_of_object) {
  EveryObject objects;
  for (int round = 0; round < 3; ++round) {
    kill_workers();
    objects.check();
  }
}

TEST_F(Recovery, EveryKindOfObjectComesBackUnderItsHandle) { expect_recovery(has_every_kind_of_object()); }

PROGRAM(has_events_and_callbacks) {
  static std::atomic<int> callbacks = 0;
  const auto count = [](cl_event, cl_int status, void*) { callbacks += status == CL_COMPLETE ? 1 : 100; };
  const auto notify = [](const char*, const void*, size_t, void*) { callbacks += 1000; };
  cl_device_id device = cl::first_device();
  Workload work(device, cl::Context(cl::create(clCreateContext, nullptr, 1, &device, +notify, nullptr)));
  const cl::Event gate = cl::make_user_event(work.context);
  cl::Event finished;
  cl::Event pending;
  work.step({.done = &finished});
  work.verify();
  work.step({.after = {gate}, .done = &pending});
  for (cl_event event : {finished.get(), pending.get()})
    clSetEventCallback(event, CL_COMPLETE, count, nullptr);
  std::vector<cl_uint> late(Workload::kItems);
  clEnqueueReadBuffer(work.queue, work.buffer, CL_FALSE, 0, Workload::kBytes, late.data(), 0, nullptr,
                      nullptr);

  kill_workers();
  EXPECT_EQ(cl::status_of(finished), CL_COMPLETE);
  EXPECT_GT(cl::status_of(pending), CL_COMPLETE);
  clSetUserEventStatus(gate, CL_COMPLETE);
  EXPECT_EQ(clFinish(work.queue), CL_SUCCESS);
  EXPECT_EQ(late, work.expected);
  EXPECT_TRUE(eventually([] { return callbacks >= 2; }));
  work.verify();
  EXPECT_EQ(callbacks, 2);
}

TEST_F(Recovery, PendingEventsCompleteAndCallbacksFireOnce) { expect_recovery(has_events_and_callbacks()); }

PROGRAM(prints_between_kills) {
  const Workload work;
  const cl::Program program =
      cl::build(work.context, R"(kernel void say(int n, global uint* out) { printf("%d\n", n); *out = n; })");
  const cl::Kernel say = cl::make_kernel(program, "say");
  for (cl_int number = 1; number <= 3; ++number) {
    if (number > 1) kill_workers();
    cl::set_arguments(say, number);
    work.result_of(say);
  }
}

TEST_F(Recovery, KernelOutputIsNotRepeated) {
  EXPECT_EQ(run_protected(prints_between_kills()).out, "1\n2\n3\n");
}

PROGRAM(reuses_its_host_memory) {
  Workload work;
  std::vector<cl_uint> scratch(Workload::kItems, 9);
  work.expected = scratch;
  ASSERT_EQ(cl::write(work.queue, work.buffer, scratch), CL_SUCCESS);
  work.step();
  ASSERT_EQ(cl::read(work.queue, work.buffer, scratch), CL_SUCCESS);
  std::fill(scratch.begin(), scratch.end(), 0xdead);
  kill_workers();
  work.verify();
  EXPECT_THAT(scratch, Each(0xdead));
}

TEST_F(Recovery, ReplayNeitherReadsNorWritesHostMemoryAgain) { expect_recovery(reuses_its_host_memory()); }

PROGRAM(writes_through_pointers) {
  for (const cl_mem_flags flags : {0, CL_MEM_ALLOC_HOST_PTR, CL_MEM_USE_HOST_PTR}) {
    std::vector<cl_uint> host(Workload::kItems);
    Workload work;
    work.buffer = cl::make_buffer(work.context, Workload::kBytes, flags,
                                  flags == CL_MEM_USE_HOST_PTR ? host.data() : nullptr);
    for (const bool kill_while_mapped : {false, true}) {
      cl_uint* const view = cl::map(work.queue, work.buffer, CL_MAP_WRITE, Workload::kBytes);
      for (cl_uint& value : work.expected) value += 1000;
      std::copy(work.expected.begin(), work.expected.end(), view);
      if (kill_while_mapped) {
        kill_workers();
        EXPECT_EQ(
            work.result_of(cl::build(work.context, "kernel void one(global uint* o) { *o = 1; }"), "one"),
            1U);
      }
      ASSERT_EQ(clEnqueueUnmapMemObject(work.queue, work.buffer, view, 0, nullptr, nullptr), CL_SUCCESS);
      work.step();
      ASSERT_EQ(clFinish(work.queue), CL_SUCCESS);
      kill_workers();
      work.verify();
    }
  }
}

TEST_F(Recovery, WritesThroughAMappedPointerSurvive) { expect_recovery(writes_through_pointers()); }

PROGRAM(releases_what_the_journal_needs) {
  Workload work;
  work.expected.assign(Workload::kItems, 3);
  {
    write_file("factor.h", "#define FACTOR 1\n");
    const cl::Memory source =
        cl::make_buffer(work.context, Workload::kBytes, CL_MEM_COPY_HOST_PTR, work.expected.data());
    const cl::Kernel copy = cl::make_kernel(cl::build(work.context, R"(#include "factor.h"
        kernel void copy(global uint* from, global uint* to) { to[get_global_id(0)] = FACTOR * from[get_global_id(0)]; })",
                                                      "-I ."),
                                            "copy");
    const cl::Queue queue = cl::make_queue(work.context, work.device);
    cl::set_arguments(copy, source, work.buffer);
    cl::launch(queue, copy, Workload::kItems);
    ASSERT_EQ(clFinish(queue), CL_SUCCESS);
    write_file("factor.h", "#define FACTOR 2\n");
  }
  kill_workers();
  work.verify();
}

TEST_F(Recovery, ReplayNeedsNeitherReleasedObjectsNorUnchangedHeaders) {
  expect_recovery(releases_what_the_journal_needs());
}

// PoCL's binary holds all that the program's launches have compiled so far.
PROGRAM(asks_for_a_binary_whose_size_it_knows) {
  Workload work;
  std::string binary(cl::info<std::size_t>(clGetProgramInfo, work.program, CL_PROGRAM_BINARY_SIZES), '\0');
  work.step();
  work.verify();
  kill_workers();
  const std::size_t size = binary.size();
  const auto* bytes = reinterpret_cast<const unsigned char*>(binary.data());
  ASSERT_EQ(clGetProgramInfo(work.program, CL_PROGRAM_BINARIES, sizeof bytes, &bytes, nullptr), CL_SUCCESS);
  work.verify();
  const cl::Program loaded(
      cl::create(clCreateProgramWithBinary, work.context, 1, &work.device, &size, &bytes, nullptr));
  EXPECT_EQ(clBuildProgram(loaded, 0, nullptr, nullptr, nullptr, nullptr), CL_SUCCESS);
}

TEST_F(Recovery, ABinaryKeepsTheSizeThatTheProgramWasTold) {
  environment()["POCL_CACHE_DIR"] = path("pocl");
  expect_recovery(asks_for_a_binary_whose_size_it_knows(), {"--no-cache"});
}

PROGRAM(takes_a_few_steps) {
  Workload work;
  for (int round = 0; round < 4; ++round) {
    work.step();
    work.verify();
  }
}

PROGRAM(makes_every_kind_of_object) { EveryObject().check(); }

TEST_F(Recovery, ADriverMayCrashWhileNoLaunchRuns) {
  REQUIRE_POCL();
  for (const char* call : {"clCreateSubBuffer", "clCreateSampler", "clSetKernelArg:2"}) {
    SCOPED_TRACE(call);
    plan_failure("crash", call, "1");
    expect_recovery(makes_every_kind_of_object());
  }
}

TEST_F(Recovery, AKillDuringALaunchMakesItNoSuspect) {
  REQUIRE_POCL();
  plan_failure("kill", "kernel:mix_in:3", "1");
  expect_recovery(takes_a_few_steps());
}

TEST_F(Recovery, AKillDuringReplayIsSurvivedToo) {
  REQUIRE_POCL();
  plan_failure("kill", "kernel:mix_in", "2");
  expect_recovery(takes_a_few_steps());
}

PROGRAM(writes_much_and_never_reads) {
  Workload work;
  const std::vector<cl_uint> filler(1 << 18, 1);
  const cl::Memory sink = cl::make_buffer(work.context, filler.size() * sizeof(cl_uint));
  const long before = std::stol(process_status(getpid(), "RssAnon"));
  for (int round = 0; round < 100; ++round) {
    ASSERT_EQ(cl::write(work.queue, sink, filler), CL_SUCCESS);
    work.step();
  }
  ASSERT_EQ(clFinish(work.queue), CL_SUCCESS);
  if (!sanitized()) {
    EXPECT_LT(std::stol(process_status(getpid(), "RssAnon")) - before, 32 << 10)
        << "KiB, for 100 MiB written";
  }
  kill_workers();
  work.verify();
}

TEST_F(Recovery, AlwaysProtectsWithinASmallBudget) {
  expect_recovery(writes_much_and_never_reads(), {"--recover", "always", "--journal-budget", "4MiB"});
}

TEST_F(Recovery, AKillDuringACheckpointIsSurvivedToo) {
  REQUIRE_POCL();
  plan_failure("kill", "clEnqueueReadBuffer:2", "1");  // The program's own read comes last.
  expect_recovery(writes_much_and_never_reads(), {"--recover", "always", "--journal-budget", "4MiB"});
  EXPECT_THAT(reports(), SizeIs(2));
}

// Checked work on two threads and one context, while a third kills the workers at random moments.
PROGRAM(works_through_a_storm) {
  const int kills = std::stoi(arguments.at(0));
  cl_device_id device = cl::first_device();
  const cl::Context shared = cl::make_context(device);
  std::atomic<int> rounds = 0;
  const auto work_until = [&](const std::stop_token& stop) {
    clRetainContext(shared);
    for (Workload work(device, cl::Context(shared.get())); !stop.stop_requested(); ++rounds) {
      for (int i = 0; i < 10; ++i) work.step();
      work.verify();
      for (cl_uint& value : work.expected) value ^= work.steps;
      cl::check(cl::write(work.queue, work.buffer, work.expected), "writing");
    }
  };
  const std::jthread threads[] = {std::jthread(work_until), std::jthread(work_until)};
  std::minstd_rand random(std::random_device{}());
  for (int killed = 0; killed < kills; ++killed) {
    // Every other kill may land in the recovery from the one before; more in a row would be no progress.
    if (killed % 2 == 0) {
      ASSERT_TRUE(eventually([&, seen = rounds.load()] { return rounds > seen + 4; }));
    }
    std::this_thread::sleep_for(std::chrono::microseconds(random() % 60'000));
    ASSERT_TRUE(eventually([] { return !signal_workers().empty(); }));
  }
}

TEST_F(Recovery, ThreadsGetRightAnswersThroughAStormOfKills) {
  REQUIRE_POCL();
  const std::string kills = variable_or("TEST_KILLS", "20");
  const Command command = under_bulkhead(works_through_a_storm({kills}), {"--recover", "always"});
  EXPECT_TRUE(succeeded(run(command, kDeadline + std::chrono::seconds(std::stoi(kills)))));
  EXPECT_THAT(report_kinds(), Each("recovered"));
  EXPECT_GE(reports().size(), std::stoul(kills) / 3);
}

TEST_F(Recovery, TheDefaultSettingsWeatherAFewKills) { expect_recovery(works_through_a_storm({"6"})); }

}  // namespace
}  // namespace bulkhead::test
