#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "base/state/fields.h"

namespace bulkhead::state {

struct Argument {
  enum class Form : std::uint8_t { kUnset, kBytes, kNoValue, kMemory, kSampler, kQueue, kSvm };
  Form form = Form::kUnset;
  Id object = Id::kNone;     // None is a null buffer.
  std::uint64_t number = 0;  // The size for kNoValue, the address for kSvm.
  Bytes bytes;
  bool operator==(const Argument&) const = default;
  BULKHEAD_FIELDS(form, object, number, bytes)
};

// One run of a kernel, with all of its arguments.
struct Launch {
  Id kernel = Id::kNone;
  std::vector<Argument> arguments;
  std::vector<std::uint64_t> svm_pointers;  // CL_KERNEL_EXEC_INFO_SVM_PTRS.
  cl_uint dimensions = 1;
  std::optional<Size3> offset;
  std::optional<Size3> global;
  std::optional<Size3> local;
  BULKHEAD_FIELDS(kernel, arguments, svm_pointers, dimensions, offset, global, local)
};

}  // namespace bulkhead::state
