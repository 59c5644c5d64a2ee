#pragma once

#include <jni.h>
#include <jvmti.h>

namespace bulkhead::report {

// Null if this process has none.
JavaVM* running_jvm();
// Null unless this thread is attached to it, and may call it.
JavaVM* attached_jvm();
// With those capabilities, if it can have them. Null if the JVM has no JVMTI.
jvmtiEnv* new_jvmti(JavaVM& jvm, const jvmtiCapabilities& capabilities);

}  // namespace bulkhead::report
