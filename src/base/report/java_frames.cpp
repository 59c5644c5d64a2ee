// Asks through JVMTI, and calls no JNI function. JOCL calls OpenCL inside GetPrimitiveArrayCritical regions,
// where JNI is forbidden and allocating a Throwable can deadlock with the collector. These JVMTI functions
// run no Java code, allocate nothing on Java's heap, and leave a pending exception alone.

#include "base/report/java_frames.h"

#include <jni.h>
#include <jvmti.h>

#include <algorithm>
#include <array>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>

#include "base/os/mutex.h"
#include "base/os/thread.h"
#include "base/report/frame.h"
#include "base/report/jvm.h"

namespace bulkhead::report {
namespace {

// Naming a frame takes a local reference, and -Xcheck:jni warns when a native method has more than 32.
constexpr jint kMostJavaFrames = 24;

// A deleter for memory that JVMTI has allocated.
struct JvmtiDeallocate {
  jvmtiEnv* jvmti;
  void operator()(void* memory) const { jvmti->Deallocate(static_cast<unsigned char*>(memory)); }
};

template <typename Function, typename Subject, typename... Unwanted>
std::string ask_text(jvmtiEnv& jvmti, Function function, Subject subject, Unwanted... unwanted) {
  char* text = nullptr;
  if ((jvmti.*function)(subject, &text, unwanted...) != JVMTI_ERROR_NONE) return "";
  return std::unique_ptr<char, JvmtiDeallocate>(text, {&jvmti}).get();
}

int java_line_at(jvmtiEnv& jvmti, const jvmtiFrameInfo& place) {
  jint count = 0;
  jvmtiLineNumberEntry* lines = nullptr;
  if (jvmti.GetLineNumberTable(place.method, &count, &lines) != JVMTI_ERROR_NONE) return 0;
  const std::unique_ptr<jvmtiLineNumberEntry, JvmtiDeallocate> owner(lines, {&jvmti});
  jvmtiLineNumberEntry nearest{-1, 0};
  for (const jvmtiLineNumberEntry& line : std::span(lines, count)) {
    if (line.start_location <= place.location && line.start_location > nearest.start_location) nearest = line;
  }
  return nearest.line_number;
}

// Nothing for the glue of lambdas and method handles, which Java's own traces hide too.
std::optional<Frame> java_frame_at(jvmtiEnv& jvmti, const jvmtiFrameInfo& place) {
  // A local reference. Deleting it would take JNI, so it stays until the native method returns.
  jclass type = nullptr;
  if (jvmti.GetMethodDeclaringClass(place.method, &type) != JVMTI_ERROR_NONE) return {};
  // "Lorg/jocl/CL;". Only a hidden class has a dot.
  std::string name = ask_text(jvmti, &jvmtiEnv::GetClassSignature, type, nullptr);
  if (name.size() < 2 || name.find('.') != std::string::npos || name.starts_with("Ljava/lang/invoke/"))
    return {};
  name = name.substr(1, name.size() - 2) + '.' +
         ask_text(jvmti, &jvmtiEnv::GetMethodName, place.method, nullptr, nullptr);
  std::ranges::replace(name, '/', '.');
  constexpr std::array kBindings{
      "org.jocl.CL.", "com.jogamp.opencl.", "org.lwjgl.", "com.aparapi.", "com.sun.", "java.", "jdk."};
  constexpr std::array kFrameworks{"org.junit.", "junit.", "org.testng.", "org.apache.maven.", "org.gradle."};
  const bool is_native = place.location < 0;
  return Frame{.line = java_line_at(jvmti, place),
               .function = name,
               .file = ask_text(jvmti, &jvmtiEnv::GetSourceFileName, type),
               .is_wrapper = is_native || starts_with_any(name, kBindings),
               .is_framework = starts_with_any(name, kFrameworks)};
}

// Remembers the frame for each place in Java code, so that the JVM is asked only once. That is safe because a
// JVM does not reuse a method's identifier.
class JavaFrameCache {
 public:
  const std::optional<Frame>& at(jvmtiEnv& jvmti, const jvmtiFrameInfo& place) {
    const std::pair key(place.method, place.location);
    os::MutexLock lock(mutex_);
    if (const auto known = frames_.find(key); known != frames_.end()) return known->second;
    lock.unlock();  // A JVM that is exiting stops its threads for good.
    const std::optional<Frame> frame = java_frame_at(jvmti, place);
    lock.lock();
    return frames_.emplace(key, frame).first->second;
  }

 private:
  os::Mutex mutex_;
  std::map<std::pair<jmethodID, jlocation>, std::optional<Frame>> frames_ GUARDED_BY(mutex_);
};

}  // namespace

Frames java_frames() {
  JavaVM* const jvm = attached_jvm();
  if (jvm == nullptr) return {};
  // Without these capabilities, frames only lack their lines.
  static jvmtiEnv* const jvmti = new_jvmti(*jvm, {.can_get_source_file_name = 1, .can_get_line_numbers = 1});
  std::array<jvmtiFrameInfo, kMostJavaFrames> places{};
  jint count = 0;
  if (jvmti == nullptr || jvmti->GetStackTrace(/*thread=*/nullptr, /*start_depth=*/0, kMostJavaFrames,
                                               places.data(), &count) != JVMTI_ERROR_NONE)
    return {};
  Frames frames;
  for (const jvmtiFrameInfo& place : std::span(places).first(count)) {
    if (const auto& frame = os::per_process<JavaFrameCache>().at(*jvmti, place)) frames.push_back(*frame);
  }
  return frames;
}

}  // namespace bulkhead::report
