// The native methods of the Java package: Java can neither change its own environment nor hide a child.

#include <jni.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <exception>
#include <filesystem>
#include <future>
#include <memory>
#include <string>

#include "base/os/read.h"
#include "base/os/thread.h"
#include "client/supervisor/early_start.h"
#include "client/supervisor/worker_process.h"

namespace {

// The text in a byte[] that ends in a zero byte. Null for a null array, or without memory.
auto text_in(JNIEnv* jni, jbyteArray array) {
  const auto release = [=](char* text) {
    jni->ReleaseByteArrayElements(array, reinterpret_cast<jbyte*>(text), JNI_ABORT);
  };
  jbyte* const bytes = array != nullptr ? jni->GetByteArrayElements(array, nullptr) : nullptr;
  return std::unique_ptr<char, decltype(release)>(reinterpret_cast<char*>(bytes), release);
}

// A null `value` unsets the variable.
jboolean set_variable(JNIEnv* jni, jclass /*type*/, jbyteArray name, jbyteArray value) {
  const auto name_text = text_in(jni, name);
  const auto value_text = text_in(jni, value);
  if (!name_text || (value != nullptr && !value_text)) return JNI_FALSE;
  return (value_text ? setenv(name_text.get(), value_text.get(), 1) : unsetenv(name_text.get())) == 0;
}

// `prefix` is the folder of the unpacked binaries.
void start_early(JNIEnv* jni, jclass /*type*/, jbyteArray prefix) try {
  using namespace bulkhead;
  const auto text = text_in(jni, prefix);
  if (!text) return;
  const std::filesystem::path folder = std::filesystem::canonical(text.get());
  supervisor::worker_path() = folder / "lib/bulkhead/bulkhead-worker";
  const auto started = std::make_shared<std::promise<void>>();
  os::start_thread("bulkhead-early",
                   [started, executable = folder / "bin/bulkhead", command = os::command_line()] {
                     const bool has_lender = supervisor::start_early(executable, command);
                     started->set_value();
                     if (!has_lender) return;
                     while (true) pause();
                   });
  started->get_future().wait();
} catch (const std::exception&) {
  return;  // The workers start at the first call.
}

template <typename Function>
JNINativeMethod native_method(const char* name, const char* signature, Function* function) {
  return {const_cast<char*>(name), const_cast<char*>(signature), reinterpret_cast<void*>(function)};
}

}  // namespace

// From JDK 24 on, a JVM that has to find a native method by its name warns or refuses.
JNIEXPORT jint JNI_OnLoad(JavaVM* vm, void* /*reserved*/) {
  const std::array methods{native_method("setVariable", "([B[B)Z", set_variable),
                           native_method("startEarly", "([B)V", start_early)};
  JNIEnv* jni = nullptr;
  vm->GetEnv(reinterpret_cast<void**>(&jni), JNI_VERSION_1_2);
  if (jclass type = jni->FindClass("bulkhead/Bulkhead"))
    jni->RegisterNatives(type, methods.data(), methods.size());
  return JNI_VERSION_1_2;
}
