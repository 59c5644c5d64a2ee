#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <numeric>
#include <optional>
#include <vector>

#include "base/state/fields.h"

namespace bulkhead::state {

// One kernel argument as a plain value, which means the same on any worker.
struct Argument {
  enum class Form : std::uint8_t { kUnset, kBytes, kNoValue, kMemory, kSampler, kQueue, kSvm };
  Form form = Form::kUnset;
  Id object = Id::kNone;     // For kMemory, kNone is a null buffer.
  std::uint64_t number = 0;  // The size for kNoValue, the address for kSvm.
  Bytes bytes;
  bool operator==(const Argument&) const = default;
  BULKHEAD_FIELDS(form, object, number, bytes)
};

// One number for each dimension of a launch.
using Range = std::vector<std::uint64_t>;

inline std::uint64_t items_in(const Range& range) {
  return std::accumulate(range.begin(), range.end(), std::uint64_t{1}, std::multiplies<>());
}

// One run of a kernel, with all of its arguments.
struct Launch {
  Id kernel = Id::kNone;
  std::vector<Argument> arguments;
  std::vector<std::uint64_t> svm_pointers;  // CL_KERNEL_EXEC_INFO_SVM_PTRS.
  cl_uint dimensions = 1;
  std::optional<Size3> offset;
  std::optional<Size3> global;
  std::optional<Size3> local;
  bool operator==(const Launch&) const = default;
  BULKHEAD_FIELDS(kernel, arguments, svm_pointers, dimensions, offset, global, local)

  // Cuts `offset`, `global` or `local` to the launch's dimensions. Empty if the program gave none.
  Range range(const std::optional<Size3>& sizes) const {
    return sizes ? Range(sizes->begin(), sizes->begin() + std::min(dimensions, 3U)) : Range();
  }
};

}  // namespace bulkhead::state
