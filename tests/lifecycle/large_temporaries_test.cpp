// On a CPU, large buffers that come and go live in the worker's huge pages, and the program cannot tell.

#include <algorithm>
#include <cstddef>
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <string>
#include <utility>
#include <vector>

#include "support/black_box.h"
#include "support/workload.h"

namespace bulkhead::test {
namespace {

class LargeTemporaries : public BlackBox {
 protected:
  LargeTemporaries() { keep_on({"shared-buffers", "temporary-sizes", "huge-pages"}); }

  void SetUp() override {
    REQUIRE_POCL();
    REQUIRE_NO_POSE();
  }
};

constexpr std::size_t kLargeItems = 9 << 20;
constexpr std::size_t kLargeBytes = kLargeItems * sizeof(cl_uint);

// Whether the process has a mapping of that size with `text` in its entry of smaps.
bool has_mapping(pid_t process, std::size_t bytes, const std::string& text) {
  std::ifstream smaps("/proc/" + std::to_string(process) + "/smaps");
  std::string entry;
  std::size_t kibibytes = 0;
  for (std::string line; std::getline(smaps, line);) {
    entry += line;
    if (line.starts_with("Size:")) kibibytes = std::stoul(line.substr(line.find(' ')));
    if (!line.starts_with("VmFlags:")) continue;
    if (kibibytes == bytes >> 10 && entry.find(text) != std::string::npos) return true;
    entry.clear();
  }
  return false;
}

// It must be the only large buffer that lives.
bool is_shared(const cl::Memory& /*large*/) { return has_mapping(getpid(), kLargeBytes, "bulkhead-data"); }

struct LargeLoop : Workload {
  // Releases two buffers, which makes later ones of their size temporaries.
  void begin() const {
    for (int round = 0; round < 2; ++round) EXPECT_TRUE(is_shared(buffer_with_seven_at(round)));
  }

  cl::Memory buffer_with_seven_at(cl_uint index, cl_mem_flags flags = 0) const {
    cl::Memory made = cl::make_buffer(context, kLargeBytes, flags);
    cl::check(cl::set_arguments(store, made, index), "clSetKernelArg");
    cl::check(cl::launch(queue, store, 1), "launching");
    cl::check(clFinish(queue), "clFinish");
    return made;
  }

  void expect_only_seven_at(cl_mem large, cl_uint index) const {
    std::vector<cl_uint> values(kLargeItems, 1);
    cl::check(cl::read(queue, large, values), "reading");
    EXPECT_EQ(values[index], 7U);
    EXPECT_EQ(std::ranges::count(values, 0U), kLargeItems - 1);
  }

