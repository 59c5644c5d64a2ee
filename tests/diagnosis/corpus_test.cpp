#include "diagnosis/corpus.h"

namespace bulkhead::test {
namespace {

class Corpus : public Diagnosis, public ::testing::WithParamInterface<Specimen> {
 protected:
  void SetUp() override { REQUIRE_POCL(); }

  capsule::Capsule specimen_capsule() {
    return capsule_of(GetParam().source, GetParam().kernel, GetParam().launch);
  }
};

using BuggyKernel = Corpus;
using CorrectKernel = Corpus;

TEST(CorpusFiles, AreReadWhole) {
  EXPECT_GE(read_corpus("buggy.cl").size(), 30);
  EXPECT_GE(read_corpus("correct.cl").size(), 10);
}

// The driver crashes as well, which must not shift the blame.
TEST_P(BuggyKernel, IsBlamedAtItsLine) {
  use_test_driver({{"TEST_DRIVER_FAIL", "crash"}, {"TEST_DRIVER_FAIL_AT", "kernel:" + GetParam().kernel}});
  const Report verdict = explain(specimen_capsule());
  SCOPED_TRACE(verdict);
  EXPECT_EQ(verdict["verdict"], "kernel-bug");
  EXPECT_THAT(verdict["not_checked/0"], Not(HasSubstr("is not checked")));
  EXPECT_EQ(verdict["kernel"], GetParam().kernel);
  EXPECT_THAT(GetParam().guilty_lines, Contains(verdict["line"]));
  for (const std::string& expectation : GetParam().expectations) {
    const std::size_t sign = expectation.find_first_of("=~");
    const std::string actual = verdict[expectation.substr(0, sign)];
    const std::string expected = expectation.substr(sign + 1);
    EXPECT_TRUE(expectation[sign] == '=' ? actual == expected : actual.find(expected) != std::string::npos)
        << expectation;
  }
  // A hint that is chosen by a launch's numbers must be one that the specimen asks for.
  const auto is_of_hint = [](const std::string& expectation) { return expectation.starts_with("hint"); };
  if (verdict["defect"] == "out-of-bounds" && std::ranges::none_of(GetParam().expectations, is_of_hint)) {
    EXPECT_EQ(verdict["hint"], "");
  }
}

TEST_P(CorrectKernel, IsClearedAndTheDriverBlamed) {
  const std::string& kernel = GetParam().kernel;
  use_both_drivers({{"TEST_DRIVER_FAIL", kernel.size() % 2 == 0 ? "crash" : "poison"},
                    {"TEST_DRIVER_FAIL_AT", "kernel:" + kernel}});
  const Report verdict = explain(specimen_capsule());
  SCOPED_TRACE(verdict);
  EXPECT_EQ(verdict["verdict"], "driver-bug");
  EXPECT_THAT(verdict["not_checked/0"], Not(HasSubstr("is not checked")));
  EXPECT_EQ(verdict["line"], "");
  EXPECT_EQ(verdict["runs/3/result"], "passed");
}

INSTANTIATE_TEST_SUITE_P(, BuggyKernel, ::testing::ValuesIn(read_corpus("buggy.cl")),
                         ::testing::PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(, CorrectKernel, ::testing::ValuesIn(read_corpus("correct.cl")),
                         ::testing::PrintToStringParamName());

}  // namespace
}  // namespace bulkhead::test
