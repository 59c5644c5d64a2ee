#include <gtest/gtest.h>

#include "client/recovery/kernel_output.h"

namespace bulkhead::test {
namespace {

// What reaches stdout after `shown`, when finished commands print `replayed` and the others then print
// `rerun`.
std::string output_after_recovery(std::string_view shown, std::string_view replayed, std::string_view rerun) {
  recovery::KernelOutput output;
  EXPECT_EQ(output.take(shown), shown);
  output.begin_replay();
  output.take_replayed(replayed);
  std::string text;
  for (const char letter : rerun) text += output.take({&letter, 1});
  return text + output.end_replay();
}

TEST(KernelOutput, MatchesLinesInAnyOrder) {
  EXPECT_EQ(output_after_recovery("a1\nb1\nb2\n", "b1\n", "b2\nb3\na1\n"), "b3\n");
}

TEST(KernelOutput, CountsEqualLines) {
  EXPECT_EQ(output_after_recovery("x\nx\n", "x\n", "x\nx\nx\n"), "x\nx\n");
}

TEST(KernelOutput, GoesOnInTheMiddleOfALine) {
  EXPECT_EQ(output_after_recovery("1 2 3", "1 ", "2 3 4 5"), " 4 5");
  EXPECT_EQ(output_after_recovery("a\nb", "a", "\nbc\n"), "c\n");
}

TEST(KernelOutput, NeverShowsWhatFinishedCommandsPrintDifferently) {
  EXPECT_EQ(output_after_recovery("took 5\ntook 6", "took 7\ntook 8", "!\n"), "!\n");
}

TEST(KernelOutput, ForgetsWhatASkippedLaunchPrinted) {
  recovery::KernelOutput output;
  output.take("hello\n");
  for (int recovery = 0; recovery < 2; ++recovery) {
    output.begin_replay();
    if (recovery == 0) output.end_replay();
  }
  EXPECT_EQ(output.take("hello\n"), "hello\n");
}

}  // namespace
}  // namespace bulkhead::test
