// --verify on a device that gives wrong results.

#include <CL/cl.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cstddef>
#include <filesystem>
#include <string>
#include <vector>

#include "checks/rig.h"
#include "rig.h"
#include "support/black_box.h"
#include "support/opencl.h"
#include "support/process.h"
#include "support/program.h"
#include "support/sandbox.h"

namespace bulkhead::test {
namespace {

class Repair : public FlippingFixture {};

TEST_F(Repair, WithoutTheFlagAFlipReachesTheProgram) {
  use_test_driver({{"TEST_DRIVER_FLIP_AT", "7"}});
  EXPECT_THAT(run_protected(steps_and_reads({"20", "10"})).out, HasSubstr("wrong after launch 10"));
}

TEST_F(Repair, NamesTheLaunchAndTheElementThoughLaterLaunchesOverwroteIt) {
  use_test_driver({{"TEST_DRIVER_FLIP_AT", "7"}, {"TEST_DRIVER_FLIP_PROCESS", "0"}});
  const Outcome outcome = run_protected(steps_and_reads({"20", "10"}), {"--verify"});
  EXPECT_TRUE(succeeded(outcome));
  ASSERT_THAT(report_kinds(), ElementsAre("mismatch"));
  const Report report = reports().front();
  expect_fields(report, {{"kernel", "step_up"},
                         {"launch", "4"},
                         {"verdict", "device"},
                         {"repaired", "true"},
                         {"difference/argument", "state"},
                         {"difference/type", "uint"},
                         {"difference/count", "1"},
                         {"difference/first/index", std::to_string(flips().at(0).byte / 4)}});
  EXPECT_THAT(report["device"], Not(IsEmpty()));
  EXPECT_THAT(report["stack/1/file"], HasSubstr("rig.cpp"));
  EXPECT_THAT(outcome.err, HasSubstr("verified 20 of 20 launches, and found 1 mismatch\n"));
  EXPECT_TRUE(succeeded(run(bulkhead_command({"replay", report["capsule"]}))));
}

TEST_F(Repair, NamesTheFirstOfSeveralWrongElements) {
  use_test_driver(
      {{"TEST_DRIVER_FLIP_AT", "3"}, {"TEST_DRIVER_FLIP_PROCESS", "0"}, {"TEST_DRIVER_FLIP_BITS", "5"}});
  EXPECT_TRUE(succeeded(run_protected(steps_and_reads({"4", "1"}), {"--verify"})));
  expect_fields(reports().at(0), {{"difference/count", "5"},
                                  {"difference/first/index",
                                   std::to_string(std::ranges::min(flips(), {}, &Flip::byte).byte / 4)}});
}

TEST_F(Repair, AWrongSecondRunLeavesTheProgramAlone) {
  use_test_driver({{"TEST_DRIVER_FLIP_AT", "6"}, {"TEST_DRIVER_FLIP_PROCESS", "1"}});
  EXPECT_TRUE(succeeded(run_protected(steps_and_reads({"20", "10"}), {"--verify"})));
  ASSERT_THAT(reports(), SizeIs(1));
  expect_fields(reports().front(), {{"kernel", "step_down"}, {"launch", "3"}, {"repaired", "false"}});
}

// Every worker flips, also while a vote is under way. `./dev flips` makes 200 such runs.
TEST_F(Repair, RandomFlipsAreCaughtAndRepaired) {
  for (int seed = 1, runs = 0; runs < std::stoi(variable_or("TEST_FLIP_RUNS", "4")); ++seed) {
    std::filesystem::remove(path("reports.jsonl"));
    use_test_driver({{"TEST_DRIVER_FLIP_ONE_IN", "40"},
                     {"TEST_DRIVER_FLIP_SEED", std::to_string(seed)},
                     {"TEST_DRIVER_GPU", seed % 2 == 0 ? "1" : ""}});
    const Outcome outcome = run_protected(
        steps_and_reads({"60", std::to_string(std::vector{1, 6, 60}.at(seed % 3))}), {"--verify"});
    ASSERT_TRUE(succeeded(outcome)) << "seed " << seed;
    ASSERT_THAT(outcome.err, HasSubstr("verified 60 of 60 launches")) << "seed " << seed;
    const std::vector<Flip> all = flips();
    const auto own = std::ranges::find(all, 0, &Flip::process);
    if (own == all.end()) continue;
    ++runs;
    // The first worker's first flip is in the program's run, unless an earlier repair has replaced that
    // worker.
    const auto repaired =
        std::ranges::count(reports(), "true", [](const Report& report) { return report["repaired"]; });
    ASSERT_THAT(reports(), Not(IsEmpty())) << "seed " << seed;
    ASSERT_GE(repaired, 1) << "seed " << seed << outcome;
  }
}

TEST_F(Repair, ADeviceThatSpoilsEveryRunIsOutvotedByteByByte) {
  use_test_driver({{"TEST_DRIVER_FLIP_ONE_IN", "1"}});
  const Outcome outcome = run_protected(steps_and_reads({"3", "1"}), {"--verify"});
  EXPECT_TRUE(succeeded(outcome));
  EXPECT_THAT(report_kinds(), ElementsAre("mismatch", "mismatch", "mismatch"));
}

TEST_F(Repair, ADeviceThatKeepsDifferingIsMarkedAndLeft) {
  use_test_driver({{"TEST_DRIVER_GPU", "1"},
                   {"POCL_DEVICES", "pthread pthread"},
                   {"TEST_DRIVER_FLIP_ONE_IN", "10"},
                   {"TEST_DRIVER_FLIP_DEVICE", "0"}});
  const Outcome outcome = run_protected(steps_and_reads({"400", "5"}), {"--verify", "--failover"});
  EXPECT_TRUE(succeeded(outcome));
  EXPECT_THAT(reports(), SizeIs(3));
  EXPECT_THAT(outcome.err, AllOf(HasSubstr("0e00 is marked as failed"), HasSubstr("0e01 takes its place"),
                                 HasSubstr("verified 400 of 400")));
  // The device passes this command's probe.
  EXPECT_THAT(run(bulkhead_command({"devices"})).out, HasSubstr("it gave wrong results in 3 launches"));
}

TEST_F(Repair, FailOnTurnsItOn) {
  use_test_driver({{"TEST_DRIVER_FLIP_AT", "2"}, {"TEST_DRIVER_FLIP_PROCESS", "0"}});
  const Outcome outcome = run_protected(steps_and_reads({"4", "4"}), {"--fail-on", "mismatch"});
  EXPECT_TRUE(exited_with(1, outcome));
  EXPECT_THAT(outcome.out, Not(HasSubstr("wrong after")));
}

// The program sees its results in that way, which is no plain read.
PROGRAM(looks_through) {
  const std::string& way = arguments.at(0);
  const KernelRig rig(kSteps);
  std::vector<cl_uint> host(1 << 17, 1);
  const std::size_t bytes = host.size() * sizeof(cl_uint);
  const cl::Memory state = cl::make_buffer(
      rig.context, bytes, way == "host-pointer" ? CL_MEM_USE_HOST_PTR : CL_MEM_COPY_HOST_PTR, host.data());
  const cl::Memory by = rig.buffer_of(host);
  const cl::Kernel kernel = rig.kernel("step_up", state, by);
  for (int launch = 0; launch < 3; ++launch) cl::launch(rig.queue, kernel, host.size());
  const cl_uint* seen = host.data();
  if (way == "map") seen = cl::map(rig.queue, state, CL_MAP_READ, bytes);
  if (way == "copy") {
    clEnqueueCopyBuffer(rig.queue, state, by, 0, 0, bytes, 0, nullptr, nullptr);
    clEnqueueReadBuffer(rig.queue, by, CL_FALSE, 0, bytes, host.data(), 0, nullptr, nullptr);
  }
  cl::check(clFinish(rig.queue), "waiting");
  EXPECT_EQ(std::count(seen, seen + host.size(), 40), host.size());
}

TEST_F(Repair, ComesBeforeEveryWayOfSeeingResults) {
  for (const char* way : {"host-pointer", "map", "copy"}) {
    use_test_driver({{"TEST_DRIVER_FLIP_AT", "2"}, {"TEST_DRIVER_FLIP_PROCESS", "0"}});
    const Outcome outcome = run_protected(looks_through({way}), {"--verify"});
    EXPECT_TRUE(succeeded(outcome)) << way;
    EXPECT_THAT(outcome.err, HasSubstr("verified 3 of 3 launches, and found 1 mismatch")) << way;
  }
}

PROGRAM(launches_and_pauses) {
  const KernelRig rig(kSteps);
  std::vector<cl_uint> values(64, 1);
  const cl::Memory state = rig.buffer_of(values);
  const cl::Memory by = rig.buffer_of(values);
  const cl::Kernel kernel = rig.kernel("step_up", state, by);
  rig.run(kernel, values.size());
  pause_at("launched");
  rig.run(kernel, values.size());
  cl::check(cl::read(rig.queue, state, values), "reading");
  EXPECT_THAT(values, Each(13U));
}

TEST_F(Repair, ASuspensionSavesTheRightResult) {
  use_test_driver({{"TEST_DRIVER_FLIP_AT", "1"}, {"TEST_DRIVER_FLIP_PROCESS", "0"}});
  Process program = start(under_bulkhead(launches_and_pauses(), {"--verify"}));
  program.await("launched");
  for (const char* command : {"suspend", "resume"})
    EXPECT_TRUE(succeeded(run(bulkhead_command({command, std::to_string(program.pid())}))));
  const Outcome outcome = program.wait();
  EXPECT_TRUE(succeeded(outcome));
  EXPECT_THAT(outcome.err, HasSubstr("verified 2 of 2 launches, and found 1 mismatch"));
}

TEST_F(Repair, GoesOnThroughTheDeathOfEitherWorker) {
  for (const char* times : {"1", "2"}) {
    plan_failure("kill", "kernel:step_up:8", times);
    const Outcome outcome = run_protected(steps_and_reads({"40", "10"}), {"--verify"});
    EXPECT_TRUE(succeeded(outcome));
    EXPECT_THAT(outcome.err, HasSubstr("verified 40 of 40 launches, and found no mismatch"));
  }
}

}  // namespace
}  // namespace bulkhead::test
