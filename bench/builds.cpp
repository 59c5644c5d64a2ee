// Building a source that no cache holds.

#include <fmt/core.h>

#include <random>

#include "cases.h"
#include "steps.h"

namespace bulkhead::bench {
namespace {

using namespace test;

// Up to the first result, because PoCL compiles a kernel when it is launched. A random constant makes the
// source new: a comment would not, since PoCL's cache looks at the preprocessed text.
double seconds_to_build(const Workload& work, int kernels) {
  constexpr int kLines = 20;
  const cl_uint salt = std::random_device()();
  std::string source;
  for (int kernel = 0; kernel < kernels; ++kernel) {
    source +=
        fmt::format("kernel void k{0}(global uint* out) {{\n  uint x = get_global_id(0) + {0};\n", kernel);
    for (int line = 0; line < kLines; ++line) source += fmt::format("  x = (x ^ x >> 7) * 31 + {}u;\n", salt);
    source += "  *out = x;\n}\n";
  }
  cl_uint expected = 0;
  for (int line = 0; line < kLines; ++line) expected = (expected ^ expected >> 7) * 31 + salt;
  return seconds_of([&] { expect(work.result_of(cl::build(work.context, source), "k0") == expected); });
}

// One sample each, because builds are slow. The first also pays for starting the compiler.
void first_build() {
  Workload work;
  work.step();
  work.verify();
  record("first", seconds_to_build(work, 1));
  record("1-kernel", seconds_to_build(work, 1));
  record("50-kernels", seconds_to_build(work, 50));
}

}  // namespace

std::vector<Case> build_cases() { return {{"first-build", first_build, Group::kFeatures}}; }

}  // namespace bulkhead::bench
