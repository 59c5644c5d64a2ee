// Program-scope variables are never reset, and a program that has none is not taken to have them.

#include <cstddef>
#include <cstdlib>

#include "lifecycle/binaries.h"
#include "support/black_box.h"
#include "support/workload.h"

namespace bulkhead::test {
namespace {

using Variables = BlackBox;

// Crowds the others out, under --max-live-contexts 1.
void make_other_contexts() {
  for (const Workload& other : std::vector<Workload>(2)) other.verify();
}

// The arguments are its source, its options, and "source", "binary" or "linked".
cl::Program make_as_told(const Workload& work, const Command& arguments) {
  if (arguments.at(2) == "source") return cl::build(work.context, arguments[0], arguments[1]);
  if (arguments[2] == "binary")
    return cl::from_binary_of(cl::build(cl::make_context(), arguments[0], arguments[1]), work.context,
                              work.device);
  const cl::Program object = cl::make_program(work.context, arguments[0]);
  cl_program input = object;
  cl::check(clCompileProgram(input, 0, nullptr, arguments[1].c_str(), 0, nullptr, nullptr, nullptr, nullptr),
            "compiling");
  return cl::Program(cl::create(clLinkProgram, work.context, 0, nullptr, "", 1, &input, nullptr, nullptr));
}

PROGRAM(counts_calls) {
  const Workload parked;
  const cl::Program counter = make_as_told(parked, arguments);
  EXPECT_EQ(parked.result_of(counter, "k"), 1U);
  make_other_contexts();
  EXPECT_EQ(parked.result_of(counter, "k"), 2U);

  const Workload killed;
  killed.result_of(make_as_told(killed, arguments), "k");
  kill_workers();
  EXPECT_EQ(killed.try_verify(), CL_OUT_OF_RESOURCES);
}

constexpr const char* kHiddenCounter = R"(
#define COUNTER(name) global uint name = 0;
#if 0
we don't use this {
#endif
COUNTER(calls)
kernel void k(global uint* out) { *out = ++calls; })";

TEST_F(Variables, SurviveACrowdAndAreNeverReplayed) {
  for (const char* form : {"source", "binary", "linked"}) {
    const Outcome outcome =
        run_protected(counts_calls({kHiddenCounter, "-cl-std=CL2.0", form}), {"--max-live-contexts", "1"});
    EXPECT_TRUE(succeeded(outcome)) << form;
    EXPECT_THAT(outcome.err, HasSubstr("program-scope variables"));
  }
}

PROGRAM(only_builds_a_counter) {
  const Workload work;
  const cl::Program unused = make_as_told(work, arguments);
  kill_workers();
  work.verify();
}

TEST_F(Variables, OfAProgramWithNoKernelDoNotMatter) {
  EXPECT_TRUE(succeeded(run_protected(only_builds_a_counter({kHiddenCounter, "-cl-std=CL2.0", "source"}))));
  EXPECT_THAT(report_kinds(), ElementsAre("recovered"));
}

TEST_F(Variables, AreFoundWhereTheOptionsDoNotNameTheLanguage) {
  environment()["POCL_EXTRA_BUILD_FLAGS"] = "-cl-std=CL2.0";  // NVIDIA's driver needs no telling.
  EXPECT_TRUE(
      succeeded(run_protected(counts_calls({kHiddenCounter, "", "source"}), {"--max-live-contexts", "1"})));
}

PROGRAM(has_only_constants) {
  const Workload work;
  const cl::Program program = make_as_told(work, arguments);
  const cl_uint first = work.result_of(program, "k");
  kill_workers();
  EXPECT_EQ(work.result_of(program, "k"), first);
  make_other_contexts();
  EXPECT_EQ(work.result_of(program, "k"), first);
}

TEST_F(Variables, ConstantsAndLibraryTablesAreNone) {
  const std::string source = R"(
      constant uint table[] = {3, 1, 4, 1};
      kernel void k(global uint* out) {
        const uint own[] = {5, 9, 2, 6};
        const size_t i = get_global_id(0);
        if (i > 9) printf("%s\n", "never");
        *out = table[i] + own[i] + 100 * sin(1e9f + i);
      })";
  for (const auto& [options, form] :
       {std::pair("", "source"), {"-cl-std=CL1.2", "linked"}, {"", "binary"}, {"-cl-std=CL2.0", "source"}}) {
    // NVIDIA 580 itself crashes on making this kernel from a linked program.
    const char* const usable_form = on_pocl() || std::string_view(form) != "linked" ? form : "source";
    EXPECT_TRUE(succeeded(
        run_protected(has_only_constants({source, options, usable_form}), {"--max-live-contexts", "1"})))
        << options << ' ' << form;
  }
  EXPECT_THAT(report_kinds(), AllOf(SizeIs(4), Each("recovered")));
}

// PoCL reads the variable at its first build, and keeps that value.
PROGRAM(sets_a_drivers_variable_late) {
  const Workload other_worker;
  const std::string source = "#ifndef V\n#define V 0\n#endif\nkernel void k(global uint* out) { *out = V; }";
  cl_device_id device = cl::first_device();
  cl::Context context = cl::make_context(device);
  setenv("POCL_EXTRA_BUILD_FLAGS", "-DV=1", 1);
  const Workload work(device, std::move(context));
  setenv("POCL_EXTRA_BUILD_FLAGS", "-DV=2", 1);
  const cl::Program program = cl::build(work.context, source);
  EXPECT_EQ(work.result_of(program, "k"), 1U);
  make_other_contexts();
  EXPECT_EQ(work.result_of(program, "k"), 1U);
}

using LateEnvironment = PoclBlackBox;

TEST_F(LateEnvironment, ReachesTheCompilerAndParkingKeepsTheResult) {
  EXPECT_TRUE(
      succeeded(run_protected(sets_a_drivers_variable_late(), {"--max-live-contexts", "1", "--no-cache"})));
}

}  // namespace
}  // namespace bulkhead::test
