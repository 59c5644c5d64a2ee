// Asks through JVMTI, and calls no JNI function. JOCL calls OpenCL inside GetPrimitiveArrayCritical regions,
// where JNI is forbidden and allocating a Throwable can deadlock with the collector. These JVMTI functions
// run no Java code, allocate nothing on Java's heap, and leave a pending exception alone.

#include "base/report/java_frames.h"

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

#include "base/os/mutex.h"
#include "base/os/thread.h"
#include "base/report/frame.h"
#include "base/report/jvm.h"

namespace bulkhead::report {
namespace {

// can_get_source_file_name and can_get_line_numbers. Without them, frames only lack their lines.
constexpr std::uint32_t kCanGetLines = 1U << 11U | 1U << 12U;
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
  static JvmInterface* const jvmti = new_jvmti(*jvm, kCanGetLines);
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
