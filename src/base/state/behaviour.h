#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <vector>

#include "base/state/fields.h"

// What Clang finds that a program's kernels may do. Where Clang cannot tell, a "may" is true.
namespace bulkhead::state {

// What kind of value a kernel's parameter takes, and how the kernel may use it.
struct ParameterBehaviour {
  enum class Kind : std::uint8_t { kNumber, kBuffer, kImage, kSampler, kLocal, kQueue, kPipe };
  Kind kind = Kind::kNumber;  // A vector or a structure counts as a number.
  // These two are about the memory that the parameter refers to.
  bool may_be_read = true;
  bool may_be_written = true;
  BULKHEAD_FIELDS(kind, may_be_read, may_be_written)
};

// What one kernel may do, including in the functions that it calls.
struct KernelBehaviour {
  std::string name;  // Empty if Clang could only tokenise the program. The entry then covers every kernel.
  std::vector<ParameterBehaviour> parameters;  // Empty in that case.
  bool may_vary = true;  // Its results may vary: it uses atomics, assembly, a clock or a vendor's function.
  bool uses_volatile = true;
  bool may_print = true;
  std::string stores_address_at;  // Where it may put a buffer's address in memory; empty if nowhere.
  BULKHEAD_FIELDS(name, parameters, may_vary, uses_volatile, may_print, stores_address_at)
};

// What each kernel of one program may do.
struct Behaviour {
  std::vector<KernelBehaviour> kernels;  // Empty while Clang has not answered, and if there is no source.
  BULKHEAD_FIELDS(kernels)

  // Null if nothing is known of that kernel.
  const KernelBehaviour* of(const std::string& kernel) const {
    const auto found = std::ranges::find_if(
        kernels, [&](const KernelBehaviour& each) { return each.name == kernel || each.name.empty(); });
    return found != kernels.end() ? &*found : nullptr;
  }
};

}  // namespace bulkhead::state
