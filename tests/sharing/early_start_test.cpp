// Workers that start beside a program that used OpenCL on its last run, and what they must never cost.

#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <iostream>
#include <memory>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "base/os/fd.h"
#include "base/os/socket.h"
#include "shared_node.h"

namespace bulkhead::test {
namespace {

volatile std::sig_atomic_t child_signals = 0;

// Connects as a program does that has no use for the workers, but is slow to hang up.
void expect_no_workers_unasked() {
  const std::string note = variable_or("BULKHEAD_START_NOTE", "");
  const os::Fd caller = os::connect_to(note.substr(note.rfind(' ') + 1));
  char label = 0;
  EXPECT_EQ(read(caller.get(), &label, 1), 0);
}

// Starts slowly, and then does what the file `plan` says.
PROGRAM(starts_late) {
  static_cast<void>(std::signal(SIGCHLD, [](int) { child_signals = 1; }));
  std::this_thread::sleep_for(std::chrono::milliseconds(60));
  pause_at("started");
  const std::string plan = read_file("plan");
  if (plan == "nothing") return;
  if (plan == "silence") expect_no_workers_unasked();
  if (plan == "driver variable") setenv("POCL_DEVICES", "pthread pthread", 1);
  if (plan == "other variable") {
    setenv("OPENBLAS_MAIN_FREE", "1", 1);
    setenv("LD_LIBRARY_PATH", ("/no/such/folder:" + variable_or("LD_LIBRARY_PATH", "")).c_str(), 1);
  }
  if (plan == "unknown variable") setenv("DPCPP_CPU_CU_AFFINITY", "close", 1);
  if (plan == "directory") std::filesystem::current_path("tmp");
  if (plan == "priority") setpriority(PRIO_PROCESS, 0, getpriority(PRIO_PROCESS, 0) + 1);
  Workload work;
  work.step();
  work.verify();
  if (plan == "close") closefrom(3);
  if (plan == "crash") {
    EXPECT_NE(work.crash(), CL_SUCCESS);
  }
  if (plan == "hang") {
    EXPECT_TRUE(work.launch_endless() == CL_SUCCESS && clFinish(work.queue) != CL_SUCCESS);
  }
  pause_at("ready " + std::to_string(cl::devices().size()));
  if (plan == "exec") execlp("cat", "cat", nullptr);
  if (plan == "crash" || plan == "hang") return do_healthy_work();
  work.step();
  work.verify();
  EXPECT_TRUE(waitpid(-1, nullptr, WNOHANG) == -1 && errno == ECHILD);
  EXPECT_EQ(child_signals, 0);
}

class EarlyStart : public SharedNode {
 protected:
  EarlyStart() {
    keep_on({"early-start"});
    use_one_device();
    environment()["TEST_DRIVER_LOG"] = path("calls");
  }

  void SetUp() override {
    SharedNode::SetUp();
    REQUIRE_NO_POSE();
  }

  // Runs it once for the history, and again up to its first OpenCL call.
  Process& second_run(const std::string& plan = "", const Command& flags = {}) {
    write_file(path("plan"), "");
    EXPECT_TRUE(succeeded(job(flags, starts_late({"task-1"})).wait()));
    write_file(path("plan"), plan);
    return next_run(flags);
  }

  Process& next_run(const Command& flags = {}) {
    std::filesystem::remove(path("calls"));
    Process& process = *runs_.emplace_back(new Process(job(flags, starts_late({"task-27"}))));
    process.await("started");
    return process;
  }

  std::size_t calls(const std::string& name) const {
    return count_of(' ' + name + '\n', read_file(path("calls")));
  }
  void await_call(const std::string& name) const {
    ASSERT_TRUE(eventually([&] { return calls(name) != 0; })) << name;
  }

  static void go_on(const Process& process) {
    process.send();
    process.await("ready");
  }

