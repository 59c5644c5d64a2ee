// Being a guest: the program's signals, children and end behave as they do without Bulkhead.

#include <dlfcn.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <atomic>
#include <iostream>
#include <sstream>
#include <thread>

#include "base/os/argv.h"
#include "support/black_box.h"
#include "support/common_programs.h"
#include "support/workload.h"

namespace bulkhead::test {
namespace {

using GuestProcess = BlackBox;

// Forks a child that runs `body`, and returns its wait status.
int status_of_child(const std::function<void()>& body) {
  const pid_t child = fork();
  if (child == 0) _exit(exit_status_of(body));
  int status = -1;
  waitpid(child, &status, 0);
  return status;
}

TEST_F(GuestProcess, TheLibraryExportsOnlyTheLoadersEntryPoints) {
  const Outcome symbols = run(
      {"nm", "--dynamic", "--defined-only", "--format=just-symbols", built("lib/bulkhead/libbulkhead.so")});
  ASSERT_TRUE(succeeded(symbols));
  EXPECT_THAT(symbols.out, HasSubstr("clGetExtensionFunctionAddress"));
  std::istringstream names(symbols.out);
  for (std::string name; names >> name;) {
    EXPECT_THAT(name, AnyOf("clIcdGetPlatformIDsKHR", "clGetPlatformInfo",
                            ::testing::StartsWith("clGetExtensionFunctionAddress")));
  }
}

TEST_F(GuestProcess, WhatWeShipNeedsOnlyTheCLibrary) {
  if (sanitized()) GTEST_SKIP() << "a sanitizer brings its runtime";
  for (const char* file : {"bin/bulkhead", "lib/bulkhead/libbulkhead.so", "lib/bulkhead/bulkhead-worker"}) {
    const Outcome headers = run({"objdump", "--private-headers", built(file)});
    ASSERT_THAT(headers.out, HasSubstr("NEEDED"));
    std::istringstream words(headers.out);
    for (std::string word, library; words >> word;) {
      if (word != "NEEDED" || !(words >> library)) continue;
      EXPECT_THAT(library, ::testing::ContainsRegex("^(libc|libm|libdl|libpthread|librt|ld-linux[^.]*)\\.so"))
          << file;
    }
  }
}

PROGRAM(inspects_its_signals) {
  const auto state = [] {
    std::vector<void (*)(int)> handlers;
    for (int signal = 1; signal < 32; ++signal) {
      struct sigaction action {};
      sigaction(signal, nullptr, &action);
      handlers.push_back(action.sa_handler);
    }
    return std::pair(handlers, process_status(getpid(), "SigBlk"));
  };
  const auto before = state();
  const Workload live;
  EXPECT_NE(Workload().crash(), CL_SUCCESS);
  EXPECT_EQ(state(), before);

  // A thread of ours that took this signal would end the process.
  sigset_t awaited;
  sigemptyset(&awaited);
  sigaddset(&awaited, SIGTERM);
  pthread_sigmask(SIG_BLOCK, &awaited, nullptr);
  kill(getpid(), SIGTERM);
  do_healthy_work();
  EXPECT_EQ(sigwaitinfo(&awaited, nullptr), SIGTERM);
}

TEST_F(GuestProcess, NoHandlerIsInstalledAndOurThreadsTakeNoSignal) {
  EXPECT_TRUE(succeeded(run_protected(inspects_its_signals())));
}

// A report's stack is taken on the caller's thread, which looks for Python and Java.
PROGRAM(asks_dlerror_after_its_calls) {
  cl_device_id device = cl::first_device();
  dlerror();  // NOLINT(concurrency-mt-unsafe): the loader leaves errors of its own.
  do_healthy_work(device);
  EXPECT_STREQ(dlerror(), nullptr);  // NOLINT(concurrency-mt-unsafe)
}

TEST_F(GuestProcess, OurSearchesForSymbolsLeaveNoErrorBehind) {
  EXPECT_TRUE(succeeded(run_protected(asks_dlerror_after_its_calls(), {"--leaks"})));
}

PROGRAM(is_interrupted_constantly) {
  struct sigaction without_restart {};
  without_restart.sa_handler = [](int) {};
  sigaction(SIGALRM, &without_restart, nullptr);
  ualarm(500, 500);
  Workload work;
  for (int round = 0; round < 200; ++round) {
    work.step();
    work.verify();
  }
  EXPECT_NE(work.crash(), CL_SUCCESS);
  do_healthy_work();
  ualarm(0, 0);
}

TEST_F(GuestProcess, TheProgramsSignalsDisturbNoCall) {
  EXPECT_TRUE(succeeded(run_protected(is_interrupted_constantly())));
}

PROGRAM(reaps_every_child) {
  if (arguments.at(0) == "subreaper") prctl(PR_SET_CHILD_SUBREAPER, 1);
  static std::atomic<int> signals = 0;
  signal(SIGCHLD, [](int) { ++signals; });
  const Workload live;
  EXPECT_NE(Workload().crash(), CL_SUCCESS);
  do_healthy_work();
  EXPECT_EQ(wait(nullptr), -1);
  EXPECT_EQ(errno, ECHILD);
  EXPECT_EQ(signals, 0);
}

TEST_F(GuestProcess, AWaitLoopSeesNoChildAndNoSigchld) {
  EXPECT_TRUE(succeeded(run_protected(reaps_every_child({"plain"}))));
}

TEST_F(GuestProcess, ASubreaperAdoptsNothing) {
  EXPECT_TRUE(succeeded(run_protected(reaps_every_child({"subreaper"}))));
}

PROGRAM(ignores_sigchld) {
  signal(SIGCHLD, SIG_IGN);
  EXPECT_NE(Workload().crash(), CL_SUCCESS);
  // PoCL waits for the linker that it starts, so its process must not inherit the setting.
  const Workload work;
  const std::string never_cached = "kernel void k() {} // " + std::to_string(getpid()) + arguments.at(0);
  EXPECT_EQ(cl::launch(work.queue, cl::make_kernel(cl::build(work.context, never_cached), "k"), 1),
            CL_SUCCESS);
  work.verify();
}

TEST_F(GuestProcess, WithSigchldIgnoredWeStillLearnHowAWorkerEnded) {
  REQUIRE_NO_POSE();
  REQUIRE_POCL();
  EXPECT_TRUE(succeeded(run_protected(ignores_sigchld({path()}))));
  ASSERT_THAT(reports(), SizeIs(1));
  EXPECT_EQ(reports()[0]["signal"], "SIGSEGV");
}

PROGRAM(handles_the_terminals_signals) {
  for (const int number : {SIGINT, SIGQUIT, SIGHUP}) signal(number, [](int) {});
  Workload work;
  pause_at("ready");
  work.step();
  work.verify();
}

TEST_F(GuestProcess, SignalsForTheTerminalsGroupDoNotReachWorkers) {
  Process program = start(under_bulkhead(handles_the_terminals_signals()));
  program.await("ready");
  for (const int signal : {SIGINT, SIGQUIT, SIGHUP}) kill(-program.pid(), signal);
  EXPECT_TRUE(succeeded(program.wait()));
  EXPECT_THAT(reports(), IsEmpty());
}

PROGRAM(leaves_a_kernel_running) {
  const Workload work;
  cl::Event endless;
  work.launch_endless({.done = &endless});
  clFlush(work.queue);
  if (arguments.at(0) == "fork" && fork() == 0) {
    for (;;) pause();
  }
  pause_at("launched");
  if (arguments[0] == "exec") execlp("sleep", "sleep", "600", nullptr);
  if (arguments[0] == "exit") std::exit(0);
  raise(SIGKILL);
}

TEST_F(GuestProcess, WorkersEndWithTheProgramEvenMidKernel) {
  for (const char* ending : {"exit", "kill", "exec", "fork"}) {
    Process program = start(under_bulkhead(leaves_a_kernel_running({ending})));
    program.await("launched");
    const std::vector<pid_t> running = workers(program.pid());
    ASSERT_THAT(running, Not(IsEmpty()));
    program.send();
    EXPECT_TRUE(all_end(running)) << ending;
  }
  EXPECT_THAT(reports(), IsEmpty());
}

TEST_F(GuestProcess, NoProcessOutlivesTheProgram) {
  Process program = start(under_bulkhead(healthy_until_told()));
  program.await("ready");
  const std::vector<pid_t> helpers = descendants(program.pid());
  EXPECT_TRUE(succeeded(program.wait()));
  EXPECT_TRUE(all_end(helpers));
}

PROGRAM(sets_up_on_a_thread_that_ends) {
  std::optional<Workload> work;
  std::thread([&] {
    work.emplace();
    work->step();
    work->verify();
  }).join();
  std::this_thread::sleep_for(std::chrono::milliseconds(100));
  work->step();
  work->verify();
  EXPECT_NE(work->crash(), CL_SUCCESS);
}

TEST_F(GuestProcess, AWorkerOutlivesTheThreadThatStartedIt) {
  EXPECT_TRUE(succeeded(run_protected(sets_up_on_a_thread_that_ends(), {"--recover", "off"})));
  ASSERT_THAT(reports(), SizeIs(1));
  EXPECT_EQ(reports()[0]["kernel"], "wild_write");
}

PROGRAM(forks_with_a_context) {
  Workload work;
  work.step();
  EXPECT_EQ(status_of_child([&] {
              EXPECT_NE(work.try_step(), CL_SUCCESS);
              EXPECT_NE(work.try_verify(), CL_SUCCESS);
              Workload own(work.device);
              own.step();
              own.verify();
              EXPECT_THAT(workers(), Not(IsEmpty()));
              EXPECT_NE(own.crash(), CL_SUCCESS);
              const Workload inherited = std::move(work);  // Releasing it must not reach the parent's worker.
            }),
            0);
  work.step();
  work.verify();
}

TEST_F(GuestProcess, AForkedChildKeepsDevicesButNotContexts) {
  EXPECT_TRUE(succeeded(run_protected(forks_with_a_context())));
  ASSERT_THAT(report_kinds(), ElementsAre("misuse", "fault"));
  EXPECT_THAT(reports()[0]["what"], AllOf(HasSubstr("a forked child used a "), HasSubstr("of its parent's")));
}

PROGRAM(forks_while_others_work) {
  cl_device_id device = cl::first_device();
  const std::jthread churner([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) do_healthy_work(device);
  });
  for (int child = 0; child < 8; ++child) EXPECT_EQ(status_of_child([&] { do_healthy_work(device); }), 0);
}

TEST_F(GuestProcess, AForkAmidOtherCallsInheritsNoHeldLock) {
  if (sanitized()) GTEST_SKIP() << "the sanitizers' allocators are not safe across such a fork";
  EXPECT_TRUE(succeeded(run_protected(forks_while_others_work())));
}

PROGRAM(lists_what_a_child_inherits) {
  std::optional<Workload> work;
  if (arguments.at(0) == "with a context") work.emplace();
  ASSERT_EQ(std::system("ls /proc/self/fd"), 0);
}

TEST_F(GuestProcess, CommandsThatTheProgramStartsInheritNothingOfOurs) {
  const Outcome without = run_protected(lists_what_a_child_inherits({"with none"}));
  ASSERT_TRUE(succeeded(without));
  EXPECT_EQ(run_protected(lists_what_a_child_inherits({"with a context"})).out, without.out);
}

PROGRAM(closes_a_pipe) {
  int ends[2];
  ASSERT_EQ(pipe(ends), 0);
  const Workload work;
  work.verify();
  close(ends[1]);
  char byte = 0;
  EXPECT_EQ(read(ends[0], &byte, 1), 0);
}

TEST_F(GuestProcess, WorkersHoldNoneOfTheProgramsPipesOpen) {
  EXPECT_TRUE(succeeded(run_protected(closes_a_pipe())));
}

PROGRAM(works_in_its_exit_handlers) {
  // Both are set up before the first OpenCL call, so they run after any clean-up of the library's.
  static std::optional<Workload> work;
  std::atexit([] {
    work->step();
    work->verify();
    do_healthy_work();
    std::cout << "released with " << clReleaseMemObject(work->buffer.leak()) << std::endl;
  });
  work.emplace();
}

TEST_F(GuestProcess, ExitHandlersAndStaticDestructorsMayUseOpenCL) {
  const Outcome outcome = run_protected(works_in_its_exit_handlers());
  EXPECT_TRUE(succeeded(outcome));
  EXPECT_EQ(outcome.out + outcome.err, "released with 0\n");
}

PROGRAM(exits_while_others_work) {
  static std::atomic<int> rounds = 0;
  for (int thread = 0; thread < 3; ++thread) {
    std::thread([] {
      for (Workload work;; ++rounds) {
        work.step();
        work.verify();
      }
    }).detach();
  }
  EXPECT_TRUE(eventually([] { return rounds > 100; }));
}

TEST_F(GuestProcess, TheProgramMayExitWhileItsThreadsAreInCalls) {
  const Outcome outcome = run_protected(exits_while_others_work());
  EXPECT_TRUE(succeeded(outcome));
  EXPECT_EQ(outcome.err, "");
}

PROGRAM(ends_its_last_thread) {
  std::thread([first = pthread_self()] {
    do_healthy_work();
    std::cout << "leaving" << std::endl;
    // pthread_exit() would unwind through the frames of the test's main().
    signal(SIGUSR1, [](int) { syscall(SYS_exit, 0); });
    pthread_kill(first, SIGUSR1);
  }).detach();
  for (;;) pause();
}

TEST_F(GuestProcess, SignalsStillEndAProgramWhoseOwnThreadsHaveAllEnded) {
  if (sanitized()) GTEST_SKIP() << "a sanitizer has threads of its own";
  Process program = start(under_bulkhead(ends_its_last_thread()));
  program.await("leaving");
  ASSERT_TRUE(eventually([&] { return process_status(program.pid(), "State").starts_with('Z'); }));
  kill(program.pid(), SIGTERM);
  EXPECT_EQ(program.wait().signal, SIGTERM);
}

PROGRAM(execs_itself) {
  const Workload work;
  const int left = std::stoi(arguments.at(0));
  Command again = execs_itself({std::to_string(left - 1)});
  if (left != 0) execv(again[0].c_str(), os::null_terminated(again).data());
  EXPECT_TRUE(eventually([] {
    siginfo_t ended{};
    waitid(P_ALL, 0, &ended, static_cast<int>(WEXITED | WNOHANG | WNOWAIT | __WALL));
    return ended.si_pid == 0 && descendants().size() == 2;  // Its own monitor and worker.
  }));
}

TEST_F(GuestProcess, AnExecLeavesNoZombies) { EXPECT_TRUE(succeeded(run_protected(execs_itself({"4"})))); }

TEST_F(GuestProcess, ThreadSanitizerFindsTheProgramsRacesAndNoneOfOurs) {
  if (sanitized()) GTEST_SKIP() << "it is about a library that is not instrumented";
  const Outcome clean = run_protected({"env", "-u", "TSAN_OPTIONS", built("tests/race-detected-client")});
  EXPECT_TRUE(succeeded(clean));
  EXPECT_EQ(clean.err, "");
  EXPECT_THAT(run_protected({"env", "-u", "TSAN_OPTIONS", built("tests/race-detected-client"), "racy"}).err,
              AllOf(HasSubstr("data race"), HasSubstr("count_callback")));
}

}  // namespace
}  // namespace bulkhead::test
