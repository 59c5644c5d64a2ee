#include "client/inspection/shared_kernels.h"

#include <fmt/format.h>

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/report/host_stack.h"
#include "base/report/kind.h"
#include "base/report/repeats.h"
#include "base/state/launch.h"
#include "client/inspection/kernel_parameters.h"
#include "client/model/objects/executable.h"
#include "client/model/objects/kernel.h"
#include "client/model/runtime/runtime.h"

namespace bulkhead::inspection {
namespace {

// Past this many, the threads that have used a kernel are forgotten, since most will have ended.
constexpr std::size_t kMostThreads = 256;

// Unlike a thread's id, this is never used again.
enum class ThreadNumber : std::uint64_t {};

ThreadNumber this_thread() {
  static std::atomic<std::uint64_t> last{0};
  thread_local const ThreadNumber own{++last};
  return own;
}

// Which threads have set and launched one kernel object.
struct KernelUsers {
  // A value that no launch has used yet.
  struct Setting {
    ThreadNumber thread{};
    state::Argument value;
  };
  // A launch that got another thread's value in place of its own.
  struct Mishap {
    cl_uint index = 0;
    ThreadNumber other{};
    report::HostStack stack;
  };

  std::map<cl_uint, Setting> unused;
  std::map<ThreadNumber, std::map<cl_uint, Setting>> replaced;  // By whom, and from what, for each victim.
  std::map<ThreadNumber, report::HostStack> launches;           // Each thread's latest.
  std::optional<Mishap> mishap;                                 // Until the other thread has launched too.
};

KernelUsers& users_of(model::Kernel& kernel) {
  auto* const users = static_cast<KernelUsers*>(kernel.mark().get());
  if (users == nullptr || users->launches.size() + users->replaced.size() > kMostThreads)
    kernel.mark() = std::make_shared<KernelUsers>();
  return *static_cast<KernelUsers*>(kernel.mark().get());
}

}  // namespace

void note_argument_set(model::Kernel& kernel, cl_uint index) {
  const ThreadNumber self = this_thread();
  KernelUsers& users = users_of(kernel);
  if (const auto own = users.replaced.find(self); own != users.replaced.end()) own->second.erase(index);
  const state::Argument& value = kernel.arguments().at(index);
  const auto [setting, is_new] = users.unused.try_emplace(index);
  if (!is_new && setting->second.thread != self)
    users.replaced[setting->second.thread][index] = {self, std::move(setting->second.value)};
  setting->second = {self, value};
}

bool note_launch(model::Kernel& kernel, KernelParameters& parameters) {
  const ThreadNumber self = this_thread();
  KernelUsers& users = users_of(kernel);
  users.unused.clear();
  users.launches[self] = report::CallerStack::current();
  if (const auto own = users.replaced.extract(self)) {
    for (const auto& [index, setting] : own.mapped()) {
      if (setting.value != kernel.arguments().at(index))
        users.mishap = {index, setting.thread, users.launches[self]};
    }
  }
  if (!users.mishap || !users.launches.contains(users.mishap->other)) return false;
  const KernelUsers::Mishap mishap = *users.mishap;
  const report::HostStack other_stack = users.launches[mishap.other];
  users.mishap.reset();
  const model::KernelEntry& entry = kernel.entry();
  if (!report::is_news("shared " + entry.name(), {static_cast<std::uint64_t>(entry.executable().id())}))
    return true;
  const Parameters declared = parameters.of(entry);
  const std::string argument =
      mishap.index < declared->size() ? declared->at(mishap.index).name : std::to_string(mishap.index);
  model::runtime_of(kernel).report(
      {.kind = report::Kind::kMisuse,
       .what = fmt::format("kernel '{}' was launched by one thread with argument '{}' set by another",
                           entry.name(), argument),
       .outcome = "the launch used the other thread's value, and the program goes on",
       .advice = "give each thread its own kernel from clCreateKernel, or hold a lock from the first "
                 "clSetKernelArg to the launch",
       .kernel = entry.name(),
       .argument = argument,
       .stack = mishap.stack.frames(),
       .other_stack = other_stack.frames()});
  return true;
}

}  // namespace bulkhead::inspection
