// One report for each cause, with a hint only where the numbers bear it out.

#include <cstring>
#include <numeric>
#include "rig.h"

namespace bulkhead::test {
namespace {

using Causes = ChecksFixture;

constexpr const char* kSharpen =
    R"(kernel void sharpen(global const float* in, global float* out, int columns, int rows) {
  local float patch[10][10];
  const int u = get_local_id(0), v = get_local_id(1), x = get_global_id(0), y = get_global_id(1);
  for (int row = v; row < 10; row += 8)
    for (int column = u; column < 10; column += 8)
      patch[row][column] = in[clamp(y - v + row - 1, 0, rows - 1) * columns + clamp(x - u + column - 1, 0, columns - 1)];
  barrier(CLK_LOCAL_MEM_FENCE);
  if (x >= columns || y >= rows) return;
  float sum = 5 * patch[v + 1][u + 1];
  sum -= patch[v][u + 1];
  sum -= patch[v + 2][u + 1];
  sum -= patch[v + 1][u];
  sum -= patch[v + 1][u + 2];
  out[y * columns + x] = sum;
})";

// A change to the kernel or to its launch on a picture of 45 by 27.
struct Mistake {
  const char* kind;
  const char* hint;  // A part of it; empty if there must be none.
  const char* before = "";
  const char* after = "";
  std::array<std::size_t, 2> global{48, 32};
  std::size_t local = 8;
  std::array<cl_int, 2> sizes{45, 27};
};

const std::map<std::string, Mistake> kMistakes{
    {"NoBarrier", {"race", "", "barrier(CLK_LOCAL_MEM_FENCE);"}},
    {"NoGuard",
     {"bad-access", "`if (get_global_id(0) < columns && get_global_id(1) < rows)`",
      "if (x >= columns || y >= rows) return;"}},
    {"NoGuardOfColumns", {"bad-access", "get_global_id(0) < columns", "x >= columns || "}},
    {"ClampToTheSize", {"bad-access", "about one row past the end", "rows - 1)", "rows)"}},
    {"NarrowPatch", {"race", "its rows have 9 elements", "patch[10][10]", "patch[12][9]"}},
    {"WrongStride", {"race", "rows rows = 27 elements apart", "y * columns + x", "y * rows + x"}},
    {"ShiftedWrite", {"bad-access", "first index past the end", "y * columns + x", "y * columns + x + 1"}},
    {"RoundedDown", {.kind = "uninitialized", .hint = "rounded down", .global = {40, 24}}},
    {"Swapped", {.kind = "uninitialized", .hint = "if columns and rows were swapped", .sizes = {27, 45}}},
    {"SmallGroups",
     {.kind = "uninitialized", .hint = "a local size that the kernel was not written for", .local = 4}},
};

PROGRAM(sharpens) {
  const Mistake& mistake = kMistakes.at(arguments.at(0));
  std::string source = kSharpen;
  source.replace(source.find(mistake.before), std::strlen(mistake.before), mistake.after);
  const KernelRig rig(source);
  std::vector<cl_uint> pixels(45 * 27);
  std::iota(pixels.begin(), pixels.end(), 0x40000000);
  const cl::Memory in = rig.buffer_of(pixels);
  const cl::Memory out = cl::make_buffer(rig.context, pixels.size() * sizeof(float));
  const std::array local{mistake.local, mistake.local};
  clEnqueueNDRangeKernel(rig.queue, rig.kernel("sharpen", in, out, mistake.sizes[0], mistake.sizes[1]), 2,
                         nullptr, mistake.global.data(), local.data(), 0, nullptr, nullptr);
  cl::check(cl::read(rig.queue, out, pixels), "reading");
}

class OneMistake : public ChecksFixture,
                   public ::testing::WithParamInterface<std::pair<const std::string, Mistake>> {};

TEST_P(OneMistake, GetsOneReport) {
  const auto& [name, mistake] = GetParam();
  ASSERT_TRUE(succeeded(run_protected(sharpens({name}), {"--check=all", "--no-capsules"})));
  ASSERT_THAT(report_kinds(), ElementsAre(mistake.kind)) << ::testing::PrintToString(reports());
  const std::string hint = reports()[0]["hint"];
  EXPECT_THAT(hint, HasSubstr(mistake.hint));
  EXPECT_EQ(hint.empty(), *mistake.hint == '\0') << hint;
}

INSTANTIATE_TEST_SUITE_P(, OneMistake, ::testing::ValuesIn(kMistakes),
                         [](const auto& each) { return each.param.first; });

