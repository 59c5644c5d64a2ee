#include "model/objects/features.h"

#include <fnmatch.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <sstream>
#include <string>
#include <utility>
#include "state/fields.h"
#include "wire/notices.h"

namespace bulkhead::model {
namespace {

// Extensions that add only kernel features, build options, properties or queries, and the few whose entry
// points we carry. Any other might need an entry point, so it is hidden.
constexpr std::array kCarriedExtensions{"cl_khr_icd",
                                        "cl_khr_il_program",
                                        "cl_khr_create_command_queue",
                                        "cl_khr_subgroups",
                                        "cl_khr_subgroup_*",
                                        "cl_khr_*atomics",
                                        "cl_khr_fp16",
                                        "cl_khr_fp64",
                                        "cl_khr_byte_addressable_store",
                                        "cl_khr_3d_image_writes",
                                        "cl_khr_depth_images",
                                        "cl_khr_srgb_image_writes",
                                        "cl_khr_image2d_from_buffer",
                                        "cl_khr_spir",
                                        "cl_khr_spirv_*",
                                        "cl_khr_device_uuid",
                                        "cl_khr_pci_bus_info",
                                        "cl_khr_extended_*",
                                        "cl_khr_integer_dot_product",
                                        "cl_khr_expect_assume",
                                        "cl_khr_async_*",
                                        "cl_khr_kernel_clock",
                                        "cl_khr_work_group_uniform_arithmetic",
                                        "cl_khr_device_enqueue_local_arg_types",
                                        "cl_khr_priority_hints",
                                        "cl_khr_throttle_hints",
                                        "cl_khr_initialize_memory",
                                        "cl_khr_select_fprounding_mode",
                                        "cles_khr_*",
                                        "cl_ext_float_atomics",
                                        "cl_ext_atomic_counters_*",
                                        "cl_ext_cxx_for_opencl",
                                        "cl_ext_image_raw10_raw12",
                                        "cl_ext_image_unorm_int_2_101010",
                                        "cl_nv_compiler_options",
                                        "cl_nv_device_attribute_query",
                                        "cl_nv_pragma_unroll",
                                        "cl_nv_copy_opts",
                                        "cl_nv_kernel_attribute",
                                        "cl_amd_device_attribute_query",
                                        "cl_amd_fp64",
                                        "cl_amd_media_ops*",
                                        "cl_amd_popcnt",
                                        "cl_amd_printf",
                                        "cl_amd_vec3",
                                        "cl_amd_assembly_program",
                                        "cl_intel_*subgroup*",
                                        "cl_intel_spirv_*",
                                        "cl_intel_device_attribute_query",
                                        "cl_intel_bfloat16_conversions",
                                        "cl_intel_media_block_io",
                                        "cl_intel_split_work_group_barrier",
                                        "cl_intel_vec_len_hint",
                                        "cl_intel_device_partition_by_names",
                                        "cl_intel_command_queue_families",
                                        "cl_arm_core_id",
                                        "cl_arm_integer_dot_product_*",
                                        "cl_arm_non_uniform_work_group_size",
                                        "cl_arm_thread_limit_hint"};

bool is_carried(const std::string& extension) {
  return std::any_of(kCarriedExtensions.begin(), kCarriedExtensions.end(),
                     [&](const char* pattern) { return fnmatch(pattern, extension.c_str(), 0) == 0; });
}

state::Bytes* answer_to(wire::Answers& answers, cl_uint name) {
  const auto found = answers.find(name);
  return found != answers.end() && found->second.status == CL_SUCCESS ? &found->second.value : nullptr;
}

void hide_extensions(wire::Answers& answers, cl_uint as_text, cl_uint with_versions) {
  if (state::Bytes* value = answer_to(answers, as_text)) {
    std::istringstream names(wire::text_in(answers, as_text));
    value->clear();
    for (std::string name; names >> name;) {
      if (is_carried(name)) *value += (value->empty() ? "" : " ") + name;
    }
    value->push_back('\0');
  }
  if (state::Bytes* value = answer_to(answers, with_versions)) {
    const state::Bytes all = std::exchange(*value, {});
    for (std::size_t at = 0; at + sizeof(cl_name_version) <= all.size(); at += sizeof(cl_name_version)) {
      auto entry = wire::from_bytes<cl_name_version>(all.substr(at, sizeof(cl_name_version)));
      const std::string name(entry.name, strnlen(entry.name, sizeof entry.name));
      if (name == "cl_khr_icd") entry.version = CL_MAKE_VERSION(1, 0, 0);  // To the loader, the driver is us.
      if (is_carried(name)) *value += wire::to_bytes(entry);
    }
  }
}

void keep_bits(wire::Answers& answers, cl_uint name, cl_bitfield kept) {
  if (state::Bytes* value = answer_to(answers, name)) {
    *value = wire::to_bytes(wire::from_bytes<cl_bitfield>(*value) & kept);
  }
}

}  // namespace

void hide_platform_features(wire::Answers& answers) {
  hide_extensions(answers, CL_PLATFORM_EXTENSIONS, CL_PLATFORM_EXTENSIONS_WITH_VERSION);
}

void hide_device_features(wire::Answers& answers) {
  hide_extensions(answers, CL_DEVICE_EXTENSIONS, CL_DEVICE_EXTENSIONS_WITH_VERSION);
  keep_bits(answers, CL_DEVICE_SVM_CAPABILITIES, CL_DEVICE_SVM_COARSE_GRAIN_BUFFER);
  keep_bits(answers, CL_DEVICE_EXECUTION_CAPABILITIES, CL_EXEC_KERNEL);
}

bool belongs_to_hidden_feature(cl_uint name) {
  return (name >= 0x12A9 && name <= 0x12AA) ||  // Command buffers.
         (name >= 0x2036 && name <= 0x2052) ||  // Semaphores and external memory.
         (name >= 0x4190 && name <= 0x4194);    // Unified shared memory.
}

}  // namespace bulkhead::model
