// Jobs run on hosts that lack something, and `doctor` agrees with them.

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include <cstddef>
#include <iostream>
#include <thread>

#include "base/os/available_memory.h"
#include "support/common_programs.h"
#include "support/hosts.h"
#include "support/large_state.h"

namespace bulkhead::test {
namespace {

class Hosts : public BlackBox {
  void SetUp() override {
    if (!has_user_namespaces() || sanitized()) GTEST_SKIP() << "needs user namespaces, and no sanitizer";
  }
};

PROGRAM(recovers_and_outlives_a_fault) {
  ASSERT_NE(geteuid(), 0U);
  LargeState state(std::vector<std::size_t>(4, 8 * kMiB));
  state.advance();
  kill_workers();
  state.expect_intact();
  EXPECT_NE(Workload().crash(), CL_SUCCESS);
  state.expect_intact();
}

class Hardened : public BlackBox, public ::testing::WithParamInterface<std::size_t> {};

TEST_P(Hardened, AJobARecoveryAndDoctorPass) {
  const HardenedHost host(static_cast<HardenedHost::Kind>(GetParam()), *this,
                          (on_pocl() ? 512 : 1024) * kMiB);
  if (!host.exists() || sanitized()) GTEST_SKIP() << "needs user namespaces or a cgroup, and no sanitizer";
  EXPECT_TRUE(succeeded(run(host.inside(under_bulkhead(recovers_and_outlives_a_fault())))));
  EXPECT_THAT(report_kinds(), ElementsAre("recovered", "fault"));
  const Outcome doctor = run(host.inside(bulkhead_command({"doctor"})));
  EXPECT_TRUE(succeeded(doctor));
  EXPECT_THAT(doctor.out, HasSubstr("ran it with the right results"));
}

INSTANTIATE_TEST_SUITE_P(In, Hardened, ::testing::Range(0UL, HardenedHost::kNames.size()),
                         [](const auto& each) { return HardenedHost::kNames.at(each.param); });

TEST_F(Hosts, DoctorBlamesAFolderOnlyIfItStopsJobs) {
  REQUIRE_POCL();
  REQUIRE_NO_POSE();
  const std::string noexec_tmp = "mount -t tmpfs -o noexec none tmp";
  EXPECT_TRUE(succeeded(run(with_mounts(noexec_tmp, under_bulkhead(healthy())))));
  const Outcome healthy_node = run(with_mounts(noexec_tmp, bulkhead_command({"doctor"})));
  EXPECT_TRUE(succeeded(healthy_node));
  EXPECT_THAT(healthy_node.out, HasSubstr("ran it with the right results"));

  environment()["POCL_CACHE_DIR"] = path("cache/pocl");
  for (const std::string options : {"noexec", "ro"}) {
    const std::string spoil = "mount -t tmpfs -o " + options + " none cache";
    EXPECT_FALSE(succeeded(run(with_mounts(spoil, under_bulkhead(healthy())))));
    const Outcome doctor = run(with_mounts(spoil, bulkhead_command({"doctor"})));
    EXPECT_TRUE(exited_with(1, doctor));
    EXPECT_THAT(doctor.out, AllOf(HasSubstr("no job can run on PoCL"), Not(HasSubstr("hardware"))));
  }
}

TEST_F(Hosts, PoclsStandInCacheIsNeverAnotherUsersToWrite) {
  REQUIRE_POCL();
  REQUIRE_NO_POSE();
  environment().erase("POCL_CACHE_DIR");
  std::filesystem::create_directory(path("tmp/bulkhead-pocl-0"));
  std::filesystem::permissions(path("tmp/bulkhead-pocl-0"), std::filesystem::perms::all);
  EXPECT_TRUE(succeeded(run(with_mounts("mount -t tmpfs -o noexec none cache", under_bulkhead(healthy())))));
  EXPECT_TRUE(std::filesystem::is_empty(path("tmp/bulkhead-pocl-0")));
  EXPECT_FALSE(std::filesystem::is_empty(path("runtime/bulkhead-pocl-0")));
}

PROGRAM(works_if_its_device_is_available) {
  ASSERT_TRUE(cl::info<cl_bool>(clGetDeviceInfo, cl::first_device(), CL_DEVICE_AVAILABLE));
  do_healthy_work();
}

TEST_F(Hosts, ALeaseFolderThatIsFullOrRefusesLocksStopsOnlyJobsThatShare) {
  environment().erase("BULKHEAD_LEASE_DIR");
  const std::string own_shm = "mount -t tmpfs -o size=4k none /dev/shm; ";
  for (const std::string& spoil :
       {own_shm + "head -c 4096 /dev/zero >/dev/shm/filler",
        own_shm + "export POOR_AT=locks LD_PRELOAD=" + built("tests/libpoor_file_system.so").string()}) {
    const Outcome alone = run(with_mounts(spoil, under_bulkhead(works_if_its_device_is_available())));
    EXPECT_TRUE(succeeded(alone));
    EXPECT_EQ(count_of("running without leases", alone.err), 1) << alone;
    const Outcome sharing = run(with_mounts(spoil, under_bulkhead(healthy(), {"--turns"})));
    EXPECT_FALSE(succeeded(sharing));
    EXPECT_THAT(sharing.err, HasSubstr("lease table"));
  }
}

PROGRAM(prints_its_available_mebibytes) { std::cout << os::available_memory() / kMiB; }

TEST_F(Hosts, TheJournalSeesASoftLimitAndAHiddenParentsLimit) {
  const auto available_with = [&](const std::string& files) {
    const std::string script =
        "mount -t tmpfs none /sys/fs/cgroup; cd /sys/fs/cgroup; mkdir memory; " + files;
    return run(with_mounts(script, prints_its_available_mebibytes())).out;
  };
  const std::string memberships = read_file("/proc/self/cgroup");
  if (memberships.find("0::") != std::string::npos) {
    EXPECT_EQ(
        available_with("echo max >memory.max; echo 104857600 >memory.high; echo 10485760 >memory.current"),
        "90");
  }
  if (memberships.find(":memory:") != std::string::npos) {
    EXPECT_EQ(available_with("cd memory; echo 9223372036854771712 >memory.limit_in_bytes; echo 10485760 "
                             ">memory.usage_in_bytes; "
                             "echo hierarchical_memory_limit 104857600 >memory.stat"),
              "90");
  }
}

// As in a container that forbids close_range(). A try at each possible descriptor would reach the trap.
PROGRAM(starts_a_worker_without_close_range) {
  constexpr std::uint32_t kCloseRange = 436;
  constexpr std::uint32_t kNeverOpen = 900;
  std::array<sock_filter, 8> rules{{BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
                                    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, kCloseRange, 0, 1),
                                    BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
                                    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_close, 0, 3),
                                    BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, args)),
                                    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, kNeverOpen, 0, 1),
                                    BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
                                    BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)}};
  const sock_fprog filter{rules.size(), rules.data()};
  ASSERT_EQ(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), 0);
  ASSERT_EQ(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter), 0);
  std::array<int, 2> ends{};
  ASSERT_EQ(pipe(ends.data()), 0);
  dup2(ends[1], kNeverOpen + 1);
  close(ends[1]);
  const Workload work;
  work.verify();
  close(kNeverOpen + 1);
  char byte = 0;
  EXPECT_EQ(read(ends[0], &byte, 1), 0) << "no process of ours holds the pipe";
}

