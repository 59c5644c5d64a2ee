// Processes of many threads do checked work under one abuse after another.
// See docs/contributing/developing.md.

#include <sys/prctl.h>
#include <sys/wait.h>

#include <csignal>
#include <iostream>
#include <list>
#include <random>
#include <set>
#include <sstream>
#include <thread>

#include "base/settings/values.h"
#include "soak/client.h"
#include "support/black_box.h"
#include "support/hosts.h"
#include "support/opencl.h"

namespace bulkhead::test {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

enum class Abuse : std::uint8_t {
  kKillWorkers,
  kPauseWorkers,
  kStopWorkersForGood,
  kKillPrograms,
  kCapMemory,
  kCapDescriptors,
  kSuspend,
  kPreempt,
  kSignalJob,
  kFullFolders,  // From here on they need user namespaces.
  kReadOnlyFolders,
  kReadOnlyHome,  // These four are HardenedHost's, in its order.
  kNoHome,
  kPrivateNamespaces,
  kSmallCgroup,
};

constexpr std::array kAbuseNames{
    "workers killed",     "workers paused",     "workers stopped",    "programs killed",    "memory capped",
    "descriptors capped", "programs suspended", "programs preempted", "job signalled",      "folders full",
    "folders read-only",  "home read-only",     "home missing",       "namespaces private", "cgroup small"};

// For one client of one thread, whose largest simulation has 400 MiB and a copy to check it by.
constexpr std::size_t kCgroupBytes = std::size_t{1536} << 20;

// Counts the rounds of one abuse, and the right results and errors that their programs had.
struct Tally {
  int rounds = 0;
  int right = 0;
  int errors = 0;
};

// Runs a few programs in a sandbox of their own, abuses them in one way, and judges how they end.
class Round : Sandbox {
 public:
  Round(Abuse abuse, unsigned seed) : abuse_(abuse), random_(seed) {}

  void run(std::chrono::milliseconds length, Tally& tally) {
    // For checkpoints in the background. Under another name, PoCL would not be given a cache.
    if (below(2) == 0 && abuse_ != Abuse::kReadOnlyHome && abuse_ != Abuse::kNoHome)
      use_test_driver({{"TEST_DRIVER_GPU", "1"}});
    if (abuse_ == Abuse::kSuspend || abuse_ == Abuse::kPreempt)
      environment()["POCL_DEVICES"] = below(2) == 0 ? "pthread" : "pthread pthread";
    if (abuse_ >= Abuse::kReadOnlyHome) {
      const int kind = static_cast<int>(abuse_) - static_cast<int>(Abuse::kReadOnlyHome);
      host_.emplace(static_cast<HardenedHost::Kind>(kind), static_cast<Sandbox&>(*this), kCgroupBytes);
      if (!host_->exists()) return;
    }
    if (abuse_ == Abuse::kSignalJob) environment()["SOAK_HANDLES_SIGNALS"] = "1";
    // A command starts early from its second run on.
    if (below(2) == 0) Sandbox::run(under_bulkhead(soak_client({"0", "0", "0"})));
    const bool is_small = abuse_ == Abuse::kSmallCgroup;
    for (std::size_t left = is_small ? 1 : 1 + below(3); left > 0; --left) {
      const Command client =
          soak_client({std::to_string(random_()), std::to_string(is_small ? 1 : 1 + below(4)),
                       std::to_string(length.count())});
      commands_.push_back(joined(confinement(), under_bulkhead(client, flags())));
      programs_.emplace_back(commands_.back(), environment(), path(), path("client-" + std::to_string(left)));
      if (abuse_ == Abuse::kSignalJob) programs_.back().await("handling");
    }
    for (const Clock::time_point end = Clock::now() + length; Clock::now() < end;) {
      std::this_thread::sleep_for(1ms * below(600));
      strike(*std::next(programs_.begin(), static_cast<long>(below(programs_.size()))));
    }
    auto command = commands_.begin();
    for (Process& program : programs_) {
      SCOPED_TRACE(::testing::PrintToString(*command++));
      judge(program.wait(), killed_.contains(program.pid()), tally);
    }
    programs_.clear();
    expect_nothing_left();
    ++tally.rounds;
  }

 private:
  std::size_t below(std::size_t limit) { return random_() % limit; }

