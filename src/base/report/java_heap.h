#pragma once

#include <cstdint>
#include <functional>

// Finds the handles that a Java program still holds. A scan of memory cannot, since it also finds them in
// dead objects, for as long as the collector happens not to have run.
namespace bulkhead::report {

// When this thread's JVM ends, `visit` gets each `long` that is reachable from its roots, and then `done` is
// called. Does nothing if the thread has no JVM. Call it once.
void visit_longs_when_jvm_ends(std::function<void(std::uintptr_t)> visit, std::function<void()> done);

}  // namespace bulkhead::report
