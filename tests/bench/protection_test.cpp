// `./dev bench protection`, on its own workloads and on a stand-in application that ends as a test tells it.

#include <unistd.h>

#include <cstdio>
#include <thread>

#include "support/black_box.h"
#include "support/workload.h"

namespace bulkhead::test {
namespace {

using ::testing::ContainsRegex;

// Arguments: its file of runs so far, how many of them are left alone, the kills that each later one waits
// for, and its ending after those. Waiting makes every kill land, however busy the machine is.
PROGRAM(application) {
  const std::string runs = read_file(arguments[0]);
  const bool disturbed = count_of("\n", runs) > std::stoul(arguments[1]);
  const std::string ending = disturbed ? arguments[3] : "right";
  const auto reports = [] { return count_of("\n", read_file(variable_or("BULKHEAD_REPORT", ""))); };
  Workload work;
  for (int step = 0; step < 10 || (disturbed && reports() < std::stoul(arguments[2])); ++step) {
    work.step();
    work.verify();
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  if (ending == "hang") pause();
  if (ending == "fail") throw std::runtime_error("for no reason");
  // Each side has its own time and memory. Only a direct run keeps the sandbox's report file.
  const bool direct = variable_or("BULKHEAD_REPORT", "").ends_with("reports.jsonl");
  const bool off = variable_or("BULKHEAD_RECOVER", "") == "off";
  const std::vector<char> held(direct || off ? 0 : 64 << 20, 1);
  std::this_thread::sleep_for(std::chrono::milliseconds(200));
  std::printf("result sum %d\nseconds %d\n", ending == "wrong" ? 2 : 1, direct ? 2 : off ? 4 : 5);
}

class Protection : public PoclBlackBox {
 protected:
  Protection() {
    environment()["PYTHONPATH"] = built("..");
    environment()["PYTHONDONTWRITEBYTECODE"] = "1";
  }

  Path script(const std::string& name, const std::string& body) {
    const Path file = write_file(path(name), "#!/bin/sh\n" + body + '\n');
    std::filesystem::permissions(file, std::filesystem::perms::owner_all);
    return file;
  }

  Outcome bench(const Command& arguments) {
    Outcome outcome = run(joined(
        {"python3", "-m", "bench.protection", "--bulkhead", built("bin/bulkhead"), "--workload",
         built("bench/workload"), "--cache", path("cache"), "--json", path("results.json"), "--runs=1"},
        arguments));
    if (const std::string json = read_file(path("results.json")); !json.empty())
      results_ = Report::parse(json);
    return outcome;
  }

  // Measures the stand-in under the name of an application. Its runs' settings and arguments go to "runs".
  Outcome bench_stand_in(int quiet_runs, int kills, const std::string& ending, const Command& arguments) {
    std::string command =
        "echo \"${BULKHEAD_RECOVER:--} ${BULKHEAD_TRACE:+traced} $*\" >>" + path("runs").string() + "\nexec";
    for (const std::string& word :
         application({path("runs"), std::to_string(quiet_runs), std::to_string(kills), ending}))
      command += " '" + word + '\'';
    return bench(
        joined({"opencv", "--preinstalled", "--root=/", "--python", script("python", command)}, arguments));
  }

  // A Bulkhead whose trace shows a context from 10 s to 20 s and `slices`, and which prints `notices`.
  Outcome bench_with_trace(const std::string& slices, const std::string& notices = "") {
    write_file(path("trace"), "{\"traceEvents\":[\n" + slice("call", "clCreateContext", 9, 10) + slices +
                                  slice("call", "clFinish", 19, 20) + "]}\n");
    const Path bulkhead =
        script("bulkhead", "for word; do case $word in --trace=*) cp " + path("trace").string() +
                               " \"${word#*=}\";; esac; done\necho '" + notices +
                               "'; echo result digest 1; echo seconds 1");
    const Path workload = script(
        "workload", "printf 'name any\\ntype cpu\\nmemory 9999999999\\nresult digest 1\\nseconds 1\\n'");
    return bench({"stream", "--kills=0", "--bulkhead", bulkhead, "--workload", workload});
  }

  static std::string slice(const std::string& category, const std::string& name, int from, int to) {
    return R"({"ph":"X","cat":")" + category + R"(","name":")" + name + R"(","ts":)" +
           std::to_string(from * 1'000'000) + R"(,"dur":)" + std::to_string((to - from) * 1'000'000) + "},\n";
  }

  std::string result(const std::string& key) const { return results_[key]; }

 private:
  Report results_;
};

TEST_F(Protection, WorkloadsGiveTheDirectAnswerThroughBulkhead) {
  const Outcome outcome =
      bench({"resident-64M", "stream", "atomics", "--scale=0.005", "--kills=0", "--no-warm-up"});
  EXPECT_TRUE(succeeded(outcome));
  for (const std::string row : {"resident-64M", "stream", "atomics"})
    EXPECT_THAT(outcome.out, ContainsRegex('\n' + row + " +[0-9.]+ s +[0-9.]+ +[0-9.]+ +-?[0-9]+ MiB"));
}

TEST_F(Protection, AWorkloadNoticesAKernelThatComputesWrongly) {
  environment()["POCL_EXTRA_BUILD_FLAGS"] = "-DFACTOR=3u";
  for (const std::string kind : {"resident", "stream", "atomics"}) {
    const Outcome outcome = run({built("bench/workload"), kind, "1", "3"});
    EXPECT_TRUE(exited_with(1, outcome));
    EXPECT_THAT(outcome.err, HasSubstr("failed: wrong answer"));
  }
}

TEST_F(Protection, EachKillHasARunAndTheCostComesFromTheProgramsClock) {
  const Outcome outcome = bench_stand_in(6, 1, "right", {"--kills=2", "--flag=--recover=always"});
  EXPECT_TRUE(succeeded(outcome));
  EXPECT_THAT(outcome.out, ContainsRegex("\nopencv +2.00 s +2.50 +1.25 .* 100.0% .* 2/2 +[0-9.]+ s\n"));
  EXPECT_EQ(result("rows/opencv/tally/runs"), "2");
  EXPECT_NEAR(std::stod(result("rows/opencv/memory_held")), 64 << 20, 24 << 20);
}

TEST_F(Protection, SidesAlternateUntracedAndOneRunTakesAllKills) {
  EXPECT_TRUE(succeeded(bench_stand_in(
      6, 3, "right", {"--runs=2", "--one-run", "--no-warm-up", "--scale=0.5", "--flag=--recover=always"})));
  std::string expected;
  for (const std::string side : {"- ", "always ", "off ", "off ", "always ", "- ", "always traced"})
    expected += side + " -m conformance.applications.opencv --size cpu --scale 0.5\n";
  EXPECT_EQ(read_file(path("runs")), expected);
  EXPECT_EQ(result("rows/opencv/tally/survived"), "3");
}

TEST_F(Protection, ALossIsAReadingAndGivesNoTimeToRecover) {
  const Outcome outcome =
      bench_stand_in(3, 3, "right", {"--one-run", "--no-warm-up", "--flag=--recover=off"});
  EXPECT_TRUE(succeeded(outcome));
  EXPECT_THAT(outcome.out, ContainsRegex("unknown +unknown +0/1 +unknown\n +lost 1: the context is lost"));
  EXPECT_THAT(outcome.out, HasSubstr("2 of 3 kills found no context"));
}

TEST_F(Protection, ARowThatFailsWithNoKillFailsTheRun) {
  const Outcome outcome = bench_stand_in(1, 0, "wrong", {});
  EXPECT_TRUE(exited_with(1, outcome));
  EXPECT_THAT(outcome.out, HasSubstr("FAILED under bulkhead run, with no kill: applications/opencv/sum is"));
}

TEST_F(Protection, StretchesThatOverlapOrPassTheSpanCountOnce) {
  const Outcome outcome =
      bench_with_trace(slice("bulkhead", "unprotected", 12, 14) + slice("bulkhead", "unprotected", 11, 13) +
                           slice("bulkhead", "unprotected", 19, 25) +
                           slice("bulkhead", "checkpoint", 15, 16) + slice("bulkhead", "drain", 16, 19),
                       "a context is not protected");
  EXPECT_THAT(outcome.out, ContainsRegex(" 60.0% +1000.0 ms"));
}

TEST_F(Protection, ANoticeWithNoSliceLeavesTheShareUnknown) {
  EXPECT_THAT(bench_with_trace("", "a context is not protected").out, ContainsRegex("MiB +unknown +0.0 ms"));
}

TEST_F(Protection, ATraceThatIsCutShortGivesNoFigures) {
  EXPECT_THAT(bench_with_trace("", "cannot write the trace").out, ContainsRegex("MiB +unknown +unknown"));
}

TEST_F(Protection, RowsThatDoNotFitAreSkippedWithTheReason) {
  EXPECT_THAT(bench({"resident-8G"}).out, HasSubstr("skipped: it is sized for a GPU"));
  use_test_driver({{"TEST_DRIVER_GPU", "1"}});
  environment()["POCL_MEMORY_LIMIT"] = "1";
  const Outcome outcome = bench({"resident-8G"});
  EXPECT_TRUE(succeeded(outcome));
  EXPECT_THAT(outcome.out, HasSubstr("MiB on the device, which has 1024"));
}

TEST_F(Protection, BadArgumentsAreRefused) {
  for (const std::string bad : {"resident-2G", "--runs=0", "--kills=-1", "--storm=0", "--scale=nan",
                                "--timeout=0", "--workload=missing", "--json=missing/results.json"})
    EXPECT_TRUE(exited_with(2, bench({bad}))) << bad;
}

class Storm : public Protection {
 protected:
  Outcome storm(int kills_in_run, const std::string& ending, const Command& arguments) {
    return bench_stand_in(2, kills_in_run, ending,
                          joined({"--seed=7", "--no-warm-up", "--flag=--recover=always"}, arguments));
  }
};

TEST_F(Storm, CountsKillsAndRuns) {
  const Outcome outcome = storm(2, "right", {"--storm=4", "--one-run", "--kills=2"});
  EXPECT_TRUE(succeeded(outcome));
  EXPECT_THAT(outcome.out,
              AllOf(HasSubstr("--seed 7"), ContainsRegex("total +4 kills in 2 runs; right endings 2,")));
  EXPECT_EQ(result("total/survived"), "4");
  EXPECT_EQ(count_of("traced", read_file(path("runs"))), 1);
}

TEST_F(Storm, FailsOnTooManyLosses) {
  const Outcome outcome = storm(1, "right", {"--storm=2", "--flag=--recover=off"});
  EXPECT_TRUE(exited_with(1, outcome));
  EXPECT_THAT(outcome.out, AllOf(HasSubstr("lost 2: the context is lost"), HasSubstr("under 95%")));
}

TEST_F(Storm, FailsOnAWrongAnswerAndKeepsItsLog) {
  EXPECT_TRUE(exited_with(1, storm(1, "wrong", {"--storm=1"})));
  const std::string problem = result("total/wrong_answers/0");
  EXPECT_THAT(read_file(problem.substr(problem.find("see ") + 4)), HasSubstr("result sum 2"));
}

TEST_F(Storm, AFailureWithNoLossReportedIsAWrongAnswer) {
  EXPECT_TRUE(exited_with(1, storm(1, "fail", {"--storm=1"})));
  EXPECT_THAT(result("total/wrong_answers/0"), HasSubstr("no loss was reported"));
}

TEST_F(Storm, FailsOnAHang) {
  const Outcome outcome = storm(1, "hang", {"--storm=1", "--timeout=8"});
  EXPECT_TRUE(exited_with(1, outcome));
  EXPECT_THAT(outcome.out, HasSubstr("HANG: no end in 8 s"));
}

}  // namespace
}  // namespace bulkhead::test