  cl::Kernel store = cl::make_kernel(
      cl::build(context, "kernel void store(global uint* out, uint index) { out[index] = 7; }"), "store");
};

PROGRAM(loops_over_large_buffers) {
  const LargeLoop loop;
  loop.begin();
  for (const cl_uint index : {cl_uint{5}, cl_uint{kLargeItems - 1}}) {
    const cl::Memory large = loop.buffer_with_seven_at(index);
    EXPECT_FALSE(is_shared(large));
    if (std::filesystem::exists("/sys/kernel/mm/transparent_hugepage")) {
      EXPECT_TRUE(has_mapping(worker_that_ran("store"), kLargeBytes + 2L * getpagesize(), " hg"));
    }
    loop.expect_only_seven_at(large, index);
  }
  EXPECT_TRUE(is_shared(loop.buffer_with_seven_at(0, CL_MEM_ALLOC_HOST_PTR)));
}

TEST_F(LargeTemporaries, AreZeroAndLeaveSharedMemory) {
  EXPECT_TRUE(succeeded(run_protected(loops_over_large_buffers())));
}

PROGRAM(maps_a_large_temporary) {
  const LargeLoop loop;
  loop.begin();
  {
    const cl::Memory large = loop.buffer_with_seven_at(0);
    cl_uint* const view = cl::map(loop.queue, large, CL_MAP_READ | CL_MAP_WRITE, kLargeBytes);
    std::swap(view[0], view[kLargeItems - 1]);
    cl::check(clEnqueueUnmapMemObject(loop.queue, large, view, 0, nullptr, nullptr), "unmapping");
    loop.expect_only_seven_at(large, kLargeItems - 1);
  }
  loop.begin();
  EXPECT_TRUE(is_shared(loop.buffer_with_seven_at(0)));
}

TEST_F(LargeTemporaries, ASizeThatIsMappedGoesBackToSharedMemoryForGood) {
  EXPECT_TRUE(succeeded(run_protected(maps_a_large_temporary())));
}

PROGRAM(streams_through_large_buffers) {
  const LargeLoop loop;
  for (cl_uint round = 0; round < 3; ++round) {
    const cl::Memory large = loop.buffer_with_seven_at(round);
    EXPECT_TRUE(is_shared(large));
    loop.expect_only_seven_at(large, round);
  }
}

TEST_F(LargeTemporaries, AreNotBuffersThatTheHostReadsOrWrites) {
  EXPECT_TRUE(succeeded(run_protected(streams_through_large_buffers())));
}

PROGRAM(holds_a_large_temporary_across_a_kill) {
  const LargeLoop loop;
  loop.begin();
  const cl::Memory large = loop.buffer_with_seven_at(0);
  EXPECT_FALSE(is_shared(large));
  const cl_uint nine = 9;
  cl::check(clEnqueueFillBuffer(loop.queue, large, &nine, sizeof nine, sizeof nine, kLargeBytes - sizeof nine,
                                0, nullptr, nullptr),
            "filling");
  cl::check(clFinish(loop.queue), "clFinish");
  kill_workers();
  std::vector<cl_uint> values(kLargeItems);
  cl::check(cl::read(loop.queue, large, values), "reading");
  EXPECT_EQ(values[0], 7U);
  EXPECT_EQ(std::ranges::count(values, nine), kLargeItems - 1);
}

TEST_F(LargeTemporaries, SurviveTheirWorker) {
  EXPECT_TRUE(succeeded(run_protected(holds_a_large_temporary_across_a_kill())));
  EXPECT_THAT(report_kinds(), ElementsAre("recovered"));
}

PROGRAM(overruns_a_large_temporary) {
  const LargeLoop loop;
  loop.begin();
  loop.buffer_with_seven_at(kLargeItems);
}

TEST_F(LargeTemporaries, ASmallOverrunIsHarmlessAndCheckNamesIt) {
  EXPECT_TRUE(succeeded(run_protected(overruns_a_large_temporary())));
  EXPECT_THAT(reports(), IsEmpty());
  EXPECT_TRUE(succeeded(run_protected(overruns_a_large_temporary(), {"--check", "--no-capsules"})));
  ASSERT_THAT(report_kinds(), ElementsAre("overflow"));
  EXPECT_EQ(reports().front()["bytes_after"], "4");
}

PROGRAM(prints_the_flags_of_large_buffers) {
  const LargeLoop loop;
  for (int round = 0; round < 3; ++round) {
    const cl::Memory large = loop.buffer_with_seven_at(0);
    const cl_buffer_region start{0, 4096};
    const cl::Memory part(clCreateSubBuffer(large, 0, CL_BUFFER_CREATE_TYPE_REGION, &start, nullptr));
    for (cl_mem each : {large.get(), part.get()})
      std::puts(std::to_string(cl::info<cl_mem_flags>(clGetMemObjectInfo, each, CL_MEM_FLAGS)).c_str());
  }
}

TEST_F(LargeTemporaries, HaveTheFlagsThatTheDriverWouldGiveThem) {
  const Outcome direct = run(prints_the_flags_of_large_buffers());
  ASSERT_TRUE(succeeded(direct));
  EXPECT_EQ(run_protected(prints_the_flags_of_large_buffers()).out, direct.out);
  EXPECT_EQ(run_protected(prints_the_flags_of_large_buffers(), {"--check"}).out, direct.out);
}

}  // namespace
}  // namespace bulkhead::test
