// --verify with a share.

#include <CL/cl.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <regex>
#include <string>

#include "checks/rig.h"
#include "rig.h"
#include "support/black_box.h"
#include "support/opencl.h"
#include "support/process.h"
#include "support/program.h"
#include "support/sandbox.h"

namespace bulkhead::test {
namespace {

class Audit : public VerifyFixture {};

int audited_in(const Outcome& outcome) {
  std::smatch match;
  return std::regex_search(outcome.err, match, std::regex("audited ([0-9]+) of")) ? std::stoi(match[1]) : -1;
}

TEST_F(Audit, TakesItsShare) {
  const Outcome outcome = run_protected(steps_and_reads({"4000", "100"}), {"--verify=10%"});
  EXPECT_TRUE(succeeded(outcome));
  EXPECT_THAT(audited_in(outcome), AllOf(::testing::Ge(300), ::testing::Le(402))) << outcome;
  EXPECT_THAT(outcome.err, HasSubstr("of 4000 launches, and found no mismatch\n"));
}

TEST_F(Audit, ReportsAWrongResultAndRepairsNothing) {
  REQUIRE_POCL();
  use_test_driver({{"TEST_DRIVER_FLIP_ONE_IN", "1"},
                   {"TEST_DRIVER_FLIP_PROCESS", "0"},
                   {"TEST_DRIVER_FLIP_KERNEL", "step_down"}});
  // Each round begins with the kernel that is never wrong, and that is where a checkpoint would come.
  const Outcome outcome = run_protected(steps_and_reads({"100", "2"}), {"--verify=5%"});
  EXPECT_THAT(outcome.out, HasSubstr("wrong after launch 100"));
  ASSERT_THAT(reports(), Not(IsEmpty()));
  for (const Report& report : reports()) {
    expect_fields(
        report,
        {{"kind", "mismatch"}, {"kernel", "step_down"}, {"repaired", "false"}, {"difference/count", "1"}});
    EXPECT_THAT(report["outcome"], HasSubstr("only reports"));
  }
  EXPECT_THAT(reports().front()["site"], Not(IsEmpty()));
}

TEST_F(Audit, SaysThatItHasLookedAtNothing) {
  EXPECT_THAT(run_protected(steps_and_reads({"2", "1"}), {"--verify=0.00001%"}).err,
              HasSubstr("audited 0 of 2 launches"));
}

}  // namespace
}  // namespace bulkhead::test
