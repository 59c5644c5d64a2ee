#include <algorithm>
#include <iostream>
#include <set>
#include <sstream>

#include "api/spec_test.h"

namespace bulkhead::test::api {
namespace {

constexpr std::string_view kLacks = "the device lacks ";
constexpr std::string_view kReachedTheEnd = "reached the end";

struct Unsupported {
  const char* feature;
};

bool says(const Outcome& outcome, std::string_view text) {
  return outcome.out.find(text) != std::string::npos;
}

// The "file:line: Failure" headings of GoogleTest's output. All exceptions share one, so their texts count
// too.
std::set<std::string> failed_checks(const Outcome& outcome) {
  std::set<std::string> places;
  std::istringstream lines(outcome.out);
  for (std::string line, before; std::getline(lines, line); before = line) {
    if (line.ends_with(": Failure") || before == "Failed") places.insert(line);
  }
  return places;
}

// The line that names the feature; empty if it lacks none.
std::string lack_in(const Outcome& outcome) {
  const std::size_t start = outcome.out.find(kLacks);
  return start == std::string::npos ? "" : outcome.out.substr(start, outcome.out.find('\n', start) - start);
}

void configure_pocl(Sandbox& sandbox) {
  sandbox.environment()["POCL_DEVICES"] = "pthread pthread";
  sandbox.environment()["POCL_WORK_GROUP_SPECIALIZATION"] = "0";  // One compilation for all group sizes.
}

}  // namespace

void needs(bool present, const char* feature) {
  if (!present) throw Unsupported{feature};
}

void run_unless_unsupported(void (*body)()) {
  try {
    body();
    if (!::testing::Test::HasFatalFailure()) std::cout << kReachedTheEnd << std::endl;
  } catch (const Unsupported& unsupported) {
    std::cout << kLacks << unsupported.feature << std::endl;
  }
}

void expect_no_worse_than_the_driver(const Command& program) {
  Sandbox sandbox;
  configure_pocl(sandbox);
  const Outcome through = sandbox.run(under_bulkhead(program));
  if (through.exit_code == 0 && says(through, kReachedTheEnd)) {
    EXPECT_THAT(sandbox.reports(), IsEmpty());
    return;
  }

  Sandbox drivers_own;  // Apart, so that only Bulkhead's run is held to the sanitizers' standard of leaks.
  configure_pocl(drivers_own);
  drivers_own.environment()["ASAN_OPTIONS"] += ":detect_leaks=0";
  drivers_own.environment()["TSAN_OPTIONS"] += ":report_bugs=0";
  const Outcome direct = drivers_own.run(program);
  ASSERT_FALSE(says(direct, "looking for an OpenCL device")) << direct;
  // Whatever the driver does, Bulkhead must neither crash nor hang the program.
  ASSERT_THAT(through.exit_code, ::testing::AnyOf(0, 1)) << "through Bulkhead: " << through;
  // A driver that crashes, or lacks a feature, excuses only the checks that it has failed by then.
  ASSERT_TRUE(std::ranges::includes(failed_checks(direct), failed_checks(through)))
      << "through Bulkhead: " << through << "\ndirectly: " << direct;
  if (says(through, kReachedTheEnd)) return;
  if (!lack_in(through).empty() && lack_in(through) == lack_in(direct)) GTEST_SKIP() << lack_in(direct);
  ASSERT_TRUE(through.exit_code == 1 && lack_in(through).empty() && !says(direct, kReachedTheEnd))
      << "through Bulkhead: " << through << "\ndirectly: " << direct;
  GTEST_SKIP() << "the driver itself fails a check that the rest depends on: " << direct;
}

void expect_success_through_bulkhead(const Command& program, std::size_t misuses) {
  Sandbox sandbox;
  configure_pocl(sandbox);
  const Outcome outcome = sandbox.run(under_bulkhead(program));
  ASSERT_TRUE(succeeded(outcome));
  if (says(outcome, kLacks)) GTEST_SKIP() << lack_in(outcome);
  EXPECT_EQ(sandbox.report_kinds(), std::vector<std::string>(misuses, "misuse")) << outcome;
  for (const Report& report : sandbox.reports())
    EXPECT_THAT(report["call"], ::testing::StartsWith("cl")) << report;
}

}  // namespace bulkhead::test::api
