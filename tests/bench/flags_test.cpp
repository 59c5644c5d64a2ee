// The flags of `./dev bench`, on a stand-in for the applications' interpreter.

#include <filesystem>

#include "support/black_box.h"

namespace bulkhead::test {
namespace {

using Bench = PoclBlackBox;

TEST_F(Bench, RunsAnApplicationOnBothSidesAsItsFlagsSay) {
  const Path python =
      write_file(path("python"),
                 "#!/bin/sh\necho \"$* ${BULKHEAD_TIMEOUT-direct}\" >>\"$0.log\"; printf '\\nseconds 1\\n'\n"
                 "echo ${BULKHEAD_TIMEOUT:+a context is not protected} >&2\n");
  std::filesystem::permissions(python, std::filesystem::perms::owner_all);
  const Command bench{built("bench/bench"),  "opencv", "--python",    python, "--scale", "0.5", "--runs", "2",
                      "--flag=--timeout=9s", "--json", "results.json"};
  EXPECT_TRUE(succeeded(run(bench)));
  EXPECT_TRUE(succeeded(run(joined(bench, {"--no-warm-up"}))));
  const std::string log = read_file(path("python.log"));
  EXPECT_THAT(log, ::testing::StartsWith("-m conformance.applications.opencv --size "));
  EXPECT_EQ(count_of("--scale 0.500000 direct\n", log), 3U + 2U);
  EXPECT_EQ(count_of("--scale 0.500000 9s\n", log), 3U + 2U);
  const Report results = Report::parse(read_file(path("results.json")));
  EXPECT_EQ(results["figures/0/name"], "opencv/run");
  EXPECT_EQ(results["figures/0/unprotected_runs"], "2");
}

TEST_F(Bench, TimesAToggleAgainstBulkheadWithItOn) {
  environment().erase("BULKHEAD_TOGGLES_OFF");
  const Path python =
      write_file(path("python"),
                 "#!/bin/sh\necho \"$4 ${BULKHEAD_TIMEOUT} ${BULKHEAD_TOGGLES_OFF-none}\" >>\"$0.log\"\n"
                 "printf '\\nseconds %s\\n' ${BULKHEAD_TOGGLES_OFF:+1}2\n");
  std::filesystem::permissions(python, std::filesystem::perms::owner_all);
  EXPECT_TRUE(succeeded(run({built("bench/bench"), "opencv", "--python", python, "--off=spin", "--size=gpu",
                             "--runs=1", "--no-warm-up", "--flag=--timeout=9s", "--json", "results.json"})));
  EXPECT_EQ(read_file(path("python.log")), "gpu 9s none\ngpu 9s spin\n");
  const Report results = Report::parse(read_file(path("results.json")));
  EXPECT_EQ(results["figures/1/name"], "opencv/own-clock");
  EXPECT_EQ(results["figures/1/ratio"], "6.0");
}

}  // namespace
}  // namespace bulkhead::test