// Each overruns a buffer of 100 with 128 work-items, and `report` is a part of its hint.
const std::vector<KernelCase> kGuardCases{
    {"unguarded", "out[g] = in[g];", "Guard the access with `if (get_global_id(0) < n)`"},
    {"no_local_size", "out[g] = 1;", "The launch has 128 work-items"},
    {"float_of_that_size", "out[g] = limit;", "`if (get_global_id(0) < 100)`"},
    {"neighbour", "if (g < n) out[g] = in[g + 1];", "first index past the end"},
    {"scaled", "if (g < n) out[g] = in[(int)(g * 1.4f)];"},
    {"mirrored", "if (g >= n) out[g - n] = in[227 - g];"},
};

PROGRAM(overruns_in_several_ways) {
  const KernelRig rig(source_of(kGuardCases, "global int* in, global int* out, int n, float limit"));
  const cl::Memory in = rig.zeros(100);
  const cl::Memory out = rig.zeros(100);
  for (const KernelCase& each : kGuardCases) {
    const std::string name = each.name;
    const cl::Kernel kernel = rig.kernel(name, in, out, name == "float_of_that_size" ? 7 : 100, 100.0F);
    name == "no_local_size" ? cl::check(cl::launch(rig.queue, kernel, 128), "launching")
                            : rig.run(kernel, 128, 64);
  }
}

TEST_F(Causes, AGuardIsAdvisedOnlyWhereItWouldHelp) {
  ASSERT_TRUE(succeeded(run_protected(overruns_in_several_ways(), {"--check=bounds", "--no-capsules"})));
  EXPECT_THAT(reports(), SizeIs(kGuardCases.size()));
  for (const KernelCase& each : kGuardCases) {
    const std::string hint = report_on(each.name)["hint"];
    EXPECT_THAT(hint, HasSubstr(each.report)) << each.name;
    EXPECT_EQ(hint.empty(), *each.report == '\0') << each.name << ": " << hint;
  }
}

// One work-group, so that the same work-item is the first at each line.
PROGRAM(reads_one_element_on_two_lines) {
  const KernelRig rig(R"(kernel void k(global int* in, global int* out) {
    int g = get_global_id(0), index = )" +
                      arguments.at(0) + R"(;
    out[g] = in[index];
    out[g] += in[index];
  })");
  rig.run(rig.kernel("k", rig.zeros(), rig.zeros()), 16, 16);
}

TEST_F(Causes, AnElementThatIsMissingAtTheEdgeGetsOneReport) {
  ASSERT_TRUE(succeeded(run_protected(reads_one_element_on_two_lines({"g + 1"}), {"--check=bounds"})));
  EXPECT_THAT(report_kinds(), ElementsAre("bad-access"));
}

TEST_F(Causes, LinesThatAllWorkItemsGetWrongAreReportedApart) {
  ASSERT_TRUE(succeeded(run_protected(reads_one_element_on_two_lines({"16"}), {"--check=bounds"})));
  EXPECT_THAT(report_kinds(), ElementsAre("bad-access", "bad-access"));
}

PROGRAM(rebuilds) {
  KernelRig rig("");
  const cl::Memory out = rig.zeros();
  for (int round = 0; round < 13; ++round) {
    const std::string edit = round == 12 ? "if (g > 99) return;" : "";
    rig.program = cl::build(rig.context, "kernel void k(global int* out) { int g = get_global_id(0); " +
                                             edit + "\nout[g + 1] = 1; }");
    for (int launch = 0; launch < 3; ++launch) rig.run(rig.kernel("k", out));
  }
}

TEST_F(Causes, EachBuildIsReportedUntilOneSourceHasHadTen) {
  ASSERT_TRUE(succeeded(run_protected(rebuilds(), {"--check=bounds", "--no-capsules"})));
  EXPECT_THAT(report_kinds(), AllOf(SizeIs(11), Each("bad-access")));
}

PROGRAM(has_a_token_on_each_line) {
  std::string source =
      "kernel void k(global int* out) { int g = get_global_id(0) ; out [ g + 1 ] = 1 ; out [ 0 ] = 2 ; }";
  std::ranges::replace(source, ' ', '\n');
  const KernelRig rig(source);
  rig.run(rig.kernel("k", rig.zeros()));
}

TEST_F(Causes, AReportShowsWholeStatements) {
  const Outcome outcome = run_protected(has_a_token_on_each_line(), {"--check=bounds", "--no-capsules"});
  EXPECT_THAT(outcome.err, HasSubstr("  at: kernel.cl:12:1: out [ g + 1 ] = 1 ;\n"
                                     "         1 | kernel void k(global int* out) {\n"
                                     "         7 | int g = get_global_id(0) ;\n"
                                     "    >   12 | out [ g + 1 ] = 1 ;\n"
                                     "        21 | out [ 0 ] = 2 ;\n"
                                     "        28 | }\n"));
  expect_fields(reports().at(0), {{"source", "out"}, {"excerpt/2/line", "12"}, {"excerpt/2/marked", "true"}});
}

}  // namespace
}  // namespace bulkhead::test
