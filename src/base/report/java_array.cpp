#include "base/report/java_array.h"

#include <jni.h>
#include <jvmti.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "base/os/libraries.h"
#include "base/os/mutex.h"
#include "base/os/own_memory.h"
#include "base/os/thread.h"
#include "base/report/jvm.h"
#include "base/report/report.h"

namespace bulkhead::report {
namespace {

// Counts the JVM's garbage collections. Holding the mutex keeps the next one from starting.
struct Collections {
  os::Mutex mutex;
  std::uint64_t started GUARDED_BY(mutex) = 0;
};

void count_collection(jvmtiEnv* /*jvmti*/) {
  auto& collections = os::per_process<Collections>();
  const os::MutexLock lock(collections.mutex);
  ++collections.started;
}

bool listen_for_collections(JavaVM& jvm) {
  jvmtiEnv* const jvmti = new_jvmti(jvm, {.can_generate_garbage_collection_events = 1});
  const jvmtiEventCallbacks callbacks{.GarbageCollectionStart = count_collection};
  return jvmti != nullptr && jvmti->SetEventCallbacks(&callbacks, sizeof callbacks) == JVMTI_ERROR_NONE &&
         jvmti->SetEventNotificationMode(JVMTI_ENABLE, JVMTI_EVENT_GARBAGE_COLLECTION_START, nullptr) ==
             JVMTI_ERROR_NONE;
}

template <typename T>
T value_at(const void* address) {
  T value{};
  if (address != nullptr) std::memcpy(static_cast<void*>(&value), address, sizeof(T));
  return value;
}

// HotSpot describes its own structures for debuggers. `column` is "Address" for a static field, or "Offset".
std::optional<std::uintptr_t> hotspot_field(std::string_view type, std::string_view field,
                                            const std::string& column) {
  const auto layout = [](const std::string& name) {
    return value_at<std::uint64_t>(os::find_symbol(("gHotSpotVMStructEntry" + name).c_str()));
  };
  const std::array places{layout("TypeNameOffset"), layout("FieldNameOffset"), layout("ArrayStride")};
  for (const char* entry = value_at<const char*>(os::find_symbol("gHotSpotVMStructs"));
       entry != nullptr && value_at<const char*>(entry + places[0]) != nullptr; entry += places[2]) {
    if (value_at<const char*>(entry + places[0]) == type && value_at<const char*>(entry + places[1]) == field)
      return value_at<std::uintptr_t>(entry + layout(column + "Offset"));
  }
  return std::nullopt;
}

// Nothing if the JVM does not say.
std::optional<std::string_view> reserved_heap() {
  const auto heap = hotspot_field("Universe", "_collectedHeap", "Address");
  const auto reserved = hotspot_field("CollectedHeap", "_reserved", "Offset");
  if (!heap || !reserved) return std::nullopt;
  // A MemRegion: where it starts, and its size in words.
  const char* const region = value_at<const char*>(reinterpret_cast<const void*>(*heap)) + *reserved;
  return std::string_view(value_at<const char*>(region),
                          value_at<std::size_t>(region + sizeof(void*)) * sizeof(void*));
}

// ZGC maps a file of this name, and reserves nothing that HotSpot describes.
bool is_heap_file(const os::MappedArea& area) { return area.name.find("java_heap") != std::string::npos; }

bool is_on_java_heap(const void* address) {
  static const std::optional<std::string_view> heap = reserved_heap();
  if (!heap) return true;
  static const bool is_file = std::ranges::any_of(os::mapped_areas(), is_heap_file);
  if (is_file)
    return std::ranges::any_of(os::mapped_areas(static_cast<const char*>(address), 1), is_heap_file);
  return address >= heap->data() && address < static_cast<const void*>(heap->data() + heap->size());
}

}  // namespace

std::optional<JavaArray> JavaArray::at(const void* address) {
  if (running_jvm() == nullptr || !is_on_java_heap(address)) return std::nullopt;
  JavaVM* const jvm = attached_jvm();
  if (jvm == nullptr) return JavaArray(std::nullopt);
  static const bool is_told = listen_for_collections(*jvm);
  auto& collections = os::per_process<Collections>();
  const os::MutexLock lock(collections.mutex);
  return JavaArray(is_told ? std::optional(collections.started) : std::nullopt);
}

bool JavaArray::while_in_place(const std::function<void()>& use) const {
  {
    auto& collections = os::per_process<Collections>();
    const os::MutexLock lock(collections.mutex);
    if (collections_ == collections.started) {
      use();
      return true;
    }
  }
  say_once(
      "java array",
      "the garbage collector may have moved a Java array behind CL_MEM_USE_HOST_PTR, so the array and its "
      "buffer no longer see each other's changes; use a direct ByteBuffer, or CL_MEM_COPY_HOST_PTR and "
      "clEnqueueReadBuffer");
  return false;
}

}  // namespace bulkhead::report
