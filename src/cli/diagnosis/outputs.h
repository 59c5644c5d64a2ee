#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/os/fd.h"
#include "base/report/difference.h"
#include "capsule/capsule.h"
#include "protocol/checks/analysis.h"

// Compares what two runs of a launch left in its buffers and images.
namespace bulkhead::diagnosis {

// Where an argument differs. Its elements lie in rows, and each cell covers a rectangle of them.
struct Picture {
  enum class Cell : std::uint8_t { kSame, kRounding, kDifferent };

  std::uint64_t row_length = 0;  // These three are in elements.
  std::uint64_t cell_width = 1;
  std::uint64_t cell_height = 1;
  std::uint64_t columns = 0;
  std::vector<Cell> cells;  // Row by row.
};

// How the outputs of two runs of one launch differ.
struct Comparison {
  struct Argument : report::Difference {
    Picture picture;
  };

  std::string reference;  // The two devices, which are the same if a run was repeated.
  std::string device;
  bool is_repeat = false;
  std::vector<Argument> differences;
};

// Each file has the contents of the capsule's memories. All NaNs count as equal, and so do both zeros.
std::vector<Comparison::Argument> compare_outputs(const capsule::Capsule& capsule,
                                                  const checks::Kernel& kernel, const os::Fd& reference,
                                                  const os::Fd& other);

// "between A and B", or "between two runs on A".
std::string runs_compared(const Comparison& comparison);

}  // namespace bulkhead::diagnosis
