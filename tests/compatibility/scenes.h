#pragma once

// The runs that left a release's fixtures. Tests repeat them with today's build, to compare what they leave.

#include "support/black_box.h"

namespace bulkhead::test {

// Sources that the fixtures hold, and so must not change.
inline constexpr const char* kGather = R"(#include "twice.h"
kernel void gather(global uint* whole, global uint* part, local uint* tile, global uint* none, uint n,
                   read_only image2d_t image, sampler_t sampler) {
  *tile = twice(n) + (none == 0) + read_imageui(image, sampler, (int2)(5, 0)).x + whole[3];
  part[get_global_id(0)] = *tile;
})";
inline constexpr const char* kTwice = "uint twice(uint n) { return FACTOR * n; }";
inline constexpr const char* kTwiceHeader = "uint twice(uint);\n";
inline constexpr const char* kCompilerCrash = "#pragma clang __debug crash\n";

// A file that the release of that commit wrote.
inline Path fixture(const Path& name, const char* release = "f611ca6") {
  return built("tests/fixtures") / release / name;
}

// A node with one "Test GPU", whose name and id are the same on every machine.
void use_test_gpu(Sandbox& node, Environment misbehaviour = {});

// Leaves every kind of report in reports.jsonl, a trace in trace.json, and capsules.
void run_into_every_trouble(Sandbox& node, const Path& bulkhead = built("bin/bulkhead"));

// Two jobs that leave every kind of record in the lease table.
struct Contenders {
  // Returns when the second is waiting.
  explicit Contenders(Sandbox& node, const Path& bulkhead = built("bin/bulkhead"));

  Process holder;  // Has one of the GPU's two slots, a context on it and its driver's turn.
  Process waiter;  // Wants the GPU to itself.
};

}  // namespace bulkhead::test
