#include "base/settings/table.h"
#include "cli/commands/command.h"
#include "support/black_box.h"

namespace bulkhead::test {
namespace {

class BadInput : public BlackBox {
 protected:
  void expect_refusal(const Command& arguments, int status, const std::string& cause,
                      const std::string& cure) {
    const Outcome outcome = run(bulkhead_command(arguments));
    EXPECT_TRUE(exited_with(status, outcome));
    EXPECT_EQ(outcome.out, "");
    EXPECT_THAT(outcome.err, AllOf(testing::StartsWith("bulkhead: "), HasSubstr(cause), HasSubstr(cure)));
    EXPECT_EQ(outcome.err.find('\n'), outcome.err.size() - 1) << outcome.err;
  }
};

TEST_F(BadInput, OnTheCommandLine) {
  expect_refusal({}, 2, "no command", "--help");
  expect_refusal({"frob\x1b"}, 2, "unknown command 'frob\\x1b'", "--help");
  expect_refusal({"run", "--timeuot", "3s", "--", "echo"}, 2, "unknown flag '--timeuot'", "run --help");
  expect_refusal({"run", "--timeout", "30", "--", "echo"}, 2, "--timeout cannot be '30'",
                 "such as 500ms, 30s");
  expect_refusal({"run", "--timeout", "--", "echo"}, 2, "--timeout", "run --help");
  expect_refusal({"run", "--report", "", "--", "echo"}, 2, "--report is empty", "give it a value");
  expect_refusal({"run", "--error-exitcode", "256", "--", "echo"}, 2, "'256'", "from 1 to 255");
  expect_refusal({"run", "--leaks=perhaps", "--", "echo"}, 2, "--leaks", "1 or 0");
  expect_refusal({"run", "--"}, 2, "no program", "-- PROGRAM");
  expect_refusal({"env", "echo"}, 2, "unknown argument 'echo'", "env --help");
  expect_refusal({"cache", "purge"}, 2, "'purge'", "show or clear");
}

std::vector<std::string> flags_with_values(const cli::Command& command) {
  std::vector<std::string> flags;
  for (const cli::Option& option : command.options) {
    if (option.name.starts_with("--") && !option.placeholder.empty()) flags.push_back(option.name);
  }
  for (const std::string& name : command.settings) {
    if (!settings::named(name).type.placeholder.empty()) flags.push_back("--" + name);
  }
  return flags;
}

TEST_F(BadInput, NoFlagOfAnyCommandTakesTheNextFlagForItsValue) {
  expect_refusal({"run", "--report", "--check", "--", "echo"}, 2, "--report needs a value",
                 "--report=--check");
  EXPECT_FALSE(std::filesystem::exists(path("--check")));
  for (const cli::Command& command : cli::all_commands()) {
    for (const std::string& flag : flags_with_values(command))
      expect_refusal({command.name, flag, "--json"}, 2, flag + " needs a value", flag + "=--json");
  }
  expect_refusal({"run", "--trace", "-h"}, 2, "the flag -h follows", "--trace=-h");
  expect_refusal({"cache", "--cache-dir", "--", "clear"}, 2, "needs a value (FOLDER)", "cache --help");
  expect_refusal({"cache", "--cache-dir=", "clear"}, 2, "--cache-dir is empty", "give it a value");
  expect_refusal({"run", "--report=", "--check", "--", "echo"}, 2, "--report is empty", "give it a value");
}

TEST_F(BadInput, ASwitchWhoseValueWouldBeRun) {
  expect_refusal({"run", "--check", "true", "--", "false"}, 2, "'true' would be the program", "--check=true");
  EXPECT_TRUE(succeeded(run(bulkhead_command({"run", "--check", "true"}))));
  EXPECT_EQ(run(bulkhead_command({"run", "--check", "echo", "--", "x"})).out, "-- x\n");
  expect_refusal({"cache", "--json=perhaps"}, 2, "--json cannot be 'perhaps'", "1 or 0");
}

TEST_F(BadInput, AnIcdFileThatIsMissing) {
  for (const Command& command : {Command{"run", "--driver", "./x.icd", "echo"},
                                 {"devices", "--driver", "./x.icd"},
                                 {"doctor", "--driver", "./x.icd"},
                                 {"explain", "--driver", "./x.icd"}})
    expect_refusal(command, 2, "x.icd does not exist", "first line");
}

TEST_F(BadInput, InAVariableUnlessAFlagOverridesIt) {
  environment()["BULKHEAD_TIMEOUT"] = "soon";
  expect_refusal({"run", "echo"}, 2, "BULKHEAD_TIMEOUT cannot be 'soon'", "30s");
  EXPECT_TRUE(succeeded(run(under_bulkhead({"true"}, {"--timeout", "1s"}))));
}

TEST_F(BadInput, AProgramThatCannotRunHasAShellsStatus) {
  write_file(path("text"), "");
  std::filesystem::permissions(write_file(path("script"), "#!/no/such/interpreter\n"),
                               std::filesystem::perms(0755));
  for (const char* const wrapping : {"--restart=0", "--restart=1"}) {
    expect_refusal({"run", wrapping, "no-such-program"}, 127, "'no-such-program'", "PATH");
    expect_refusal({"run", wrapping, "./script"}, 127, "interpreter", "PATH");
    expect_refusal({"run", wrapping, "./text"}, 126, "Permission denied", "executable");
  }
}

TEST_F(BadInput, NoDrivers) {
  use_drivers({});
  expect_refusal({"run", "echo"}, 2, "vendors/ names no OpenCL driver", "--driver");
}

TEST_F(BadInput, AReportFileThatCannotBeWritten) {
  expect_refusal({"run", "--report", "missing/file", "echo"}, 2, "No such file", "give --report");
  expect_refusal({"env", "--report", "."}, 2, "Is a directory", "give --report");
}

TEST_F(BadInput, ASettingThatNeedsTheWrapper) {
  for (const std::string flag : {"--devices", "--slots", "--restart", "--error-exitcode"}) {
    expect_refusal({"env", flag, "1"}, 2, flag + " needs a wrapper", "bulkhead run");
  }
}

}  // namespace
}  // namespace bulkhead::test
