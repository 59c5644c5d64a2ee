// Kernels, their arguments and their launches.

#include "api/spec_test.h"

namespace bulkhead::test::api {
namespace {

SPEC_TEST(Kernels, AreAllMadeAtOnce) {
  cl_uint count = 0;
  ASSERT_OK(clCreateKernelsInProgram(program(), 0, nullptr, &count));
  std::vector<cl_kernel> handles(count);
  ASSERT_OK(clCreateKernelsInProgram(program(), count, handles.data(), nullptr));
  std::set<std::string> names;
  for (cl_kernel handle : handles) {
    const cl::Kernel owned(handle);
    names.insert(cl::info<std::string>(clGetKernelInfo, handle, CL_KERNEL_FUNCTION_NAME));
    EXPECT_EQ(cl::info<cl_context>(clGetKernelInfo, handle, CL_KERNEL_CONTEXT), context.get());
  }
  EXPECT_THAT(names, Contains("gather"));
  EXPECT_EQ(names,
            words_of(cl::info<std::string>(clGetProgramInfo, program(), CL_PROGRAM_KERNEL_NAMES), ';'));
}

SPEC_TEST(Kernels, DescribeTheirArgumentsOnlyIfAskedTo) {
  const cl::Kernel gather = kernel("gather");
  EXPECT_EQ(cl::info<cl_uint>(clGetKernelInfo, gather, CL_KERNEL_NUM_ARGS), 7U);
  EXPECT_EQ(cl::info<std::string>(clGetKernelArgInfo, gather, 5, CL_KERNEL_ARG_NAME), "table");
  EXPECT_EQ(cl::info<std::string>(clGetKernelArgInfo, gather, 5, CL_KERNEL_ARG_TYPE_NAME), "uint*");
  EXPECT_EQ(cl::info<cl_uint>(clGetKernelArgInfo, gather, 6, CL_KERNEL_ARG_ADDRESS_QUALIFIER),
            CL_KERNEL_ARG_ADDRESS_LOCAL);
  EXPECT_EQ(asking(clGetKernelArgInfo, gather, 0, 0x7777), CL_INVALID_VALUE);
  const cl::Kernel plain = cl::make_kernel(cl::build(context, kKernels, "-w"), "gather");
  EXPECT_EQ(asking(clGetKernelArgInfo, plain, 0, CL_KERNEL_ARG_NAME), CL_KERNEL_ARG_INFO_NOT_AVAILABLE);
}

SPEC_TEST(Kernels, TakeArgumentsOfEveryKind) {
  const cl::Program from_source = cl::build(context, kKernels);
  const cl::Program loaded = from_binary(binary_of(from_source));
  ASSERT_OK(clBuildProgram(loaded, 0, nullptr, "", nullptr, nullptr));
  for (cl_program each : {from_source.get(), loaded.get()}) {
    const cl::Memory out = zeros(5);
    const cl::Memory table = buffer_of({0, 0, 0, 0, 9, 0, 0, 0}, CL_MEM_READ_ONLY);
    std::array<cl_uchar, 512> block{};
    block.back() = 4;
    const cl::Kernel gather = cl::make_kernel(each, "gather");
    ASSERT_OK(
        cl::set_arguments(gather, out, cl_char{1}, cl_ulong{2} << 32, cl_float3{{0, 0, 3}}, block, table));
    EXPECT_EQ(cl::launch(queue, gather, 1), CL_INVALID_KERNEL_ARGS);
    ASSERT_OK(clSetKernelArg(gather, 6, 4, nullptr));
    block.back() = 0;
    ASSERT_OK(cl::launch(queue, gather, 1));
    EXPECT_THAT(words_in(out), ElementsAre(1, 2, 3, 4, 9));

    // There are two ways to pass no buffer.
    for (const void* none : {static_cast<const void*>(nullptr), static_cast<const void*>(kOrigin.data())}) {
      ASSERT_OK(clSetKernelArg(gather, 5, sizeof(cl_mem), none));
      ASSERT_OK(cl::launch(queue, gather, 1));
      EXPECT_EQ(words_in(out)[4], 404U);
    }
  }
}

SPEC_TEST(Kernels, ANumberThatEqualsAHandleStaysANumber) {
  const cl::Memory out = zeros(2);
  const auto number = reinterpret_cast<cl_ulong>(out.get());
  ASSERT_OK(cl::launch(queue, kernel("store", out, number), 1));
  EXPECT_THAT(words_in(out), ElementsAre(number & 0xFFFFFFFF, number >> 32));
}

SPEC_TEST(Kernels, EachLaunchKeepsTheArgumentsItHad) {
  const cl::Memory first = zeros(1);
  const cl::Memory second = zeros(1);
  const cl::Kernel advance = kernel("advance");
  const cl::Event gate = cl::make_user_event(context);
  for (cl_uint digit = 1; digit <= 6; ++digit) {
    ASSERT_OK(cl::set_arguments(advance, digit % 2 == 1 ? first : second, digit));
    ASSERT_OK(cl::launch(queue, advance, 1, {.after = {gate}}));
  }
  EXPECT_EQ(cl::set_argument(advance, 1, cl_ulong{9}), CL_INVALID_ARG_SIZE);
  ASSERT_OK(clSetUserEventStatus(gate, CL_COMPLETE));
  EXPECT_EQ(words_in(first)[0], 135U);
  EXPECT_EQ(words_in(second)[0], 246U);
}

SPEC_TEST(Kernels, ClonesStartAlikeAndThenPart) {
  needs_version("2.1");
  const cl::Memory buffer = zeros(1);
  const cl::Kernel original = kernel("advance", buffer, 1);
  const cl::Kernel clone(cl::create(clCloneKernel, original));
  ASSERT_OK(cl::set_argument(original, 1, 2));
  for (cl_kernel each : {clone.get(), original.get(), clone.get()}) ASSERT_OK(cl::launch(queue, each, 1));
  EXPECT_EQ(words_in(buffer)[0], 121U);
  EXPECT_EQ(cl::info<cl_program>(clGetKernelInfo, clone, CL_KERNEL_PROGRAM), program());
}

SPEC_TEST(Kernels, CountLocalArgumentsInTheirLocalMemory) {
  const cl::Kernel gather = kernel("gather");
  for (const std::size_t size : {1024, 8192, 64}) {
    ASSERT_OK(clSetKernelArg(gather, 6, size, nullptr));
    const auto used = cl::info<cl_ulong>(clGetKernelWorkGroupInfo, gather, nullptr, CL_KERNEL_LOCAL_MEM_SIZE);
    EXPECT_TRUE(used >= size && used < size + 512) << used << " for " << size;
  }
}

SPEC_TEST(Launches, HaveTheGeometryAskedFor) {
  const cl::Memory out = zeros(10);
  const cl::Kernel geometry = kernel("geometry", out);
  ASSERT_OK(enqueue(clEnqueueNDRangeKernel, geometry, 3, Triple{7, 8, 9}.data(), Triple{4, 6, 2}.data(),
                    Triple{2, 3, 1}.data()));
  EXPECT_THAT(words_in(out), ElementsAre(3, 7, 4, 2, 8, 6, 3, 9, 2, 1));
  ASSERT_OK(
      enqueue(clEnqueueNDRangeKernel, geometry, 2, Triple{7, 8, 9}.data(), Triple{1, 1, 5}.data(), nullptr));
  EXPECT_THAT(words_in(out), ElementsAre(2, 7, 1, 1, 8, 1, 1, 0, 1, 1));
  ASSERT_OK(enqueue(clEnqueueTask, geometry));
  EXPECT_THAT(words_in(out), ElementsAre(1, 0, 1, 1, 0, 1, 1, 0, 1, 1));
  const auto largest =
      cl::info<std::size_t>(clGetKernelWorkGroupInfo, geometry, device, CL_KERNEL_WORK_GROUP_SIZE);
  ASSERT_OK(enqueue(clEnqueueNDRangeKernel, geometry, 1, nullptr, &largest, &largest));
  EXPECT_EQ(words_in(out)[3], largest);
}

SPEC_TEST(Launches, AreRefusedAtOnceAfterGoodOnesAndBehindUserEvents) {
  const cl::Memory out = zeros(1);
  const cl::Kernel fixed = kernel("fixed", out);
  EXPECT_EQ(cl::info<Triple>(clGetKernelWorkGroupInfo, fixed, device, CL_KERNEL_COMPILE_WORK_GROUP_SIZE),
            (Triple{4, 2, 1}));
  const auto launch = [&](Triple items, Triple group) {
    return enqueue(clEnqueueNDRangeKernel, fixed, 2, nullptr, items.data(), group.data());
  };
  const cl::Event gate = cl::make_user_event(context);
  for (int round = 0; round < 2; ++round) {
    EXPECT_OK(launch({8, 4}, {4, 2}));
    EXPECT_EQ(launch({8, 4}, {2, 4}), CL_INVALID_WORK_GROUP_SIZE);
    EXPECT_EQ(launch({8, 5}, {4, 2}), CL_INVALID_WORK_GROUP_SIZE);
    ASSERT_OK(clEnqueueBarrierWithWaitList(queue, 1, std::array{gate.get()}.data(), nullptr));
  }
  EXPECT_EQ(enqueue(clEnqueueNDRangeKernel, fixed, 2, nullptr, Triple{8, 4}.data(), Triple{8, 1}.data()),
            CL_INVALID_WORK_GROUP_SIZE);
  ASSERT_OK(clSetUserEventStatus(gate, CL_COMPLETE));
  EXPECT_EQ(words_in(out)[0], 4U);
}

SPEC_TEST(Launches, OfNoItemsDoNothingButComplete) {
  needs_version("2.1");
  const cl::Memory buffer = zeros(1);
  const cl::Kernel advance = kernel("advance", buffer, 1);
  cl::Event done;
  EXPECT_OK(cl::launch(queue, advance, 0, {.done = &done}));
  EXPECT_OK(cl::wait_for(done));
  EXPECT_OK(enqueue(clEnqueueNDRangeKernel, advance, 3, nullptr, Triple{1, 0, 1}.data(), nullptr));
  EXPECT_OK(enqueue(clEnqueueNDRangeKernel, advance, 1, nullptr, nullptr, nullptr));
  EXPECT_EQ(words_in(buffer)[0], 0U);
}

}  // namespace
}  // namespace bulkhead::test::api
