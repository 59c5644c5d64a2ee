// What a scheduler or a service manager sees of a job: its memory, its answer to signals, and its pipes.

#include <fcntl.h>
#include <sys/mman.h>

#include <cstring>
#include <sstream>
#include <thread>

#include "support/black_box.h"
#include "support/common_programs.h"
#include "support/workload.h"

namespace bulkhead::test {
namespace {

using Job = BlackBox;

constexpr std::size_t kHeapBytes = std::size_t{512} << 20;

// The fields of /proc/PID/stat that YARN and Slurm add up.
std::pair<std::size_t, std::size_t> virtual_and_resident_bytes(pid_t pid) {
  const std::string stat = read_file("/proc/" + std::to_string(pid) + "/stat");
  std::istringstream fields(stat.substr(stat.rfind(')') + 1));
  std::string skipped;
  for (int field = 3; field < 23; ++field) fields >> skipped;
  std::size_t size = 0;
  std::size_t pages = 0;
  fields >> size >> pages;
  return {size, pages * sysconf(_SC_PAGESIZE)};
}

PROGRAM(has_a_large_heap) {
  std::memset(mmap(nullptr, kHeapBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 1,
              kHeapBytes);
  const std::array<Workload, 3> contexts;
  pause_at("ready");
}

TEST_F(Job, TheProgramsMemoryCountsOnceAndItsWorkersCountToo) {
  Process program = start(under_bulkhead(has_a_large_heap()));
  program.await("ready");
  const std::vector<pid_t> drivers = workers(program.pid());
  EXPECT_THAT(drivers, SizeIs(3));
  std::size_t others = 0;
  for (const pid_t pid : descendants(program.pid())) {
    if (process_status(pid, "Name") != "bulkhead-watch") continue;
    EXPECT_EQ(virtual_and_resident_bytes(pid), std::pair(0UL, 0UL));
    ++others;
  }
  EXPECT_EQ(others, drivers.size());
  EXPECT_GT(virtual_and_resident_bytes(program.pid()).second, kHeapBytes);
  EXPECT_TRUE(succeeded(program.wait()));
}

PROGRAM(has_a_large_buffer) {
  const Workload work;
  const cl::Memory buffer = cl::make_buffer(work.context, kHeapBytes);
  cl::check(cl::write(work.queue, buffer, std::vector<cl_uint>(kHeapBytes / 4, 1)), "writing");
  const cl_uint two = 2;
  cl::check(clEnqueueFillBuffer(work.queue, buffer, &two, 4, 0, kHeapBytes, 0, nullptr, nullptr), "filling");
  cl::check(clFinish(work.queue), "finishing");
  pause_at("ready");
}

TEST_F(Job, InAYarnContainerABufferCountsOnce) {
  if (sanitized()) GTEST_SKIP() << "a sanitizer takes memory of its own";
  environment()["CONTAINER_ID"] = "container_1_0001_01_000002";
  environment()["NM_HOST"] = "node";
  Process program = start(under_bulkhead(has_a_large_buffer()));
  program.await("ready");
  std::size_t charged = virtual_and_resident_bytes(program.pid()).second;
  for (const pid_t pid : descendants(program.pid())) charged += virtual_and_resident_bytes(pid).second;
  EXPECT_LT(charged, 2 * kHeapBytes);
  EXPECT_TRUE(succeeded(program.wait()));
}

constexpr std::array kJobSignals{SIGTERM, SIGINT,  SIGHUP,  SIGQUIT, SIGUSR1,
                                 SIGUSR2, SIGALRM, SIGXCPU, SIGTSTP, 37};

PROGRAM(saves_its_results_when_told) {
  for (const int number : kJobSignals) signal(number, [](int) {});
  std::this_thread::sleep_for(std::chrono::milliseconds(60));  // For early start.
  Workload work;
  work.step();
  pause_at("working");
  const std::string source = "kernel void k(global uint* out) { *out = 7; } // " + arguments.at(0);
  EXPECT_EQ(work.result_of(cl::build(work.context, source), "k"), 7U);
  work.verify();
}

TEST_F(Job, ASignalToAllItsProcessesIsLeftToTheProgram) {
  // With no recovery to hide a worker's end. The second run borrows its worker.
  for (const Command& flags : std::vector<Command>{{}, {}, {"--devices", "1"}}) {
    Process program =
        start(under_bulkhead(saves_its_results_when_told({path()}), joined(flags, {"--recover", "off"})));
    program.await("working");
    for (const int number : kJobSignals) {
      for (const pid_t pid : descendants(program.pid())) kill(pid, number);
      kill(program.pid(), number);
    }
    const std::vector<pid_t> ours = descendants(program.pid());
    const Outcome outcome = program.wait();
    EXPECT_TRUE(succeeded(outcome));
    EXPECT_EQ(outcome.err, "");
    EXPECT_TRUE(all_end(ours));
  }
}

PROGRAM(closes_its_outputs) {
  std::this_thread::sleep_for(std::chrono::milliseconds(60));  // For early start.
  Workload work;
  work.verify();
  const int log = open("log", O_WRONLY | O_CREAT | O_APPEND, 0600);
  for (const int stream : {STDOUT_FILENO, STDERR_FILENO, 7}) dup2(log, stream);
  pause_at("");
  const cl::Program wrong = cl::make_program(work.context, "kernel void k() { nonsense }");
  EXPECT_EQ(clBuildProgram(wrong, 0, nullptr, "", nullptr, nullptr), CL_BUILD_PROGRAM_FAILURE);
  work.verify();
}

TEST_F(Job, APipeEndsWhenTheProgramClosesItAndTheDriverFollowsItsStderr) {
  for (const Command& flags : std::vector<Command>{{}, {}, {"--devices", "1"}}) {
    std::filesystem::remove(path("log"));
    Process job =
        start(joined({"bash", "-c", R"(set -o pipefail; "$@" 2>&1 7>&1 | { cat; echo ended; })", "bash"},
                     under_bulkhead(closes_its_outputs(), flags)));
    job.await("ended");
    EXPECT_TRUE(succeeded(job.wait()));
    EXPECT_THAT(read_file(path("log")), HasSubstr(on_pocl() ? "error generated" : ""));
  }
}

TEST_F(Job, ADriversLastWordsReachStderr) {
  REQUIRE_POCL();
  REQUIRE_NO_POSE();
  environment()["PATH"] = "/nowhere";  // PoCL aborts when it finds no linker.
  environment()["POCL_CACHE_DIR"] = path("pocl");
  const Outcome outcome = run_protected(healthy(), {"--recover", "off"});
  EXPECT_THAT(outcome.err, ::testing::ContainsRegex("Final linking of kernel mix_in failed.*SIGABRT"));
}

}  // namespace
}  // namespace bulkhead::test
