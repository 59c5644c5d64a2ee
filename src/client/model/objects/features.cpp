#include "client/model/objects/features.h"

#include <CL/cl_ext.h>

#include <cstddef>
#include <sstream>
#include <string>
#include <string_view>
#include <utility>
#include "base/drivers/profile.h"
#include "base/drivers/traits.h"
#include "base/os/libraries.h"
#include "base/settings/settings.h"
#include "base/state/fields.h"
#include "client/model/objects/extensions.h"
#include "protocol/wire/notices.h"

namespace bulkhead::model {
namespace {

constexpr std::string_view kUsm = "cl_intel_unified_shared_memory";

state::Bytes* answer_to(wire::Answers& answers, cl_uint name) {
  const auto found = answers.find(name);
  return found != answers.end() && found->second.status == CL_SUCCESS ? &found->second.value : nullptr;
}

void hide_extensions(wire::Answers& answers, cl_uint as_text, cl_uint with_versions,
                     std::string_view also = {}) {
  const auto stays = [&](const std::string& name) { return is_carried(name) && name != also; };
  if (state::Bytes* value = answer_to(answers, as_text)) {
    const std::string all = wire::text_in(answers, as_text);
    std::istringstream names(all);
    value->clear();
    for (std::string name; names >> name;) {
      if (stays(name)) *value += (value->empty() ? "" : " ") + name;
    }
    // OpenVINO looks for a name with the space after it, which Intel's drivers also put after the last.
    if (all.ends_with(' ')) value->push_back(' ');
    value->push_back('\0');
  }
  if (state::Bytes* value = answer_to(answers, with_versions)) {
    const state::Bytes all = std::exchange(*value, {});
    for (std::size_t at = 0; at + sizeof(cl_name_version) <= all.size(); at += sizeof(cl_name_version)) {
      auto entry = wire::from_bytes<cl_name_version>(all.substr(at, sizeof(cl_name_version)));
      const std::string name(entry.name, strnlen(entry.name, sizeof entry.name));
      if (name == "cl_khr_icd") entry.version = CL_MAKE_VERSION(1, 0, 0);  // To the loader, the driver is us.
      if (stays(name)) *value += wire::to_bytes(entry);
    }
  }
}

void keep_bits(wire::Answers& answers, cl_uint name, cl_bitfield kept) {
  if (state::Bytes* value = answer_to(answers, name)) {
    *value = wire::to_bytes(wire::from_bytes<cl_bitfield>(*value) & kept);
  }
}

// OpenVINO takes any kind of unified shared memory for a promise of host allocations, and works well with
// none. SYCL asks for each kind, and has nothing to fall back on.
bool wants_device_usm_alone() { return settings::current().device_usm || os::has_loaded("/libsycl"); }

}  // namespace

void hide_platform_features(wire::Answers& answers) {
  hide_extensions(answers, CL_PLATFORM_EXTENSIONS, CL_PLATFORM_EXTENSIONS_WITH_VERSION);
}

void hide_device_features(wire::Answers& answers, const drivers::Profile& profile) {
  keep_bits(answers, CL_DEVICE_SVM_CAPABILITIES, CL_DEVICE_SVM_COARSE_GRAIN_BUFFER);
  keep_bits(answers, CL_DEVICE_EXECUTION_CAPABILITIES, CL_EXEC_KERNEL);
  // Unified shared memory is made of coarse-grained SVM. See SvmHeap.
  const bool has_svm = wire::value_in<cl_bitfield>(answers, CL_DEVICE_SVM_CAPABILITIES) != 0;
  const bool has_all_usm = has_svm && profile.has(drivers::kUsesHostMemory);
  const bool has_usm = has_all_usm || (has_svm && wants_device_usm_alone());
  hide_extensions(answers, CL_DEVICE_EXTENSIONS, CL_DEVICE_EXTENSIONS_WITH_VERSION, has_usm ? "" : kUsm);
  if (!has_usm) keep_bits(answers, CL_DEVICE_DEVICE_MEM_CAPABILITIES_INTEL, 0);
  keep_bits(answers, CL_DEVICE_SHARED_SYSTEM_MEM_CAPABILITIES_INTEL, 0);
  if (has_all_usm) return;
  for (const cl_uint name :
       {CL_DEVICE_HOST_MEM_CAPABILITIES_INTEL, CL_DEVICE_SINGLE_DEVICE_SHARED_MEM_CAPABILITIES_INTEL,
        CL_DEVICE_CROSS_DEVICE_SHARED_MEM_CAPABILITIES_INTEL})
    keep_bits(answers, name, 0);
}

}  // namespace bulkhead::model
