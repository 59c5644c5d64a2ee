#include "support/black_box.h"
#include "support/common_programs.h"

namespace bulkhead::test {
namespace {

using UnknownVariables = BlackBox;

constexpr const char* kTimoutWarning =
    "bulkhead: BULKHEAD_TIMOUT is not a setting, so it is ignored; did you mean BULKHEAD_TIMEOUT?\n";

TEST_F(UnknownVariables, GetOneWarningHoweverRunsAreNested) {
  environment()["BULKHEAD_TIMOUT"] = "3s";
  const Outcome outcome = run_protected(under_bulkhead(joined({"env", "BULKHEAD_HOME=/opt"}, healthy())));
  EXPECT_TRUE(succeeded(outcome));
  EXPECT_EQ(count_of(kTimoutWarning, outcome.err), 1U) << outcome;
  // Only the library can see this one.
  EXPECT_EQ(count_of("BULKHEAD_HOME is not a setting, so it is ignored; `bulkhead help run`", outcome.err),
            1U);
}

TEST_F(UnknownVariables, AreNotRepeatedAfterEnv) {
  environment()["BULKHEAD_TIMOUT"] = "3s";
  const Command script{"sh", "-c", R"sh(eval "$("$0" env)" && "$0" run true)sh"};
  EXPECT_EQ(run(joined(script, bulkhead_command({}))).err, kTimoutWarning);
}

TEST_F(UnknownVariables, ExcludeBulkheadsOwnAndEmptyOnes) {
  environment().merge(
      Environment{{"BULKHEAD_TOGGLES_OFF", "all"}, {"BULKHEAD_LLVM", "/opt"}, {"BULKHEAD_TIMOUT", ""}});
  EXPECT_EQ(run_protected(under_bulkhead({"true"}), {"--restart=1", "--report=outer"}).err, "");
}

}  // namespace
}  // namespace bulkhead::test
