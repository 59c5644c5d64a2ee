#include "cli/diagnosis/memory_needs.h"

#include <fmt/format.h>

#include <cstdint>

#include "base/settings/settings.h"
#include "base/state/launch.h"
#include "protocol/checks/analysis.h"
#include "protocol/checks/hints.h"

namespace bulkhead::diagnosis {

MemoryNeeds memory_needs_of(const checks::Kernel& kernel, const state::Launch& launch,
                            std::uint64_t local_limit) {
  std::uint64_t local_bytes = kernel.local_bytes;
  for (const state::Argument& argument : launch.arguments) {
    if (argument.form == state::Argument::Form::kNoValue) local_bytes += argument.number;
  }
  MemoryNeeds needs{.doubt = checks::private_memory_hint(
                        kernel.private_bytes, {launch.range(launch.global), launch.range(launch.local)})};
  if (kernel.private_bytes >= checks::kMostPrivateBytes) {
    needs.excess =
        fmt::format("each work-item has {} of private variables, which is more than a device has room for",
                    settings::size_text(kernel.private_bytes));
  } else if (local_limit != 0 && local_bytes > local_limit) {
    needs.excess = fmt::format("a work-group needs {} of local memory, and the device has {}",
                               settings::size_text(local_bytes), settings::size_text(local_limit));
  }
  return needs;
}

}  // namespace bulkhead::diagnosis
