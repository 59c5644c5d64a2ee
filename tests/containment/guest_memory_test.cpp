// Being a guest: the program's memory is read and written only where a driver would.

#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <thread>

#include "containment/host_arrays.h"
#include "support/black_box.h"
#include "support/workload.h"

namespace bulkhead::test {
namespace {

using GuestMemory = BlackBox;

PROGRAM(frees_after_an_unmap) {
  const Filler work;
  for (const std::size_t bytes : {4096, 1 << 20, 24 << 20}) {
    for (const std::string queue_state : {"idle", "busy", "gated"}) {
      const HostArray host(bytes);
      const cl::Memory buffer = cl::make_buffer(work.context, bytes, CL_MEM_USE_HOST_PTR, host.values);
      const cl::Memory copy = cl::make_buffer(work.context, bytes);
      work.fill(buffer, 1, 1);  // Until its first use, the host has its only bytes.
      cl_uint* const mapped = cl::map(work.queue, buffer, CL_MAP_WRITE_INVALIDATE_REGION, bytes);
      std::fill_n(mapped, host.items(), 5);
      const cl::Event gate = queue_state == "gated" ? cl::make_user_event(work.context) : cl::Event();
      if (queue_state == "busy") work.fill(work.buffer, 1, 1, kSlow);
      if (queue_state == "gated") work.fill(work.buffer, 1, 1, 0, {.after = {gate}});

      ASSERT_EQ(clEnqueueUnmapMemObject(work.queue, buffer, mapped, 0, nullptr, nullptr), CL_SUCCESS);
      host.give_back();
      if (queue_state == "gated") clSetUserEventStatus(gate, CL_COMPLETE);
      ASSERT_EQ(clEnqueueCopyBuffer(work.queue, buffer, copy, 0, 0, bytes, 0, nullptr, nullptr), CL_SUCCESS);
      std::vector<cl_uint> values(host.items());
      ASSERT_EQ(cl::read(work.queue, copy, values), CL_SUCCESS);
      EXPECT_TRUE(values == std::vector<cl_uint>(host.items(), 5)) << bytes << ' ' << queue_state;
    }
  }
}

TEST_F(GuestMemory, OnADiscreteGpuAnUnmapHasTakenItsBytesWhenItReturns) {
  if (on_pocl()) use_test_driver({{"TEST_DRIVER_GPU", "1"}});
  for (const char* recover : {"auto", "off"})
    EXPECT_TRUE(succeeded(run_protected(frees_after_an_unmap(), {"--recover", recover})));
}

PROGRAM(fills_its_host_pointer_after_making_the_buffer) {
  const Filler work;
  for (const bool maps : {false, true}) {
    const HostArray host(1 << 20);
    const cl::Memory buffer = cl::make_buffer(work.context, host.bytes, CL_MEM_USE_HOST_PTR, host.values);
    host.values[1] = 6;
    if (maps) {
      cl::map(work.queue, buffer, CL_MAP_WRITE, host.bytes)[2] = 7;
      clEnqueueUnmapMemObject(work.queue, buffer, host.values, 0, nullptr, nullptr);
    }
    work.fill(buffer, 1, 5);
    clFinish(work.queue);
    kill_workers();
    std::vector<cl_uint> values(3);
    cl::check(cl::read(work.queue, buffer, values), "reading");
    EXPECT_THAT(values, ElementsAre(5, 6, maps ? 7 : 0));
  }
}

TEST_F(GuestMemory, ADiscreteGpuReadsAHostPointerAtItsFirstUse) {
  if (on_pocl()) use_test_driver({{"TEST_DRIVER_GPU", "1"}});
  EXPECT_TRUE(succeeded(run_protected(fills_its_host_pointer_after_making_the_buffer())));
}

PROGRAM(frees_with_a_map_pending) {
  const Filler work;
  const HostArray host(1 << 20);
  cl::Memory buffer = cl::make_buffer(work.context, host.bytes, CL_MEM_USE_HOST_PTR, host.values);
  work.fill(work.buffer, 1, 1, kSlow);
  void* const mapped = cl::create(clEnqueueMapBuffer, work.queue, buffer, CL_FALSE,
                                  CL_MAP_READ | CL_MAP_WRITE, 0, host.bytes, 0, nullptr, nullptr);
  ASSERT_EQ(clEnqueueUnmapMemObject(work.queue, buffer, mapped, 0, nullptr, nullptr), CL_SUCCESS);
  buffer.reset();
  host.give_back();
  EXPECT_EQ(clFinish(work.queue), CL_SUCCESS);
}

TEST_F(GuestMemory, NoMapOutlastsTheRelease) {
  EXPECT_TRUE(succeeded(run_protected(frees_with_a_map_pending())));
}

PROGRAM(reuses_the_source_of_a_small_write) {
  const Filler work;
  std::vector<cl_uint> large(4 << 20);
  const cl::Memory other = cl::make_buffer(work.context, large.size() * sizeof(cl_uint));
  work.fill(other, 1, 1, kSlow);
  clEnqueueReadBuffer(work.queue, other, CL_FALSE, 0, large.size() * sizeof(cl_uint), large.data(), 0,
                      nullptr, nullptr);
  const HostArray host(Workload::kBytes);
  std::ranges::copy(work.expected, host.values);
  clEnqueueWriteBuffer(work.queue, work.buffer, CL_FALSE, 0, host.bytes, host.values, 0, nullptr, nullptr);
  host.give_back();
  work.verify();
}

TEST_F(GuestMemory, ASmallWriteHasTakenItsBytesIfNvidiasDriverWouldHave) {
  if (real_driver().find("nvidia") == std::string::npos) GTEST_SKIP() << "runs on NVIDIA's driver only";
  EXPECT_TRUE(succeeded(run_protected(reuses_the_source_of_a_small_write())));
}

PROGRAM(lends_read_only_memory) {
  const Workload work;
  const cl::Kernel second = cl::make_kernel(
      cl::build(work.context,
                "kernel void second(global const uint* in, global uint* out) { *out = in[1]; }"),
      "second");
  for (const std::size_t bytes : {4096, 4 << 20}) {
    for (const cl_mem_flags access : {CL_MEM_READ_ONLY, CL_MEM_READ_WRITE}) {
      const HostArray table(bytes);
      table.values[1] = 8;
      mprotect(table.values, bytes, PROT_READ);
      const cl::Memory buffer =
          cl::make_buffer(work.context, bytes, access | CL_MEM_USE_HOST_PTR, table.values);
      cl::set_argument(second, 0, buffer);
      EXPECT_EQ(work.result_of(second), 8U);
      EXPECT_EQ(cl::map(work.queue, buffer, CL_MAP_READ, bytes)[1], 8U);
      EXPECT_EQ(clEnqueueUnmapMemObject(work.queue, buffer, table.values, 0, nullptr, nullptr), CL_SUCCESS);
      EXPECT_EQ(clEnqueueReadBuffer(work.queue, buffer, CL_TRUE, 0, bytes, table.values, 0, nullptr, nullptr),
                CL_SUCCESS);
    }
  }
}

TEST_F(GuestMemory, AHostPointerMayBeReadOnly) {
  EXPECT_TRUE(succeeded(run_protected(lends_read_only_memory())));
  EXPECT_TRUE(succeeded(run_protected(lends_read_only_memory(), {"--copy-back"})));
}

PROGRAM(forks_with_a_buffer_mapped) {
  const Filler work;
  for (const auto& [bytes, flags] :
       {std::pair<std::size_t, cl_mem_flags>{4096, 0}, {1 << 20, 0}, {1 << 16, CL_MEM_ALLOC_HOST_PTR}}) {
    const std::size_t items = bytes / sizeof(cl_uint);
    const cl::Memory buffer = cl::make_buffer(work.context, bytes, flags);
    work.fill(buffer, items, 1);
    cl_uint* const mapped = cl::map(work.queue, buffer, CL_MAP_READ, bytes);
    int go[2];
    ASSERT_EQ(pipe(go), 0);
    if (fork() == 0) {
      char ignored = 0;
      const bool unchanged = read(go[0], &ignored, 1) == 1 && mapped[0] == 1 && mapped[items - 1] == 1;
      mapped[7] = 9;
      _exit(unchanged ? 0 : 1);
    }
    clEnqueueUnmapMemObject(work.queue, buffer, mapped, 0, nullptr, nullptr);
    work.fill(buffer, items, 2);
    clFinish(work.queue);
    ASSERT_EQ(write(go[1], "x", 1), 1);
    int status = -1;
    wait(&status);
    EXPECT_EQ(status, 0) << bytes;
    std::vector<cl_uint> values(items);
    cl::read(work.queue, buffer, values);
    EXPECT_TRUE(values == std::vector<cl_uint>(items, 2)) << bytes;
  }
}

TEST_F(GuestMemory, AForkedChildHasItsOwnCopyOfWhatWasMapped) {
  EXPECT_TRUE(succeeded(run_protected(forks_with_a_buffer_mapped())));
}

// Each round writes without blocking, and reads into memory that has never been touched.
PROGRAM(moves_large_arrays) {
  const Filler work;
  for (const std::size_t bytes : {300'000, 5'000'004, 50'000'000}) {
    const HostArray source(bytes);
    const HostArray destination(bytes + 8);
    std::fill_n(source.values, source.items(), 7);
    const cl::Memory buffer = cl::make_buffer(work.context, bytes);
    cl::check(
        clEnqueueWriteBuffer(work.queue, buffer, CL_FALSE, 0, bytes, source.values, 0, nullptr, nullptr),
        "writing");
    work.fill(buffer, 1, 9);
    cl::check(clEnqueueReadBuffer(work.queue, buffer, CL_TRUE, 0, bytes, destination.values + 1, 0, nullptr,
                                  nullptr),
              "reading");
    EXPECT_THAT(std::vector(destination.values, destination.values + 3), ElementsAre(0, 9, 7));
    EXPECT_EQ(std::count(destination.values, destination.values + destination.items(), 7),
              source.items() - 1);
    EXPECT_EQ(destination.values[destination.items() - 1], 0U);
    kill_workers();
  }
}

TEST_F(GuestMemory, LargeTransfersAreRightWhetherOrNotTheProgramFillsItsCores) {
  keep_on({"full-cores", "parallel-copies", "fault-in"});
  if (on_pocl()) use_test_driver({{"TEST_DRIVER_GPU", "1"}});
  EXPECT_TRUE(succeeded(run_protected(moves_large_arrays(), {"--recover", "always"})));
  environment()["LD_PRELOAD"] += ' ' + built("tests/libfull_cores.so").string();
  EXPECT_TRUE(succeeded(run_protected(moves_large_arrays(), {"--recover", "always"})));
  EXPECT_THAT(report_kinds(), Each("recovered"));
}

// No call here waits in Bulkhead, which is what wakes a worker from its nap.
PROGRAM(learns_of_results_without_waiting) {
  const Filler work;
  const cl::Memory buffer = cl::make_buffer(work.context, sizeof(cl_uint));
  for (cl_uint round = 1; round <= 30; ++round) {
    work.fill(buffer, 1, round);
    cl::check(clFinish(work.queue), "finishing");
    std::atomic<cl_uint> value = 0;
    std::atomic<bool> has_called_back = false;
    cl_event handle = nullptr;
    cl::check(clEnqueueReadBuffer(work.queue, buffer, CL_FALSE, 0, sizeof value, &value, 0, nullptr, &handle),
              "reading");
    const cl::Event read(handle);
    if (round % 3 == 0) {
      const auto note = [](cl_event, cl_int, void* flag) { *static_cast<std::atomic<bool>*>(flag) = true; };
      cl::check(clSetEventCallback(read, CL_COMPLETE, note, &has_called_back), "setting a callback");
      ASSERT_TRUE(eventually([&] { return has_called_back.load(); }));
    } else if (round % 3 == 1) {
      ASSERT_TRUE(eventually([&] { return cl::status_of(read) == CL_COMPLETE; }));
    } else {
      cl::check(clFlush(work.queue), "flushing");
      ASSERT_TRUE(eventually([&] { return value != 0; }));
    }
    cl::check(cl::wait_for(read), "waiting");
    EXPECT_EQ(value, round);
  }
}

TEST_F(GuestMemory, CommandsRunOnFullCoresThoughNothingWaitsForThem) {
  keep_on({"full-cores", "naps"});
  if (on_pocl()) use_test_driver({{"TEST_DRIVER_GPU", "1"}});
  environment()["LD_PRELOAD"] += ' ' + built("tests/libfull_cores.so").string();
  EXPECT_TRUE(succeeded(run_protected(learns_of_results_without_waiting())));
}

// Buffers of whole pages, from the driver's heap and in shared memory.
PROGRAM(writes_just_past_large_buffers) {
  const Workload work;
  const cl::Kernel store = cl::make_kernel(
      cl::build(work.context, "kernel void store(global uint* out, uint index) { out[index] = 7; }"),
      "store");
  for (const cl_uint items : {1U << 18, 1U << 23}) {
    const std::size_t bytes = items * sizeof(cl_uint);
    const std::array buffers{cl::make_buffer(work.context, bytes), cl::make_buffer(work.context, bytes)};
    std::vector<cl_uint> values(items);
    for (const cl::Memory& buffer : buffers) cl::check(cl::write(work.queue, buffer, values), "writing");
    for (const cl::Memory& buffer : buffers) {
      cl::check(cl::set_arguments(store, buffer, items), "clSetKernelArg");
      cl::check(cl::launch(work.queue, store, 1), "launching");
    }
    for (const cl::Memory& buffer : buffers) {
      cl::check(cl::read(work.queue, buffer, values), "reading");
      EXPECT_EQ(std::ranges::count(values, 0U), items);
    }
  }
}

TEST_F(GuestMemory, ASmallOverrunThatTheDriverForgivesHarmsNoOtherBuffer) {
  REQUIRE_POCL();
  REQUIRE_NO_POSE();
  EXPECT_TRUE(succeeded(run_protected(writes_just_past_large_buffers())));
  EXPECT_THAT(reports(), IsEmpty());
}

}  // namespace
}  // namespace bulkhead::test
