#include "support/black_box.h"

namespace bulkhead::test {
namespace {

class Completion : public BlackBox {
 protected:
  // What bash offers for the last of `words`.
  std::string offers(const Command& words) {
    constexpr const char* kScript =
        R"(source "$0"; COMP_WORDS=(bulkhead "$@"); COMP_CWORD=$#; _bulkhead; echo -n "${COMPREPLY[*]}")";
    return run(joined({"bash", "-c", kScript, built("share/bash-completion/completions/bulkhead")}, words))
        .out;
  }
};

TEST_F(Completion, OffersCommandsFlagsAndValues) {
  EXPECT_EQ(offers({"do"}), "doctor");
  EXPECT_EQ(offers({"run"}), "run");
  EXPECT_EQ(offers({"run", "--timeout", "1s", "--on-f"}), "--on-fault");
  EXPECT_EQ(offers({"run", "--on-fault", ""}), "lose skip retry");
  EXPECT_EQ(offers({"run", "--recover", "=", "al"}), "always");
  EXPECT_EQ(offers({"cache", "c"}), "clear");
  EXPECT_EQ(offers({"devices", "--time"}), "");
  EXPECT_EQ(offers({"help", "st"}), "status");
  EXPECT_EQ(offers({"env", "--device"}), "--device-usm");
  EXPECT_EQ(offers({"run", "--check", "=", "b"}), "bounds");
  EXPECT_EQ(offers({"run", "--check", "=", "bounds", "--capture", "blur", ":", "3", "--on-f"}), "--on-fault");
}

TEST_F(Completion, LeavesTheProgramsWordsToTheProgram) {
  EXPECT_THAT(offers({"run", "--check", "--", "clinf"}), HasSubstr("clinfo"));
  EXPECT_EQ(offers({"run", "--", "clinfo", "--t"}), "");
}

}  // namespace
}  // namespace bulkhead::test
