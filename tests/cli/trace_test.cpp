#include <sys/wait.h>

#include <csignal>
#include <set>
#include <thread>

#include "support/black_box.h"
#include "support/common_programs.h"
#include "support/workload.h"

namespace bulkhead::test {
namespace {

class Trace : public BlackBox {
 protected:
  Outcome run_traced(const Command& command) { return run_protected(command, {"--trace", "trace.json"}); }

  // Fails unless the whole file is JSON.
  std::vector<Report> events(const std::string& category = "") const {
    const Report all = Report::parse(read_file(path("trace.json")));
    std::map<int, Report> by_index;
    for (const auto& [key, value] : all.fields) {
      constexpr std::string_view kList = "traceEvents/";
      if (!key.starts_with(kList)) continue;
      by_index[std::stoi(key.substr(kList.size()))].fields[key.substr(key.find('/', kList.size()) + 1)] =
          value;
    }
    std::vector<Report> found;
    for (const auto& [index, event] : by_index) {
      if (category.empty() || event["cat"] == category) found.push_back(event);
    }
    return found;
  }

  std::vector<std::string> values(const std::string& category, const std::string& key = "name") const {
    std::vector<std::string> found;
    for (const Report& event : events(category)) found.push_back(event[key]);
    return found;
  }
};

PROGRAM(works_through_a_kill) {
  Workload work;
  cl::Event done;
  work.step({.done = &done});
  work.verify();
  cl_ulong time = 0;
  EXPECT_EQ(clGetEventProfilingInfo(done, CL_PROFILING_COMMAND_END, sizeof time, &time, nullptr),
            CL_PROFILING_INFO_NOT_AVAILABLE);
  EXPECT_EQ(cl::info<cl_command_queue_properties>(clGetCommandQueueInfo, work.queue, CL_QUEUE_PROPERTIES),
            0U);
  kill_workers();
  work.step();
  work.verify();
}

TEST_F(Trace, ShowsCallsTransfersKernelsAndRecoveries) {
  ASSERT_TRUE(succeeded(run_traced(works_through_a_kill())));
  EXPECT_THAT(values("call"), AllOf(Contains("clBuildProgram"), Contains("clReleaseContext")));
  EXPECT_THAT(values("call", "args/status"), Contains(std::to_string(CL_PROFILING_INFO_NOT_AVAILABLE)));
  EXPECT_THAT(values("kernel"), ElementsAre("mix_in", "mix_in"));
  EXPECT_THAT(values("kernel", "args/global_size/0"),
              Each(std::to_string(Workload::kBytes / sizeof(cl_uint))));
  EXPECT_THAT(values("kernel", "args/site"), Each(HasSubstr("cli_test+0x")));
  EXPECT_THAT(values("transfer"), ElementsAre("write", "read", "read"));
  EXPECT_THAT(values("transfer", "args/bytes"), Each(std::to_string(Workload::kBytes)));
  EXPECT_THAT(values("bulkhead"), AllOf(Contains("recovery"), Contains("replay")));
  EXPECT_THAT(values("report"), ElementsAre("recovered"));

  // The kernel ran after its call began, and before the read behind it.
  const auto start = [](const Report& event) { return std::stod(event["ts"]); };
  const std::vector<Report> calls = events("call");
  const Report kernel = events("kernel").at(0);
  EXPECT_LT(start(*std::ranges::find(calls, "clEnqueueNDRangeKernel",
                                     [](const Report& call) { return call["name"]; })),
            start(kernel));
  EXPECT_LE(start(kernel) + std::stod(kernel["dur"]), start(events("transfer").at(1)) + 0.01);
}

TEST_F(Trace, ShowsAFaultAndItsKernel) {
  ASSERT_TRUE(succeeded(run_traced(faults_and_recreates())));
  EXPECT_THAT(values("report", "args/kernel"), ElementsAre("wild_write"));
  EXPECT_THAT(values("kernel", "args/status"), Contains(std::to_string(CL_OUT_OF_RESOURCES)));
}

PROGRAM(works_in_threads) {
  const std::jthread first([] { do_healthy_work(); });
  const std::jthread second([] { do_healthy_work(); });
}

TEST_F(Trace, CoversThreadsAndProcessesAndStartsAnewWithEachRun) {
  ASSERT_TRUE(succeeded(run_traced(healthy())));
  const Command twice{"sh", "-c", R"("$@" & "$@"; wait)", "sh"};
  ASSERT_TRUE(succeeded(run_traced(joined(twice, under_bulkhead(works_in_threads())))));
  const std::vector<std::string> pids = values("kernel", "pid");
  EXPECT_THAT(pids, SizeIs(4));
  EXPECT_THAT(std::set(pids.begin(), pids.end()), SizeIs(2));
}

TEST_F(Trace, OutlastsAProgramThatIsKilled) {
  Process program = start(under_bulkhead(healthy_until_told(), {"--trace", "trace.json"}));
  program.await("ready");
  EXPECT_TRUE(eventually([&] { return count_of("clBuildProgram", read_file(path("trace.json"))) != 0; }));
  kill(program.pid(), SIGKILL);
  EXPECT_EQ(program.wait().signal, SIGKILL);
  EXPECT_THAT(values("call"), Contains("clCreateContext"));
}

TEST_F(Trace, NeverOverwritesAnotherFile) {
  write_file(path("trace.json"), "results");
  const Outcome outcome = run_traced(healthy());
  EXPECT_TRUE(exited_with(2, outcome));
  EXPECT_THAT(outcome.err, HasSubstr("holds something else"));
  EXPECT_EQ(read_file(path("trace.json")), "results");
}

TEST_F(Trace, AFileThatCannotBeWrittenEndsTheTraceAndNotTheProgram) {
  const Outcome outcome = run_protected(joined({"env", "BULKHEAD_TRACE=/no/such/folder"}, healthy()));
  EXPECT_TRUE(succeeded(outcome));
  EXPECT_EQ(count_of("cannot write the trace", outcome.err), 1U) << outcome;
}

}  // namespace
}  // namespace bulkhead::test
