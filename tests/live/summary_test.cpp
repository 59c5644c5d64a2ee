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
