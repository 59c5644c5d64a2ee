#include "live_node.h"

namespace bulkhead::test {
namespace {

using Summary = BlackBox;
using ::testing::ContainsRegex;

PROGRAM(does_known_work) {
  const Workload work;
  const cl::Kernel kernel = cl::make_kernel(
      cl::build(work.context, "kernel void twice(global uint* a) { a[get_global_id(0)] *= 2; }"), "twice");
  std::vector<cl_uint> values(1 << 20, 1);
  const cl::Memory buffer = cl::make_buffer(work.context, 4 << 20);
  cl::check(cl::write(work.queue, buffer, values), "writing");
  cl::check(cl::set_arguments(kernel, buffer), "setting arguments");
  for (int round = 0; round < 7; ++round)
    cl::check(cl::launch(work.queue, kernel, values.size()), "launching");
  values.resize(values.size() / 4);
  cl::check(cl::read(work.queue, buffer, values), "reading");
  EXPECT_EQ(values.back(), 128);
}

TEST_F(Summary, AddsUpAllOfARunsProcesses) {
  const Outcome outcome =
      run_protected(joined({"sh", "-c", R"("$@" && "$@")", "sh"}, does_known_work()), {"--summary"});
  EXPECT_TRUE(succeeded(outcome));
  EXPECT_THAT(outcome.err, AllOf(ContainsRegex("twice +14 +[0-9.]+[mu]?s"),
                                 HasSubstr("8 MiB to devices, 2 MiB to the host"),
                                 HasSubstr("protected: 100%"), HasSubstr("reports: none")));
  EXPECT_THAT(run_protected(does_known_work()).err, Not(HasSubstr("summary")));
}

constexpr const char* kBlend =
    "kernel void blend(global uint* a) { a[get_global_id(0)] = a[get_global_id(0)] * FACTOR + 1; }";

// With the argument "badly" it has each habit that gets advice. Otherwise it comes close to each.
PROGRAM(works) {
  const bool is_bad = arguments.at(0) == "badly";
  const Workload work;
  std::vector<cl_uint> values(1 << 22, 1);
  const cl::Memory buffer = cl::make_buffer(work.context, 16 << 20);
  cl::Kernel kernel;
  for (int round = 0; round < 4; ++round) {
    kernel = cl::make_kernel(
        cl::build(work.context, kBlend, "-DFACTOR=" + std::to_string(is_bad ? 3 : round / 2)), "blend");
    values[12345] += is_bad ? 0 : 1;
    cl::check(cl::write(work.queue, buffer, values), "writing");
  }
  cl::check(cl::set_arguments(kernel, buffer), "setting arguments");
  const auto launch = [&](std::size_t global, std::size_t local) {
    cl::check(clEnqueueNDRangeKernel(work.queue, kernel, 1, nullptr, &global, &local, 0, nullptr, nullptr),
              "launching");
  };
  for (int round = 0; round < 8; ++round) launch(values.size(), is_bad ? 1 : 64);
  values.resize(1);
  for (int round = 0; round < 1000; ++round) {
    launch(1, 1);
    clFinish(work.queue);
    if (!is_bad) cl::check(cl::read(work.queue, buffer, values), "reading");
  }
}

TEST_F(Summary, SplitsKernelsByProgramAndSizeAndAdvisesOnEachBadHabit) {
  const Outcome outcome = run_protected(works({"badly"}), {"--summary"});
  EXPECT_TRUE(succeeded(outcome));
  EXPECT_THAT(outcome.err,
              AllOf(ContainsRegex("blend +8 .* 4194304 +1 "), ContainsRegex("blend +1000 .* 1 +1 "),
                    HasSubstr(" uploads in"), HasSubstr("idle: the device had no work for"),
                    HasSubstr("with a local size of 1, where the device prefers a multiple of"),
                    HasSubstr("the same source was built again 3 times"),
                    HasSubstr("the same bytes were uploaded again 3 times (48 MiB)"),
                    HasSubstr(" launches of kernel 'blend'")));
  EXPECT_EQ(count_of("advice:", outcome.err), 4);
}

TEST_F(Summary, GivesNoAdviceWhereNothingWouldBeGained) {
  const Outcome outcome = run_protected(works({"well"}), {"--summary"});
  EXPECT_TRUE(succeeded(outcome));
  EXPECT_THAT(outcome.err, AllOf(HasSubstr("blend"), Not(HasSubstr("advice:"))));
}

TEST_F(Summary, ComesFromEachProcessIfThereIsNoWrapper) {
  const Outcome outcome = run(joined({"sh", "-c", R"sh(eval "$("$1" env --summary)" && shift && "$@")sh",
                                      "sh", bulkhead_command({}).front()},
                                     does_known_work()));
  EXPECT_THAT(outcome.err, AllOf(HasSubstr("summary of process"), ContainsRegex("twice +7 ")));
}

TEST_F(Summary, ShowsWhatWasUnprotectedAndCountsReports) {
  REQUIRE_POCL();
  const Outcome outcome = run_protected(faults_and_recreates({"2"}), {"--summary", "--recover", "off"});
  EXPECT_TRUE(succeeded(outcome));
  EXPECT_THAT(outcome.err, AllOf(HasSubstr("protected: 0%"), HasSubstr("reports: 2 fault")));
}

TEST_F(Summary, IsPrintedForAProgramThatIsKilled) {
  const Outcome outcome = run_protected({"sh", "-c", "kill -KILL $$"}, {"--summary"});
  EXPECT_EQ(outcome.signal, SIGKILL);
  EXPECT_THAT(outcome.err, HasSubstr("no kernel ran"));
}

}  // namespace
}  // namespace bulkhead::test
