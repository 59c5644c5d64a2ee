// What a device does not offer, by its own choice or because Bulkhead removes it, is absent in every way.

#include <CL/cl_gl.h>
#include <map>

#include "api/spec_test.h"

namespace bulkhead::test::api {
namespace {

template <typename Function, typename Handle>
void expect_lists_agree(Function info, Handle owner, cl_uint as_text, cl_uint with_versions) {
  std::set<std::string> names;
  for (const cl_name_version& entry : list<cl_name_version>(info, owner, with_versions))
    names.insert(entry.name);
  EXPECT_EQ(names, words_of(cl::info<std::string>(info, owner, as_text)));
}

SPEC_TEST(OptionalFeatures, BothListsOfExtensionsAgree) {
  needs_version("3.0");
  expect_lists_agree(clGetPlatformInfo, platform, CL_PLATFORM_EXTENSIONS,
                     CL_PLATFORM_EXTENSIONS_WITH_VERSION);
  expect_lists_agree(clGetDeviceInfo, device, CL_DEVICE_EXTENSIONS, CL_DEVICE_EXTENSIONS_WITH_VERSION);
}

BULKHEAD_TEST(OptionalFeatures, AnExtensionIsAdvertisedOnlyWithItsFunctions, 0) {
  const std::map<std::string, const char*> functions{
      {"cl_khr_command_buffer", "clCreateCommandBufferKHR"},
      {"cl_khr_create_command_queue", "clCreateCommandQueueWithPropertiesKHR"},
      {"cl_khr_external_memory", "clEnqueueAcquireExternalMemObjectsKHR"},
      {"cl_khr_il_program", "clCreateProgramWithILKHR"},
      {"cl_khr_semaphore", "clCreateSemaphoreWithPropertiesKHR"},
      {"cl_khr_subgroups", "clGetKernelSubGroupInfoKHR"},
      {"cl_khr_suggested_local_work_size", "clGetKernelSuggestedLocalWorkSizeKHR"},
      {"cl_intel_unified_shared_memory", "clHostMemAllocINTEL"},
      {"cl_nv_create_buffer", "clCreateBufferNV"},
      {"cl_pocl_content_size", "clSetContentSizeBufferPoCL"},
  };
  std::set<std::string> advertised = words_of(device_info<std::string>(CL_DEVICE_EXTENSIONS));
  advertised.merge(words_of(cl::info<std::string>(clGetPlatformInfo, platform, CL_PLATFORM_EXTENSIONS)));
  EXPECT_THAT(advertised, AllOf(Contains("cl_khr_icd"), Contains("cl_khr_byte_addressable_store"),
                                Not(Contains("cl_khr_gl_sharing"))));
  for (const auto& [extension, function] : functions) {
    EXPECT_TRUE(!advertised.contains(extension) ||
                clGetExtensionFunctionAddressForPlatform(platform, function) != nullptr)
        << extension;
  }
  EXPECT_NE(code_of(clCreateFromGLBuffer, context, 0, 1), CL_SUCCESS);
}

BULKHEAD_TEST(OptionalFeatures, NativeKernelsAreAbsent, 0) {
  EXPECT_EQ(device_info<cl_bitfield>(CL_DEVICE_EXECUTION_CAPABILITIES), CL_EXEC_KERNEL);
  EXPECT_EQ(enqueue(
                clEnqueueNativeKernel, +[](void*) {}, nullptr, 0, 0, nullptr, nullptr),
            CL_INVALID_OPERATION);
}

BULKHEAD_TEST(OptionalFeatures, FineGrainedSvmIsAbsent, 0) {
  needs_version("2.0");
  EXPECT_EQ(device_info<cl_bitfield>(CL_DEVICE_SVM_CAPABILITIES) & ~CL_DEVICE_SVM_COARSE_GRAIN_BUFFER, 0U);
  EXPECT_EQ(clSVMAlloc(context, CL_MEM_READ_WRITE | CL_MEM_SVM_FINE_GRAIN_BUFFER, 8, 0), nullptr);
  const cl_bool wanted = CL_TRUE;
  EXPECT_EQ(clSetKernelExecInfo(kernel("advance"), CL_KERNEL_EXEC_INFO_SVM_FINE_GRAIN_SYSTEM, sizeof wanted,
                                &wanted),
            CL_INVALID_OPERATION);
}

BULKHEAD_TEST(OptionalFeatures, DeviceQueuesAreWhollyThereOrNot, 0) {
  needs_version("3.0");
  EXPECT_EQ(asking(clGetCommandQueueInfo, queue, CL_QUEUE_SIZE), CL_INVALID_COMMAND_QUEUE);
  EXPECT_EQ(cl::info<cl_command_queue>(clGetCommandQueueInfo, queue, CL_QUEUE_DEVICE_DEFAULT), nullptr);
  const bool offered = device_info<cl_bitfield>(CL_DEVICE_DEVICE_ENQUEUE_CAPABILITIES) != 0;
  EXPECT_EQ(device_info<cl_bitfield>(CL_DEVICE_QUEUE_ON_DEVICE_PROPERTIES) != 0, offered);
  for (const cl_device_info limit :
       {CL_DEVICE_QUEUE_ON_DEVICE_PREFERRED_SIZE, CL_DEVICE_QUEUE_ON_DEVICE_MAX_SIZE,
        CL_DEVICE_MAX_ON_DEVICE_QUEUES, CL_DEVICE_MAX_ON_DEVICE_EVENTS}) {
    EXPECT_EQ(device_info<cl_uint>(limit) != 0, offered) << limit;
  }
  const cl_queue_properties on_device[] = {CL_QUEUE_PROPERTIES,
                                           CL_QUEUE_ON_DEVICE | CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, 0};
  cl_int status = CL_SUCCESS;
  const cl::Queue made(clCreateCommandQueueWithProperties(context, device, on_device, &status));
  EXPECT_EQ(status, offered ? CL_SUCCESS : CL_INVALID_QUEUE_PROPERTIES);
  EXPECT_TRUE(offered || clSetDefaultDeviceCommandQueue(context, device, nullptr) == CL_INVALID_OPERATION);
}

SPEC_TEST(OptionalFeatures, PipesAreWhollyThereOrNot) {
  needs_version("3.0");
  const bool offered = device_info<cl_bool>(CL_DEVICE_PIPE_SUPPORT) == CL_TRUE;
  for (const cl_device_info limit :
       {CL_DEVICE_MAX_PIPE_ARGS, CL_DEVICE_PIPE_MAX_ACTIVE_RESERVATIONS, CL_DEVICE_PIPE_MAX_PACKET_SIZE}) {
    EXPECT_EQ(device_info<cl_uint>(limit) != 0, offered) << limit;
  }
  cl_int status = CL_SUCCESS;
  const cl::Memory pipe(clCreatePipe(context, CL_MEM_HOST_NO_ACCESS, 4, 8, nullptr, &status));
  EXPECT_EQ(status, offered ? CL_SUCCESS : CL_INVALID_OPERATION);
  EXPECT_TRUE(!offered || cl::info<cl_uint>(clGetPipeInfo, pipe, CL_PIPE_MAX_PACKETS) == 8);
  EXPECT_EQ(asking(clGetPipeInfo, zeros(1), CL_PIPE_PACKET_SIZE), CL_INVALID_MEM_OBJECT);
}

SPEC_TEST(OptionalFeatures, TheCompilerDefinesTheFeaturesThatTheDeviceLists) {
  needs_version("3.0");
  std::set<std::string> listed;
  for (const cl_name_version& entry :
       list<cl_name_version>(clGetDeviceInfo, device, CL_DEVICE_OPENCL_C_FEATURES))
    listed.insert(entry.name);
  EXPECT_EQ(listed.contains("__opencl_c_pipes"), device_info<cl_bool>(CL_DEVICE_PIPE_SUPPORT) == CL_TRUE);
  EXPECT_EQ(listed.contains("__opencl_c_device_enqueue"),
            device_info<cl_bitfield>(CL_DEVICE_DEVICE_ENQUEUE_CAPABILITIES) != 0);
  std::string source;
  for (const std::string feature : {"__opencl_c_pipes", "__opencl_c_device_enqueue", "__opencl_c_images"}) {
    source += (listed.contains(feature) ? "#ifndef " : "#ifdef ") + feature + "\n#error\n#endif\n";
  }
  EXPECT_OK(clBuildProgram(cl::make_program(context, source + "kernel void k() {}"), 0, nullptr,
                           "-cl-std=CL3.0", nullptr, nullptr));
}

SPEC_TEST(OptionalFeatures, TimersAreWhollyThereOrNot) {
  needs_version("3.0");
  const bool offered =
      cl::info<cl_ulong>(clGetPlatformInfo, platform, CL_PLATFORM_HOST_TIMER_RESOLUTION) != 0;
  cl_ulong on_device = 0;
  cl_ulong earlier = 0;
  cl_ulong later = 0;
  EXPECT_EQ(clGetDeviceAndHostTimer(device, &on_device, &earlier),
            offered ? CL_SUCCESS : CL_INVALID_OPERATION);
  EXPECT_EQ(clGetHostTimer(device, &later), offered ? CL_SUCCESS : CL_INVALID_OPERATION);
  EXPECT_TRUE(!offered || (0 < earlier && earlier <= later));
  const cl_int for_null = offered ? CL_INVALID_VALUE : CL_INVALID_OPERATION;
  EXPECT_EQ(clGetHostTimer(device, nullptr), for_null);
  EXPECT_EQ(clGetDeviceAndHostTimer(device, nullptr, &earlier), for_null);
  EXPECT_EQ(clGetDeviceAndHostTimer(device, &on_device, nullptr), for_null);
}

SPEC_TEST(OptionalFeatures, IntermediateLanguagesAreWhollyThereOrNot) {
  needs_version("3.0");
  const bool offered = !device_info<std::string>(CL_DEVICE_IL_VERSION).empty();
  EXPECT_EQ(code_of(clCreateProgramWithIL, context, noise(64).data(), 64),
            offered ? CL_INVALID_VALUE : CL_INVALID_OPERATION);
  EXPECT_THAT(list<char>(clGetProgramInfo, program(), CL_PROGRAM_IL), IsEmpty());
  EXPECT_EQ(clSetProgramSpecializationConstant(program(), 0, 4, kOrigin.data()),
            offered ? CL_INVALID_PROGRAM : CL_INVALID_OPERATION);
  EXPECT_EQ(clSetProgramReleaseCallback(
                program(), [](cl_program, void*) {}, nullptr),
            CL_INVALID_OPERATION);
  EXPECT_EQ(cl::info<cl_bool>(clGetProgramInfo, program(), CL_PROGRAM_SCOPE_GLOBAL_CTORS_PRESENT), CL_FALSE);
}

SPEC_TEST(OptionalFeatures, SubGroupsAreWhollyThereOrNot) {
  needs_version("3.0");
  const bool offered = device_info<cl_uint>(CL_DEVICE_MAX_NUM_SUB_GROUPS) != 0;
  const std::size_t group = 64;
  std::size_t count = 0;
  EXPECT_EQ(clGetKernelSubGroupInfo(kernel("advance"), device, CL_KERNEL_SUB_GROUP_COUNT_FOR_NDRANGE,
                                    sizeof group, &group, sizeof count, &count, nullptr),
            offered ? CL_SUCCESS : CL_INVALID_OPERATION);
  EXPECT_EQ(count != 0, offered);
}

}  // namespace
}  // namespace bulkhead::test::api