  static std::vector<pid_t> lenders(const Process& process) {
    std::vector<pid_t> found = descendants(process.pid());
    std::erase_if(found, [](pid_t pid) { return process_status(pid, "Name") != "bulkhead-lender"; });
    return found;
  }

  // Until it has done all that it does before the program's first call.
  void await_lender(const Process& process) const {
    ASSERT_THAT(lenders(process), SizeIs(1));
    await_call("clGetDeviceInfo");
    std::this_thread::sleep_for(std::chrono::milliseconds(300));
  }

 private:
  std::vector<std::unique_ptr<Process>> runs_;
};

TEST_F(EarlyStart, TheSecondRunFindsItsDriverLoadedAndItsContextMade) {
  for (const Command& flags :
       std::vector<Command>{{}, {"--devices", "1"}, {"--error-exitcode", "9"}, {"--check"}}) {
    Process& process = second_run("other variable", flags);
    await_call("clCreateContext");
    const std::vector<pid_t> early = workers(process.pid());
    go_on(process);
    EXPECT_EQ(workers(process.pid()), early);
    EXPECT_EQ(calls("clCreateContext"), 1U);
    const std::vector<pid_t> all = descendants(process.pid());
    const Outcome outcome = process.wait();
    EXPECT_TRUE(succeeded(outcome));
    EXPECT_EQ(outcome.err, "");
    EXPECT_TRUE(all_end(all));
  }
}

TEST_F(EarlyStart, NothingStartsForAnUnknownCommandOrOneThatUsedNoOpenCl) {
  write_file(path("plan"), "nothing");
  for (int run = 0; run < 2; ++run) {
    Process& process = next_run();
    EXPECT_THAT(descendants(process.pid()), IsEmpty());
    EXPECT_TRUE(succeeded(process.wait()));
  }
  EXPECT_FALSE(std::filesystem::exists(path("cache/bulkhead")));
}

TEST_F(EarlyStart, FlagsAndUnknownDriversKeepItOff) {
  for (const char* flag : {"--no-early-start", "--no-cache", "--turns"})
    EXPECT_THAT(descendants(second_run("", {flag}).pid()), IsEmpty()) << flag;
  environment()["TEST_DRIVER_POSE"] = "unknown";
  EXPECT_THAT(descendants(second_run().pid()), IsEmpty());
}

TEST_F(EarlyStart, ClearingTheCacheForgetsTheCommand) {
  EXPECT_TRUE(succeeded(second_run().wait()));
  EXPECT_TRUE(succeeded(run(bulkhead_command({"cache", "clear"}))));
  EXPECT_THAT(descendants(next_run().pid()), IsEmpty());
}

TEST_F(EarlyStart, AWrongGuessEndsByItselfAndIsNotRepeated) {
  Process& process = second_run("nothing");
  await_call("clCreateContext");
  EXPECT_TRUE(all_end(workers(process.pid())));
  EXPECT_TRUE(succeeded(process.wait()));
  EXPECT_TRUE(eventually([&] {
    Process& later = next_run();
    const bool is_alone = descendants(later.pid()).empty();
    return succeeded(later.wait()) && is_alone;
  }));
}

TEST_F(EarlyStart, ItHoldsNoLeaseAndGivesWayToOne) {
  Process& process = second_run();
  await_call("clCreateContext");
  EXPECT_EQ(devices()["devices/0/state"], "free");
  Process other = job({"--devices", "1", "--wait", "0"}, {"sh", "-c", "echo holding; cat"});
  other.await("holding");
  await_call("clReleaseContext");
  EXPECT_TRUE(succeeded(other.wait()));
  EXPECT_TRUE(succeeded(process.wait()));
}

TEST_F(EarlyStart, NoContextIsMadeOnAHeldDevice) {
  EXPECT_TRUE(succeeded(second_run().wait()));
  Process other = job({"--devices", "1"}, {"sh", "-c", "echo holding; cat"});
  other.await("holding");
  Process& process = next_run();
  await_lender(process);
  EXPECT_EQ(calls("clCreateContext"), 0U);
  EXPECT_THAT(process.wait().err, HasSubstr("cannot get Test GPU"));
}

TEST_F(EarlyStart, NoContextIsMadeInExclusiveModeOrAmongSeveralDevices) {
  environment()["LD_LIBRARY_PATH"] = built("tests/nvml");
  environment()["STAND_IN_NVML"] = path("nvml");
  for (const auto& [mode, gpus] : {std::pair("3", "pthread"), std::pair("0", "pthread pthread")}) {
    write_file(path("nvml"), mode);
    environment()["POCL_DEVICES"] = gpus;
    Process& process = second_run();
    await_lender(process);
    EXPECT_EQ(calls("clCreateContext"), 0U);
    EXPECT_TRUE(succeeded(process.wait()));
    EXPECT_EQ(calls("load"), 1U);
  }
}

TEST_F(EarlyStart, AProgramThatChangesWhatAWorkerInheritsStartsItsOwn) {
  for (const std::string plan : {"driver variable", "unknown variable", "directory", "priority", "silence"}) {
    Process& process = second_run(plan);
    await_call("clCreateContext");
    const std::vector<pid_t> early = workers(process.pid());
    go_on(process);
    EXPECT_TRUE(all_end(early)) << plan;
    const Outcome outcome = process.wait();
    EXPECT_TRUE(succeeded(outcome));
    EXPECT_THAT(outcome.out, HasSubstr(plan == "driver variable" ? "ready 2" : "ready 1"));
    EXPECT_THAT(reports(), IsEmpty());
  }
}

TEST_F(EarlyStart, ABorrowedWorkersFaultsAreContainedAndNamed) {
  EXPECT_TRUE(succeeded(second_run("crash").wait()));
  EXPECT_TRUE(succeeded(second_run("hang", {"--timeout", "2s"}).wait()));
  ASSERT_THAT(report_kinds(), ElementsAre("fault", "timeout"));
  EXPECT_EQ(reports()[0]["kernel"], "wild_write");
  EXPECT_EQ(reports()[0]["signal"], "SIGSEGV");
}

TEST_F(EarlyStart, TheProgramSurvivesAKillOfTheWorkerOrOfItsLender) {
  for (const bool kills_lender : {false, true}) {
    Process& process = second_run();
    await_call("clCreateContext");
    go_on(process);
    const std::vector<pid_t> early = workers(process.pid());
    for (const pid_t victim : kills_lender ? lenders(process) : early) kill(victim, SIGKILL);
    EXPECT_TRUE(all_end(early));
    EXPECT_TRUE(succeeded(process.wait()));
  }
  EXPECT_THAT(report_kinds(), ElementsAre("recovered", "recovered"));
}

TEST_F(EarlyStart, AWorkerOutlastsClosedDescriptorsButNotAnExecOrAKill) {
  EXPECT_TRUE(succeeded(second_run("close").wait()));
  EXPECT_THAT(reports(), IsEmpty());
  for (const std::string plan : {"exec", "killed"}) {
    Process& process = second_run(plan);
    go_on(process);
    const std::vector<pid_t> early = workers(process.pid());
    plan == "exec" ? process.send() : void(kill(process.pid(), SIGKILL));
    EXPECT_TRUE(all_end(early)) << plan;
    EXPECT_EQ(process.running(), plan == "exec");
  }
}

TEST_F(EarlyStart, ItsProgramCanBeSuspended) {
  Process& process = second_run("", {"--devices", "1"});
  go_on(process);
  const std::string pid = std::to_string(process.pid());
  EXPECT_TRUE(succeeded(run(bulkhead_command({"suspend", pid}))));
  EXPECT_THAT(workers(process.pid()), IsEmpty());
  EXPECT_TRUE(succeeded(run(bulkhead_command({"resume", pid}))));
  EXPECT_TRUE(succeeded(process.wait()));
}

}  // namespace
}  // namespace bulkhead::test