  Command flags() {
    Command chosen{"--recover", std::array{"auto", "always", "always", "off"}.at(below(4)),
                   "--max-live-contexts", std::to_string(2 + below(7))};
    if (below(3) == 0) chosen = joined(chosen, {"--journal-budget", "2MiB"});
    if (below(6) == 0) chosen.emplace_back("--check");
    if (below(6) == 0) chosen = joined(chosen, {"--trace", "trace.json"});
    if (below(6) == 0) chosen = joined(chosen, {"--devices", "1", "--slots", "3"});
    if (abuse_ == Abuse::kPreempt) chosen.emplace_back("--preemptible");
    if (abuse_ == Abuse::kStopWorkersForGood)
      chosen = joined(chosen, {"--timeout", "1s", "--build-timeout", "2s", "--probe-timeout", "2s"});
    return chosen;
  }

  // Root can write anywhere, so folders are spoilt by mounts, in a namespace of the program's own.
  static Command with_spoilt_folders(const std::string& spoil) {
    return with_mounts("for d in cache state; do mount -t tmpfs -o size=4k none $d; " + spoil + "; done");
  }

  Command confinement() {
    switch (abuse_) {
      case Abuse::kCapMemory:
        return {"prlimit", (below(2) == 0 ? "--as=" + std::to_string((200 + below(1500)) << 20)
                                          : "--data=" + std::to_string((20 + below(300)) << 20))};
      case Abuse::kCapDescriptors:
        return {"prlimit", "--nofile=" + std::to_string(8 + below(40))};
      case Abuse::kFullFolders:
        return with_spoilt_folders("head -c 4096 /dev/zero >$d/filler");
      case Abuse::kReadOnlyFolders:
        return with_spoilt_folders("mount -o remount,ro $d");
      default:
        return host_ ? host_->inside({}) : Command();
    }
  }

  // The program may not have begun to use OpenCL, or may have ended. Every third request is killed on its
  // way.
  void suspend_for_a_moment(const Process& program) {
    for (const char* const verb : {"suspend", "resume"}) {
      Process request = start(bulkhead_command({verb, std::to_string(program.pid())}));
      std::this_thread::sleep_for(1ms * below(150));
      if (below(3) != 0) {
        EXPECT_THAT(request.wait().exit_code, AnyOf(0, 2)) << request.err();
      }
    }
    const Outcome last = Sandbox::run(bulkhead_command({"resume", std::to_string(program.pid())}));
    EXPECT_THAT(last.exit_code, AnyOf(0, 2)) << last;
  }

  void strike(const Process& program) {
    std::vector<pid_t> victims = workers(program.pid());
    std::erase_if(victims, [&](pid_t /*worker*/) { return below(2) == 0; });
    const auto send = [&](int signal) {
      for (const pid_t victim : victims) kill(victim, signal);
    };
    if (abuse_ == Abuse::kKillWorkers || host_) send(below(4) == 0 ? SIGSEGV : SIGKILL);
    if (abuse_ == Abuse::kSignalJob) {
      const int signal = kSignalsToJob.at(below(kSignalsToJob.size()));
      for (const pid_t pid : descendants(program.pid())) kill(pid, signal);
      kill(program.pid(), signal);
    }
    if (abuse_ == Abuse::kStopWorkersForGood) send(SIGSTOP);
    if (abuse_ == Abuse::kPauseWorkers) {
      send(SIGSTOP);
      std::this_thread::sleep_for(1ms * below(300));
      send(SIGCONT);
    }
    if (abuse_ == Abuse::kSuspend) suspend_for_a_moment(program);
    if (abuse_ == Abuse::kPreempt) {
      EXPECT_TRUE(succeeded(Sandbox::run(under_bulkhead({"sleep", "0.1"}, {"--devices", "1"}))));
    }
    if (abuse_ == Abuse::kKillPrograms) {
      send(SIGSTOP);  // These cannot leave by themselves.
      kill(program.pid(), below(2) == 0 ? SIGKILL : SIGTERM);
      killed_.insert(program.pid());
    }
  }

