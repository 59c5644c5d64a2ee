#include "support/black_box.h"

namespace bulkhead::test {
namespace {

namespace fs = std::filesystem;

class Env : public BlackBox {
 protected:
  // Runs `script` in a shell that has evaluated the output of `bulkhead env`, which has long ended.
  Outcome after_eval(const Command& env, const std::string& script) {
    const Outcome printed = run(env);
    EXPECT_TRUE(succeeded(printed));
    return run({"sh", "-c", printed.out + script});
  }

  Path copy_installation(const Path& to) {
    for (const char* const part : {"bin", "lib"}) {
      fs::create_directories(path(to));
      fs::copy(built(part), path(to / part), fs::copy_options::recursive);
    }
    return path(to / "bin/bulkhead");
  }
};

TEST_F(Env, AnyTextSurvivesTheShell) {
  const std::string name = "it's $(touch gotcha) \"`x`\" \\ *";
  const Outcome outcome = after_eval(bulkhead_command({"env", "--report", name}), "printenv BULKHEAD_REPORT");
  EXPECT_EQ(outcome.out, path(name).string() + "\n");
  EXPECT_FALSE(fs::exists(path("gotcha")));
}

TEST_F(Env, PlainHasNoQuoting) {
  EXPECT_THAT(run(bulkhead_command({"env", "--plain", "--select", "a b", "--select", "gpu"})).out,
              HasSubstr("\nBULKHEAD_SELECT=a b,gpu\n"));
}

TEST_F(Env, ForParentListsChangesAndMakesAnInbox) {
  const Outcome outcome = run(bulkhead_command({"env", "--for-parent", path("."), "--timeout", "3s"}));
  EXPECT_THAT(outcome.out, HasSubstr(std::string("BULKHEAD_TIMEOUT=3s") + '\0'));
  EXPECT_THAT(outcome.out, HasSubstr("OCL_ICD_VENDORS="));
  EXPECT_TRUE(fs::exists(path("inbox")));
}

TEST_F(Env, HidesTheRealDriversFromEveryLoader) {
  environment()["OCL_ICD_FILENAMES"] = "libreal.so";
  const Outcome outcome = after_eval(
      bulkhead_command({"env"}),
      R"(cat "$OCL_ICD_VENDORS"*; echo "${OCL_ICD_FILENAMES-unset} $BULKHEAD_SAVED_ICD_FILENAMES")");
  EXPECT_THAT(outcome.out, testing::MatchesRegex("/[^\n]*/libbulkhead.so\nunset libreal.so\n"));
}

TEST_F(Env, ACopiedTreeUsesItsOwnLibrary) {
  const Outcome outcome = after_eval({copy_installation("a copy"), "env"}, R"(cat "$OCL_ICD_VENDORS"*)");
  EXPECT_EQ(outcome.out, path("a copy/lib/bulkhead/libbulkhead.so\n").string());
}

TEST_F(Env, ACopiedTreeThatIsReadOnlyNamesItsLibraryThroughTheSearchPath) {
  Command env{copy_installation("copy"), "env"};
  // Without this capability, root too is bound by permissions.
  if (geteuid() == 0) env.insert(env.begin(), {"setpriv", "--bounding-set=-dac_override"});
  environment()["LD_LIBRARY_PATH"] = "/first";
  fs::permissions(path("copy/lib/bulkhead"), fs::perms(0555));
  const Outcome outcome = after_eval(env, R"(cat "$OCL_ICD_VENDORS"*; echo "$LD_LIBRARY_PATH")");
  fs::permissions(path("copy/lib/bulkhead"), fs::perms(0755));
  EXPECT_EQ(outcome.out, "libbulkhead.so\n/first:" + path("copy/lib/bulkhead\n").string());
}

TEST_F(Env, AnExecutableWithoutItsLibrarySaysSo) {
  const Path alone = copy_installation("copy");
  fs::remove_all(path("copy/lib"));
  EXPECT_THAT(run({alone, "env"}).err,
              HasSubstr("libbulkhead.so is missing; install or copy bin/ and lib/ together"));
}

}  // namespace
}  // namespace bulkhead::test
