// An argument means what the program meant, whatever the driver says of its parameter or keeps of earlier
// ones.

#include <array>
#include <string>
#include <vector>

#include "support/black_box.h"
#include "support/workload.h"

namespace bulkhead::test {
namespace {

using Arguments = BlackBox;

// Takes what is freed in each round: the "argument", or what an earlier kernel has "listed".
PROGRAM(frees_svm_between_launches) {
  const Workload work;
  const cl::Program program = cl::build(work.context, "kernel void put(global uint* p, uint v) { *p = v; }");
  const bool is_listed = arguments.at(0) == "listed";
  void* const kept = clSVMAlloc(work.context, CL_MEM_READ_WRITE, 2048, 0);
  for (cl_uint round = 1; round <= 3; ++round) {
    void* const fresh = clSVMAlloc(work.context, CL_MEM_READ_WRITE, 1024, 0);
    void* const target = is_listed ? kept : fresh;
    const cl::Kernel put = cl::make_kernel(program, "put");
    ASSERT_EQ(clSetKernelArgSVMPointer(put, 0, target), CL_SUCCESS);
    ASSERT_EQ(cl::set_argument(put, 1, round), CL_SUCCESS);
    if (is_listed && round == 1) {
      ASSERT_EQ(clSetKernelExecInfo(put, CL_KERNEL_EXEC_INFO_SVM_PTRS, sizeof fresh,
                                    static_cast<const void*>(&fresh)),
                CL_SUCCESS);
    }
    ASSERT_EQ(cl::launch(work.queue, put, 1), CL_SUCCESS);
    cl_uint got = 0;
    ASSERT_EQ(clEnqueueSVMMemcpy(work.queue, CL_TRUE, &got, target, sizeof got, 0, nullptr, nullptr),
              CL_SUCCESS);
    EXPECT_EQ(got, round);
    clSVMFree(work.context, fresh);
  }
  clSVMFree(work.context, kept);
}

TEST_F(Arguments, NoKernelKeepsFreedSvm) {
  REQUIRE_POCL();
  use_test_driver({{"TEST_DRIVER_BINDS_SVM", "1"}});
  for (const char* freed : {"argument", "listed"})
    EXPECT_TRUE(succeeded(run_protected(frees_svm_between_launches({freed})))) << freed;
  EXPECT_THAT(reports(), IsEmpty());
}

constexpr const char* kEchoSource = R"(
typedef ulong sampler_tag;
kernel void echo(global uint* out, read_only image2d_t image, sampler_t sampler, ulong number, uint2 pair) {
  vstore2(as_uint2(number), 0, out);
  vstore2(pair, 1, out);
  out[4] = read_imageui(image, sampler, (int2)(5, 5)).x;
}
kernel void echo_tag(global uint* out, sampler_tag tag) { vstore2(as_uint2(tag), 0, out); })";

// Takes the build's options. Run directly, it leaves a binary whose source Bulkhead has never seen.
PROGRAM(saves_the_echo_binary) {
  const Workload work;
  const cl::Program program = cl::build(work.context, kEchoSource, arguments.at(0));
  std::string binary(cl::info<std::size_t>(clGetProgramInfo, program, CL_PROGRAM_BINARY_SIZES), '\0');
  char* start = binary.data();
  ASSERT_EQ(clGetProgramInfo(program, CL_PROGRAM_BINARIES, sizeof start, static_cast<void*>(&start), nullptr),
            CL_SUCCESS);
  write_file("echo.bin", binary);
}

cl::Program load_echo(const Workload& work, const std::string& options) {
  const std::string binary = read_file("echo.bin");
  const std::size_t size = binary.size();
  const auto* start = reinterpret_cast<const unsigned char*>(binary.data());
  cl::Program program(
      cl::create(clCreateProgramWithBinary, work.context, 1, &work.device, &size, &start, nullptr));
  cl::check(
      clBuildProgram(program, 0, nullptr, options.empty() ? nullptr : options.c_str(), nullptr, nullptr),
      "building");
  return program;
}

// Takes "source" or "binary", and the build's options.
PROGRAM(passes_handles_as_numbers) {
  const Workload work;
  const bool has_source = arguments.at(0) == "source";
  const cl::Program program =
      has_source ? cl::build(work.context, kEchoSource, arguments.at(1)) : load_echo(work, arguments.at(1));
  const cl_image_format format{CL_RGBA, CL_UNSIGNED_INT32};
  const cl_image_desc shape{CL_MEM_OBJECT_IMAGE2D, 1, 1};
  std::array<cl_uint, 4> pixel{77};
  const cl::Memory image(
      cl::create(clCreateImage, work.context, CL_MEM_COPY_HOST_PTR, &format, &shape, pixel.data()));
  const cl::Sampler sampler(
      cl::create(clCreateSampler, work.context, CL_FALSE, CL_ADDRESS_CLAMP_TO_EDGE, CL_FILTER_NEAREST));
  const void* const released = cl::make_buffer(work.context, 4).get();
  const cl::Kernel echo = cl::make_kernel(program, "echo");
  const cl::Kernel echo_tag = cl::make_kernel(program, "echo_tag");
  for (const void* handle :
       std::vector<const void*>{work.buffer.get(), work.queue.get(), image.get(), sampler.get(), released}) {
    const auto number = reinterpret_cast<cl_ulong>(handle);
    const auto low = static_cast<cl_uint>(number);
    const auto high = static_cast<cl_uint>(number >> 32);
    std::vector<cl_uint> got(5);
    ASSERT_EQ(cl::set_arguments(echo, work.buffer, image, sampler, number, number), CL_SUCCESS);
    ASSERT_EQ(cl::launch(work.queue, echo, 1) | cl::read(work.queue, work.buffer, got), CL_SUCCESS);
    EXPECT_THAT(got, ElementsAre(low, high, low, high, 77));
    if (!has_source) continue;
    ASSERT_EQ(cl::write(work.queue, work.buffer, {0, 0}), CL_SUCCESS);
    ASSERT_EQ(cl::set_arguments(echo_tag, work.buffer, number), CL_SUCCESS);
    ASSERT_EQ(cl::launch(work.queue, echo_tag, 1) | cl::read(work.queue, work.buffer, got), CL_SUCCESS);
    EXPECT_THAT(got, ElementsAre(low, high, low, high, 77));
  }
}

class Numbers : public BlackBox {
 protected:
  void expect_numbers(const std::string& origin, const std::string& options) {
    if (origin == "binary") {
      // A binary can be damaged if another test compiles the same program into PoCL's cache meanwhile.
      environment()["POCL_CACHE_DIR"] = path("pocl");
      ASSERT_TRUE(succeeded(run(saves_the_echo_binary({options}))));
    }
    const Outcome outcome = run_protected(passes_handles_as_numbers({origin, options}));
    EXPECT_TRUE(succeeded(outcome)) << options;
    EXPECT_THAT(outcome.err, Not(HasSubstr("equals a handle")));
  }
};

TEST_F(Numbers, ThatEqualHandlesStayNumbers) {
  for (const char* options : {"-DX", "-cl-kernel-arg-info"}) expect_numbers("source", options);
}

TEST_F(Numbers, StayNumbersInAProgramFromABinary) { expect_numbers("binary", "-DX"); }

TEST_F(Numbers, StayNumbersIfTheDriverOnlyRefusesNullObjects) {
  REQUIRE_POCL();
  use_test_driver({{"TEST_DRIVER_ARGUMENTS", "checked"}});
  expect_numbers("binary", "");
}

TEST_F(Numbers, ThatNothingTellsFromObjectsGetALine) {
  REQUIRE_POCL();
  use_test_driver({{"TEST_DRIVER_ARGUMENTS", "hidden"}});
  ASSERT_TRUE(succeeded(run(saves_the_echo_binary({""}))));
  const Outcome outcome = run_protected(passes_handles_as_numbers({"binary", ""}));
  EXPECT_THAT(outcome.err,
              HasSubstr("argument 3 of the kernel echo equals a handle, and is taken for that object"))
      << outcome;
}

}  // namespace
}  // namespace bulkhead::test