  void judge(const Outcome& outcome, bool was_killed, Tally& tally) const {
    ASSERT_THAT(outcome.out, Not(HasSubstr("Failure"))) << "a wrong answer; it " << outcome;
    ASSERT_FALSE(outcome.timed_out) << "a hang; it " << outcome;
    if (was_killed && (outcome.signal == SIGKILL || outcome.signal == SIGTERM)) return;
    const bool must_be_unnoticed = abuse_ == Abuse::kPauseWorkers || abuse_ == Abuse::kFullFolders ||
                                   abuse_ == Abuse::kReadOnlyFolders || abuse_ == Abuse::kSuspend ||
                                   abuse_ == Abuse::kPreempt || abuse_ == Abuse::kSignalJob ||
                                   (abuse_ == Abuse::kKillPrograms && !was_killed);
    const bool was_explained = outcome.err.find("bulkhead: ") != std::string::npos;
    if (!must_be_unnoticed && was_explained && outcome.exit_code == 2) return void(++tally.errors);
    ASSERT_TRUE(succeeded(outcome));

    std::istringstream lines(outcome.out.substr(outcome.out.find('\n') + 1));
    std::string word;
    for (int number = 0; lines >> word >> number;) {
      if (word == "right") {
        tally.right += number;
        continue;
      }
      ++tally.errors;
      const bool speaks_for_itself = number == CL_OUT_OF_HOST_MEMORY ||
                                     number == CL_MEM_OBJECT_ALLOCATION_FAILURE ||
                                     number == CL_BUILD_PROGRAM_FAILURE;  // Through its log.
      ASSERT_FALSE(must_be_unnoticed) << "an error; it " << outcome;
      ASSERT_TRUE(was_explained || speaks_for_itself) << "an error with no explanation; it " << outcome;
    }
  }

  void expect_nothing_left() const {
    EXPECT_TRUE(eventually([] { return descendants().empty(); }, 15s)) << "processes are left";
    while (waitpid(-1, nullptr, WNOHANG | __WALL) > 0) {
    }
    for (const char* const folder : {"tmp", "runtime", "cache", "state", "leases"}) {
      for (const auto& entry : fs::recursive_directory_iterator(path(folder))) {
        if (entry.is_directory()) continue;
        EXPECT_THAT(entry.path().lexically_relative(path()).string(),
                    ::testing::MatchesRegex("leases/(leases|device-memory)|tmp/bulkhead-pocl-1000/.*|cache/"
                                            ".*/[0-9a-f]{32}|state/.*\\.capsule"));
      }
    }
  }

  Abuse abuse_;
  std::mt19937 random_;
  std::optional<HardenedHost> host_;
  std::vector<Command> commands_;
  std::list<Process> programs_;
  std::set<pid_t> killed_;
};

TEST(Soak, EveryAbuseEndsInARightAnswerOrAClearError) {
  REQUIRE_POCL();
  ASSERT_EQ(prctl(PR_SET_CHILD_SUBREAPER, 1), 0);  // So that whatever is left behind stays in sight.
  const settings::Duration length = settings::parse_duration(variable_or("TEST_SOAK", "0"));
  const bool can_mount = has_user_namespaces();
  if (!can_mount) std::cout << "no user namespaces here, so no folder is spoilt and no host hardened\n";
  const std::size_t abuses = can_mount ? kAbuseNames.size() : static_cast<std::size_t>(Abuse::kFullFolders);

  const std::string only = variable_or("TEST_ABUSE", "");
  std::array<Tally, kAbuseNames.size()> tallies{};
  const Clock::time_point end = Clock::now() + length;
  const auto first = static_cast<unsigned>(std::stoul(variable_or("TEST_SEED", "0")));
  for (unsigned seed = first; !HasFailure() && (seed < first + abuses || Clock::now() < end); ++seed) {
    const std::size_t abuse = seed % abuses;
    if (std::string_view(kAbuseNames.at(abuse)).find(only) == std::string_view::npos) continue;
    SCOPED_TRACE(::testing::Message() << kAbuseNames.at(abuse) << ", seed " << seed);
    Round(static_cast<Abuse>(abuse), seed).run(length == 0s ? 1s : 3s, tallies.at(abuse));
  }
  int right = 0;
  for (std::size_t abuse = 0; abuse < abuses; ++abuse) {
    const Tally& tally = tallies.at(abuse);
    std::cout << kAbuseNames.at(abuse) << ": " << tally.rounds << " rounds, " << tally.right
              << " right answers, " << tally.errors << " clear errors\n";
    right += tally.right;
  }
  EXPECT_GT(right, 0);
}

}  // namespace
}  // namespace bulkhead::test
