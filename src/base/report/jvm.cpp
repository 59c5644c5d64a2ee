#include "base/report/jvm.h"

#include <array>
#include <cstdint>

#include "base/os/symbol.h"

namespace bulkhead::report {
namespace {

constexpr std::int32_t kJniVersion = 0x00010002;
constexpr std::int32_t kJvmtiVersion = 0x30010000;

// A critical downcall of java.lang.foreign leaves its thread in the JVM's "in Java" state. JVMTI would return
// it as "in native", and the collector would then move objects under running code. No API tells the state,
// but HotSpot sets JavaThread::_anchor only when a thread leaves Java properly. Its first word, the last Java
// stack pointer, lies four words before the JNIEnv.
bool has_left_java([[maybe_unused]] void* const* jni) {
#if defined(__x86_64__) || defined(__aarch64__)
  static const bool is_hotspot = os::find_symbol("gHotSpotVMStructs") != nullptr;
  if (is_hotspot) return *(jni - 4) != nullptr;
#endif
  return true;
}

}  // namespace

JvmInterface* running_jvm() {
  using GetCreated = std::int32_t (*)(JvmInterface**, std::int32_t, std::int32_t*);
  static const auto get_created = reinterpret_cast<GetCreated>(os::find_symbol("JNI_GetCreatedJavaVMs"));
  JvmInterface* jvm = nullptr;
  std::int32_t count = 0;
  return get_created != nullptr && get_created(&jvm, 1, &count) == 0 && count != 0 ? jvm : nullptr;
}

JvmInterface* attached_jvm() {
  JvmInterface* const jvm = running_jvm();
  if (jvm == nullptr) return nullptr;
  void** jni = nullptr;
  return jvm->call(JvmFunction::kGetEnv, &jni, kJniVersion) && has_left_java(jni) ? jvm : nullptr;
}

JvmInterface* new_jvmti(JvmInterface& jvm, std::uint32_t capabilities) {
  JvmInterface* jvmti = nullptr;
  if (!jvm.call(JvmFunction::kGetEnv, &jvmti, kJvmtiVersion)) return nullptr;
  const std::array<std::uint32_t, 4> wanted{capabilities};
  jvmti->call(JvmFunction::kAddCapabilities, wanted.data());
  return jvmti;
}

}  // namespace bulkhead::report
