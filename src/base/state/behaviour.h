#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <vector>

#include "base/state/fields.h"

// What Clang finds that a program's kernels may do. Each "may" errs towards yes.
namespace bulkhead::state {

struct ParameterBehaviour {
  enum class Kind : std::uint8_t { kNumber, kBuffer, kImage, kSampler, kLocal, kQueue, kPipe };
  Kind kind = Kind::kNumber;  // A vector or a structure counts as a number.
  // These two are about the memory that it leads to.
  bool may_be_read = true;
  bool may_be_written = true;
  BULKHEAD_FIELDS(kind, may_be_read, may_be_written)
};

// A kernel, with all the functions that it calls.
struct KernelBehaviour {
  std::string
      name;  // Empty if it stands for every kernel of a program that Clang could only split into tokens.
  std::vector<ParameterBehaviour> parameters;  // Empty in that case.
  bool may_vary = true;  // It has atomics, inline assembly, a clock or a function of the vendor's own.
  bool uses_volatile = true;
  bool may_print = true;
  std::string stores_address_at;  // Where it may put a buffer's address in memory; empty if nowhere.
  BULKHEAD_FIELDS(name, parameters, may_vary, uses_volatile, may_print, stores_address_at)
};

struct Behaviour {
  std::vector<KernelBehaviour> kernels;  // Empty while Clang has not answered, and if there is no source.
  BULKHEAD_FIELDS(kernels)

  // Null if nothing is known of it.
  const KernelBehaviour* of(const std::string& kernel) const {
    const auto found = std::ranges::find_if(
        kernels, [&](const KernelBehaviour& each) { return each.name == kernel || each.name.empty(); });
    return found != kernels.end() ? &*found : nullptr;
  }
};

}  // namespace bulkhead::state
