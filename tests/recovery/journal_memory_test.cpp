// The journal borrows memory and disk, and says so when it has to do without.

#include <sys/mman.h>

#include <cstring>
#include <thread>

#include "support/hosts.h"
#include "support/large_state.h"

namespace bulkhead::test {
namespace {

using namespace std::chrono_literals;

constexpr const char* kNotice = "is not protected";

using JournalMemory = BlackBox;

std::size_t own_private_bytes() { return std::stoul(process_status(getpid(), "RssAnon")) << 10; }

PROGRAM(keeps_within_its_budget) {
  LargeState state(std::vector<std::size_t>(16, 8 * kMiB));
  state.advance_for(300ms);
  EXPECT_LT(sanitized() ? 0 : own_private_bytes(), 64 * kMiB);
  kill_workers();
  state.expect_intact();
}

TEST_F(JournalMemory, PastTheBudgetGoesToDisk) {
  REQUIRE_POCL();
  EXPECT_TRUE(succeeded(run_protected(keeps_within_its_budget(), {"--journal-budget", "32MiB"})));
  EXPECT_THAT(report_kinds(), ElementsAre("recovered"));
}

PROGRAM(streams_for_a_while) {
  LargeState state({4 * kMiB});
  const std::vector<cl_uint> frame(kMiB);
  for (int round = 0; round < 400; ++round)
    ASSERT_EQ(cl::write(state.queue, state.parts[0].first, frame), CL_SUCCESS);
  EXPECT_LT(sanitized() ? 0 : own_private_bytes(), 256 * kMiB) << "1600 MiB were written";
  kill_workers();
  state.verify();
}

TEST_F(JournalMemory, StaysFlat) { EXPECT_TRUE(succeeded(run_protected(streams_for_a_while()))); }

// Each small buffer is rewritten once, between large writes that share the journal's chunks with it.
PROGRAM(rewrites_small_buffers_in_a_stream) {
  const LargeState state({4 * kMiB});
  std::vector<cl::Memory> constants;
  const std::vector<cl_uint> frame(kMiB - 1024);
  const std::vector<cl_uint> table(2048);
  for (int round = 0; round < 64; ++round) {
    constants.push_back(cl::make_buffer(state.context, table.size() * sizeof(cl_uint)));
    for (int time = 0; time < 2; ++time) {
      ASSERT_EQ(cl::write(state.queue, constants.back(), table), CL_SUCCESS);
      ASSERT_EQ(cl::write(state.queue, state.parts[0].first, frame), CL_SUCCESS);
    }
  }
  EXPECT_LT(sanitized() ? 0 : own_private_bytes(), 300 * kMiB) << "512 MiB were written";
}

TEST_F(JournalMemory, IsNotKeptByTheSmallBuffersInIt) {
  EXPECT_TRUE(succeeded(run_protected(rewrites_small_buffers_in_a_stream())));
}

PROGRAM(waits_for_the_notice) {
  LargeState state({4 * kMiB});
  const LargeState second({4 * kMiB});
  pause_at("written");
  state.advance();
  state.expect_intact();
}

TEST_F(JournalMemory, WithNoDiskCostsProtectionAndOneLineAndNothingElse) {
  Process program =
      start(under_bulkhead(waits_for_the_notice(),
                           without_checkpoints(*this, {"--error-exitcode", "9", "--trace", "trace.json"})));
  program.await(kNotice);
  const Outcome outcome = program.wait();
  EXPECT_TRUE(succeeded(outcome));
  EXPECT_EQ(count_of(kNotice, outcome.err), 1);
  EXPECT_THAT(outcome.err, AllOf(HasSubstr(path("missing").string()), HasSubstr("set TMPDIR")));
  EXPECT_THAT(reports(), IsEmpty());
  EXPECT_GT(slices_named("unprotected", path("trace.json")), 0);
}

PROGRAM(is_tied_for_a_while) {
  const Workload work;
  void* const shared = clSVMAlloc(work.context, CL_MEM_READ_WRITE, Workload::kBytes, 0);
  work.verify();
  pause_at("tied");
  clSVMFree(work.context, shared);
}

TEST_F(JournalMemory, ATiedContextIsAnnouncedUnlessRecoveryIsOff) {
  Process silent = start(under_bulkhead(is_tied_for_a_while(), {"--recover", "off"}));
  silent.await("tied");
  Process program = start(under_bulkhead(is_tied_for_a_while()));
  program.await(kNotice);
  EXPECT_THAT(program.wait().err, AnyOf(HasSubstr("SVM"), HasSubstr("shared virtual memory")));
  EXPECT_THAT(silent.wait().err, Not(HasSubstr(kNotice)));
}

// The job's limit is 1 GiB. The program takes all but 48 MiB of what it would have without a journal.
PROGRAM(nearly_fills_its_limit) {
  LargeState state(std::vector<std::size_t>(8, 32 * kMiB));
  state.advance_for(200ms);
  const std::size_t with_journal = own_private_bytes();
  ASSERT_GT(with_journal, 128 * kMiB);
  std::size_t others = 8 * 32 * kMiB + 16 * kMiB;
  for (const pid_t worker : workers()) others += std::stoul(process_status(worker, "RssAnon")) << 10;
  const std::size_t bytes = 1024 * kMiB - others - 48 * kMiB;
  void* const memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  for (std::size_t at = 0; at < bytes; at += kMiB) {
    std::memset(static_cast<char*>(memory) + at, 1, std::min(kMiB, bytes - at));
    std::this_thread::sleep_for(std::chrono::milliseconds(std::stoi(arguments.at(0))));
  }
  state.advance_for(1500ms);
  munmap(memory, bytes);
  // With the memory back, so is the protection.
  const std::size_t before = slices_named("checkpoint");
  ASSERT_TRUE(eventually([&] {
    state.advance();  // Or there may be nothing to save.
    return slices_named("checkpoint") > before;
  }));
  kill_workers();
  state.expect_intact();
}

TEST_F(JournalMemory, IsNeverWhyAJobIsKilled) {
  REQUIRE_POCL();
  REQUIRE_NO_POSE();  // A pose claims memory of its own, but its copies count against the cgroup.
  const Cgroup cgroup(1024 * kMiB);
  if (!cgroup.exists() || sanitized())
    GTEST_SKIP() << "needs the right to make a memory cgroup, and no sanitizer";
  // The first build's compiler would take memory that the program counts on.
  ASSERT_TRUE(succeeded(run_protected(waits_for_the_notice())));
  for (const char* pause_for_each_mebibyte : {"0", "4"}) {
    EXPECT_TRUE(succeeded(run(cgroup.inside(
        under_bulkhead(nearly_fills_its_limit({pause_for_each_mebibyte}), {"--trace", "trace.json"})))));
    std::filesystem::remove(path("trace.json"));
  }
  EXPECT_THAT(report_kinds(), ElementsAre("recovered", "recovered"));
}

PROGRAM(outgrows_a_yarn_container) {
  const LargeState state(std::vector<std::size_t>(12, 32 * kMiB));
  EXPECT_LT(sanitized() ? 0 : own_private_bytes(), 300 * kMiB);
  pause_at("written");
}

TEST_F(JournalMemory, StaysSmallWhereTheLimitCannotBeSeen) {
  environment()["CONTAINER_ID"] = "container_1_0001_01_000002";
  environment()["NM_HOST"] = "node";
  Process program = start(under_bulkhead(outgrows_a_yarn_container()));
  program.await(kNotice);
  EXPECT_TRUE(succeeded(program.wait()));
}

}  // namespace
}  // namespace bulkhead::test
