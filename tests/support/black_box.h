#pragma once

// Everything that a black-box test needs. Such a test runs whole programs, and looks at their output and
// reports.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "support/program.h"
#include "support/sandbox.h"
#include "support/sanitizers.h"
#include "support/workers.h"

// Skips the test unless it runs on PoCL. Use it for tests of PoCL's own behaviour or of the test driver, and
// for storms of faults, which should not be inflicted on a real GPU.
#define REQUIRE_POCL() \
  if (!::bulkhead::test::on_pocl()) GTEST_SKIP() << "runs on PoCL only"

// Skips the test if the test driver poses as another vendor's driver. Use it for tests of behaviour that a
// pose replaces.
#define REQUIRE_NO_POSE() \
  if (!::bulkhead::test::pose().empty()) GTEST_SKIP() << "runs without a pose only"

namespace bulkhead::test {

using ::testing::AllOf;
using ::testing::AnyOf;
using ::testing::Contains;
using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;
using ::testing::SizeIs;

// The fixture for tests of whole programs. It is a Sandbox, so tests call run(), start() and reports()
// directly.
class BlackBox : public ::testing::Test, public Sandbox {
 protected:
  Outcome run_protected(const Command& command, const Command& flags = {}) {
    return run(under_bulkhead(command, flags));
  }

  // Makes the test driver do `failure` at `moment`, in the first `times` processes that get there.
  void plan_failure(const std::string& failure, const std::string& moment, const std::string& times = "") {
    use_test_driver(
        {{"TEST_DRIVER_FAIL", failure}, {"TEST_DRIVER_FAIL_AT", moment}, {"TEST_DRIVER_FAIL_TIMES", times}});
  }
};

// A BlackBox for suites whose tests all need PoCL or the test driver, and are skipped elsewhere.
class PoclBlackBox : public BlackBox {
  void SetUp() override { REQUIRE_POCL(); }
};

inline std::size_t count_of(std::string_view part, std::string_view text) {
  std::size_t count = 0;
  for (auto at = text.find(part); at != std::string_view::npos; at = text.find(part, at + part.size()))
    ++count;
  return count;
}

// Use these with EXPECT_TRUE. A failure then shows the process's output.
inline ::testing::AssertionResult exited_with(int code, const Outcome& outcome) {
  return ::testing::AssertionResult(outcome.exit_code == code) << outcome;
}

inline ::testing::AssertionResult succeeded(const Outcome& outcome) { return exited_with(0, outcome); }

}  // namespace bulkhead::test
