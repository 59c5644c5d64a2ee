// Runs random programs directly and through Bulkhead, and compares their traces line by line.
//   TEST_LONG=1    many more seeds, and a kill at every message in place of a sample
//   TEST_SEED=N    starts from another seed

#include <cstdlib>
#include <iostream>
#include <sstream>

#include "differential/steps.h"
#include "support/black_box.h"

namespace bulkhead::test::differential {
namespace {

// SEED LENGTH whole|replayable MISTAKE...
PROGRAM(random_calls) {
  Sequence sequence{std::stoull(arguments.at(0)), std::stoull(arguments.at(1)),
                    arguments.at(2) == "replayable"};
  for (const std::string& index : std::span(arguments).subspan(3))
    sequence.mistakes.push_back(std::stoul(index));
  run_sequence(sequence);
}

PROGRAM(mistakes_from) {
  World world(0);
  make_program(world);
  for (std::size_t index = std::stoul(arguments.at(0)); index < mistake_count(); ++index)
    make_mistake(world, index);
}

std::uint64_t number_from(const char* variable, std::uint64_t otherwise) {
  const char* const text = std::getenv(variable);
  return text != nullptr ? std::stoull(text) : otherwise;
}

std::vector<std::string> lines_of(const std::string& text) {
  std::vector<std::string> lines;
  std::istringstream stream(text);
  for (std::string line; std::getline(stream, line);) lines.push_back(line);
  return lines;
}

std::vector<std::string> mistakes_in(const Outcome& outcome) {
  std::vector<std::string> lines = lines_of(outcome.out);
  std::erase_if(lines, [](const std::string& line) { return !line.starts_with(kMistake); });
  return lines;
}

// Where the driver answers a mistake with another code than the specified one, either will do.
bool gives_specified_code(const std::string& line) {
  return line.starts_with(kMistake) &&
         line.ends_with(" -> " + std::to_string(std::stoi(line.substr(kMistake.size()))));
}

::testing::AssertionResult same_trace(const Outcome& direct, const Outcome& through) {
  const std::vector<std::string> expected = lines_of(direct.out);
  std::vector<std::string> actual = lines_of(through.out);
  actual.resize(std::max(actual.size(), expected.size()), "(nothing)");
  for (std::size_t i = 0; i < expected.size(); ++i) {
    if (actual[i] == expected[i] || gives_specified_code(actual[i])) continue;
    auto failure = ::testing::AssertionFailure() << "line " << i + 1 << " differs. It follows\n";
    for (std::size_t before = i - std::min<std::size_t>(i, 12); before < i; ++before)
      failure << "  " << expected[before] << '\n';
    return failure << "directly: " << expected[i] << "\nthrough Bulkhead: " << actual[i] << '\n'
                   << through.err;
  }
  return ::testing::AssertionResult(through.exit_code == 0) << "it did not exit 0\n" << through.err;
}

class Differential : public BlackBox {
 protected:
  // Otherwise PoCL compiles each kernel again for every size of work-group.
  Differential() { environment()["POCL_WORK_GROUP_SPECIALIZATION"] = "0"; }

  // The driver's line for each mistake; empty for those that crash it.
  std::vector<std::string> drivers_answers_to_mistakes() {
    std::vector<std::string> answers;
    while (answers.size() < mistake_count()) {
      const Outcome outcome = run(mistakes_from({std::to_string(answers.size())}));
      const std::vector<std::string> lines = mistakes_in(outcome);
      answers.insert(answers.end(), lines.begin(), lines.end());
      if (outcome.exit_code == 0) break;
      if (!lines.empty() && outcome.out.ends_with(lines.back() + '\n'))
        answers.pop_back();  // It crashed later.
      answers.emplace_back();
    }
    return answers;
  }

  // Calls `compare` with each of `count` sequences that the driver itself gets through.
  void for_each_sequence(std::uint64_t count, Command options,
                         const std::function<void(const Command& program, const Outcome& direct)>& compare) {
    const std::vector<std::string> answers = drivers_answers_to_mistakes();
    for (std::size_t index = 0; index < answers.size(); ++index) {
      if (!answers[index].empty() && !answers[index].ends_with("-> 0"))
        options.push_back(std::to_string(index));
    }
    std::uint64_t refused = 0;
    for (std::uint64_t seed = number_from("TEST_SEED", 1), left = count; left > 0 && !HasFailure(); ++seed) {
      SCOPED_TRACE("TEST_SEED=" + std::to_string(seed));
      Command arguments{std::to_string(seed)};
      arguments.insert(arguments.end(), options.begin(), options.end());
      const Outcome direct = run(random_calls(arguments));
      if (direct.exit_code == 0) {
        compare(random_calls(arguments), direct);
        --left;
      } else {
        std::cout << "the driver itself fails seed " << seed << " after:\n"
                  << direct.out.substr(direct.out.size() - std::min<std::size_t>(direct.out.size(), 300))
                  << '\n';
        ASSERT_LE(++refused, 2 + count / 4) << direct.err;
      }
    }
  }

