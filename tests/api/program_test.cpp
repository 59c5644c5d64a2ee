// Programs from source and from binaries.

#include <filesystem>

#include "api/spec_test.h"

namespace bulkhead::test::api {
namespace {

const std::string kAnswer = "kernel void answer(global uint* out) { *out = VALUE; }\n";

SPEC_TEST(Programs, JoinTheirStringsByLengthOrTerminator) {
  const char* strings[] = {"kernel void answer(global uint* out)IGNORED", " { *out = ", "VALUE; }\nIGNORED"};
  const std::size_t lengths[] = {36, 0, 9};
  const cl::Program joined(cl::create(clCreateProgramWithSource, context, 3, &strings[0], lengths));
  EXPECT_EQ(cl::info<std::string>(clGetProgramInfo, joined, CL_PROGRAM_SOURCE), kAnswer);
  EXPECT_EQ(list<char>(clGetProgramInfo, joined, CL_PROGRAM_SOURCE).size(), kAnswer.size() + 1);
  EXPECT_THAT(list<cl_device_id>(clGetProgramInfo, joined, CL_PROGRAM_DEVICES), ElementsAre(device));
  EXPECT_EQ(cl::info<cl_context>(clGetProgramInfo, joined, CL_PROGRAM_CONTEXT), context.get());
  EXPECT_EQ(build_info<cl_build_status>(joined, CL_PROGRAM_BUILD_STATUS), CL_BUILD_NONE);

  EXPECT_EQ(build_info<std::string>(joined, CL_PROGRAM_BUILD_OPTIONS), "");
}

SPEC_TEST(Programs, MayBeLargerThanAnyMessage) {
  const std::string source = "/*" + std::string(6 << 20, '.') + "*/" + kAnswer;
  const cl::Program large = cl::build(context, source, "-DVALUE=1");
  EXPECT_TRUE(cl::info<std::string>(clGetProgramInfo, large, CL_PROGRAM_SOURCE) == source);
  EXPECT_EQ(answer_of(large), 1U);
}

SPEC_TEST(Programs, MayHaveNoKernels) {
  for (const char* source : {"", "// Nothing.", "int twice(int x) { return 2 * x; }"}) {
    const cl::Program barren = cl::make_program(context, source);
    ASSERT_OK(clBuildProgram(barren, 0, nullptr, nullptr, nullptr, nullptr));
    EXPECT_EQ(cl::info<std::size_t>(clGetProgramInfo, barren, CL_PROGRAM_NUM_KERNELS), 0U);
    cl_uint made = 1;
    EXPECT_OK(clCreateKernelsInProgram(barren, 0, nullptr, &made));
    EXPECT_EQ(made, 0U);
  }
}

SPEC_TEST(Programs, AreRebuiltWithNewOptions) {
  const cl::Program rebuilt = cl::make_program(context, kAnswer);
  EXPECT_EQ(clBuildProgram(rebuilt, 1, &device, nullptr, nullptr, nullptr), CL_BUILD_PROGRAM_FAILURE);
  EXPECT_EQ(build_info<cl_build_status>(rebuilt, CL_PROGRAM_BUILD_STATUS), CL_BUILD_ERROR);
  EXPECT_THAT(cl::build_log(rebuilt, device), HasSubstr("VALUE"));
  EXPECT_EQ(code_of(clCreateKernel, rebuilt, "answer"), CL_INVALID_PROGRAM_EXECUTABLE);
  for (const cl_uint value : {1, 2, 1}) {
    const std::string options = "-DVALUE=" + std::to_string(value);
    ASSERT_OK(clBuildProgram(rebuilt, 0, nullptr, options.c_str(), nullptr, nullptr));
    EXPECT_EQ(build_info<std::string>(rebuilt, CL_PROGRAM_BUILD_OPTIONS), options);
    EXPECT_EQ(answer_of(rebuilt), value);
    ASSERT_OK(clFinish(queue));
    EXPECT_OK(value == 1 ? clUnloadPlatformCompiler(platform) : clUnloadCompiler());
    // A driver may hold the launch's kernel for a moment, and refuses to build while it does.
    EXPECT_TRUE(eventually([&] {
      return clBuildProgram(rebuilt, 0, nullptr, options.c_str(), nullptr, nullptr) == CL_SUCCESS;
    }));
  }
}

SPEC_TEST(Programs, WithTheSameSourceStayApart) {
  const cl::Program first = cl::build(context, kAnswer, "-DVALUE=1");
  const cl::Program second = cl::build(context, kAnswer, "-DVALUE=1");
  const cl::Kernel held = cl::make_kernel(first, "answer");
  EXPECT_EQ(clBuildProgram(first, 0, nullptr, "-DVALUE=2", nullptr, nullptr), CL_INVALID_OPERATION);
  EXPECT_EQ(build_info<cl_build_status>(first, CL_PROGRAM_BUILD_STATUS), CL_BUILD_SUCCESS);
  ASSERT_OK(clBuildProgram(second, 0, nullptr, "-DVALUE=2", nullptr, nullptr));
  EXPECT_EQ(answer_of(first), 1U);
  EXPECT_EQ(answer_of(second), 2U);
}

SPEC_TEST(Programs, ReadIncludedFilesAtEachBuild) {
  for (const cl_uint value : {1, 2}) {
    const Path folder = std::filesystem::current_path() / std::to_string(value);
    write_file(folder / "headers/value.h", "#define VALUE " + std::to_string(value));
    std::filesystem::current_path(folder);
    EXPECT_EQ(answer_of(cl::build(context, "#include \"value.h\"\n" + kAnswer, "-I headers")), value);
  }
  write_file("headers/value.h", "#define VALUE 1");
  EXPECT_EQ(answer_of(cl::build(context, "#include \"value.h\"\n" + kAnswer, "-I headers")), 1U);
}

SPEC_TEST(Programs, KeepWarningsAndHonourOptionsEveryTime) {
  const std::string source = "#warning heed this\n" + kAnswer;
  for (int round = 0; round < 2; ++round) {
    EXPECT_THAT(cl::build_log(cl::build(context, source, "-DVALUE=1"), device), HasSubstr("heed this"));
    EXPECT_EQ(
        clBuildProgram(cl::make_program(context, source), 0, nullptr, "-DVALUE=1 -Werror", nullptr, nullptr),
        CL_BUILD_PROGRAM_FAILURE);
  }
}

SPEC_TEST(Programs, MayHoldNoKernel) {
  const cl::Program empty = cl::build(context, "int helper(void) { return 1; }");
  cl_uint count = 9;
  EXPECT_OK(clCreateKernelsInProgram(empty, 0, nullptr, &count));
  EXPECT_EQ(count, 0U);
  EXPECT_EQ(cl::info<std::size_t>(clGetProgramInfo, empty, CL_PROGRAM_NUM_KERNELS), 0U);
}

SPEC_TEST(Programs, HaveNoKernelsUntilTheyAreBuilt) {
  cl_uint count = 0;
  EXPECT_EQ(clCreateKernelsInProgram(cl::make_program(context, kAnswer), 0, nullptr, &count),
            CL_INVALID_PROGRAM_EXECUTABLE);
}

SPEC_TEST(Binaries, MakeTheSameProgramAgain) {
  const Bytes binary = binary_of(cl::build(context, kAnswer, "-DVALUE=2"));
  const cl::Program loaded = from_binary(binary);
  EXPECT_EQ(build_info<cl_program_binary_type>(loaded, CL_PROGRAM_BINARY_TYPE),
            CL_PROGRAM_BINARY_TYPE_EXECUTABLE);
  ASSERT_OK(clBuildProgram(loaded, 1, &device, nullptr, nullptr, nullptr));
  EXPECT_EQ(cl::info<std::string>(clGetProgramInfo, loaded, CL_PROGRAM_KERNEL_NAMES), "answer");
  EXPECT_EQ(answer_of(loaded), 2U);
  const cl::Program third = from_binary(binary_of(loaded));
  ASSERT_OK(clBuildProgram(third, 0, nullptr, "", nullptr, nullptr));
  EXPECT_EQ(answer_of(third), 2U);

  std::size_t size = 0;
  EXPECT_OK(clGetProgramInfo(loaded, CL_PROGRAM_BINARIES, 0, nullptr, &size));
  EXPECT_EQ(size, sizeof(void*));
}

BULKHEAD_TEST(Binaries, AreLeftOutWhereThePointerIsNull, 0) {
  unsigned char* unwanted = nullptr;
  EXPECT_OK(clGetProgramInfo(program(), CL_PROGRAM_BINARIES, sizeof unwanted, &unwanted, nullptr));
  EXPECT_EQ(clGetProgramInfo(program(), CL_PROGRAM_BINARIES, 4, &unwanted, nullptr), CL_INVALID_VALUE);
}

SPEC_TEST(Binaries, ThatAreNoneAreRefused) {
  const Bytes rubbish = noise(100);
  const unsigned char* start = rubbish.data();
  std::size_t size = rubbish.size();
  cl_int loaded = CL_SUCCESS;
  EXPECT_EQ(code_of(clCreateProgramWithBinary, context, 1, &device, &size, &start, &loaded),
            CL_INVALID_BINARY);
  EXPECT_EQ(loaded, CL_INVALID_BINARY);
  EXPECT_EQ(code_of(clCreateProgramWithBinary, context, 0, nullptr, &size, &start, nullptr),
            CL_INVALID_VALUE);
  size = 0;
  EXPECT_EQ(code_of(clCreateProgramWithBinary, context, 1, &device, &size, &start, nullptr),
            CL_INVALID_VALUE);
}

SPEC_TEST(Programs, OfUnknownBuiltInKernelsAreRefused) {
  EXPECT_EQ(code_of(clCreateProgramWithBuiltInKernels, context, 1, &device, "no.such.kernel"),
            CL_INVALID_VALUE);
  EXPECT_EQ(code_of(clCreateProgramWithBuiltInKernels, context, 1, &device, nullptr), CL_INVALID_VALUE);
}

}  // namespace
}  // namespace bulkhead::test::api
