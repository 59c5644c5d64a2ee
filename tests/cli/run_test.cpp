#include <iostream>

#include "base/report/report.h"
#include "base/settings/settings.h"
#include "support/black_box.h"

namespace bulkhead::test {
namespace {

// Each run takes the next argument: a letter for its report (fault, timeout, leak or -) and its exit status.
PROGRAM(scripted_runs) {
  const std::string runs = read_file("runs");
  write_file("runs", runs + '.');
  const std::string& step = arguments.at(runs.size());
  if (step[0] == 'f') report::publish({.kind = report::Kind::kFault});
  if (step[0] == 't') report::publish({.kind = report::Kind::kTimeout});
  if (step[0] == 'l') report::publish({.kind = report::Kind::kLeak});
  std::cout << std::cin.rdbuf() << std::flush;
  _exit(std::stoi(step.substr(1)));
}

PROGRAM(print_drivers) {
  for (const std::string& driver : settings::real_drivers(settings::current())) std::cout << driver << ';';
}

class RunCommand : public BlackBox {
 protected:
  // The exit status, and how often the program ran.
  std::pair<int, std::size_t> follow(const Command& flags, const Command& script) {
    std::filesystem::remove(path("runs"));
    const int status = run(under_bulkhead(scripted_runs(script), flags)).exit_code;
    return {status, read_file(path("runs")).size()};
  }
};

TEST_F(RunCommand, BecomesTheProgramWhenNoWrapperIsNeeded) {
  Process process = start(under_bulkhead({"sh", "-c", "echo $$"}));
  const pid_t pid = process.pid();
  EXPECT_EQ(process.wait().out, std::to_string(pid) + "\n");
}

TEST_F(RunCommand, PassesOnArgumentsInputAndStatus) {
  for (const char* const wrapping : {"--restart=0", "--restart=1"}) {
    Process process =
        start(bulkhead_command({"run", wrapping, "sh", "-c", "cat; printf '<%s>' \"$@\"; exit 7", "sh",
                                "[a,b]", "", "--", "--help"}));
    process.send("input");
    const Outcome outcome = process.wait();
    EXPECT_TRUE(exited_with(7, outcome));
    EXPECT_EQ(outcome.out + outcome.err, "input<[a,b]><><--><--help>");
  }
}

TEST_F(RunCommand, PrintsItsVersionAndHelp) {
  EXPECT_THAT(run(bulkhead_command({"--version"})).out, testing::MatchesRegex("bulkhead [0-9.]+\n"));
  EXPECT_THAT(run(bulkhead_command({"run", "--help"})).out, HasSubstr("--probe-timeout DURATION"));
}

TEST_F(RunCommand, ErrorExitcodeFollowsAnyReport) {
  EXPECT_EQ(follow({"--error-exitcode", "9"}, {"l0"}).first, 9);
  EXPECT_EQ(follow({"--error-exitcode", "9"}, {"f3"}).first, 9);
  EXPECT_EQ(follow({"--error-exitcode", "9"}, {"-3"}).first, 3);
  EXPECT_TRUE(std::filesystem::is_empty(path("tmp")));
}

TEST_F(RunCommand, RestartsOnlyAFailureThatFollowedAFault) {
  const Command twice{"--restart", "2"};
  EXPECT_THAT(follow(twice, {"f1", "t1", "-0"}), testing::Pair(0, 3));
  EXPECT_THAT(follow(twice, {"f1", "f1", "f4"}), testing::Pair(4, 3));
  EXPECT_THAT(follow(twice, {"f1", "-5"}), testing::Pair(5, 2));
  EXPECT_THAT(follow(twice, {"f0"}), testing::Pair(0, 1));
  EXPECT_THAT(follow(twice, {"l1"}), testing::Pair(1, 1));
  EXPECT_THAT(follow({"--restart", "1", "--error-exitcode", "9"}, {"f1", "-0"}), testing::Pair(9, 2));
}

TEST_F(RunCommand, ARestartReadsItsInputFileFromTheStart) {
  write_file(path("input"), "data;");
  Command command = under_bulkhead(scripted_runs({"f1", "-0"}), {"--restart", "1"});
  command.insert(command.begin(), {"sh", "-c", "\"$@\" <input", "sh"});
  EXPECT_EQ(run(command).out, "data;data;");
}

TEST_F(RunCommand, AnOuterRunSeesTheReportsOfAnInnerOne) {
  const Command inner = under_bulkhead(scripted_runs({"f0"}), {"--report", "inner", "--error-exitcode", "8"});
  EXPECT_TRUE(exited_with(9, run(under_bulkhead(inner, {"--report", "outer", "--error-exitcode", "9"}))));
  EXPECT_THAT(reports("inner"), SizeIs(1));
  EXPECT_THAT(reports("outer"), SizeIs(1));
}

TEST_F(RunCommand, AnInnerRunRepeatsNeitherReportsNorRestarts) {
  run(under_bulkhead(under_bulkhead(scripted_runs({"f1", "f1"})), {"--restart", "1"}));
  EXPECT_THAT(report_kinds(), ElementsAre("fault", "fault"));
}

TEST_F(RunCommand, TheRealDriversSurviveNestingAndAChangeOfFolder) {
  environment()["OCL_ICD_VENDORS"] = "vendors";
  environment()["OCL_ICD_FILENAMES"] = "./libfirst.so";
  Command inner = under_bulkhead(print_drivers());
  inner.insert(inner.begin(), {"env", "--chdir=/"});
  EXPECT_EQ(run(under_bulkhead(inner)).out, path("./libfirst.so;").string() + real_driver() + ";");
}

}  // namespace
}  // namespace bulkhead::test
