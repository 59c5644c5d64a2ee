// Memory and disk grow with what a program uses, and not with what it reserves or once had.

#include <algorithm>
#include <random>
#include <sstream>

#include "support/large_state.h"

namespace bulkhead::test {
namespace {

using Growth = BlackBox;

std::size_t resident_bytes(pid_t pid) { return std::stoul(process_status(pid, "VmRSS")) << 10; }

// One in the background leaves a slice at each end, and the first new slice may be an earlier one's.
void await_checkpoint(const std::function<void()>& work) {
  const std::size_t before = slices_named("checkpoint");
  ASSERT_TRUE(eventually([&] {
    work();
    return slices_named("checkpoint") > before + 2;
  }));
}

// Counts in the first word of each MiB.
PROGRAM(uses_little_of_a_large_buffer) {
  constexpr std::size_t kPlaces = 512;
  const Workload work;
  const cl::Memory buffer = cl::make_buffer(work.context, kPlaces * kMiB);
  const cl::Program program = cl::build(work.context, R"(
      kernel void start(global uint* all) { all[get_global_id(0) << 18] = 0; }
      kernel void count(global uint* all) { ++all[get_global_id(0) << 18]; })");
  const auto launch = [&](const char* name) {
    const cl::Kernel kernel = cl::make_kernel(program, name);
    cl::check(cl::set_arguments(kernel, buffer), "setting");
    cl::check(cl::launch(work.queue, kernel, kPlaces), "launching");
    cl::check(clFinish(work.queue), "finishing");
  };
  launch("start");
  cl_uint rounds = 0;
  for (int life = 0; life < 2; ++life) {
    await_checkpoint([&] {
      launch("count");
      ++rounds;
    });
    EXPECT_LT(sanitized() ? 0 : resident_bytes(getpid()), 160 * kMiB);
    // Huge pages are the driver's, or the node's, to choose.
    if (arguments.at(0) == "cpu" &&
        read_file("/sys/kernel/mm/transparent_hugepage/enabled").find("[always]") == std::string::npos) {
      EXPECT_LT(sanitized() ? 0 : resident_bytes(workers().at(0)), 400 * kMiB);
    }
    kill_workers();
  }
  for (std::size_t place = 0; place < kPlaces; ++place) {
    cl_uint value = 0;
    cl::check(clEnqueueReadBuffer(work.queue, buffer, CL_TRUE, place * kMiB, 4, &value, 0, nullptr, nullptr),
              "reading");
    ASSERT_EQ(value, rounds) << place;
  }
}

TEST_F(Growth, ASparseBufferStaysSparseThroughCheckpointsAndRecoveries) {
  const Command flags{"--recover", "always", "--trace", "trace.json"};
  EXPECT_TRUE(succeeded(
      run_protected(uses_little_of_a_large_buffer({on_pocl() && pose().empty() ? "cpu" : "gpu"}), flags)));
  EXPECT_THAT(report_kinds(), ElementsAre("recovered", "recovered"));
}

PROGRAM(uses_little_of_a_host_pointer) {
  constexpr std::size_t kBytes = 512 * kMiB;
  const Workload work;
  const std::unique_ptr<cl_uint, void (*)(void*)> host(static_cast<cl_uint*>(std::calloc(kBytes, 1)),
                                                       std::free);
  cl::Memory buffer = cl::make_buffer(work.context, kBytes, CL_MEM_USE_HOST_PTR, host.get());
  cl::Kernel count = cl::make_kernel(
      cl::build(work.context, "kernel void count(global uint* all) { ++all[1 << 26]; }"), "count");
  cl::check(cl::set_arguments(count, buffer), "setting");
  for (int round = 0; round < 12; ++round) {
    cl::check(cl::launch(work.queue, count, 1), "launching");
    cl::check(clFinish(work.queue), "finishing");
  }
  count.reset();
  buffer.reset();
  EXPECT_EQ(host.get()[1 << 26], 12U);
  EXPECT_LT(std::stoul(process_status(getpid(), "VmHWM")) << 10, 128 * kMiB);
}

TEST_F(Growth, ASparseHostPointerStaysSparseWhenMirroredLentAndTakenBack) {
  REQUIRE_POCL();
  REQUIRE_NO_POSE();
  keep_on({"lend-pages"});
  if (sanitized()) GTEST_SKIP() << "a sanitizer's allocator takes memory of its own";
  EXPECT_TRUE(succeeded(run_protected(uses_little_of_a_host_pointer(), {"--trace", "trace.json"})));
  EXPECT_EQ(slices_named("lend pages", path("trace.json")), 1);
}

// Runs of data and of zeros move about, so a recycled block of the journal has data where zeros belong.
PROGRAM(moves_its_data_about) {
  std::mt19937 random(std::stoul(arguments.at(0)));
  const Workload work;
  std::vector<cl_uint> expected((40 * kMiB + random() % kMiB) / 4);
  const cl::Memory odd_one = cl::make_buffer(work.context, 1000);
  const cl::Memory buffer = cl::make_buffer(work.context, expected.size() * 4);
  const auto fill = [&](std::size_t first, std::size_t count, cl_uint value) {
    count = std::min(count, expected.size() - first);
    std::fill_n(&expected[first], count, value);
    cl::check(clEnqueueFillBuffer(work.queue, buffer, &value, 4, first * 4, count * 4, 0, nullptr, nullptr),
              "filling");
  };
  for (int round = 0; round < 4; ++round) {
    fill(0, expected.size(), round % 2);
    for (int run = 0; run < 12; ++run)
      fill(random() % expected.size(), 1 + random() % (1U << (random() % 21)), random() % 3);
    await_checkpoint([&] {
      cl::check(cl::write(work.queue, odd_one, {1}), "writing");
      fill(expected.size() - 1, 1, 9);
    });
    if (round % 2 != 0) continue;
    kill_workers();
    std::vector<cl_uint> actual(expected.size());
    cl::check(cl::read(work.queue, buffer, actual), "reading");
    if (actual == expected) continue;  // Far quicker than the search below, in a test that is not optimised.
    const auto [found, wanted] = std::ranges::mismatch(actual, expected);
    FAIL() << "in round " << round << ", item " << found - actual.begin() << " is " << std::hex << *found
           << " and not " << *wanted;
  }
}

TEST_F(Growth, ZerosComeBackAsZerosFromMemoryAndDisk) {
  const Command flags{"--recover", "always", "--trace", "trace.json"};
  EXPECT_TRUE(succeeded(run_protected(moves_its_data_about({"1"}), flags)));
  EXPECT_TRUE(
      succeeded(run_protected(moves_its_data_about({"2"}), joined(flags, {"--journal-budget", "1MiB"}))));
  if (on_pocl()) use_test_driver({{"TEST_DRIVER_GPU", "1"}});
  EXPECT_TRUE(succeeded(run_protected(moves_its_data_about({"3"}), flags)));
}

std::size_t bytes_in_spill_files() {
  std::size_t bytes = 0;
  std::istringstream maps(read_file("/proc/self/maps"));
  for (std::string line; std::getline(maps, line);) {
    if (line.find(std::filesystem::temp_directory_path()) == std::string::npos) continue;
    bytes += std::stoul(line.substr(line.find('-') + 1), nullptr, 16) - std::stoul(line, nullptr, 16);
  }
  return bytes;
}

PROGRAM(keeps_a_little_of_each_round) {
  const Workload work;
  std::vector<cl_uint> frame(kMiB);
  const cl::Memory stream = cl::make_buffer(work.context, 4 * kMiB);
  std::vector<cl::Memory> kept;
  for (cl_uint round = 0; round < 40; ++round) {
    std::ranges::fill(frame, round);
    kept.push_back(cl::make_buffer(work.context, 4096, CL_MEM_COPY_HOST_PTR, frame.data()));
    for (int write = 0; write < 3; ++write) cl::check(cl::write(work.queue, stream, frame), "writing");
  }
  EXPECT_THAT(bytes_in_spill_files(), AllOf(::testing::Gt(0), ::testing::Lt(64 * kMiB)));
  kill_workers();
  for (cl_uint round = 0; round < 40; ++round) {
    std::vector<cl_uint> actual(1024);
    cl::check(cl::read(work.queue, kept[round], actual), "reading");
    EXPECT_THAT(actual, Each(round));
  }
}

TEST_F(Growth, SpillFilesStayNearTheLiveDataEvenWithoutUnnamedFiles) {
  const Command flags{"--recover", "always", "--journal-budget", "16K"};
  EXPECT_TRUE(succeeded(run_protected(keeps_a_little_of_each_round(), flags)));
  if (sanitized()) return;  // Its runtime must be the first library.
  environment()["LD_PRELOAD"] = built("tests/libpoor_file_system.so");
  environment()["POOR_AT"] = "unnamed files";
  EXPECT_TRUE(succeeded(run_protected(keeps_a_little_of_each_round(), flags)));
  EXPECT_TRUE(std::filesystem::is_empty(path("tmp")));
}

// Windows of many sizes, some of them mapped twice, are used in place while commands write parts of the
// buffer.
PROGRAM(has_many_windows) {
  std::mt19937 random(std::stoul(arguments.at(0)));
  constexpr std::size_t kItems = 50'000;
  const Workload work;
  std::vector<cl_uint> expected(kItems);
  const cl::Memory buffer = cl::make_buffer(work.context, kItems * 4, CL_MEM_COPY_HOST_PTR, expected.data());
  struct Window {
    cl_uint* items;
    std::size_t first;
    std::size_t count;
  };
  std::vector<Window> windows;
  for (std::size_t first = 0, count = 0; first + 2048 < kItems; first += count + random() % 50) {
    count = 1 + random() % (1U << (random() % 12));
    for (std::size_t left = 1 + random() % 2; left != 0; --left) {
      void* const items = cl::create(clEnqueueMapBuffer, work.queue, buffer, CL_TRUE,
                                     CL_MAP_READ | CL_MAP_WRITE, first * 4, count * 4, 0, nullptr, nullptr);
      windows.push_back({static_cast<cl_uint*>(items), first, count});
    }
  }
  for (cl_uint round = 1; round <= 200; ++round) {
    const std::size_t first = random() % (kItems - 3000);
    const std::size_t count = 1 + random() % 3000;
    cl::check(clEnqueueFillBuffer(work.queue, buffer, &round, 4, first * 4, count * 4, 0, nullptr, nullptr),
              "filling");
    cl::check(clFinish(work.queue), "finishing");
    std::fill_n(&expected[first], count, round);
    for (const Window& window : windows)
      ASSERT_TRUE(std::equal(window.items, window.items + window.count, &expected[window.first])) << round;
    const auto closed = windows.begin() + static_cast<long>(random() % windows.size());
    closed->items[0] = expected[closed->first] = ~round;
    cl::check(clEnqueueUnmapMemObject(work.queue, buffer, closed->items, 0, nullptr, nullptr), "unmapping");
    windows.erase(closed);
  }
  std::vector<cl_uint> actual(kItems);
  cl::check(cl::read(work.queue, buffer, actual), "reading");
  EXPECT_TRUE(actual == expected);
}

TEST_F(Growth, EachOfManyWindowsFollowsTheCommandsThatMeetIt) {
  REQUIRE_POCL();
  REQUIRE_NO_POSE();
  for (const char* seed : {"1", "2", "3"})
    EXPECT_TRUE(succeeded(run_protected(has_many_windows({seed})))) << seed;
}

}  // namespace
}  // namespace bulkhead::test
