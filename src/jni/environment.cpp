// The one native method of the Java package: Java cannot change its own process's environment.

#include <cstdint>
#include <cstdlib>

namespace {

// The specification fixes these places in JNIEnv's table, so building needs no JDK.
constexpr int kGetByteArrayElements = 184;
constexpr int kReleaseByteArrayElements = 192;
constexpr std::int32_t kDiscardChanges = 2;

using JniEnv = void* const* const*;

}  // namespace

// Both arrays end in a zero byte. A null `value` unsets the variable.
// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" [[gnu::visibility("default")]] std::uint8_t Java_bulkhead_Bulkhead_setVariable(JniEnv jni,
                                                                                          void* /*type*/,
                                                                                          void* name,
                                                                                          void* value) {
  const auto get = reinterpret_cast<char* (*)(JniEnv, void*, void*)>((*jni)[kGetByteArrayElements]);
  const auto release =
      reinterpret_cast<void (*)(JniEnv, void*, char*, std::int32_t)>((*jni)[kReleaseByteArrayElements]);
  char* const name_text = get(jni, name, nullptr);
  if (name_text == nullptr) return 0;
  int result = -1;
  if (value == nullptr) {
    result = unsetenv(name_text);
  } else if (char* const value_text = get(jni, value, nullptr)) {
    result = setenv(name_text, value_text, 1);
    release(jni, value, value_text, kDiscardChanges);
  }
  release(jni, name, name_text, kDiscardChanges);
  return result == 0 ? 1 : 0;
}
