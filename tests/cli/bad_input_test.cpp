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
  expect_refusal({"run", "--timeuot", "3s", "--", "echo"}, 2, "unknown flag '--timeuot'", "mean --timeout?");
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

TEST_F(BadInput, AMistypedCommand) {
  expect_refusal({"stauts"}, 2, "unknown command 'stauts'", "did you mean status?");
  expect_refusal({"help", "rnu"}, 2, "unknown command 'rnu'", "did you mean run?");
  expect_refusal({"version"}, 2, "unknown command", "did you mean --version?");
  expect_refusal({"check", "echo"}, 2, "unknown command", "did you mean `bulkhead run --check`?");
  expect_refusal({"echo", "hello"}, 2, "unknown command", "`bulkhead run -- echo`");
  expect_refusal({"--timeout=3s", "run", "echo"}, 2, "after its command", "`bulkhead run --timeout=3s ...`");
}

TEST_F(BadInput, AMistypedFlagOfAnyCommand) {
  for (const cli::Command& command : cli::all_commands()) {
    if (command.name == cli::kHelpCommand) continue;
    const std::vector<cli::Option> options = command.all_options();
    const std::string flag = options.back().is_positional() ? "--help" : options.back().name;
    expect_refusal({command.name, flag + "x=1"}, 2, "unknown flag '" + flag + "x'", "mean " + flag + '?');
  }
  expect_refusal({"run", "--verbose", "echo"}, 2, "unknown flag '--verbose'", "run --help");
  expect_refusal({"env", "--device", "1"}, 2, "unknown flag '--device'", "env --help");
  expect_refusal({"cache", "--clear"}, 2, "unknown flag", "did you mean clear?");
}

TEST_F(BadInput, AFlagOrAnArgumentInTheWrongPlace) {
  expect_refusal({"explain", "--timeout", "1s"}, 2, "explain does not take --timeout",
                 "for run, env, replay");
  expect_refusal({"explain", "--capsule", "a"}, 2, "CAPSULE needs no flag", "explain [FLAGS] [CAPSULE]");
  expect_refusal({"export", "a"}, 2, "FOLDER is missing", "`bulkhead export CAPSULE FOLDER`");
}

TEST_F(BadInput, AMistypedChoice) {
  expect_refusal({"run", "--check=nan,bound", "echo"}, 2, "'nan,bound'", "did you mean bounds?");
  expect_refusal({"run", "--on-fault", "skp", "echo"}, 2, "'skp'", "did you mean skip?");
  expect_refusal({"run", "--recover", "allways", "echo"}, 2, "'allways'", "did you mean always?");
  expect_refusal({"run", "--on-divergence", "acept", "echo"}, 2, "'acept'", "did you mean accept?");
  expect_refusal({"run", "--fail-on", "leak,falt", "echo"}, 2, "'falt'", "did you mean fault?");
  expect_refusal({"run", "--suppress", write_file(path("rules"), "rase\n"), "echo"}, 2, "'rase'",
                 "mean race?");
  expect_refusal({"cache", "claer"}, 2, "'claer'", "did you mean clear?");
}

TEST_F(BadInput, AnIndexForADevice) {
  for (const char* const command : {"run", "env", "devices", "doctor", "explain", "replay"})
    expect_refusal({command, "--select", "gpu,1"}, 2, "devices have no index", "`bulkhead devices`");
}

TEST_F(BadInput, AFileThatIsNoCapsule) {
  const std::string saved = write_file(path("saved/it.capsule"), "");
  const std::string fault = R"({"format":1,"kind":"fault","capsule":")";
  const std::string leak = "{\"format\":1,\"kind\":\"leak\"}\n";
  write_file(path("faults"), fault + "old\"}\n" + fault + saved + "\"}\n" + leak + "{\"cut");
  write_file(path("moved"), fault + "\\u001bgone\"}\n");
  write_file(path("leaks"), leak);
  write_file(path("fill.cl"), "kernel void fill() {}");
  write_file(path("empty"), "");
  ASSERT_TRUE(succeeded(run_protected({"true"}, {"--trace", "trace"})));

  expect_refusal({"explain", "faults"}, 2, "needs a capsule, but faults is a report file",
                 "explain " + saved);
  expect_refusal({"export", "faults", "out"}, 2, "a report file", "`bulkhead export " + saved + " out`");
  expect_refusal({"explain", "moved"}, 2, "a report file", "\\x1bgone, is not here");
  expect_refusal({"explain", "leaks"}, 2, "a report file", "none of its reports names a capsule");
  expect_refusal({"explain", "trace"}, 2, "is a trace", "Perfetto");
  expect_refusal({"replay", "fill.cl"}, 2, "a kernel's source", "`bulkhead replay --source fill.cl`");
  expect_refusal({"replay", "saved"}, 2, "is a folder", "`bulkhead replay saved/it.capsule`");
  expect_refusal({"explain", "/bin/sh"}, 2, "is a program", "`bulkhead run -- /bin/sh`");
  expect_refusal({"explain", "empty"}, 2, "is empty", ".capsule file");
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

TEST_F(BadInput, ASwitchWithItsValueAfterASpace) {
  expect_refusal({"run", "--check", "bounds", "echo"}, 2, "only after '='", "write --check=bounds");
  expect_refusal({"run", "--check", "bound", "--", "echo"}, 2, "'bound' would be", "write --check=bounds");
  expect_refusal({"run", "--check", "sync", "echo"}, 2, "'sync' would be", "write --check=sync");
  expect_refusal({"run", "--leaks", "0", "echo"}, 2, "'0' would be", "write --leaks=0");
  expect_refusal({"env", "--check", "race,nan"}, 2, "only after '='", "write --check=race,nan");
  expect_refusal({"cache", "--json", "1"}, 2, "only after '='", "write --json=1");
}

TEST_F(BadInput, AProgramMayHaveTheNameOfACheck) {
  std::filesystem::permissions(write_file(path("bounds"), "#!/bin/sh\necho ran $1\n"),
                               std::filesystem::perms(0755));
  environment()["PATH"] = "/usr/bin:/bin";
  expect_refusal({"run", "--check", "--", "bounds"}, 127, "'bounds'", "did you mean ./bounds?");
  environment()["PATH"] += ':' + path(".").string();
  EXPECT_EQ(run(bulkhead_command({"run", "--check", "bounds", "echo"})).out, "ran echo\n");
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
  environment()["BULKHEAD_DEVICES"] = "1";
  expect_refusal({"env"}, 2, "BULKHEAD_DEVICES needs a wrapper", "unset it");
}

}  // namespace
}  // namespace bulkhead::test
