// Buffers and images that nothing has written are zero on another worker, whatever their size.

#include <algorithm>
#include <array>
#include <string>
#include <vector>

#include "support/black_box.h"
#include "support/large_state.h"
#include "support/workload.h"

namespace bulkhead::test {
namespace {

void change_worker(const std::string& how) { how == "kill" ? void(kill_workers()) : do_healthy_work(); }

// Takes "kill" or "park".
PROGRAM(first_uses_memory_on_another_worker) {
  constexpr std::size_t kBytes = 160 * kMiB;
  constexpr std::size_t kSide = 64;
  const Workload work;
  const cl::Queue second = cl::make_queue(work.context, work.device);
  const cl::Memory large = cl::make_buffer(work.context, kBytes);
  const cl::Memory small = cl::make_buffer(work.context, 8192);
  const cl_buffer_region half{4096, 4096};
  const cl::Memory part(cl::create(clCreateSubBuffer, small, 0, CL_BUFFER_CREATE_TYPE_REGION, &half));
  const cl_image_format format{CL_RGBA, CL_UNSIGNED_INT8};
  const cl_image_desc shape{CL_MEM_OBJECT_IMAGE2D_ARRAY, kSide, kSide, 0, 2};
  const cl::Memory image(cl::create(clCreateImage, work.context, 0, &format, &shape, nullptr));
  const auto flags = cl::info<cl_mem_flags>(clGetMemObjectInfo, large, CL_MEM_FLAGS);
  work.verify();
  change_worker(arguments.at(0));

  ASSERT_EQ(cl::set_arguments(work.mix, large, cl_uint{0}) | cl::launch(work.queue, work.mix, 1), CL_SUCCESS);
  std::vector<cl_uint> end(1024, 1);
  ASSERT_EQ(clEnqueueReadBuffer(second, large, CL_TRUE, kBytes - 4096, 4096, end.data(), 0, nullptr, nullptr),
            CL_SUCCESS);
  EXPECT_THAT(end, Each(0U));
  EXPECT_EQ(cl::info<cl_mem_flags>(clGetMemObjectInfo, large, CL_MEM_FLAGS), flags);

  std::vector<cl_uint> words(2048);
  ASSERT_EQ(cl::write(work.queue, part, {5}) | cl::read(work.queue, small, words), CL_SUCCESS);
  EXPECT_EQ(words[1024], 5U);
  EXPECT_EQ(std::ranges::count(words, 0U), 2047);

  std::vector<cl_uint> pixels(kSide * kSide * 2, 1);
  const std::array<std::size_t, 3> origin{};
  const std::array<std::size_t, 3> region{kSide, kSide, 2};
  ASSERT_EQ(clEnqueueReadImage(work.queue, image, CL_TRUE, origin.data(), region.data(), 0, 0, pixels.data(),
                               0, nullptr, nullptr),
            CL_SUCCESS);
  EXPECT_EQ(std::ranges::count(pixels, 0U), kSide * kSide * 2);
}

using NewMemory = BlackBox;

TEST_F(NewMemory, IsZeroOnAnotherWorker) {
  environment()["MALLOC_PERTURB_"] = "1";  // So that PoCL's own memory is never zero.
  const auto expect_zeros = [this](const Command& flags) {
    for (const char* how : {"kill", "park"})
      EXPECT_TRUE(succeeded(run_protected(first_uses_memory_on_another_worker({how}), flags))) << how;
  };
  expect_zeros({"--max-live-contexts", "1"});
  expect_zeros({"--max-live-contexts", "1", "--check"});
  if (!on_pocl()) return;
  use_test_driver({{"TEST_DRIVER_GPU", "1"}});
  expect_zeros({"--max-live-contexts", "1"});
}

PROGRAM(touches_little_of_a_large_buffer) {
  constexpr std::size_t kBytes = 512 * kMiB;
  const Workload work;
  const cl::Memory sparse = cl::make_buffer(work.context, kBytes);
  kill_workers();
  std::vector<cl_uint> start(16, 1);
  ASSERT_EQ(cl::read(work.queue, sparse, start), CL_SUCCESS);
  EXPECT_THAT(start, Each(0U));
  ASSERT_THAT(workers(), Not(IsEmpty()));
  for (const pid_t worker : workers()) EXPECT_LT(std::stoul(process_status(worker, "VmRSS")) << 10, kBytes);
}

TEST_F(NewMemory, TakesNoRoomOnACpuUntilItIsTouched) {
  REQUIRE_POCL();
  REQUIRE_NO_POSE();
  EXPECT_TRUE(succeeded(run_protected(touches_little_of_a_large_buffer())));
}

}  // namespace
}  // namespace bulkhead::test
