// Idle contexts give up their workers, and come back whole.

#include <thread>

#include "support/black_box.h"
#include "support/every_object.h"

namespace bulkhead::test {
namespace {

class Parking : public BlackBox {
 protected:
  // With no journal, only parking can bring a context back.
  Outcome run_in_room_for_two(const Command& command) {
    return run_protected(command, {"--max-live-contexts", "2", "--recover", "off"});
  }
};

void crowd_out_idle_contexts() {
  std::vector<Workload> crowd(3);
  for (Workload& work : crowd) work.verify();
}

PROGRAM(parks_every_kind_of_object) {
  EveryObject objects;
  for (int round = 0; round < 2; ++round) {
    crowd_out_idle_contexts();
    kill_workers();  // Which would lose the context, had it not been parked.
    objects.check();
  }
}

TEST_F(Parking, EveryKindOfObjectComesBackWhole) {
  EXPECT_TRUE(succeeded(run_in_room_for_two(parks_every_kind_of_object())));
}

PROGRAM(leaks_contexts) {
  std::vector<Workload> leaked;
  std::size_t most_workers = 0;
  for (int round = 0; round < std::stoi(arguments.at(0)); ++round) {
    Workload& work = leaked.emplace_back();
    work.step();
    work.verify();
    work.release_all_but_the_buffer();
    most_workers = std::max(most_workers, workers().size());
  }
  EXPECT_LE(most_workers, 12U);
  for (Workload& work : leaked) {
    work.reopen_queue();
    work.verify();
  }
}

TEST_F(Parking, ALeakingLoopRunsOnFewWorkersAndLosesNothing) {
  const Outcome outcome = run_protected(leaks_contexts({"60"}));
  EXPECT_TRUE(succeeded(outcome));
  EXPECT_THAT(report_kinds(), ElementsAre("leak"));
  EXPECT_THAT(outcome.err, AllOf(HasSubstr("released contexts alive"), HasSubstr("--leaks")));
}

TEST_F(Parking, ADeviceThatRunsOutOfContextsMakesRoom) {
  REQUIRE_POCL();
  use_test_driver({{"TEST_DRIVER_MAX_CONTEXTS_TOTAL", "3"}});
  EXPECT_THAT(run(leaks_contexts({"10"})).out, HasSubstr("failed with -6"));
  EXPECT_TRUE(succeeded(run_protected(leaks_contexts({"10"}))));
}

PROGRAM(fills_the_device) {
  constexpr std::size_t kItems = 1 << 18;
  std::vector<Workload> contexts(5);
  std::vector<cl::Memory> large;
  for (const Workload& work : contexts) {
    large.push_back(cl::make_buffer(work.context, kItems * sizeof(cl_uint)));
    cl::check(cl::write(work.queue, large.back(), std::vector<cl_uint>(kItems, large.size())), "writing");
  }
  for (cl_uint i = 0; i < contexts.size(); ++i) {
    std::vector<cl_uint> values(kItems);
    cl::check(cl::read(contexts[i].queue, large[i], values), "reading");
    EXPECT_TRUE(values == std::vector<cl_uint>(kItems, i + 1));
  }
}

TEST_F(Parking, ADeviceThatRunsOutOfMemoryMakesRoom) {
  REQUIRE_POCL();
  use_test_driver({{"TEST_DRIVER_MAX_MEMORY", "2500000"}});
  EXPECT_THAT(run(fills_the_device()).out, HasSubstr("failed with -4"));
  EXPECT_TRUE(succeeded(run_protected(fills_the_device())));
}

PROGRAM(keeps_one_context_in_use) {
  const Workload hot;
  const cl::Sampler marker(
      cl::create(clCreateSampler, hot.context, CL_FALSE, CL_ADDRESS_NONE, CL_FILTER_NEAREST));
  std::vector<Workload> cold;
  for (int round = 0; round < 6; ++round) {
    hot.verify();
    cold.emplace_back().verify();
  }
  hot.verify();
}

TEST_F(Parking, TheContextUsedLongestAgoGoesFirst) {
  REQUIRE_POCL();
  keep_on({"warm-workers", "kept-programs"});
  use_test_driver({{"TEST_DRIVER_LOG", path("calls")}});
  EXPECT_TRUE(succeeded(run_in_room_for_two(keeps_one_context_in_use())));
  EXPECT_EQ(count_of("clCreateSampler", read_file(path("calls"))), 1U);
}

PROGRAM(has_a_command_pending) {
  Workload work;
  const cl::Event gate = cl::make_user_event(work.context);
  work.step({.after = {gate}});
  crowd_out_idle_contexts();
  clSetUserEventStatus(gate, CL_COMPLETE);
  work.verify();
}

TEST_F(Parking, APendingCommandIsNotLost) {
  EXPECT_TRUE(succeeded(run_in_room_for_two(has_a_command_pending())));
}

PROGRAM(holds_state_that_cannot_be_saved) {
  const Workload with_variable;
  const cl::Program counter = cl::build(
      with_variable.context, "global uint total = 40; kernel void add(global uint* out) { *out = ++total; }",
      "-cl-std=CL2.0");
  EXPECT_EQ(with_variable.result_of(counter, "add"), 41U);

  const Workload with_svm;
  void* const shared = clSVMAlloc(with_svm.context, CL_MEM_READ_WRITE, sizeof(cl_uint), 0);
  cl_uint value = 7;
  ASSERT_EQ(clEnqueueSVMMemcpy(with_svm.queue, CL_TRUE, shared, &value, sizeof value, 0, nullptr, nullptr),
            CL_SUCCESS);

  crowd_out_idle_contexts();
  EXPECT_EQ(with_variable.result_of(counter, "add"), 42U);
  const cl::Kernel load = cl::make_kernel(
      cl::build(with_svm.context, "kernel void load(global uint* in, global uint* out) { *out = *in; }"),
      "load");
  ASSERT_EQ(clSetKernelArgSVMPointer(load, 0, shared), CL_SUCCESS);
  EXPECT_EQ(with_svm.result_of(load), 7U);
  clSVMFree(with_svm.context, shared);
}

TEST_F(Parking, APinnedContextKeepsItsWorker) {
  EXPECT_TRUE(succeeded(run_in_room_for_two(holds_state_that_cannot_be_saved())));
}

PROGRAM(juggles_contexts_on_threads) {
  std::vector<std::jthread> threads(3);
  for (std::jthread& thread : threads) {
    thread = std::jthread([] {
      std::vector<Workload> own(2);
      for (int round = 0; round < 12; ++round) {
        own[round % 2].step();
        own[round / 2 % 2].verify();
      }
    });
  }
}

TEST_F(Parking, ThreadsParkEachOthersContexts) {
  EXPECT_TRUE(succeeded(run_in_room_for_two(juggles_contexts_on_threads())));
}

}  // namespace
}  // namespace bulkhead::test
