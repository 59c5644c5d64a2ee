// Leaks in a program that keeps running.

#include <csignal>
#include <filesystem>
#include <thread>

#include "live_node.h"

namespace bulkhead::test {
namespace {

using LiveObjects = LiveNode;

PROGRAM(keeps_many_events) {
  const cl::Context context = cl::make_context();
  std::vector<cl::Event> events(300);
  for (cl::Event& event : events) event = cl::make_user_event(context);
  pause_at("ready");
}

TEST_F(LiveObjects, AreCountedByTypeAndUnderLeaksBySite) {
  for (const Command& flags : {Command(), Command{"--leaks"}}) {
    Process program = job(flags, keeps_many_events());
    program.await("ready");
    const Report shown = status(program.pid());
    EXPECT_EQ(shown["programs/0/objects/0/count"] + ' ' + shown["programs/0/objects/0/type"], "300 event");
    EXPECT_EQ(shown["programs/0/objects/0/site"].empty(), flags.empty());
    EXPECT_THAT(tell("status", program.pid()).out, HasSubstr("live objects: 300 events, 1 context\n"));
    EXPECT_TRUE(succeeded(program.wait()));
  }
  EXPECT_THAT(reports(), IsEmpty());
}

TEST_F(LiveObjects, AreReportedAfterASignal) {
  for (const int signal : {SIGINT, SIGTERM}) {
    // The program tells the wrapper of its objects now and then, so an early signal may find nothing.
    EXPECT_TRUE(eventually([&] {
      std::filesystem::remove(path("reports.jsonl"));
      Process program = job({"--leaks"}, keeps_many_events());
      program.await("ready");
      std::this_thread::sleep_for(std::chrono::seconds(1));
      kill(signal == SIGINT ? -program.pid() : program.pid(), signal);
      EXPECT_TRUE(eventually([&] { return !program.running(); }));
      EXPECT_EQ(program.wait().signal, signal);
      return !reports().empty() && reports().at(0)["leaks/0/count"] == "300";
    }));
    EXPECT_THAT(report_kinds(), ElementsAre("leak"));
  }
}

}  // namespace
}  // namespace bulkhead::test
