// --verify-on, with PoCL as the program's device and Oclgrind as the reference.

#include <CL/cl.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <bit>
#include <cstddef>
#include <filesystem>
#include <iostream>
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

class Reference : public FlippingFixture {
 protected:
  Outcome compare(const Command& program, Command flags = {}) {
    flags.insert(flags.end(), {"--verify-on", oclgrind_driver()});
    Outcome outcome = run_protected(program, flags);
    EXPECT_TRUE(succeeded(outcome));
    return outcome;
  }
};

// Only PoCL defines that macro.
constexpr const char* kTwoDrivers = R"(#ifdef POCL_DEVICE_ADDRESS_BITS
#define HERE 1
#else
#define HERE 0
#endif
kernel void drift(global float* x, int round) { x[get_global_id(0)] = as_float(as_int(x[get_global_id(0)]) + 100 * HERE); }
kernel void cancel(global float* x, int round) { x[get_global_id(0)] = get_global_id(0) == 3 ? 1e-7f * HERE : 1; }
kernel void disagree(global float* x, int round) { if (HERE && round >= 12 && get_global_id(0) == 9) x[9] += 1; }
kernel void in_step(global float* x, int round) {
  volatile local float sums[32];
  size_t l = get_local_id(0);
  sums[l] = x[get_global_id(0)];
  barrier(CLK_LOCAL_MEM_FENCE);
  if (l < 31) sums[l] += sums[l + 1];
  if (round == 7) x[get_global_id(0)] = sums[l] + HERE;
}
kernel void crash(global float* x, int round) { if (round == 3 && HERE) x[1L << 40] = 1; }
kernel void count(global int* x, int round) { atomic_add(x, 1 + HERE); }
)";

PROGRAM(launches) {
  const KernelRig rig(kTwoDrivers);
  const cl::Memory x = rig.buffer_of(std::vector<float>(64, 1));
  for (int round = 1; round <= 20; ++round) {
    for (const std::string& kernel : arguments) rig.run(rig.kernel(kernel, x, round), 64, 32);
  }
  std::vector<cl_uint> bits(64);
  cl::check(cl::read(rig.queue, x, bits), "reading");
  std::cout << cl::devices().size() << " device, " << std::bit_cast<float>(bits[9]);
}

TEST_F(Reference, RoundingNeitherAddsUpNorCountsWhereASumCancels) {
  EXPECT_THAT(compare(launches({"drift"})).err,
              HasSubstr("verified 20 of 20 launches, and found no mismatch"));
  EXPECT_THAT(compare(launches({"cancel"})).err, HasSubstr("found no mismatch"));
  compare(launches({"drift"}), {"--verify-ulps", "99"});
  expect_fields(reports().at(0), {{"launch", "1"}, {"difference/ulps", "100"}, {"difference/count", "64"}});
}

TEST_F(Reference, ReportsTheFirstLaunchOnWhichTheDriversDisagree) {
  const Outcome outcome = compare(launches({"disagree"}));
  EXPECT_EQ(outcome.out, "1 device, 10");
  EXPECT_THAT(outcome.err, HasSubstr("found 9 mismatches"));
  ASSERT_THAT(reports(), SizeIs(1));
  const Report report = reports().front();
  expect_fields(report, {{"kind", "mismatch"},
                         {"kernel", "disagree"},
                         {"launch", "12"},
                         {"verdict", "drivers-disagree"},
                         {"reference", "Oclgrind Simulator"},
                         {"difference/first/index", "9"},
                         {"difference/first/value", "2"},
                         {"difference/first/reference_value", "1"},
                         {"arguments/1/value", "12"}});
  EXPECT_THAT(report["stack/1/file"], HasSubstr("reference_test.cpp"));
  environment()["ASAN_OPTIONS"] +=
      ":verify_asan_link_order=0";  // Oclgrind preloads its library into the runner.
  EXPECT_THAT(run(bulkhead_command({"explain", report["capsule"]})).out,
              HasSubstr("at index 9, 2 against 1"));
}

TEST_F(Reference, TheChecksSayWhenABugExplainsTheDifference) {
  const Outcome outcome = compare(launches({"drift", "in_step"}));
  ASSERT_THAT(reports(), SizeIs(1));
  expect_fields(reports().front(),
                {{"kernel", "in_step"}, {"verdict", "kernel-bug"}, {"defect", "race"}, {"line", "14"}});
  EXPECT_THAT(outcome.err, Not(HasSubstr("checked 1 kernel")));
}

TEST_F(Reference, ExplainFindsThatBugEvenWithoutOclgrind) {
  compare(launches({"in_step"}));
  // PoCL needs the linker.
  std::filesystem::create_symlink("/usr/bin/ld", path("ld"));
  environment()["PATH"] = path();
  expect_fields(Report::parse(run(bulkhead_command({"explain", "--json"})).out),
                {{"verdict", "kernel-bug"}, {"defect", "race"}, {"line", "14"}});
}

TEST_F(Reference, AtomicsExcuseADifferenceOnlyIfTheirResultsVary) {
  compare(launches({"count"}));
  ASSERT_THAT(reports(), SizeIs(1));
  expect_fields(reports().front(), {{"kernel", "count"}, {"verdict", "inconclusive"}});
}

TEST_F(Reference, ACrashOfTheReferenceIsADifference) {
  use_drivers({oclgrind_driver()});
  const Outcome outcome = run_protected(launches({"crash", "cancel"}), {"--verify-on", real_driver()});
  EXPECT_TRUE(succeeded(outcome));
  ASSERT_THAT(reports(), SizeIs(1));
  expect_fields(reports().front(), {{"kernel", "crash"}, {"launch", "3"}});
  EXPECT_THAT(outcome.err, AllOf(HasSubstr("crashed with SIGSEGV"), HasSubstr("verified 23 of 40")));
}

PROGRAM(has_a_kernel_for_one_driver) {
  const KernelRig rig(kSteps);
  const cl::Program other = cl::build(rig.context,
                                      "#ifndef POCL_DEVICE_ADDRESS_BITS\n#error\n#endif\n"
                                      "kernel void only_here(global uint* x) { x[get_global_id(0)] += 5; }");
  const cl::Kernel only_here = cl::make_kernel(other, "only_here");
  const cl::Memory x = rig.zeros();
  cl::set_arguments(only_here, x);
  for (int round = 0; round < 3; ++round) {
    rig.run(only_here);
    rig.run(rig.kernel("step_up", x, x));
  }
}

TEST_F(Reference, WhatItCannotRunIsCountedAndTheRestIsCompared) {
  EXPECT_THAT(
      compare(has_a_kernel_for_one_driver()).err,
      HasSubstr(
          "verified 3 of 6 launches, and found no mismatch. 3 not verified: the reference cannot build"));
}

TEST_F(Reference, CanBeADeviceThatSelectHidesAndCanTakeAShare) {
  use_drivers({real_driver(), oclgrind_driver()});
  const Outcome outcome = run_protected(launches({"disagree"}),
                                        {"--select", "pthread", "--verify-on", "oclgrind", "--verify=100%"});
  EXPECT_EQ(outcome.out, "1 device, 10");
  expect_fields(reports().at(0), {{"launch", "12"}, {"reference", "Oclgrind Simulator"}});
}

}  // namespace
}  // namespace bulkhead::test
