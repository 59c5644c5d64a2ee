#pragma once

#include <cstddef>
#include <cstdint>

namespace bulkhead::report {

// The specifications fix these numbers, so building needs no JDK. JVMTI counts its functions from 1.
enum class JvmFunction : std::uint8_t {
  kGetEnv = 6,  // Of a JavaVM; the rest are of a jvmtiEnv.
  kSetEventNotificationMode = 2 - 1,
  kDeallocate = 47 - 1,
  kGetClassSignature = 48 - 1,
  kGetSourceFileName = 50 - 1,
  kGetMethodName = 64 - 1,
  kGetMethodDeclaringClass = 65 - 1,
  kGetLineNumberTable = 70 - 1,
  kGetStackTrace = 104 - 1,
  kSetEventCallbacks = 122 - 1,
  kAddCapabilities = 142 - 1,
};
// A JavaVM or a jvmtiEnv.
struct JvmInterface {
  void* const* functions;

  template <typename... Arguments>
  bool call(JvmFunction function, Arguments... arguments) {
    using Function = std::int32_t (*)(JvmInterface*, Arguments...);
    return reinterpret_cast<Function>(functions[static_cast<std::size_t>(function)])(this, arguments...) == 0;
  }
};

// Null if this process has none.
JvmInterface* running_jvm();
// Null unless this thread is attached to it, and may call it.
JvmInterface* attached_jvm();
// With those of the first 32 capabilities, if it can have them. Null if the JVM has no JVMTI.
JvmInterface* new_jvmti(JvmInterface& jvm, std::uint32_t capabilities);

}  // namespace bulkhead::report