TEST_F(Hosts, AWorkerClosesOnlyTheDescriptorsThatAreOpen) {
  EXPECT_TRUE(succeeded(run_protected(starts_a_worker_without_close_range())));
}

PROGRAM(keeps_a_spare) {
  const Workload work;
  pause_at("ready");
  cl::check(cl::write(work.queue, cl::make_buffer(work.context, 2'000'000), {1}), "writing");
  work.verify();
  signal_workers(SIGSTOP);  // Or the spare would soon go by itself.
  pause_at("released");
  signal_workers(SIGCONT);
}

PROGRAM(needs_nearly_all_memory) {
  const Workload work;
  pause_at("ready");
  cl::check(cl::write(work.queue, cl::make_buffer(work.context, 9'000'000), {1}), "writing");
}

TEST_F(Hosts, AWorkerWaitsForTheSparesOfOneInAnotherContainer) {
  REQUIRE_POCL();
  keep_on({"spare-buffers"});
  use_test_driver({{"TEST_DRIVER_GPU", "1"}, {"TEST_DRIVER_MAX_MEMORY", "10000000"}});
  environment().erase("LD_PRELOAD");  // Which hides the namespaces.
  environment().erase("BULKHEAD_LEASE_DIR");
  const std::string container = "mount -t tmpfs none /dev/shm; mount --bind /dev/zero /dev/null";
  Process holder = start(with_mounts(container, under_bulkhead(keeps_a_spare(), {"--recover", "off"})));
  Process needy =
      start(with_mounts("mount -t tmpfs none /dev/shm", under_bulkhead(needs_nearly_all_memory())));
  needy.await("ready");
  holder.send();
  holder.await("released");
  needy.send();
  std::this_thread::sleep_for(std::chrono::milliseconds(500));
  EXPECT_TRUE(succeeded(holder.wait()));
  EXPECT_TRUE(succeeded(needy.wait()));
}

}  // namespace
}  // namespace bulkhead::test
