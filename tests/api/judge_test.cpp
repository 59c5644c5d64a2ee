// A judge that excused too much would let every specification test pass.

#include <gtest/gtest-spi.h>

#include <cstdlib>

#include "api/spec_test.h"

namespace bulkhead::test::api {
namespace {

void expect_never(bool happens) { EXPECT_FALSE(happens); }

// Takes what to do directly, and what to do through Bulkhead.
PROGRAM(acts_a_part) {
  static const std::string part = arguments.at(std::getenv("BULKHEAD_SAVED_ICD_VENDORS") != nullptr ? 1 : 0);
  run_unless_unsupported([] {
    expect_never(part.starts_with("fail"));
    if (part.starts_with("throw")) throw std::runtime_error(part);
    if (part.ends_with("crash")) std::abort();
    needs(!part.ends_with("lack"), "images");
  });
}

std::string verdict_on(const std::string& directly, const std::string& through_bulkhead) {
  ::testing::TestPartResultArray results;
  {
    const ::testing::ScopedFakeTestPartResultReporter reporter(&results);
    expect_no_worse_than_the_driver(acts_a_part({directly, through_bulkhead}));
  }
  return results.size() == 0 ? "passes" : results.GetTestPartResult(0).skipped() ? "is skipped" : "fails";
}

TEST(SpecJudge, ExcusesWhatTheDriverDoesToo) {
  EXPECT_EQ(verdict_on("crash", "pass"), "passes");
  EXPECT_EQ(verdict_on("fail", "fail"), "passes");
  EXPECT_EQ(verdict_on("fail, then crash", "fail"), "passes");
  EXPECT_EQ(verdict_on("lack", "lack"), "is skipped");
  EXPECT_EQ(verdict_on("throw", "throw"), "is skipped");
}

TEST(SpecJudge, ExcusesNothingElse) {
  EXPECT_EQ(verdict_on("pass", "fail"), "fails");
  EXPECT_EQ(verdict_on("pass", "lack"), "fails");
  EXPECT_EQ(verdict_on("crash", "fail"), "fails");
  EXPECT_EQ(verdict_on("crash", "lack"), "fails");
  EXPECT_EQ(verdict_on("crash", "crash"), "fails");
  EXPECT_EQ(verdict_on("lack", "fail, then lack"), "fails");
  EXPECT_EQ(verdict_on("throw", "throw another"), "fails");
}

}  // namespace
}  // namespace bulkhead::test::api
