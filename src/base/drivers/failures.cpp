#include "base/drivers/failures.h"

#include <array>
#include <cstddef>
#include <string>
#include <string_view>

#include "base/drivers/profile.h"

namespace bulkhead::drivers {
namespace {

// How one driver behaves after a fault, in words for a report.
struct Habit {
  Trait trait;
  const char* words;
};

constexpr std::array kHabits{
    Habit{{kNvidia, "NVIDIA 580"},
          "NVIDIA's driver fails every context of a process after a bad access or a trap in a kernel"},
    Habit{
        {kIntelGpu, "compute-runtime, shared/source/command_stream/command_stream_receiver.cpp"},
        "Intel's driver does so after Linux has reset the GPU, for a bad access or for a kernel that ran too "
        "long; dmesg says which"},
    Habit{{kRusticl, "Mesa, src/gallium/frontends/rusticl/core/queue.rs"},
          "after one command has failed, as in a reset of the GPU, Mesa fails all later ones on its queue"},
};

}  // namespace

std::string explain_errors(const Profile& profile) {
  for (const Habit& habit : kHabits) {
    if (profile.has(habit.trait)) return habit.words;
  }
  return {};
}

std::string explain_abort() { return "AMD's driver ends its process so when a kernel faults"; }

// "Memory access fault by GPU node-1 (Agent handle: 0x5) on address 0x7f00. Reason: Page not present."
std::string explain_abort(std::string_view line) {
  constexpr std::string_view kAddress = " on address ";
  constexpr std::string_view kReason = ". Reason: ";
  line = line.substr(0, line.rfind(".\n"));
  const std::size_t address = line.find(kAddress);
  const std::size_t reason = line.find(kReason, address);
  if (!line.starts_with("Memory access fault by GPU") || reason == std::string_view::npos) return {};
  return "AMD's driver ended it for a bad access by the GPU at address " +
         std::string(line.substr(0, reason).substr(address + kAddress.size())) + ": " +
         std::string(line.substr(reason + kReason.size()));
}

}  // namespace bulkhead::drivers
