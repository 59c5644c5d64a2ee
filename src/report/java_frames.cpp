// Asks through JVMTI, and calls no JNI function. JOCL calls OpenCL inside GetPrimitiveArrayCritical regions,
// where JNI is forbidden and allocating a Throwable can deadlock with the collector. These JVMTI functions
// run no Java code, allocate nothing on Java's heap, and leave a pending exception alone.

#include "report/java_frames.h"

#include <algorithm>
#include <array>
#include <compare>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "os/mutex.h"
#include "os/symbol.h"
#include "os/thread.h"
#include "report/frame.h"

namespace bulkhead::report {
namespace {

// The specifications fix these numbers, so building needs no JDK. JVMTI counts its functions from 1.
enum class JvmFunction : std::uint8_t {
  kGetEnv = 6,  // Of a JavaVM; the rest are of a jvmtiEnv.
  kDeallocate = 47 - 1,
  kGetClassSignature = 48 - 1,
  kGetSourceFileName = 50 - 1,
  kGetMethodName = 64 - 1,
  kGetMethodDeclaringClass = 65 - 1,
  kGetLineNumberTable = 70 - 1,
  kGetStackTrace = 104 - 1,
  kAddCapabilities = 142 - 1,
};
constexpr std::int32_t kJniVersion = 0x00010002;
constexpr std::int32_t kJvmtiVersion = 0x30010000;
// can_get_source_file_name and can_get_line_numbers.
constexpr std::array<std::uint32_t, 4> kJvmtiCapabilities{1U << 11U | 1U << 12U};
constexpr void* kNoPointer = nullptr;
// Naming a frame takes a local reference, and -Xcheck:jni warns when a native method has more than 32.
constexpr std::int32_t kMostJavaFrames = 24;

// jvmtiFrameInfo.
struct JavaLocation {
  void* method;
  std::int64_t bytecode;  // -1 in a native method.

  auto operator<=>(const JavaLocation&) const = default;  // NOLINT(modernize-use-nullptr)
};

// jvmtiLineNumberEntry.
struct JavaLine {
  std::int64_t first_bytecode;
  std::int32_t number;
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

// Null unless this thread is attached to it, and may call it.
JvmInterface* attached_jvm() {
  using GetCreated = std::int32_t (*)(JvmInterface**, std::int32_t, std::int32_t*);
  static const auto get_created = reinterpret_cast<GetCreated>(os::find_symbol("JNI_GetCreatedJavaVMs"));
  JvmInterface* jvm = nullptr;
  std::int32_t count = 0;
  if (get_created == nullptr || get_created(&jvm, 1, &count) != 0 || count == 0) return nullptr;
  void** jni = nullptr;
  return jvm->call(JvmFunction::kGetEnv, &jni, kJniVersion) && has_left_java(jni) ? jvm : nullptr;
}

// Null if the JVM has no JVMTI. Without the capabilities, frames only lack their lines.
JvmInterface* new_jvmti(JvmInterface& jvm) {
  JvmInterface* jvmti = nullptr;
  if (!jvm.call(JvmFunction::kGetEnv, &jvmti, kJvmtiVersion)) return nullptr;
  jvmti->call(JvmFunction::kAddCapabilities, kJvmtiCapabilities.data());
  return jvmti;
}

struct JvmtiDeallocate {
  JvmInterface* jvmti;
  void operator()(void* memory) const { jvmti->call(JvmFunction::kDeallocate, memory); }
};

template <typename... Unwanted>
std::string ask_text(JvmInterface& jvmti, JvmFunction function, void* subject, Unwanted... unwanted) {
  char* text = nullptr;
  if (!jvmti.call(function, subject, &text, unwanted...)) return "";
  return std::unique_ptr<char, JvmtiDeallocate>(text, {&jvmti}).get();
}

int java_line_at(JvmInterface& jvmti, const JavaLocation& location) {
  std::int32_t count = 0;
  JavaLine* lines = nullptr;
  if (!jvmti.call(JvmFunction::kGetLineNumberTable, location.method, &count, &lines)) return 0;
  const std::unique_ptr<JavaLine, JvmtiDeallocate> owner(lines, {&jvmti});
  JavaLine nearest{-1, 0};
  for (const JavaLine& line : std::span(lines, count)) {
    if (line.first_bytecode <= location.bytecode && line.first_bytecode > nearest.first_bytecode)
      nearest = line;
  }
  return nearest.number;
}

// Nothing for the glue of lambdas and method handles, which Java's own traces hide too.
std::optional<Frame> java_frame_at(JvmInterface& jvmti, const JavaLocation& location) {
  // A local reference. Deleting it would take JNI, so it stays until the native method returns.
  void* type = nullptr;
  if (!jvmti.call(JvmFunction::kGetMethodDeclaringClass, location.method, &type)) return {};
  // "Lorg/jocl/CL;". Only a hidden class has a dot.
  std::string name = ask_text(jvmti, JvmFunction::kGetClassSignature, type, kNoPointer);
  if (name.size() < 2 || name.find('.') != std::string::npos || name.starts_with("Ljava/lang/invoke/"))
    return {};
  name = name.substr(1, name.size() - 2) + '.' +
         ask_text(jvmti, JvmFunction::kGetMethodName, location.method, kNoPointer, kNoPointer);
  std::ranges::replace(name, '/', '.');
  constexpr std::array kBindings{
      "org.jocl.CL.", "com.jogamp.opencl.", "org.lwjgl.", "com.aparapi.", "com.sun.", "java.", "jdk."};
  return Frame{.line = java_line_at(jvmti, location),
               .function = name,
               .file = ask_text(jvmti, JvmFunction::kGetSourceFileName, type),
               .is_wrapper = location.bytecode < 0 || starts_with_any(name, kBindings)};
}

// Names each location once. A JVM does not reuse a method's identifier.
class JavaFrameCache {
 public:
  const std::optional<Frame>& at(JvmInterface& jvmti, const JavaLocation& location) {
    os::MutexLock lock(mutex_);
    if (const auto known = frames_.find(location); known != frames_.end()) return known->second;
    lock.unlock();  // A JVM that is exiting stops its threads for good.
    const std::optional<Frame> frame = java_frame_at(jvmti, location);
    lock.lock();
    return frames_.emplace(location, frame).first->second;
  }

 private:
  os::Mutex mutex_;
  std::map<JavaLocation, std::optional<Frame>> frames_ GUARDED_BY(mutex_);
};

}  // namespace

Frames java_frames() {
  JvmInterface* const jvm = attached_jvm();
  if (jvm == nullptr) return {};
  static JvmInterface* const jvmti = new_jvmti(*jvm);
  std::array<JavaLocation, kMostJavaFrames> locations{};
  std::int32_t count = 0;
  if (jvmti == nullptr || !jvmti->call(JvmFunction::kGetStackTrace, /*thread=*/kNoPointer, /*start_depth=*/0,
                                       kMostJavaFrames, locations.data(), &count))
    return {};
  Frames frames;
  for (const JavaLocation& location : std::span(locations).first(count)) {
    if (const auto& frame = os::per_process<JavaFrameCache>().at(*jvmti, location)) frames.push_back(*frame);
  }
  return frames;
}

}  // namespace bulkhead::report
