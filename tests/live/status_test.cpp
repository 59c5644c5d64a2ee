#include <iostream>

#include "live_node.h"

namespace bulkhead::test {
namespace {

using Status = LiveNode;

PROGRAM(is_stuck_in_a_kernel) {
  Workload pinned;
  clSVMAlloc(pinned.context, 0, 64, 0);
  const Workload work;
  const cl::Memory large = cl::make_buffer(work.context, 1 << 20);
  work.verify();
  cl::check(work.launch_endless(), "launching");
  std::cout << "ready" << std::endl;
  clFinish(work.queue);
}

TEST_F(Status, AnswersForAProgramThatIsStuckInAWait) {
  Process program = job({}, is_stuck_in_a_kernel({"\x1b[2J"}));
  program.await("ready");
  EXPECT_TRUE(eventually([&] {
    return std::strtod(status(program.pid())["programs/0/contexts/1/kernel_seconds"].c_str(), nullptr) > 0.5;
  }));
  const Report shown = status(program.pid());
  for (const auto& [key, value] : std::map<std::string, std::string>{
           {"pid", std::to_string(program.pid())},
           {"state", "running"},
           {"contexts/0/protected", "false"},
           {"contexts/0/kernels/0", ""},
           {"contexts/1/number", "2"},
           {"contexts/1/state", "live"},
           {"contexts/1/devices/0/id", id_of_gpu(0)},
           {"contexts/1/kernels/0", "endless"},
           {"contexts/1/device_bytes", std::to_string((1 << 20) + Workload::kBytes)},
           {"contexts/1/protected", "true"}})
    EXPECT_EQ(shown["programs/0/" + key], value) << key;
  EXPECT_THAT(shown["programs/0/contexts/0/unprotected_because"], HasSubstr("shared virtual memory"));
  EXPECT_THAT(run(bulkhead_command({"status"})).out,
              AllOf(HasSubstr("program " + std::to_string(program.pid())), HasSubstr("s: endless"),
                    HasSubstr("\\x1b[2J"), Not(HasSubstr("\x1b"))));
}

PROGRAM(has_contexts_in_each_state) {
  const Workload parked;
  const Workload lost;
  lost.crash();
  do_healthy_work();
  const Workload live;
  pause_at("ready");
}

TEST_F(Status, ShowsEachStateOfAContext) {
  Process program = job({"--max-live-contexts", "1"}, has_contexts_in_each_state());
  program.await("ready");
  const auto states = [&] {
    const Report shown = status(program.pid());
    std::string all;
    for (const std::string index : {"0", "1", "2", "3"})
      all += shown["programs/0/contexts/" + index + "/state"] + ' ';
    return all + shown["programs/0/contexts/2/device_bytes"];
  };
  EXPECT_EQ(states(), "parked lost live  " + std::to_string(Workload::kBytes));
  ASSERT_TRUE(succeeded(tell("suspend", program.pid())));
  EXPECT_EQ(states(), "parked lost suspended  0");
}

TEST_F(Status, WatchPrintsUntilTheProgramEnds) {
  Process program = job({}, healthy_until_told());
  program.await("ready");
  Process watch = start(bulkhead_command({"status", "--watch", "--json", std::to_string(program.pid())}));
  ASSERT_TRUE(eventually([&] { return count_of("\n", watch.out()) >= 2; }));
  EXPECT_EQ(Report::parse(watch.out().substr(0, watch.out().find('\n')))["programs/0/contexts/0/state"],
            "live");
  EXPECT_TRUE(succeeded(program.wait()));
  EXPECT_TRUE(succeeded(watch.wait()));
}

PROGRAM(closes_its_descriptors) {
  Workload work;
  closefrom(3);
  pause_at("ready");
  work.step();
  work.verify();
}

TEST_F(Status, StillFindsAProgramThatHasClosedOurSocket) {
  Process program = job({}, closes_its_descriptors());
  program.await("ready");
  const Command ask = bulkhead_command({"status", std::to_string(program.pid())});
  EXPECT_TRUE(eventually([&] { return run(ask).out.find("live") != std::string::npos; }));
  EXPECT_TRUE(succeeded(program.wait()));
}

}  // namespace
}  // namespace bulkhead::test
