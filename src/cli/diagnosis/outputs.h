#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/os/fd.h"
#include "capsule/capsule.h"
#include "protocol/checks/analysis.h"

// Compares what two runs of a launch left in its buffers and images.
namespace bulkhead::diagnosis {

// How one buffer or image differs between two runs.
struct Difference {
  struct Element {
    std::uint64_t index = 0;  // In scalars of `type`, from the start of what the argument sees.
    std::string reference;    // The two values, as text.
    std::string value;
  };

  std::size_t argument = 0;
  std::string name;  // Empty without the source.
  std::string type;  // "float" for float4 too, and "byte" for a structure or an unknown type.
  std::uint64_t length = 0;
  std::uint64_t count = 0;      // Of the scalars that differ.
  std::uint64_t nan_count = 0;  // Of those, the ones that are NaN in one run only.
  Element first;
  // For floating point, the two numbers that are furthest apart. A ULP is the step from one number to the
  // next.
  std::optional<Element> furthest;
  std::uint64_t ulps = 0;
};

// How the outputs of two runs of one launch differ.
struct Comparison {
  std::string reference;  // The two devices, which are the same if a run was repeated.
  std::string device;
  bool is_repeat = false;
  std::vector<Difference> differences;
};

// Each file has the contents of the capsule's memories. All NaNs count as equal,
// and so do both zeros.
std::vector<Difference> compare_outputs(const capsule::Capsule& capsule, const checks::Kernel& kernel,
                                        const os::Fd& reference, const os::Fd& other);

// "argument 1, 'out', differs in 3 of 64 floats, by up to 2 ULPs: at index 7, 0.1 against 0.100000016".
std::string describe(const Difference& difference);
// "between A and B", or "between two runs on A".
std::string runs_compared(const Comparison& comparison);

}  // namespace bulkhead::diagnosis
