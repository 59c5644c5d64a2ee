// Checkpoints of large state, with default flags. On PoCL the test driver poses as a GPU, which gets them in
// the background.

#include <deque>

#include "support/large_state.h"

namespace bulkhead::test {
namespace {

using namespace std::chrono_literals;

class Checkpoints : public BlackBox {
 protected:
  Checkpoints() { keep_on({"background-checkpoints"}); }

  void use_a_gpu(Environment misbehaviour = {}) {
    misbehaviour["TEST_DRIVER_GPU"] = "1";
    if (on_pocl()) use_test_driver(misbehaviour);
  }
  Outcome run_traced(const Command& command) { return run_protected(command, {"--trace", "trace.json"}); }
};

// A second drain shows that the first one's checkpoint has been taken up.
void advance_until(LargeState& state, const std::string& slice) {
  const std::size_t before = slices_named(slice);
  ASSERT_TRUE(eventually([&] {
    state.advance_for(20ms);
    return slices_named(slice) >= before + 2;
  }));
}

PROGRAM(is_killed_before_and_after_checkpoints) {
  LargeState state({70 * kMiB, 4, 3 * kMiB + 12, 4000, 9 * kMiB});
  state.advance();
  kill_workers();
  advance_until(state, arguments.at(0));
  kill_workers();
  state.expect_intact();
}

TEST_F(Checkpoints, ProtectLargeStateFromTheFirstLaunch) {
  EXPECT_TRUE(succeeded(run_traced(is_killed_before_and_after_checkpoints({"checkpoint"}))));
  EXPECT_THAT(report_kinds(), ElementsAre("recovered", "recovered"));
  EXPECT_EQ(slices_named("unprotected", path("trace.json")), 0);
}

TEST_F(Checkpoints, AreDrainedBesideTheProgramOnAGpu) {
  use_a_gpu();
  EXPECT_TRUE(succeeded(run_traced(is_killed_before_and_after_checkpoints({"drain"}))));
  EXPECT_THAT(report_kinds(), ElementsAre("recovered", "recovered"));
}

PROGRAM(has_an_image_in_its_checkpoint) {
  LargeState state({3 * kMiB});
  constexpr std::array<std::size_t, 3> kCorner{};
  constexpr std::array<std::size_t, 3> kExtent{333, 77, 1};
  const cl_image_format format{CL_RGBA, CL_UNSIGNED_INT8};
  const cl_image_desc shape{
      .image_type = CL_MEM_OBJECT_IMAGE2D, .image_width = kExtent[0], .image_height = kExtent[1]};
  const cl::Memory image(
      cl::create(clCreateImage, state.context, CL_MEM_READ_WRITE, &format, &shape, nullptr));
  std::vector<cl_uint> pixels(kExtent[0] * kExtent[1]);
  std::iota(pixels.begin(), pixels.end(), 5);
  ASSERT_EQ(clEnqueueWriteImage(state.queue, image, CL_TRUE, kCorner.data(), kExtent.data(), 0, 0,
                                pixels.data(), 0, nullptr, nullptr),
            CL_SUCCESS);
  advance_until(state, "drain");
  kill_workers();
  std::vector<cl_uint> read(pixels.size());
  ASSERT_EQ(clEnqueueReadImage(state.queue, image, CL_TRUE, kCorner.data(), kExtent.data(), 0, 0, read.data(),
                               0, nullptr, nullptr),
            CL_SUCCESS);
  EXPECT_TRUE(read == pixels);
  state.expect_intact();
}

TEST_F(Checkpoints, InTheBackgroundHoldImages) {
  use_a_gpu();
  EXPECT_TRUE(succeeded(run_traced(has_an_image_in_its_checkpoint())));
}

PROGRAM(is_killed_as_drains_begin) {
  LargeState state({48 * kMiB, 8 * kMiB});
  for (int kill = 0; kill < 3; ++kill) {
    const auto is_draining = [] {
      return std::ranges::any_of(
          std::filesystem::directory_iterator("/proc/self/task"),
          [](const auto& thread) { return read_file(thread.path() / "comm") == "bulkhead-drain\n"; });
    };
    while (!is_draining()) state.advance_for(1ms);
    kill_workers();
    state.advance_for(1ms);
  }
  state.expect_intact();
}

TEST_F(Checkpoints, ThatAKillCutsShortAreLeftOut) {
  use_a_gpu();
  EXPECT_TRUE(succeeded(run_protected(is_killed_as_drains_begin())));
  EXPECT_THAT(report_kinds(), AllOf(SizeIs(3), Each("recovered")));
}

// The device has room for the state and its copy, or for the state and one temporary buffer.
void take_all_the_room(const Workload& work, std::size_t size) {
  const cl::Memory temporary = cl::make_buffer(work.context, size);
}

PROGRAM(wants_the_memory_of_the_copy) {
  LargeState state({48 * kMiB});
  const Workload neighbour;
  // Its own temporary is kept as a spare, which must give way to the copy. The neighbour's is too large to
  // keep.
  const bool is_own = arguments.at(0) == "itself";
  ASSERT_TRUE(eventually([&] {
    for (int round = 0; round < 5; ++round) {
      state.advance_for(1ms);
      take_all_the_room(is_own ? state : neighbour, (is_own ? 40 : 72) * kMiB);
      neighbour.verify();  // Its worker has released the buffer by now.
    }
    return slices_named("drain") >= 2;
  }));
  kill_workers();
  state.expect_intact();
}

TEST_F(Checkpoints, GiveWayWhenAContextWantsTheDevicesMemory) {
  REQUIRE_POCL();
  // A device of 4 GiB keeps 64 MiB of spares.
  use_a_gpu({{"TEST_DRIVER_MAX_MEMORY", std::to_string(124 * kMiB)}, {"POCL_MEMORY_LIMIT", "4"}});
  for (const char* who : {"itself", "another"}) {
    EXPECT_TRUE(succeeded(run_traced(wants_the_memory_of_the_copy({who})))) << who;
    EXPECT_EQ(slices_named("park", path("trace.json")), 0) << who;
    std::filesystem::remove(path("trace.json"));
  }
}

TEST_F(Checkpoints, AreTakenInPlaceOnAFullDevice) {
  REQUIRE_POCL();
  use_a_gpu({{"TEST_DRIVER_MAX_MEMORY", std::to_string(90 * kMiB)}});
  EXPECT_TRUE(succeeded(run_traced(is_killed_before_and_after_checkpoints({"checkpoint"}))));
  EXPECT_THAT(report_kinds(), ElementsAre("recovered", "recovered"));
  EXPECT_EQ(slices_named("drain", path("trace.json")), 0);
}

TEST_F(Checkpoints, AreTakenInPlaceOnAnIntegratedGpu) {
  REQUIRE_POCL();
  use_test_driver({{"TEST_DRIVER_GPU", "integrated"}});
  EXPECT_TRUE(succeeded(run_traced(is_killed_before_and_after_checkpoints({"checkpoint"}))));
  EXPECT_THAT(report_kinds(), ElementsAre("recovered", "recovered"));
  EXPECT_EQ(slices_named("drain", path("trace.json")), 0);
}

PROGRAM(always_has_a_launch_in_flight) {
  LargeState state({8 * kMiB});
  std::deque<cl::Event> rounds;
  const auto deadline = std::chrono::steady_clock::now() + kDeadline;
  while (state.rounds % 64 != 0 || slices_named("checkpoint") < 2) {
    ASSERT_LT(std::chrono::steady_clock::now(), deadline);
    state.advance();
    cl_event done = nullptr;
    ASSERT_EQ(clEnqueueMarkerWithWaitList(state.queue, 0, nullptr, &done), CL_SUCCESS);
    rounds.emplace_back(done);
    if (rounds.size() < 200) continue;
    ASSERT_EQ(cl::wait_for(rounds.front()), CL_SUCCESS);
    rounds.pop_front();
  }
  kill_workers();
  state.expect_intact();
}

TEST_F(Checkpoints, AreTakenOfAProgramThatIsNeverQuiet) {
  EXPECT_TRUE(succeeded(run_traced(always_has_a_launch_in_flight())));
}

// The kernel declares both tables const. It writes one through a cast, and the other in a branch that only a
// compiler for the host takes.
PROGRAM(writes_tables_that_look_read_only) {
  const LargeState tables({kMiB, kMiB});
  const cl::Kernel count = cl::make_kernel(cl::build(tables.context, R"(
      kernel void count(global const uint* cast, global const uint* hidden) {
        ((global uint*)cast)[0] += hidden[1];
      #if __has_builtin(__builtin_ia32_pause) || __has_builtin(__builtin_arm_yield)
        ((global uint*)hidden)[0] += hidden[1];
      #endif
      })"),
                                           "count");
  cl::check(cl::set_arguments(count, tables.parts[0].first, tables.parts[1].first), "setting");
  cl_uint launches = 0;
  // Clang's verdict comes in its own time, and a recovery waits for it.
  for (int life = 0; life < 2; ++life) {
    const std::size_t before = slices_named("checkpoint");
    ASSERT_TRUE(eventually([&] {
      cl::check(cl::launch(tables.queue, count, 1), "launching");
      cl::check(clFinish(tables.queue), "waiting");
      ++launches;
      return slices_named("checkpoint") > before + 2;
    }));
    kill_workers();
  }
  for (const auto& [table, items] : tables.parts) {
    std::vector<cl_uint> first(1);
    ASSERT_EQ(cl::read(tables.queue, table, first), CL_SUCCESS);
    EXPECT_EQ(first[0], launches);
  }
}

TEST_F(Checkpoints, HoldArgumentsThatOnlyLookReadOnly) {
  REQUIRE_POCL();
  EXPECT_TRUE(succeeded(run_traced(writes_tables_that_look_read_only())));
}

PROGRAM(makes_no_more_calls) {
  LargeState state({8 * kMiB});
  const std::size_t before = slices_named("checkpoint");
  state.advance();
  clFlush(state.queue);
  EXPECT_TRUE(eventually([&] { return slices_named("checkpoint") > before; }));
  kill_workers();
  state.expect_intact();
}

TEST_F(Checkpoints, UseIdleTime) { EXPECT_TRUE(succeeded(run_traced(makes_no_more_calls()))); }

}  // namespace
}  // namespace bulkhead::test