  // The end of the shortest run of `program` that differs: its last step is the one to look at.
  std::string shortest_difference(Command program) {
    constexpr std::size_t kLength = 4;  // Its place in the command.
    std::size_t agrees = 0;
    std::size_t differs = std::stoul(program.at(kLength));
    const auto of_length = [&](std::size_t length) {
      program.at(kLength) = std::to_string(length);
      return program;
    };
    while (agrees + 1 < differs) {
      const std::size_t middle = (agrees + differs) / 2;
      (same_trace(run(of_length(middle)), run(under_bulkhead(of_length(middle)))) ? agrees : differs) =
          middle;
    }
    const Outcome direct = run(of_length(differs));
    return "it first differs after " + std::to_string(differs) + " steps" +
           (run(program).out == direct.out ? "" : ", where the driver differs from itself too") + ":\n" +
           direct.out.substr(direct.out.size() - std::min<std::size_t>(direct.out.size(), 3000)) +
           same_trace(direct, run(under_bulkhead(program))).message();
  }

  const bool long_ = number_from("TEST_LONG", 0) != 0;
};

TEST_F(Differential, EveryMistakeGetsTheDriversCodeOrTheSpecifiedOne) {
  const std::vector<std::string> direct = drivers_answers_to_mistakes();
  const Outcome outcome = run(under_bulkhead(mistakes_from({"0"})));
  EXPECT_TRUE(succeeded(outcome));
  const std::vector<std::string> through = mistakes_in(outcome);
  ASSERT_EQ(through.size(), direct.size());
  for (std::size_t i = 0; i < direct.size(); ++i) {
    EXPECT_TRUE(through[i] == direct[i] || gives_specified_code(through[i]))
        << through[i] << "\ndirectly: " << direct[i];
  }
}

TEST_F(Differential, CodesAndBytesAreTheDrivers) {
  for_each_sequence(long_ ? 200 : 4, {"800", "whole"}, [&](const Command& program, const Outcome& direct) {
    EXPECT_TRUE(same_trace(direct, run(under_bulkhead(program)))) << shortest_difference(program);
    EXPECT_TRUE(same_trace(direct, run(under_bulkhead(program, {"--check"})))) << "with --check";
    EXPECT_THAT(report_kinds(), testing::Not(testing::Contains("overflow")));
  });
}

TEST_F(Differential, ParkingChangesNothing) {
  for_each_sequence(
      long_ ? 100 : 2, {"600", "replayable"}, [&](const Command& program, const Outcome& direct) {
        EXPECT_TRUE(same_trace(direct, run(under_bulkhead(program, {"--max-live-contexts", "1", "--trace",
                                                                    path("trace.json")}))));
      });
  EXPECT_THAT(read_file(path("trace.json")), HasSubstr("\"unpark\""));
}

TEST_F(Differential, VerifyingChangesNothingAndRaisesNoAlarm) {
  for_each_sequence(
      long_ ? 60 : 2, {"600", "replayable"}, [&](const Command& program, const Outcome& direct) {
        for (const Command& flags :
             {Command{"--verify"}, Command{"--recover=always", "--verify=50%"},
              Command{"--verify-on", real_driver()}, Command{"--verify", "--max-live-contexts", "1"}}) {
          const Outcome outcome = run(under_bulkhead(program, flags));
          EXPECT_TRUE(same_trace(direct, outcome)) << flags.back();
          EXPECT_THAT(outcome.err, AllOf(testing::ContainsRegex("(verified|audited) [1-9].* no mismatch\n"),
                                         Not(HasSubstr("vary"))))
              << flags.back();
        }
      });
}

// The twin then takes the place of the worker that has recovered.
TEST_F(Differential, AKillWhileVerifyingChangesNothing) {
  REQUIRE_POCL();
  for_each_sequence(
      long_ ? 10 : 1, {"300", "replayable"}, [&](const Command& program, const Outcome& direct) {
        for (const char* call :
             {"clEnqueueNDRangeKernel:3", "clEnqueueNDRangeKernel:12", "clEnqueueReadBuffer:9"}) {
          plan_failure("kill", call, "1");
          const Outcome outcome = run(under_bulkhead(program, {"--verify"}));
          EXPECT_TRUE(same_trace(direct, outcome)) << call;
          EXPECT_THAT(outcome.err, HasSubstr("found no mismatch\n")) << call;
        }
        environment()["TEST_DRIVER_FAIL_AT"] = "";
      });
}

TEST_F(Differential, AKillAtAnyCallChangesNothing) {
  REQUIRE_POCL();
  const Path fired = path("driver/failure-0");
  for_each_sequence(long_ ? 3 : 1, {"120", "replayable"}, [&](const Command& program, const Outcome& direct) {
    // The sample grows geometrically, so it is small whatever the number of calls to the driver.
    for (std::size_t call = 1; !HasFailure(); call += long_ ? 1 : 1 + call / 3) {
      SCOPED_TRACE("killed before call " + std::to_string(call));
      plan_failure("kill", "call:" + std::to_string(call), "1");
      EXPECT_TRUE(same_trace(direct, run(under_bulkhead(program, {"--recover", "always"}))));
      const bool was_killed = exists(fired);
      environment()["TEST_DRIVER_FAIL_AT"] = "";  // For the next direct run.
      if (was_killed) continue;
      EXPECT_GT(call, 50U) << "the worker was not killed";
      std::cout << "the sequence ends before call " << call << '\n';
      break;
    }
  });
}

}  // namespace
}  // namespace bulkhead::test::differential
