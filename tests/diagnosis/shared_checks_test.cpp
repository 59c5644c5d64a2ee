// Under --check, kernels that have long been clean share one check of their guard zones, and nothing is
// missed.

#include <unistd.h>

#include <string>
#include <utility>

#include "diagnosis/check_rig.h"
#include "support/black_box.h"

namespace bulkhead::test {
namespace {

class SharedChecks : public BlackBox {
 protected:
  SharedChecks() { keep_on({"shared-guard-checks"}); }
};

constexpr int kCleanRounds = 100;
constexpr int kPairsPerRound = 10;

// Two kernels take turns on one buffer, and with "queues" among the arguments, each on its own queue.
struct Alternation {
  explicit Alternation(const Command& arguments) : has_two_queues(arguments.at(0) == "queues") {
    for (int round = 0; round < kCleanRounds; ++round) run_round(0, 0);
  }

  // The middle pair writes at these places.
  void run_round(int first_at, int second_at) {
    for (int pair = 0; pair < kPairsPerRound; ++pair) {
      put("put", pair == kPairsPerRound / 2 ? first_at : 0);
      put("also_put", pair == kPairsPerRound / 2 ? second_at : 0);
    }
    cl_event done = last;
    cl::check(clWaitForEvents(1, &done), "waiting");
  }

  void put(const char* kernel, int at) {
    if (has_two_queues) std::swap(rig.queue, other_queue);
    cl_event event = last;
    if (has_two_queues && last)
      cl::check(clEnqueueBarrierWithWaitList(rig.queue, 1, &event, nullptr), "barrier");
    rig.put(kernel, target, at);
    cl::check(clEnqueueMarkerWithWaitList(rig.queue, 0, nullptr, &event), "marker");
    last = cl::Event(event);
  }

  bool has_two_queues;
  Rig rig;
  cl::Queue other_queue = cl::make_queue(rig.context, rig.device);
  cl::Memory target = cl::make_buffer(rig.context, 100);
  cl::Event last;
};

// Takes "queue" or "queues", and then the two places for each further round.
PROGRAM(alternates) {
  Alternation work(arguments);
  for (std::size_t at = 1; at < arguments.size(); at += 2)
    work.run_round(std::stoi(arguments[at]), std::stoi(arguments.at(at + 1)));
  _exit(0);  // The reports must be out by now.
}

TEST_F(SharedChecks, SaveLaunchesUnlessRecoveryIsOff) {
  REQUIRE_POCL();
  use_test_driver({{"TEST_DRIVER_GPU", "1"}, {"TEST_DRIVER_LOG", path("calls")}});
  const auto checks_with = [&](const std::string& recover) {
    std::filesystem::remove(path("calls"));
    EXPECT_TRUE(succeeded(run_protected(alternates({"queues"}), {"--check", "--recover", recover})));
    return count_of("clEnqueueNDRangeKernel", read_file(path("calls"))) -
           std::size_t{2} * kCleanRounds * kPairsPerRound;
  };
  EXPECT_GE(checks_with("off"), 2000U);
  EXPECT_LT(checks_with("auto"), 1600U);
  EXPECT_THAT(reports(), IsEmpty());
}

TEST_F(SharedChecks, OneLateOverflowNamesItsKernelAndLine) {
  for (const char* queues : {"queue", "queues"}) {
    EXPECT_TRUE(succeeded(run_protected(alternates({queues, "0", "103", "0", "0"}), {"--check"})));
    ASSERT_THAT(reports(), SizeIs(1)) << queues;
    const Report report = reports().front();
    EXPECT_EQ(report["kernel"], "also_put") << report;
    EXPECT_EQ(report["argument"], "target");
    EXPECT_EQ(report["bytes_after"], "4");
    EXPECT_NE(report["capsule"], "");
    std::filesystem::remove(path("reports.jsonl"));
  }
}

TEST_F(SharedChecks, TwoGuiltyKernelsAreBothNamedInOneRoundOrInTwo) {
  for (const Command& rounds : {Command{"-2", "103"}, Command{"-2", "0", "0", "103"}}) {
    EXPECT_TRUE(succeeded(run_protected(alternates(joined({"queues"}, rounds)), {"--check"})));
    ASSERT_THAT(reports(), SizeIs(2));
    EXPECT_EQ(reports()[0]["kernel"] + reports()[0]["bytes_before"], "put2");
    EXPECT_EQ(reports()[1]["kernel"] + reports()[1]["bytes_after"], "also_put4");
    std::filesystem::remove(path("reports.jsonl"));
  }
}

// The first queue is still busy with a long launch when the second is given the new buffer.
PROGRAM(gives_a_new_buffer_to_two_queues) {
  constexpr std::size_t kItems = 16 << 20;
  Alternation work({"queues"});
  const cl::Memory large = cl::make_buffer(work.rig.context, kItems * sizeof(cl_uint));
  for (int round = 0; round < 3; ++round) {
    const cl::Memory fresh = cl::make_buffer(work.rig.context, 200 + round);
    work.rig.launch("add", kItems, {}, large);
    work.rig.put("put", fresh, 0);
    std::swap(work.rig.queue, work.other_queue);
    work.rig.put("put", fresh, 1);
    work.rig.finish();
    cl::check(clFinish(work.other_queue), "clFinish");
  }
}

TEST_F(SharedChecks, NoneComesBeforeItsBufferHasItsPattern) {
  EXPECT_TRUE(succeeded(run_protected(gives_a_new_buffer_to_two_queues(), {"--check"})));
  EXPECT_THAT(reports(), IsEmpty());
}

// A context that has SVM cannot be replayed.
PROGRAM(alternates_with_no_replay) {
  Rig rig;
  ASSERT_NE(clSVMAlloc(rig.context, 0, 64, 0), nullptr);
  const cl::Memory target = cl::make_buffer(rig.context, 100);
  for (int round = 0; round < kCleanRounds + 2; ++round) {
    for (int pair = 0; pair < kPairsPerRound; ++pair) {
      rig.put("put", target, 0);
      rig.put("also_put", target, round >= kCleanRounds && pair == 1 ? 100 : 0);
    }
    rig.finish();
  }
}

TEST_F(SharedChecks, WithNoReplayTheKernelIsNamedWhenItOverflowsAgain) {
  EXPECT_TRUE(succeeded(run_protected(alternates_with_no_replay(), {"--check"})));
  ASSERT_THAT(report_kinds(), AllOf(Not(IsEmpty()), Each("overflow")));
  const Report first = reports().front();
  if (reports().size() > 1) {
    EXPECT_EQ(first["candidates/0"] + ' ' + first["candidates/1"], "also_put put") << first;
  }
  EXPECT_EQ(reports().back()["kernel"], "also_put");
}

}  // namespace
}  // namespace bulkhead::test
