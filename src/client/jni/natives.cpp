// The native methods of the Java package: Java can neither change its own environment nor hide a child.

#include <unistd.h>

#include <array>
#include <cstdint>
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

using JniEnv = void* const* const*;

// The text in a byte[] that ends in a zero byte. Null for a null array, or without memory.
auto text_in(JniEnv jni, void* array) {
  // The specification fixes these places in JNIEnv's table, so building needs no JDK.
  constexpr int kGetByteArrayElements = 184;
  constexpr int kReleaseByteArrayElements = 192;
  constexpr std::int32_t kDiscardChanges = 2;
  const auto get = reinterpret_cast<char* (*)(JniEnv, void*, void*)>((*jni)[kGetByteArrayElements]);
  const auto release = [=](char* text) {
    reinterpret_cast<void (*)(JniEnv, void*, char*, std::int32_t)>((*jni)[kReleaseByteArrayElements])(
        jni, array, text, kDiscardChanges);
  };
  return std::unique_ptr<char, decltype(release)>(array != nullptr ? get(jni, array, nullptr) : nullptr,
                                                  release);
}

// A null `value` unsets the variable.
std::uint8_t set_variable(JniEnv jni, void* /*type*/, void* name, void* value) {
  const auto name_text = text_in(jni, name);
  const auto value_text = text_in(jni, value);
  if (!name_text || (value != nullptr && !value_text)) return 0;
  return (value_text ? setenv(name_text.get(), value_text.get(), 1) : unsetenv(name_text.get())) == 0 ? 1 : 0;
}

// `prefix` is the folder of the unpacked binaries.
void start_early(JniEnv jni, void* /*type*/, void* prefix) try {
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

}  // namespace

// From JDK 24 on, a JVM that has to find a native method by its name warns or refuses.
// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" [[gnu::visibility("default")]] std::int32_t JNI_OnLoad(void* const* const* jvm,
                                                                  void* /*reserved*/) {
  constexpr int kGetEnv = 6;
  constexpr int kFindClass = 6;
  constexpr int kRegisterNatives = 215;
  constexpr std::int32_t kVersion = 0x00010002;
  struct Method {
    const char* name;
    const char* signature;
    void* function;
  };
  const std::array methods{Method{"setVariable", "([B[B)Z", reinterpret_cast<void*>(set_variable)},
                           Method{"startEarly", "([B)V", reinterpret_cast<void*>(start_early)}};
  JniEnv jni = nullptr;
  reinterpret_cast<std::int32_t (*)(decltype(jvm), JniEnv*, std::int32_t)>((*jvm)[kGetEnv])(jvm, &jni,
                                                                                            kVersion);
  void* const type =
      reinterpret_cast<void* (*)(JniEnv, const char*)>((*jni)[kFindClass])(jni, "bulkhead/Bulkhead");
  if (type != nullptr) {
    reinterpret_cast<std::int32_t (*)(JniEnv, void*, const Method*, std::int32_t)>((*jni)[kRegisterNatives])(
        jni, type, methods.data(), methods.size());
  }
  return kVersion;
}
