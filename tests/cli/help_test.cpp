#include "base/os/text.h"
#include "base/settings/table.h"
#include "cli/commands/command.h"
#include "support/black_box.h"

namespace bulkhead::test {
namespace {

class Help : public BlackBox {
 protected:
  std::string printed_by(const Command& arguments) {
    const Outcome outcome = run(bulkhead_command(arguments));
    EXPECT_TRUE(succeeded(outcome));
    return outcome.out;
  }
};

TEST_F(Help, ListsEveryCommandAndOptionWithin100Columns) {
  const std::string overview = printed_by({"help"});
  std::string all = overview;
  for (const cli::Command& command : cli::all_commands()) {
    EXPECT_THAT(overview, HasSubstr("  " + command.name + ' '));
    if (command.name == cli::kHelpCommand) continue;
    const std::string help = printed_by({"help", command.name});
    EXPECT_EQ(help, printed_by({command.name, "-h"}));
    for (const cli::Option& option : command.all_options())
      EXPECT_THAT(help, HasSubstr("\n  " + (option.is_positional() ? option.placeholder : option.name)));
    all += help;
  }
  EXPECT_THAT(os::split(all, '\n'), Each(SizeIs(::testing::Le(100))));
}

TEST_F(Help, HasAUsageLineThatCanBeTyped) {
  EXPECT_THAT(printed_by({"--help"}), HasSubstr("Usage: bulkhead COMMAND"));
  EXPECT_THAT(printed_by({"--help", "run"}), HasSubstr("Usage: bulkhead run [FLAGS] -- PROGRAM [ARGS...]\n"));
  EXPECT_THAT(printed_by({"help", "cache", "clear"}),
              HasSubstr("Usage: bulkhead cache [FLAGS] [show|clear]\n"));
  EXPECT_THAT(printed_by({"export", "--help"}), HasSubstr("Usage: bulkhead export CAPSULE FOLDER\n"));
}

TEST_F(Help, PutsTheMostUsedSettingsFirst) {
  const std::string help = printed_by({"help", "run"});
  const std::size_t group = help.find("Most used");
  ASSERT_NE(group, std::string::npos);
  EXPECT_LT(group, help.find("  --recover "));
  const std::string flags = help.substr(group, help.find("\n\n", group) - group);
  for (const char* const flag : {"--timeout ", "--report ", "--on-fault ", "--check", "--devices "})
    EXPECT_THAT(flags, HasSubstr(flag));
}

TEST_F(Help, OfEnvListsNoFlagThatNeedsTheWrapper) {
  const std::string help = printed_by({"env", "--help"});
  for (const std::string& name : settings::names_in({settings::Scope::kWrapper}))
    EXPECT_THAT(help, Not(HasSubstr("\n  --" + name + ' ')));
}

}  // namespace
}  // namespace bulkhead::test
