#include "client/model/objects/extensions.h"

#include <fnmatch.h>

#include <algorithm>
#include <array>
#include <string>
#include <utility>

namespace bulkhead::model {
namespace {

// Whose functions icd/library.cpp lists.
constexpr std::array kExtensionsWithFunctions{"cl_intel_unified_shared_memory",
                                              "cl_khr_create_command_queue",
                                              "cl_khr_icd",
                                              "cl_khr_il_program",
                                              "cl_khr_subgroups",
                                              "cl_khr_suggested_local_work_size"};

// Those that add only kernel features, build options, or flags, properties and queries that are plain
// numbers.
// clang-format off
constexpr std::array kPlainExtensions{
    "cl_khr_3d_image_writes", "cl_khr_*atomics", "cl_khr_async_*", "cl_khr_byte_addressable_store",
    "cl_khr_depth_images", "cl_khr_device_enqueue_local_arg_types", "cl_khr_device_uuid", "cl_khr_expect_assume",
    "cl_khr_extended_*", "cl_khr_fp16", "cl_khr_fp64", "cl_khr_image2d_from_buffer", "cl_khr_initialize_memory",
    "cl_khr_integer_dot_product", "cl_khr_kernel_clock", "cl_khr_pci_bus_info", "cl_khr_priority_hints",
    "cl_khr_select_fprounding_mode", "cl_khr_spir", "cl_khr_spirv_extended_debug_info", "cl_khr_spirv_linkonce_odr",
    "cl_khr_spirv_no_integer_wrap_decoration", "cl_khr_spirv_queries", "cl_khr_srgb_image_writes",
    "cl_khr_subgroup_*", "cl_khr_throttle_hints", "cl_khr_work_group_uniform_arithmetic", "cles_khr_*",

    "cl_ext_atomic_counters_*", "cl_ext_cxx_for_opencl", "cl_ext_float_atomics", "cl_ext_image_raw10_raw12",
    "cl_ext_image_unorm_int_2_101010",

    "cl_amd_c11_atomics", "cl_amd_device_attribute_query", "cl_amd_fp64", "cl_amd_media_ops*", "cl_amd_popcnt",
    "cl_amd_printf", "cl_amd_vec3",

    "cl_arm_*core_id", "cl_arm_integer_dot_product_*", "cl_arm_job_slot_selection",
    "cl_arm_non_uniform_work_group_size", "cl_arm_thread_limit_hint",

    "cl_intel_*subgroup*", "cl_intel_bfloat16*", "cl_intel_command_queue_families",
    "cl_intel_create_mem_object_properties", "cl_intel_device_attribute_query", "cl_intel_device_partition_by_names",
    "cl_intel_device_side_avc_motion_estimation", "cl_intel_devicelib_assert", "cl_intel_dot_accumulate",
    "cl_intel_driver_diagnostics", "cl_intel_global_float_atomics", "cl_intel_media_block_io", "cl_intel_sigmoid",
    "cl_intel_spirv_*", "cl_intel_split_work_group_barrier", "cl_intel_vec_len_hint",

    "cl_img_scheduling_controls",

    "cl_nv_compiler_options", "cl_nv_copy_opts", "cl_nv_device_attribute_query", "cl_nv_kernel_attribute",
    "cl_nv_pragma_unroll"};
// clang-format on

// First and last, from the Khronos registry and the drivers' source. Several answer with the driver's
// handles.
constexpr auto kHiddenQueries = std::to_array<std::pair<unsigned, unsigned>>({
    {0x0908, 0x0909},  // A platform's command buffers and unified SVM.
    {0x0921, 0x0921},  // cl_khr_icd_unloadable.
    {0x1077, 0x1077},  // cl_khr_unified_svm.
    {0x129A, 0x129A},  // Command buffers,
    {0x12A9, 0x12AC},  // and the devices that they can wait for.
    {0x12B0, 0x12B0},
    {0x2031, 0x2031},  // cl_khr_terminate_context.
    {0x2036, 0x2052},  // Semaphores and external memory.
    {0x4054, 0x4058},  // cl_ext_device_fission.
    {0x4088, 0x4089},  // cl_amd_copy_buffer_p2p.
    {0x40B6, 0x40B6},  // cl_arm_shared_virtual_memory.
});

}  // namespace

bool is_carried(const std::string& extension) {
  const auto fits = [&](const char* pattern) { return fnmatch(pattern, extension.c_str(), 0) == 0; };
  return std::ranges::any_of(kExtensionsWithFunctions, fits) || std::ranges::any_of(kPlainExtensions, fits);
}

bool belongs_to_hidden_feature(unsigned name) {
  return std::ranges::any_of(kHiddenQueries,
                             [&](const auto& range) { return name >= range.first && name <= range.second; });
}

}  // namespace bulkhead::model
