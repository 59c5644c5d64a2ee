#include "live_node.h"

namespace bulkhead::test {
namespace {

using SuspendOnStop = LiveNode;
const Command kFlags{"--devices", "1", "--suspend-on-stop"};

bool has_stopped(pid_t pid) {
  return eventually([&] { return process_status(pid, "State").starts_with('T'); });
}

TEST_F(SuspendOnStop, CtrlZFreesTheDeviceAndFgTakesOneBack) {
  Process program = job(kFlags, keeps_working());
  program.await("ready");
  const pid_t child = std::stoi(status(program.pid())["programs/0/pid"]);
  kill(-program.pid(), SIGTSTP);
  ASSERT_TRUE(has_stopped(program.pid()));
  EXPECT_TRUE(has_stopped(child));
  EXPECT_THAT(workers(program.pid()), IsEmpty());
  Process other = job({"--devices", "1", "--wait", "0"});
  other.await("sees 0.");
  kill(-program.pid(), SIGCONT);
  EXPECT_EQ(devices_at_work(program), "1");
  EXPECT_TRUE(succeeded(program.wait()));
}

// It sends SIGTSTP to each of the job's processes, workers included, and later SIGSTOP.
TEST_F(SuspendOnStop, SlurmsSignalsDoTheSame) {
  Process program = job(kFlags, keeps_working());
  program.await("ready");
  const auto send = [&](int signal) {
    for (const pid_t each : descendants(program.pid())) kill(each, signal);
    kill(program.pid(), signal);
  };
  send(SIGTSTP);
  EXPECT_TRUE(eventually([&] { return devices()["devices/0/state"] == "free"; }));
  send(SIGSTOP);
  ASSERT_TRUE(has_stopped(program.pid()));
  send(SIGCONT);
  EXPECT_EQ(devices_at_work(program), "0");
  EXPECT_TRUE(succeeded(program.wait()));
}

TEST_F(SuspendOnStop, AJobThatCannotBeSavedStillStops) {
  Process program = job(kFlags, obeys());
  ASSERT_EQ(ask(program, "create"), "0");
  ASSERT_EQ(ask(program, "pin"), "0");
  kill(-program.pid(), SIGTSTP);
  ASSERT_TRUE(has_stopped(program.pid()));
  EXPECT_THAT(program.err(), AllOf(HasSubstr("keeps its devices"), HasSubstr("shared virtual memory")));
  kill(-program.pid(), SIGCONT);
  EXPECT_EQ(ask(program, "work"), "0");
}

TEST_F(SuspendOnStop, AJobThatIgnoresTheSignalComesBack) {
  Process program = job(kFlags, joined({"sh", "-c", R"(trap "" TSTP; exec "$@")", "sh"}, keeps_working()));
  program.await("ready");
  kill(-program.pid(), SIGTSTP);
  program.await("has not stopped, so it resumes");
  EXPECT_EQ(devices_at_work(program), "0");
}

}  // namespace
}  // namespace bulkhead::test
