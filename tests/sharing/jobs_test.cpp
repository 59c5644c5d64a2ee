#include <sys/syscall.h>

#include <array>
#include <iostream>
#include <latch>
#include <thread>

#include "shared_node.h"

namespace bulkhead::test {
namespace {

using Jobs = SharedNode;
const Command kOneDevice{"--devices", "1"};

TEST_F(Jobs, EachSeesOnlyItsOwnDeviceAndTheThirdWaitsForOne) {
  Process first = job(kOneDevice);
  first.await("sees 0.");
  Process second = job(kOneDevice);
  second.await("sees 1.");
  Process third = job(kOneDevice);
  third.await("waiting for a device");
  EXPECT_THAT(third.err(), AllOf(HasSubstr(pid_text(first)), HasSubstr(pid_text(second))));

  const Report table = devices();
  EXPECT_EQ(table["devices/1/id"], id_of_gpu(1));
  EXPECT_EQ(table["devices/1/state"], "exclusive");
  EXPECT_EQ(table["devices/1/holders/0/pid"], std::to_string(second.pid()));
  EXPECT_EQ(table["devices/1/holders/1/pid"], "") << "a job's workers are not listed beside it";
  EXPECT_EQ(table["devices/1/queue/0/pid"], std::to_string(third.pid()));

  EXPECT_TRUE(succeeded(second.wait()));
  third.await("sees 1.");
  EXPECT_TRUE(succeeded(third.wait()));
  EXPECT_TRUE(succeeded(first.wait()));
  EXPECT_TRUE(eventually([&] { return devices()["devices/0/state"] == "free"; }));
}

TEST_F(Jobs, ThatRunOutOfTimeExit75AndNameTheHolderInPlainText) {
  Process holder = job({"--devices", "2"}, {"sh", "-c", "echo ready; read x", "\x1b[2J"});
  holder.await("ready");
  for (const char* const wait : {"0", "200ms"}) {
    const Outcome outcome = job({"--devices", "1", "--wait", wait}).wait();
    EXPECT_TRUE(exited_with(75, outcome));
    EXPECT_THAT(outcome.err,
                AllOf(HasSubstr(pid_text(holder)), HasSubstr("\\x1b[2J"), Not(HasSubstr("\x1b"))));
  }
  EXPECT_THAT(run(bulkhead_command({"devices"})).out,
              AllOf(HasSubstr("exclusive"), HasSubstr("\\x1b[2J"), Not(HasSubstr("\x1b"))));
}

TEST_F(Jobs, ShareSlotsLeastLoadedFirst) {
  const Command flags{"--devices", "1", "--slots", "2", "--wait", "0"};
  Process first = job(flags);
  first.await("sees 0.");
  Process second = job(flags);
  second.await("sees 1.");
  Process third = job(flags);
  third.await("sees 0.");
  EXPECT_EQ(devices()["devices/0/state"], "shared");
  EXPECT_TRUE(exited_with(75, job(joined(flags, {"--select", id_of_gpu(0)})).wait()));
}

const Program creates_at_once("creates_at_once", [](const Command& /*arguments*/) {
  cl_device_id device = cl::first_device();
  std::array<cl_int, 4> statuses{};
  std::latch all_created(statuses.size());
  std::vector<std::jthread> threads;
  threads.reserve(statuses.size());
  for (cl_int& status : statuses) {
    threads.emplace_back([&, status = &status] {
      const cl::Context context(clCreateContext(nullptr, 1, &device, nullptr, nullptr, status));
      all_created.arrive_and_wait();
    });
  }
  threads.clear();
  for (const cl_int status : statuses) std::cout << status << ';';
});

TEST_F(Jobs, LeaveOneSlotToAProgramWhoseThreadsAllAskAtOnce) {
  use_one_device();
  Process holder = job({"--devices", "1", "--slots", "2"});
  holder.await("sees 0.");
  EXPECT_EQ(job({}, creates_at_once()).wait().out, "0;0;0;0;");
}

TEST_F(Jobs, SelectNarrowsAloneOrWithALease) {
  EXPECT_EQ(job({}).wait().out, "sees 01.\n");
  EXPECT_EQ(job({"--select", id_of_gpu(1)}).wait().out, "sees 1.\n");
  EXPECT_EQ(job({"--select", id_of_gpu(1), "--devices", "1"}).wait().out, "sees 1.\n");
  EXPECT_THAT(job({"--select", "accelerator"}).wait().err,
              HasSubstr("no device matches --select accelerator"));
}

TEST_F(Jobs, GetNoCpuBesideAGpuUnlessTheySelectIt) {
  REQUIRE_NO_POSE();
  use_one_device();
  use_drivers({real_driver(), built("tests/libtest-driver.so")});
  EXPECT_EQ(job(kOneDevice).wait().out, "sees 0.\n");
  EXPECT_TRUE(exited_with(2, job({"--devices", "2"}).wait()));
  EXPECT_TRUE(succeeded(job({"--devices", "2", "--select", "cpu,gpu"}, healthy()).wait()));
}

TEST_F(Jobs, ThatCanNeverRunAreRefusedAtOnce) {
  const Outcome outcome = job({"--devices", "3"}).wait();
  EXPECT_TRUE(exited_with(2, outcome));
  EXPECT_THAT(outcome.err, HasSubstr("--devices 3 cannot be met by the 2 that"));
  EXPECT_THAT(job({"--slots", "2"}).wait().err, HasSubstr("add --devices"));
}

TEST_F(Jobs, TellTwinDevicesOfARealDriverApart) {
  use_drivers({real_driver()});
  Process first = job(kOneDevice, healthy_until_told());
  first.await("ready");
  const Report table = devices();
  EXPECT_NE(table["devices/0/id"], table["devices/1/id"]);
  EXPECT_EQ(table["devices/1/state"], "free");
  EXPECT_TRUE(succeeded(job({"--devices", "1", "--wait", "0"}, healthy()).wait()));
}

TEST_F(Jobs, ChildrenShareTheLeaseAndKeepItAfterTheWrapper) {
  use_one_device();
  const Command script{"sh", "-c", R"(exec 7<&0; "$@" & "$@"; wait $! && { read x <&7 & })", "sh"};
  Process parent = job(kOneDevice, joined(script, healthy()));
  ASSERT_TRUE(eventually([&] { return !parent.running(); }));
  EXPECT_TRUE(exited_with(75, job({"--devices", "1", "--wait", "0"}).wait()));
  EXPECT_TRUE(succeeded(parent.wait()));
  EXPECT_TRUE(succeeded(job(kOneDevice).wait()));
}

TEST_F(Jobs, InsideAJobDivideItsDevices) {
  const Command inner = under_bulkhead(shows_devices(), kOneDevice);
  Process outer =
      job({"--devices", "2"}, joined({"sh", "-c", R"(exec 7<&0; "$@" <&7 & "$@"; wait $!)", "sh"}, inner));
  outer.await("sees 0.");
  outer.await("sees 1.");
  EXPECT_TRUE(succeeded(outer.wait()));
  EXPECT_EQ(job({"--devices", "1", "--select", id_of_gpu(1)}, inner).wait().out, "sees 1.\n");
}

TEST_F(Jobs, AWorkerThatOutlivesItsJobKeepsTheDeviceAndShowsAsStuck) {
  use_one_device();
  Process first = job(kOneDevice);
  first.await("sees 0.");
  // No test can wedge a process in the kernel, so this one stands in for the worker, with its descriptors.
  std::vector<os::Fd> held;
  for (const pid_t worker : workers(first.pid())) {
    const os::Fd handle(static_cast<int>(syscall(SYS_pidfd_open, worker, 0)));
    for (const auto& entry : std::filesystem::directory_iterator("/proc/" + std::to_string(worker) + "/fd")) {
      std::error_code ignored;
      if (!std::filesystem::equivalent(entry, path("leases/leases"), ignored)) continue;
      held.emplace_back(
          static_cast<int>(syscall(SYS_pidfd_getfd, handle.get(), std::stoi(entry.path().filename()), 0)));
      if (!held.back()) GTEST_SKIP() << "this process may not copy another's descriptors";
    }
  }
  ASSERT_THAT(held, SizeIs(1));
  kill(first.pid(), SIGKILL);
  EXPECT_TRUE(eventually([&] { return devices()["devices/0/state"] == "stuck"; }));
  Process second = job(kOneDevice);
  second.await("whose worker has not ended yet");
  held.clear();
  EXPECT_TRUE(succeeded(second.wait()));
}

}  // namespace
}  // namespace bulkhead::test
