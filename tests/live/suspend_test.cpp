#include <iostream>
#include <thread>

#include "live_node.h"
#include "support/every_object.h"
#include "support/large_state.h"

namespace bulkhead::test {
namespace {

using namespace std::chrono_literals;
using Suspend = LiveNode;

PROGRAM(waits_with_every_object) {
  EveryObject objects;
  pause_at("ready");
  objects.check();
}

// On the real driver, whichever that is.
TEST_F(BlackBox, SuspensionEndsTheWorkersAndEveryObjectComesBack) {
  Process program = start(under_bulkhead(waits_with_every_object(), {"--timeout", "20s"}));
  program.await("ready");
  const std::string pid = std::to_string(program.pid());
  ASSERT_TRUE(succeeded(run(bulkhead_command({"suspend", pid}))));
  EXPECT_THAT(workers(program.pid()), IsEmpty());
  program.send();
  std::this_thread::sleep_for(300ms);
  EXPECT_TRUE(program.running());
  EXPECT_THAT(workers(program.pid()), IsEmpty()) << "its calls must wait";
  ASSERT_TRUE(succeeded(run(bulkhead_command({"resume", pid}))));
  EXPECT_TRUE(succeeded(program.wait()));
  EXPECT_THAT(reports(), IsEmpty());
}

TEST_F(Suspend, AProgramOfManyThreadsComesBackAgainAndAgain) {
  Process program = job({}, keeps_working({"3"}));
  program.await("ready");
  for (int round = 0; round < 4; ++round) {
    ASSERT_TRUE(succeeded(tell("suspend", program.pid())));
    EXPECT_THAT(workers(program.pid()), IsEmpty());
    EXPECT_EQ(devices()["devices/0/state"], "free");
    ASSERT_TRUE(succeeded(tell("resume", program.pid())));
    EXPECT_EQ(devices_at_work(program), "0");
  }
  EXPECT_TRUE(succeeded(program.wait()));
  EXPECT_THAT(reports(), IsEmpty());
}

TEST_F(Suspend, AProgramResumesOnAFreeDeviceOfItsModel) {
  Process program = job({}, keeps_working());
  program.await("ready");
  ASSERT_TRUE(succeeded(tell("suspend", program.pid())));
  Process other = job({"--devices", "1", "--wait", "0"});
  other.await("sees 0.");
  ASSERT_TRUE(succeeded(tell("resume", program.pid())));
  EXPECT_EQ(devices_at_work(program), "1");
  EXPECT_EQ(status(program.pid())["programs/0/contexts/0/devices/0/id"], id_of_gpu(1));
  EXPECT_EQ(devices()["devices/1/holders/0/pid"], std::to_string(program.pid()));
  EXPECT_TRUE(succeeded(program.wait()));
}

TEST_F(Suspend, AJobGivesUpItsLeaseAndMovesWithAllItsPrograms) {
  // The second program starts after the move, and the shell has a copy of the lease.
  const Command script = joined({"sh", "-c", R"("$@" keeps_working; "$@" shows_devices)", "sh"},
                                {keeps_working()[0], keeps_working()[1]});
  Process first = job({"--devices", "1"}, script);
  first.await("ready");
  const pid_t program = std::stoi(status(first.pid())["programs/0/pid"]);
  ASSERT_TRUE(succeeded(tell("suspend", program)));
  EXPECT_EQ(status(first.pid())["jobs/0/state"], "suspended");
  Process other = job({"--devices", "1", "--wait", "0"});
  other.await("sees 0.");
  ASSERT_TRUE(succeeded(tell("resume", first.pid())));
  EXPECT_EQ(devices_at_work(first), "1");
  EXPECT_EQ(devices()["devices/1/state"], "exclusive");
  const Outcome outcome = first.wait();
  EXPECT_TRUE(succeeded(outcome));
  EXPECT_THAT(outcome.out, HasSubstr("sees 1."));
}

TEST_F(Suspend, ResumeQueuesLikeAnyJobAndMayBeKilledThere) {
  for (const Command& flags : {Command{"--devices", "1", "--wait", "0"}, Command{"--wait", "0"}}) {
    Process program = job(joined(flags, {"--select", id_of_gpu(0), "--timeout", "5s"}), keeps_working());
    program.await("ready");
    ASSERT_TRUE(succeeded(tell("suspend", program.pid())));
    Process other = job({"--devices", "1"});
    other.await("sees 0.");
    const Command resume = bulkhead_command({"resume", std::to_string(program.pid())});
    start(resume).await(pid_text(other));
    ASSERT_TRUE(shows(program.pid(), "programs/0/state", "suspended"));
    EXPECT_TRUE(eventually([&] { return devices()["devices/0/queue/0/pid"].empty(); }));

    Process waiting = start(resume);
    waiting.await("waiting for a device");
    EXPECT_TRUE(succeeded(other.wait()));
    EXPECT_TRUE(succeeded(waiting.wait()));
    EXPECT_EQ(devices_at_work(program), "0") << "--select admits no other";
    EXPECT_TRUE(succeeded(program.wait()));
    ASSERT_TRUE(eventually([&] { return devices()["devices/0/state"] == "free"; }));
  }
}

TEST_F(Suspend, NothingMovesToAnotherModel) {
  environment()["POCL_DEVICES"] = "pthread basic";
  Process program = job({"--devices", "1"}, keeps_working());
  program.await("ready");
  ASSERT_TRUE(succeeded(tell("suspend", program.pid())));
  Process other = job({"--devices", "1"});
  other.await("sees 0.");
  Process resume = start(bulkhead_command({"resume", std::to_string(program.pid())}));
  resume.await("waiting for a device");
  EXPECT_TRUE(succeeded(other.wait()));
  EXPECT_TRUE(succeeded(resume.wait()));
  EXPECT_EQ(devices_at_work(program), "0");
}

TEST_F(Suspend, AJobsNewProgramWaitsUntilItResumes) {
  Process waiting = job({"--devices", "1"},
                        joined({"sh", "-c", R"(echo ready; read x; exec "$@")", "sh"}, shows_devices()));
  waiting.await("ready");
  ASSERT_TRUE(succeeded(tell("suspend", waiting.pid())));
  Process other = job({"--devices", "1"});
  other.await("sees 0.");
  waiting.send();
  ASSERT_TRUE(shows(waiting.pid(), "programs/0/state", "running"));
  EXPECT_THAT(workers(waiting.pid()), IsEmpty());
  ASSERT_TRUE(succeeded(tell("resume", waiting.pid())));
  waiting.await("sees 1.");
  EXPECT_TRUE(succeeded(waiting.wait()));
}

PROGRAM(waits_behind_a_user_event) {
  Workload work;
  work.step();
  const cl::Event gate = cl::make_user_event(work.context);
  work.step({{gate}});
  work.step();
  const std::jthread opener([&] {
    pause_at("ready");
    clSetUserEventStatus(gate, CL_COMPLETE);
    std::cout << "opened" << std::endl;
  });
  work.verify();
}

TEST_F(Suspend, CommandsThatHaveNotStartedRunAfterwards) {
  Process program = job({}, waits_behind_a_user_event());
  program.await("ready");
  ASSERT_TRUE(succeeded(tell("suspend", program.pid())));
  program.send();
  program.await("opened");
  ASSERT_TRUE(succeeded(tell("resume", program.pid())));
  EXPECT_TRUE(succeeded(program.wait()));
}

TEST_F(Suspend, WhatCannotBeSavedIsRefusedAndKeepsItsWorker) {
  Process program = job({"--devices", "1"}, obeys());
  ASSERT_EQ(ask(program, "create"), "0");
  ASSERT_EQ(ask(program, "create"), "0");
  ASSERT_EQ(ask(program, "pin"), "0");
  const std::vector<pid_t> before = workers(program.pid());
  const Outcome refused = tell("suspend", program.pid());
  EXPECT_TRUE(exited_with(1, refused));
  EXPECT_THAT(refused.err, HasSubstr("context 2 cannot be saved, because it uses shared virtual memory"));
  EXPECT_EQ(ask(program, "work"), "0");
  EXPECT_EQ(workers(program.pid()), before);
}

TEST_F(Suspend, AJobWithNoRoomIsRefusedAndRunsOn) {
  Process program = job(without_checkpoints(*this), keeps_working());
  program.await("ready");
  const Outcome refused = tell("suspend", program.pid());
  EXPECT_TRUE(exited_with(1, refused));
  EXPECT_THAT(refused.err, AllOf(HasSubstr("no room"), HasSubstr("TMPDIR")));
  EXPECT_EQ(devices_at_work(program), "0");
  EXPECT_TRUE(succeeded(program.wait()));
}

PROGRAM(holds_a_large_buffer) {
  LargeState state({40 * kMiB});
  state.advance();
  pause_at("ready");
  state.advance();
  state.expect_intact();
}

TEST_F(Suspend, AJobThatDoesNotFitAnyMoreStaysWholeUntilItDoes) {
  environment()["TEST_DRIVER_MAX_MEMORY"] = std::to_string(60 * kMiB);
  Process program = job({}, holds_a_large_buffer());
  program.await("ready");
  ASSERT_TRUE(succeeded(tell("suspend", program.pid())));
  Process other = job({}, holds_a_large_buffer());
  other.await("ready");
  const Outcome refused = tell("resume", program.pid());
  EXPECT_TRUE(exited_with(1, refused));
  EXPECT_THAT(refused.err,
              AllOf(HasSubstr("stays suspended"), HasSubstr("CL_MEM_OBJECT_ALLOCATION_FAILURE")));
  EXPECT_THAT(workers(program.pid()), IsEmpty());
  const std::vector<pid_t> others_workers = workers(other.pid());
  EXPECT_TRUE(succeeded(other.wait()));
  ASSERT_TRUE(all_end(others_workers));
  EXPECT_TRUE(succeeded(tell("resume", program.pid())));
  EXPECT_TRUE(succeeded(program.wait()));
}

TEST_F(Suspend, OneThatIsKilledHalfwayLeavesTheJobRunning) {
  Process program = job({"--devices", "1"}, keeps_working());
  program.await("ready");
  const std::vector<pid_t> stopped = signal_workers(SIGSTOP, program.pid());
  {
    const Process suspend = start(bulkhead_command({"suspend", std::to_string(program.pid())}));
    ASSERT_TRUE(shows(program.pid(), "jobs/0/state", "suspending"));
  }
  for (const pid_t worker : stopped) kill(worker, SIGCONT);
  EXPECT_EQ(devices_at_work(program), "0");
  EXPECT_TRUE(shows(program.pid(), "jobs/0/state", "running"));
  EXPECT_TRUE(succeeded(program.wait()));
}

TEST_F(Suspend, AWorkerThatIsKilledMeanwhileIsRecoveredFirst) {
  Process program = job({}, keeps_working());
  program.await("ready");
  signal_workers(SIGSTOP, program.pid());
  Process suspend = start(bulkhead_command({"suspend", std::to_string(program.pid())}));
  ASSERT_TRUE(shows(program.pid(), "programs/0/state", "suspending"));
  signal_workers(SIGKILL, program.pid());
  EXPECT_TRUE(succeeded(suspend.wait()));
  EXPECT_TRUE(succeeded(tell("resume", program.pid())));
  EXPECT_TRUE(succeeded(program.wait()));
  EXPECT_THAT(report_kinds(), ElementsAre("recovered"));
}

TEST_F(Suspend, RepeatedAndMistakenRequestsChangeNothing) {
  Process program = job({}, keeps_working());
  program.await("ready");
  EXPECT_THAT(tell("resume", program.pid()).err, HasSubstr("was not suspended"));
  EXPECT_EQ(tell("suspend", program.pid()).err, "");
  const Outcome second = tell("suspend", program.pid());
  EXPECT_TRUE(succeeded(second));
  EXPECT_THAT(second.err, HasSubstr("was suspended already"));
  EXPECT_EQ(tell("resume", program.pid()).err, "");

  const Process plain = start({"sleep", "100"});
  for (const auto& [pid, cause] :
       std::map<std::string, std::string>{{std::to_string(plain.pid()), "nor any child of it uses OpenCL"},
                                          {"2147483647", "there is no process"},
                                          {"0", "give a process's number"},
                                          {"train.py", "give a process's number"}}) {
    const Outcome outcome = run(bulkhead_command({"suspend", pid}));
    EXPECT_TRUE(exited_with(2, outcome));
    EXPECT_THAT(outcome.err, HasSubstr(cause));
  }

  kill(program.pid(), SIGSTOP);
  EXPECT_TRUE(shows(program.pid(), "programs/0/state", "stopped"));
  EXPECT_THAT(tell("suspend", program.pid()).err, HasSubstr("is stopped"));
  kill(program.pid(), SIGCONT);
  EXPECT_EQ(devices_at_work(program), "0");
  EXPECT_TRUE(succeeded(program.wait()));
}

TEST_F(Suspend, AnotherUserIsRefused) {
  if (geteuid() != 0) GTEST_SKIP() << "needs root, to be another user";
  Process program = job({}, keeps_working());
  program.await("ready");
  std::filesystem::copy_file(built("bin/bulkhead"), path("bulkhead"));
  ASSERT_TRUE(succeeded(run({"chmod", "a+rwx", "."})));
  const Command other{"setpriv", "--reuid=65534", "--regid=65534", "--clear-groups", "./bulkhead"};
  const Outcome refused = run(joined(other, {"suspend", std::to_string(program.pid())}));
  EXPECT_TRUE(exited_with(2, refused));
  EXPECT_THAT(refused.err, HasSubstr("only that user or root"));
  EXPECT_THAT(run(joined(other, {"status"})).out, Not(HasSubstr(std::to_string(program.pid()))));
  EXPECT_EQ(devices_at_work(program), "0");
}

TEST_F(Suspend, ShowsProgressOnATerminal) {
  Process program = job({}, holds_a_large_buffer());
  program.await("ready");
  ASSERT_TRUE(succeeded(tell("suspend", program.pid())));
  const std::string resume = bulkhead_command({})[0] + " resume " + std::to_string(program.pid());
  EXPECT_THAT(run({"script", "-qec", resume, "/dev/null"}).out,
              ::testing::ContainsRegex("restoring .* of 40 MiB"));
  EXPECT_TRUE(succeeded(program.wait()));
}

}  // namespace
}  // namespace bulkhead::test
