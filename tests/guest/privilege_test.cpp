// A service sets OpenCL up as root, and then gives that up. No process of ours may keep it.

#include <grp.h>
#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include <algorithm>
#include <iterator>
#include <thread>

#include "support/black_box.h"
#include "support/workload.h"

namespace bulkhead::test {
namespace {

namespace fs = std::filesystem;

constexpr uid_t kNobody = 65534;

class Privilege : public BlackBox {
 protected:
  void SetUp() override {
    if (geteuid() != 0 || sanitized()) GTEST_SKIP() << "needs root, and no sanitizer, whose log is root's";
    fs::permissions(path(), fs::perms(0755));
    environment()["POCL_CACHE_DIR"] = path("pocl");
  }
};

void become_nobody() {
  ASSERT_EQ(setgroups(0, nullptr), 0);
  ASSERT_EQ(setgid(kNobody), 0);
  ASSERT_EQ(setuid(kNobody), 0);
}

void drop_capabilities() {
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  const std::array<__user_cap_data_struct, 2> none{};
  ASSERT_EQ(syscall(SYS_capset, &header, none.data()), 0);
}

PROGRAM(builds_with_less_privilege) {
  umask(0);
  Workload work;
  work.step();
  work.verify();
  const Path secret = fs::absolute(write_file("secret.h", "PRIVATE_WORD x;\n"));
  fs::permissions(secret, fs::perms::none);
  ASSERT_EQ(std::system("chmod -R a+rwX pocl tmp 2>/dev/null; true"), 0);
  const auto can_read_it = [&] {
    static int builds = 0;
    const cl::Program program =
        cl::make_program(work.context, "#include \"" + secret.string() + "\"\n//" + std::to_string(++builds));
    EXPECT_NE(clBuildProgram(program, 0, nullptr, "", nullptr, nullptr), CL_SUCCESS);
    return cl::build_log(program, work.device).find("PRIVATE_WORD") != std::string::npos;
  };
  EXPECT_TRUE(can_read_it());
  const std::string& way = arguments.at(0);
  if (way == "setuid") become_nobody();
  if (way == "capset") drop_capabilities();
  ASSERT_TRUE(way != "seteuid" || seteuid(kNobody) == 0);
  EXPECT_FALSE(can_read_it());
  if (way == "seteuid") {
    ASSERT_EQ(seteuid(0), 0);
    EXPECT_TRUE(can_read_it());
  }
  work.step();
  work.verify();
}

TEST_F(Privilege, ABuildReadsOnlyWhatTheProgramMay) {
  for (const char* way : {"setuid", "seteuid", "capset"})
    EXPECT_TRUE(succeeded(run_protected(builds_with_less_privilege({way})))) << way;
  EXPECT_THAT(reports(), IsEmpty());
}

PROGRAM(serves_as_nobody) {
  std::this_thread::sleep_for(std::chrono::milliseconds(200));  // For early start.
  Workload work;
  work.step();
  work.verify();
  ASSERT_EQ(chroot("tmp"), 0);
  become_nobody();
  prctl(PR_SET_DUMPABLE, 1);
  pause_at("dropped");
  EXPECT_EQ(prctl(PR_GET_DUMPABLE), 1) << "a monitor shares the memory, and so this setting";
  work.step();
  work.verify();
}

// A monitor's first thread has ended, and keeps the ids that it had.
bool has_a_thread_of_root(pid_t pid) {
  std::error_code ignored;
  for (const auto& task : fs::directory_iterator("/proc/" + std::to_string(pid) + "/task", ignored)) {
    const pid_t thread = std::stoi(task.path().filename());
    if (process_status(thread, "State").starts_with('Z')) continue;
    const std::string ids = process_status(thread, "Uid") + '\t' + process_status(thread, "Gid");
    if (count_of("65534", ids) != 8 || process_status(thread, "CapPrm") != "0000000000000000") return true;
  }
  return false;
}

TEST_F(Privilege, EveryProcessFollowsTheProgramWithoutACall) {
  keep_on({"early-start"});
  for (const bool starts_early : {false, true}) {
    Process program = start(under_bulkhead(serves_as_nobody()));
    program.await("dropped");
    const std::vector<pid_t> ours = descendants(program.pid());
    EXPECT_THAT(ours, SizeIs(::testing::Ge(starts_early ? 3 : 2)));
    EXPECT_TRUE(
        eventually([&] { return std::ranges::none_of(descendants(program.pid()), has_a_thread_of_root); }));
    for (const pid_t worker : workers(program.pid()))
      EXPECT_TRUE(fs::equivalent("/proc/" + std::to_string(worker) + "/root", path("tmp")));
    EXPECT_TRUE(succeeded(program.wait()));
    EXPECT_TRUE(all_end(ours));
  }
}

PROGRAM(works_as_root_and_as_nobody) {
  Workload work;
  work.step();
  work.verify();
  become_nobody();
  work.step();
  work.step();
  work.verify();
}

TEST_F(Privilege, ASummaryCountsWhatTheProgramDidAsAnotherUser) {
  const Outcome outcome = run_protected(works_as_root_and_as_nobody(), {"--summary"});
  EXPECT_TRUE(succeeded(outcome));
  EXPECT_THAT(outcome.err, ::testing::ContainsRegex("  mix_in +3 "));
}

// Too quickly for its worker to follow, so Linux lets it send no signal.
PROGRAM(drops_root_and_leaves) {
  std::this_thread::sleep_for(std::chrono::milliseconds(60));  // For early start.
  const Workload work;
  work.launch_endless();
  clFlush(work.queue);
  pause_at("launched");
  become_nobody();
  if (arguments.at(0) == "exec") execlp("sleep", "sleep", "600", nullptr);
  _exit(0);
}

TEST_F(Privilege, AWorkerEndsWithAProgramThatCouldNotSignalIt) {
  REQUIRE_POCL();
  for (const char* ending : {"exit", "exit", "exec", "exec"}) {
    Process program = start(under_bulkhead(drops_root_and_leaves({ending})));
    program.await("launched");
    const std::vector<pid_t> stopped = signal_workers(SIGSTOP, program.pid());
    ASSERT_THAT(stopped, Not(IsEmpty()));
    program.send();
    EXPECT_TRUE(all_end(stopped)) << ending;
  }
}

PROGRAM(drops_root_at_its_end) {
  std::this_thread::sleep_for(std::chrono::milliseconds(60));  // For early start.
  const cl::Context context = cl::make_context(cl::first_device());
  pause_at("ready");
  const int round = std::stoi(arguments.at(0));
  std::this_thread::sleep_for(std::chrono::milliseconds(round * 7 % 50));
  become_nobody();
  std::this_thread::sleep_for(std::chrono::microseconds(round * 125));
  _exit(0);
}

// Its processes may be halfway through following it, when they cannot signal each other.
TEST_F(Privilege, NoProcessOutlivesAProgramThatEndsJustAfterItsChange) {
  std::vector<pid_t> ours;
  for (int round = 0; round < 24; ++round) {
    Process program = start(under_bulkhead(drops_root_at_its_end({std::to_string(round)})));
    program.await("ready");
    std::ranges::copy(descendants(program.pid()), std::back_inserter(ours));
    EXPECT_TRUE(succeeded(program.wait()));
  }
  EXPECT_TRUE(all_end(ours));
}

PROGRAM(hangs_as_nobody) {
  const Workload work;
  work.launch_endless();
  clFlush(work.queue);
  become_nobody();
  EXPECT_NE(clFinish(work.queue), CL_SUCCESS);
  EXPECT_TRUE(eventually([] { return workers().empty(); }));
}

TEST_F(Privilege, ATimeOutStillEndsTheWorker) {
  REQUIRE_POCL();
  const Outcome outcome = run_protected(hangs_as_nobody(), {"--timeout", "2s", "--recover", "off"});
  EXPECT_TRUE(succeeded(outcome));
  EXPECT_THAT(outcome.err, HasSubstr("endless"));
}

}  // namespace
}  // namespace bulkhead::test
