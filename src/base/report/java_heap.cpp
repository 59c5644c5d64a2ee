#include "base/report/java_heap.h"

#include <jni.h>
#include <jvmti.h>

#include <cstdint>
#include <functional>
#include <span>
#include <utility>

#include "base/os/thread.h"
#include "base/report/jvm.h"

namespace bulkhead::report {
namespace {

struct HeapVisitor {
  std::function<void(std::uintptr_t)> visit;
  std::function<void()> done;
};

jint visit_field(jvmtiHeapReferenceKind /*kind*/, const jvmtiHeapReferenceInfo* /*info*/, jlong /*class_tag*/,
                 jlong* /*tag*/, jvalue value, jvmtiPrimitiveType type, void* visitor) {
  if (type == JVMTI_PRIMITIVE_TYPE_LONG) static_cast<HeapVisitor*>(visitor)->visit(value.j);
  return JVMTI_VISIT_OBJECTS;
}

jint visit_array(jlong /*class_tag*/, jlong /*size*/, jlong* /*tag*/, jint count, jvmtiPrimitiveType type,
                 const void* elements, void* visitor) {
  if (type != JVMTI_PRIMITIVE_TYPE_LONG) return JVMTI_VISIT_OBJECTS;
  for (const jlong value : std::span(static_cast<const jlong*>(elements), count))
    static_cast<HeapVisitor*>(visitor)->visit(value);
  return JVMTI_VISIT_OBJECTS;
}

void walk_heap(jvmtiEnv* jvmti, JNIEnv* /*jni*/) {
  auto& visitor = os::per_process<HeapVisitor>();
  const jvmtiHeapCallbacks callbacks{.primitive_field_callback = visit_field,
                                     .array_primitive_value_callback = visit_array};
  if (visitor.visit && jvmti->FollowReferences(0, nullptr, nullptr, &callbacks, &visitor) == JVMTI_ERROR_NONE)
    visitor.done();
}

}  // namespace

void visit_longs_when_jvm_ends(std::function<void(std::uintptr_t)> visit, std::function<void()> done) {
  JavaVM* const jvm = attached_jvm();
  jvmtiEnv* const jvmti = jvm != nullptr ? new_jvmti(*jvm, {.can_tag_objects = 1}) : nullptr;
  if (jvmti == nullptr) return;
  os::per_process<HeapVisitor>() = {std::move(visit), std::move(done)};
  const jvmtiEventCallbacks callbacks{.VMDeath = walk_heap};
  jvmti->SetEventCallbacks(&callbacks, sizeof callbacks);
  jvmti->SetEventNotificationMode(JVMTI_ENABLE, JVMTI_EVENT_VM_DEATH, nullptr);
}

}  // namespace bulkhead::report
