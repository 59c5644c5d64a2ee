#pragma once

#include <atomic>
#include <functional>

namespace bulkhead::os {

// The cores that this process may run on.
int usable_cores();
// With so few, a thread that we wake or wait for is likely to need this one.
bool cores_are_scarce();

// Starts a detached thread that takes none of the program's signals. `body` must not throw.
void start_thread(const char* name, std::function<void()> body);

// How many forks separate this process from the one that first asked.
unsigned fork_generation();

// The one T of this process. It is never destroyed, so exit handlers may use it, and a forked child gets a
// new one, because the parent's threads and locks mean nothing there.
template <typename T>
T& per_process() {
  struct Instance {
    unsigned generation = fork_generation();
    Instance* inherited = nullptr;  // Kept reachable, for leak checkers.
    T value;
  };
  static std::atomic<Instance*> current{nullptr};
  Instance* seen = current.load(std::memory_order_acquire);
  if (seen != nullptr && seen->generation == fork_generation()) return seen->value;
  auto* fresh = new Instance;
  fresh->inherited = seen;
  if (current.compare_exchange_strong(seen, fresh)) return fresh->value;
  delete fresh;
  return seen->value;
}

}  // namespace bulkhead::os
