// Being a guest: the program's memory is read and written only where a driver would.

#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <thread>

#include "support/black_box.h"
#include "support/workload.h"

namespace bulkhead::test {
namespace {

using GuestMemory = BlackBox;

// Memory of its own, any use of which faults once it has been given back.
struct HostArray {
  explicit HostArray(std::size_t size_in_bytes)
      : bytes(size_in_bytes),
        values(static_cast<cl_uint*>(
            mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0))) {}
  void give_back() const { mprotect(values, bytes, PROT_NONE); }
  std::size_t items() const { return bytes / sizeof(cl_uint); }
  bool is_all(cl_uint value) const {
    return std::count(values, values + items(), value) == std::ptrdiff_t(items());
  }

  std::size_t bytes;
  cl_uint* values;
};

struct Filler : Workload {
  // The launch takes longer with more `rounds`.
  void fill(cl_mem target, std::size_t items, cl_uint value, cl_uint rounds = 0,
            const cl::Links& links = {}) const {
    cl::check(cl::set_arguments(kernel, target, value, rounds), "clSetKernelArg");
    cl::check(cl::launch(queue, kernel, items, links), "launching");
  }

  cl::Kernel kernel = cl::make_kernel(cl::build(context, R"(
      kernel void fill(global uint* out, uint value, uint rounds) {
        volatile uint sum = 0;
        for (uint i = 0; get_global_id(0) == 0 && i < rounds; ++i) sum += i;
        out[get_global_id(0)] = value;
      })"),
                                      "fill");
};

constexpr cl_uint kSlow = 20'000'000;

PROGRAM(frees_after_an_unmap) {
  const Filler work;
  for (const std::size_t bytes : {4096, 1 << 20, 24 << 20}) {
    for (const std::string queue_state : {"idle", "busy", "gated"}) {
      const HostArray host(bytes);
      const cl::Memory buffer = cl::make_buffer(work.context, bytes, CL_MEM_USE_HOST_PTR, host.values);
      const cl::Memory copy = cl::make_buffer(work.context, bytes);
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

TEST_F(GuestMemory, AnUnmapHasTakenItsBytesWhenItReturns) {
  for (const char* recover : {"auto", "off"})
    EXPECT_TRUE(succeeded(run_protected(frees_after_an_unmap(), {"--recover", recover})));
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

PROGRAM(reads_its_host_pointer_unmapped) {
  const Filler work;
  static const HostArray host(8 << 20);
  cl::Memory buffer = cl::make_buffer(work.context, host.bytes, CL_MEM_USE_HOST_PTR, host.values);
  cl::Event event;

  // The second launch ends while the first is being copied back.
  for (cl_uint round = 1; round <= 10; ++round) {
    work.fill(buffer, host.items(), 100 + round, 0, {.done = &event});
    work.fill(buffer, host.items(), round, round * 100'000);
    cl::wait_for(event);
    clFinish(work.queue);
    ASSERT_TRUE(host.is_all(round)) << "after clFinish";
  }

  work.fill(buffer, host.items(), 11, 0, {.done = &event});
  ASSERT_TRUE(eventually([&] { return cl::status_of(event) == CL_COMPLETE; }));
  EXPECT_TRUE(host.is_all(11)) << "after polling";

  static std::atomic<cl_uint> seen_by_callback = 0;
  work.fill(buffer, host.items(), 12, kSlow, {.done = &event});
  clSetEventCallback(
      event, CL_COMPLETE, [](cl_event, cl_int, void*) { seen_by_callback = host.values[0]; }, nullptr);
  ASSERT_TRUE(eventually([] { return seen_by_callback != 0; }));
  EXPECT_EQ(seen_by_callback, 12U);

  const cl::Event gate = arguments.at(0) == "gated" ? cl::make_user_event(work.context) : cl::Event();
  work.fill(buffer, host.items(), 13, kSlow,
            gate.get() != nullptr ? cl::Links{.after = {gate}} : cl::Links());
  buffer.reset();
  if (gate.get() != nullptr) clSetUserEventStatus(gate, CL_COMPLETE);
  clFinish(work.queue);
  EXPECT_TRUE(host.is_all(13)) << "after an early release";
  host.give_back();
  work.verify();
}

TEST_F(GuestMemory, CopyBackIsNeverStale) {
  for (const char* last_launch : {"free", "gated"})
    EXPECT_TRUE(succeeded(run_protected(reads_its_host_pointer_unmapped({last_launch}), {"--copy-back"})));
}

PROGRAM(writes_one_half_while_a_kernel_writes_the_other) {
  const Filler work;
  const HostArray host(8192);
  const cl::Memory whole = cl::make_buffer(work.context, host.bytes, CL_MEM_USE_HOST_PTR, host.values);
  const auto half_at = [&](std::size_t origin) {
    const cl_buffer_region region{origin, 4096};
    return cl::Memory(cl::create(clCreateSubBuffer, whole, 0, CL_BUFFER_CREATE_TYPE_REGION, &region));
  };
  const cl::Memory first = half_at(0);
  const cl::Memory second = half_at(4096);
  *cl::map(work.queue, first, CL_MAP_WRITE, 4096) = 3;
  work.fill(second, 1024, 4);
  clFinish(work.queue);
  EXPECT_EQ(host.values[0], 3U);
  EXPECT_EQ(host.values[1024], 4U);
}

TEST_F(GuestMemory, CopyBackSparesWhatIsMappedForWriting) {
  EXPECT_TRUE(succeeded(run_protected(writes_one_half_while_a_kernel_writes_the_other(), {"--copy-back"})));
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
  if (on_pocl()) use_test_driver({{"TEST_DRIVER_GPU", "1"}});
  EXPECT_TRUE(succeeded(run_protected(moves_large_arrays(), {"--recover", "always"})));
  environment()["BULKHEAD_TEST_FULL_CORES"] = "1";
  EXPECT_TRUE(succeeded(run_protected(moves_large_arrays(), {"--recover", "always"})));
  EXPECT_THAT(report_kinds(), Each("recovered"));
}

// Buffers of whole pages, from the shared pool and with a region of their own.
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
