#include "cli/diagnosis/verdict.h"

#include <gtest/gtest.h>

#include "cli/diagnosis/adapt.h"

namespace bulkhead::diagnosis {
namespace {

using std::chrono::seconds;

const Trial kPass{Result::kRan, Step::kLaunch, seconds(1)};
const Trial kCrash{Result::kFaulted, Step::kLaunch};
const Trial kOverflow{Result::kOverflowed, Step::kLaunch};
const Trial kHang{Result::kStopped, Step::kLaunch, seconds(10)};

// Starts from the strongest case against a driver.
class Judging : public ::testing::Test {
 protected:
  std::string_view verdict_after(std::vector<Trial> trials) {
    evidence_.original = DeviceTrials{{"A"}, std::move(trials)};
    return name(judge(capsule_, evidence_).verdict);
  }

  capsule::Capsule capsule_{.launch = capsule::Launch{}};
  Evidence evidence_{.inspection = {.clean = {"everything"}}};
};

TEST_F(Judging, OnlyARepeatableFailureBlamesTheDriver) {
  EXPECT_EQ(verdict_after({kCrash, kCrash, kCrash}), "driver-bug");
  EXPECT_EQ(verdict_after({kCrash, kPass, kCrash}), "inconclusive");
  EXPECT_EQ(verdict_after({kCrash}), "inconclusive");
  EXPECT_EQ(verdict_after({Trial{Result::kFaulted}, Trial{Result::kFaulted}}), "inconclusive");
  EXPECT_EQ(verdict_after({kPass, kPass, kPass}), "not-reproducible");
}

TEST_F(Judging, AGapOrASuspicionKeepsTheDriverFromBlame) {
  evidence_.inspection.gaps = {"races"};
  EXPECT_EQ(verdict_after({kCrash, kCrash, kCrash}), "inconclusive");
  EXPECT_EQ(verdict_after({kHang, kHang}), "inconclusive");
  EXPECT_EQ(verdict_after({kOverflow}), "kernel-bug");
  evidence_.inspection.gaps.clear();
  evidence_.inspection.finding = Finding{Defect::kUninitializedBranch};
  EXPECT_EQ(verdict_after({kCrash, kCrash, kCrash}), "inconclusive");
}

TEST_F(Judging, SoDoesAFailureOnAnotherDriver) {
  evidence_.others = {{{"A", "its twin"}, {kCrash}}};
  EXPECT_EQ(verdict_after({kCrash, kCrash, kCrash}), "driver-bug");
  evidence_.others = {{{"B"}, {kCrash}}};
  EXPECT_EQ(verdict_after({kCrash, kCrash, kCrash}), "inconclusive");
}

TEST_F(Judging, AHangIsTheDriversUnlessWorkItemsMayWaitForEachOther) {
  capsule_.time_limit = seconds(2);
  EXPECT_EQ(verdict_after({kHang, kHang}), "driver-bug");
  evidence_.may_wait_for_others = true;
  EXPECT_EQ(verdict_after({kHang, kHang}), "too-slow");
  capsule_.time_limit = seconds(60);
  EXPECT_EQ(verdict_after({kHang, kHang}), "inconclusive");
}

TEST_F(Judging, RunsOnZerosNeitherBlameNorClear) {
  capsule_.launch = capsule::Launch{.buffers = {{.omitted_size = 4}}};
  EXPECT_EQ(verdict_after({kPass, kPass, kPass}), "inconclusive");
  EXPECT_EQ(verdict_after({kCrash, kCrash, kCrash}), "inconclusive");
  capsule_.time_limit = seconds(2);
  EXPECT_EQ(verdict_after({kHang}), "inconclusive");
  evidence_.inspection.finding = Finding{Defect::kRace};
  EXPECT_EQ(verdict_after({kCrash}), "inconclusive");
}

TEST(OclgrindLogs, WhatIsNotUnderstoodCastsDoubt) {
  EXPECT_EQ(
      parse_oclgrind_log("\nUninitialized value written to global memory address 0x10\n\tKernel: k\n").doubt,
      "");
  EXPECT_EQ(parse_oclgrind_log("OCLGRIND FATAL ERROR (a.cpp:1)\nUnsupported instruction: x\n").doubt,
            "Unsupported instruction: x");
  EXPECT_NE(parse_oclgrind_log("Oclgrind: 1000 errors generated - suppressing further errors\n").doubt, "");
}

TEST(SubBuffers, AreSeparatedUnlessTheyOverlap) {
  using capsule::BufferView;
  using capsule::SubBuffer;
  capsule::Launch launch{.arguments = {BufferView{0, SubBuffer{4, 2}}, BufferView{0, SubBuffer{0, 4}}},
                         .buffers = {{.contents = "abcdefgh"}}};
  capsule::Launch overlapping = launch;
  overlapping.arguments.emplace_back(BufferView{0, SubBuffer{5, 2}});

  EXPECT_TRUE(separate_sub_buffers(launch));
  EXPECT_EQ(launch.buffers.at(std::get<BufferView>(launch.arguments[0]).buffer).contents, "ef");
  EXPECT_FALSE(separate_sub_buffers(overlapping));
  EXPECT_EQ(overlapping.buffers.at(1).contents, "efg");
  EXPECT_TRUE(overlapping.arguments[2] == capsule::Argument(BufferView{1, SubBuffer{1, 2}}));
}

}  // namespace
}  // namespace bulkhead::diagnosis
