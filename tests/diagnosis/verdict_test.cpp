#include "cli/diagnosis/verdict.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "capsule/samples.h"
#include "cli/diagnosis/adapt.h"

namespace bulkhead::diagnosis {
namespace {

using report::Defect;
using report::Finding;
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

  capsule::Capsule capsule_{.launch = state::Launch{}};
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
  capsule_.add(state::BufferRecord{.size = 4});
  EXPECT_EQ(verdict_after({kPass, kPass, kPass}), "inconclusive");
  EXPECT_EQ(verdict_after({kCrash, kCrash, kCrash}), "inconclusive");
  capsule_.time_limit = seconds(2);
  EXPECT_EQ(verdict_after({kHang}), "inconclusive");
  evidence_.inspection.finding = Finding{Defect::kRace};
  EXPECT_EQ(verdict_after({kCrash}), "inconclusive");
}

TEST(OclgrindLogs, WhatIsNotUnderstoodCastsDoubt) {
  EXPECT_EQ(parse_oclgrind_log("OCLGRIND FATAL ERROR (a.cpp:1)\nUnsupported instruction: x\n").doubt,
            "Unsupported instruction: x");
  EXPECT_NE(parse_oclgrind_log("Oclgrind: 1000 errors generated - suppressing further errors\n").doubt, "");
}

TEST(SubBuffers, AreSeparatedUnlessTheyOverlap) {
  capsule::Capsule apart{.launch = state::Launch{}};
  const state::Id whole = test::add_buffer(apart, "abcdefgh");
  apart.launch->arguments = {test::memory_argument(test::add_part(apart, whole, 4, 2)),
                             test::memory_argument(test::add_part(apart, whole, 0, 4))};
  capsule::Capsule overlapping = apart;
  overlapping.launch->arguments.push_back(test::memory_argument(test::add_part(overlapping, whole, 5, 2)));

  EXPECT_TRUE(separate_sub_buffers(apart));
  EXPECT_EQ(apart.object(apart.launch->arguments[0].object).contents->bytes(), "ef");
  EXPECT_FALSE(separate_sub_buffers(overlapping));
  EXPECT_EQ(test::contents_of_buffer(overlapping, 1), "efg");
  EXPECT_THAT(overlapping.view_of(overlapping.launch->arguments[2].object),
              ::testing::FieldsAre(overlapping.buffers().at(1), 1, 2));
}

}  // namespace
}  // namespace bulkhead::diagnosis
