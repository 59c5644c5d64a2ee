#pragma once

#include <numeric>
#include <vector>

#include "support/black_box.h"
#include "support/workload.h"

namespace bulkhead::test {

inline constexpr std::size_t kMiB = std::size_t{1} << 20;

// Buffers that every step rewrites, and whose right contents the host can work out.
struct LargeState : Workload {
  explicit LargeState(const std::vector<std::size_t>& sizes) {
    for (const std::size_t bytes : sizes) {
      std::vector<cl_uint> start(bytes / sizeof(cl_uint));
      std::iota(start.begin(), start.end(), 0);
      parts.emplace_back(cl::make_buffer(context, bytes), start.size());
      cl::check(cl::write(queue, parts.back().first, start), "writing");
    }
  }

  void advance() {
    for (const auto& [part, items] : parts) {
      cl::check(cl::set_arguments(kernel, part, rounds), "setting arguments");
      cl::check(cl::launch(queue, kernel, items), "launching");
    }
    factor *= 3;
    sum = sum * 3 + rounds++;
  }

  void advance_for(std::chrono::milliseconds time) {
    for (const auto end = std::chrono::steady_clock::now() + time; std::chrono::steady_clock::now() < end;) {
      advance();
      cl::check(clFinish(queue), "waiting");
    }
  }

  void expect_intact() const {
    for (const auto& [part, items] : parts) {
      std::vector<cl_uint> values(items);
      cl::check(cl::read(queue, part, values), "reading");
      for (cl_uint i = 0; i < items; ++i) {
        if (values[i] != i * factor + sum) FAIL() << "item " << i << " of " << items << " is wrong";
      }
    }
  }

  cl::Kernel kernel = cl::make_kernel(cl::build(context,
                                                "kernel void advance(global uint* s, uint n) { size_t i = "
                                                "get_global_id(0); s[i] = s[i] * 3 + n; }"),
                                      "advance");
  std::vector<std::pair<cl::Memory, std::size_t>> parts;
  cl_uint rounds = 0;
  cl_uint factor = 1;
  cl_uint sum = 0;
};

// How many slices of that name a trace has.
inline std::size_t slices_named(const std::string& name, const Path& trace = "trace.json") {
  return count_of("\"name\":\"" + name + '"', read_file(trace));
}

// For run_protected(). With a buffer of kBallastBytes, there is no room for a checkpoint, so a recovery
// replays all.
inline constexpr std::size_t kBallastBytes = 2 << 20;
inline Command without_checkpoints(Sandbox& sandbox, const Command& flags = {}) {
  sandbox.environment()["TMPDIR"] = sandbox.path("missing");
  return joined({"--journal-budget", "1MiB"}, flags);
}

// A Workload with a buffer too large for the journal of without_checkpoints(), so that a recovery replays
// every step.
struct Uncheckpointed : Workload {
  Uncheckpointed() {
    const cl_uint one = 1;
    cl::check(clEnqueueFillBuffer(queue, ballast, &one, sizeof one, 0, kBallastBytes, 0, nullptr, nullptr),
              "filling");
  }

  void* map_later(cl_mem mapped, cl_map_flags flags, std::size_t offset, std::size_t bytes) const {
    return cl::create(clEnqueueMapBuffer, queue, mapped, CL_FALSE, flags, offset, bytes, 0, nullptr, nullptr);
  }

  cl::Memory ballast = cl::make_buffer(context, kBallastBytes);
};

}  // namespace bulkhead::test
