// No result depends on an optimisation, and each can be switched off.

#include <csignal>
#include <string>

#include "support/black_box.h"
#include "support/common_programs.h"
#include "support/every_object.h"

namespace bulkhead::test {
namespace {

using Toggles = PoclBlackBox;

PROGRAM(uses_everything_across_a_kill) {
  EveryObject objects;
  objects.check();
  signal_workers(SIGKILL);
  objects.check();
}

TEST_F(Toggles, AContextWorksAndRecoversWithAllOff) {
  environment()["BULKHEAD_TOGGLES_OFF"] = "all";
  EXPECT_TRUE(succeeded(run_protected(uses_everything_across_a_kill(), {"--recover=always"})));
  EXPECT_THAT(report_kinds(), ElementsAre("recovered"));
}

PROGRAM(works_in_two_contexts) {
  do_healthy_work();
  do_healthy_work();
}

// The client keeps warm workers, and a worker keeps its programs.
TEST_F(Toggles, ReachTheClientAndTheWorker) {
  use_test_driver({{"TEST_DRIVER_LOG", path("calls")}});
  const auto calls_with = [&](const char* off) {
    std::filesystem::remove(path("calls"));
    environment()["BULKHEAD_TOGGLES_OFF"] = off;
    EXPECT_TRUE(succeeded(run_protected(works_in_two_contexts())));
    return read_file(path("calls"));
  };
  EXPECT_EQ(count_of("clCreateContext", calls_with("all")), 2U);
  const std::string warm = calls_with("all,+warm-workers");
  EXPECT_EQ(count_of("clCreateContext", warm), 1U);
  EXPECT_LT(count_of("clBuildProgram", calls_with("all,+warm-workers,+kept-programs")),
            count_of("clBuildProgram", warm));
}

TEST_F(Toggles, AnUnknownNameIsRefused) {
  environment()["BULKHEAD_TOGGLES_OFF"] = "spin,warp-drive";
  const Outcome outcome = run_protected(healthy());
  EXPECT_NE(outcome.exit_code, 0);
  EXPECT_THAT(outcome.err, AllOf(HasSubstr("has no toggle 'warp-drive'"), HasSubstr(" spare-buffers ")));
}

}  // namespace
}  // namespace bulkhead::test
