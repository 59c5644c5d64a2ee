#include "base/report/host_stack.h"

#include <array>
#include <functional>
#include <string>

#include "base/report/frame.h"
#include "base/report/report.h"
#include "support/black_box.h"

bulkhead::report::HostStack stack_of_caller();

namespace bulkhead::test {
namespace {

using report::CallerStack;
using report::HostStack;

std::string this_file_at(int line) { return "host_stack_test.cpp:" + std::to_string(line); }
std::string site(const HostStack& stack) { return report::site_of(stack.frames()); }
HostStack stack_at_depth(int depth) { return depth == 0 ? stack_of_caller() : stack_at_depth(depth - 1); }

TEST(HostStack, StartsOutsideTheLibrary) { EXPECT_EQ(site(stack_of_caller()), this_file_at(__LINE__)); }

TEST(HostStack, ItsSiteIsPastAHeadersWrapper) {
  EXPECT_EQ(site(std::invoke(stack_of_caller)), this_file_at(__LINE__));
}

TEST(HostStack, NamesTheModuleOfCodeWithoutDebugInformation) {
  // This copy takes the executable for its own code, so it finds the C library's start-up code.
  EXPECT_THAT(site(HostStack::capture()), testing::ContainsRegex("libc.*(\\+0x|:)[0-9a-f]+"));
  EXPECT_EQ(site(HostStack()), "");
}

TEST(HostStack, EndsAtMainOrAtTheLimit) {
  EXPECT_EQ(stack_at_depth(0).frames().back().function, "main");
  EXPECT_THAT(stack_at_depth(100).frames(), SizeIs(report::kMostFrames));
}

TEST(HostStack, EqualOnesShareARecord) {
  std::array<HostStack, 2> stacks;
  for (HostStack& stack : stacks) stack = stack_of_caller();
  EXPECT_EQ(stacks[0], stacks[1]);
  EXPECT_NE(stacks[0], stack_of_caller());
}

TEST(HostStack, OneOfTheSameDepthFromAnotherCallerIsNotMistakenForIt) {
  for (int round = 0; round < 3; ++round) {
    const auto outer_line = [](const HostStack& stack) { return stack.frames().at(3).line; };
    EXPECT_EQ(outer_line(stack_at_depth(2)), __LINE__);
    EXPECT_EQ(outer_line(stack_at_depth(2)), __LINE__);
  }
}

TEST(HostStack, TheCallersOutlastsANestedCall) {
  EXPECT_EQ(CallerStack::current(), HostStack());
  const CallerStack outer("clFinish");
  { const CallerStack nested("clFinish"); }
  EXPECT_NE(CallerStack::current(), HostStack());
}

TEST(HostStack, ItsTextIsShortAndItsJsonWhole) {
  report::Report fault{
      .stack = {{.function = "inner", .is_wrapper = true},
                {.function = "blas", .module = "libblas.so", .offset = 0x1a, .is_wrapper = true}}};
  fault.stack.resize(12, {.line = 7, .function = "step", .file = "/a/\x1b.c"});
  const std::string text = report::to_text(fault);
  EXPECT_THAT(text,
              AllOf(HasSubstr("  enqueued:\n    at blas (libblas.so+0x1a)\n    at step (/a/\\x1b.c:7)\n"),
                    testing::EndsWith("    and 3 more frames\n")));
  const Report json = Report::parse(report::to_json(fault));
  EXPECT_EQ(json["stack/0/function"], "inner");
  EXPECT_EQ(json["stack/1/module"] + '+' + json["stack/1/offset"], "libblas.so+26");
  EXPECT_EQ(json["stack/11/line"], "7");
}

TEST(HostStack, EndsAtTheUsersOutermostFrame) {
  const report::Report fault{.stack = {{.line = 9, .function = "call", .file = "glue.py", .is_wrapper = true},
                                       {.line = 3, .function = "test", .file = "mine.py"},
                                       {.line = 5, .function = "invoke", .is_wrapper = true},
                                       {.line = 7, .function = "runner", .is_framework = true},
                                       {.line = 8, .function = "main", .file = "bin/pytest"}}};
  EXPECT_THAT(report::to_text(fault), testing::EndsWith("  enqueued:\n    at test (mine.py:3)\n"));
  EXPECT_EQ(Report::parse(report::to_json(fault))["stack/2/line"], "");
}

}  // namespace
}  // namespace bulkhead::test
