#pragma once

#include <CL/cl.h>

#include <cstddef>
#include <cstdint>
#include <map>
#include <string_view>

#include "base/report/host_stack.h"
#include "client/model/runtime/runtime.h"

namespace bulkhead::inspection {

// Finds a call whose host memory is smaller than what the call moves. Where that memory ends is known for a
// block of the heap, a static variable, a frame of the caller's stack, and the end of a mapping.
class HostSizes {
 public:
  explicit HostSizes(model::Runtime& runtime) : runtime_(runtime) {}

  // For the calling thread's OpenCL call. Throws Misuse with `refusal` if going on would damage the program
  // or crash it. Otherwise a finding is reported, and the call may go on.
  void check(std::string_view memory, bool is_written, cl_int refusal);

 private:
  // A close look is slow, so each place in the program gets only a few.
  struct Looks {
    std::uint64_t calls = 0;
    std::size_t on_suspicion = 0;
    bool has_found = false;
  };

  static bool is_due_for_close_look(std::string_view memory, Looks& looks);

  model::Runtime& runtime_;
  std::map<report::HostStack, Looks> looks_;
};

}  // namespace bulkhead::inspection
