#include "base/report/jvm.h"

#include <jni.h>
#include <jvmti.h>

#include "base/os/libraries.h"

namespace bulkhead::report {
namespace {

// A critical downcall of java.lang.foreign leaves its thread in the JVM's "in Java" state. JVMTI would return
// it as "in native", and the collector would then move objects under running code. No API tells the state,
// but HotSpot sets JavaThread::_anchor only when a thread leaves Java properly. Its first word, the last Java
// stack pointer, lies four words before the JNIEnv.
bool has_left_java([[maybe_unused]] const void* jni) {
#if defined(__x86_64__) || defined(__aarch64__)
  static const bool is_hotspot = os::find_symbol("gHotSpotVMStructs") != nullptr;
  if (is_hotspot) return *(static_cast<void* const*>(jni) - 4) != nullptr;
#endif
  return true;
}

}  // namespace

JavaVM* running_jvm() {
  static const auto get_created =
      reinterpret_cast<decltype(&JNI_GetCreatedJavaVMs)>(os::find_symbol("JNI_GetCreatedJavaVMs"));
  JavaVM* jvm = nullptr;
  jsize count = 0;
  return get_created != nullptr && get_created(&jvm, 1, &count) == JNI_OK && count != 0 ? jvm : nullptr;
}

JavaVM* attached_jvm() {
  JavaVM* const jvm = running_jvm();
  if (jvm == nullptr) return nullptr;
  void* jni = nullptr;
  return jvm->GetEnv(&jni, JNI_VERSION_1_2) == JNI_OK && has_left_java(jni) ? jvm : nullptr;
}

jvmtiEnv* new_jvmti(JavaVM& jvm, const jvmtiCapabilities& capabilities) {
  jvmtiEnv* jvmti = nullptr;
  if (jvm.GetEnv(reinterpret_cast<void**>(&jvmti), JVMTI_VERSION_1_0) != JNI_OK) return nullptr;
  jvmti->AddCapabilities(&capabilities);
  return jvmti;
}

}  // namespace bulkhead::report
