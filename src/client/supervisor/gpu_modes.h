#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "lease/device.h"

// What NVML knows of GPUs in exclusive mode. It is asked through bulkhead-nvml, under the probe's deadline.
namespace bulkhead::supervisor {

enum class ComputeMode : std::uint8_t { kShared, kExclusive, kProhibited };

// One GPU as NVML describes it, with the pids that use it.
struct Gpu {
  std::string uuid;
  ComputeMode mode = ComputeMode::kShared;
  std::vector<int> users;
};

// NVML's answer about the node's GPUs. It is all empty on a node without NVML.
struct GpuSurvey {
  std::vector<Gpu> gpus;
  std::optional<int> error;  // NVML's code, if it would not start.
  std::string silence;       // Why there was no answer at all.
};

// Looking only at GPUs that are not in the shared mode is quicker.
enum class GpuScope : std::uint8_t { kRestricted, kAll };
GpuSurvey survey_gpus(GpuScope scope);

// Asks now, in the background, what is_in_exclusive_mode() will need, if one of these drivers is NVIDIA's.
void prefetch_gpu_modes(const std::vector<std::string>& libraries);

// These two let one process's answer serve another. The first waits for a question that is under way, and
// asks none.
bool are_all_gpus_known_to_be_shared();
void assume_all_gpus_are_shared();

// As of the first time that this process asked.
bool is_in_exclusive_mode(const lease::Device& device);

// Says which process has each GPU that is in exclusive mode, as of this object's construction.
class GpuUsers {
 public:
  GpuUsers() : GpuUsers(survey_gpus(GpuScope::kRestricted)) {}
  explicit GpuUsers(const GpuSurvey& survey);

  // Nothing if it is idle, or not in exclusive mode; -1 if its mode admits nobody.
  std::optional<long> pid_on(const lease::Device& device) const;
  // In words, for "held by".
  std::optional<std::string> user_of(const lease::Device& device) const;
  bool knows(const lease::Device& device) const { return pids_.contains(device.uuid); }
  bool knows_of_none() const { return has_answer_ && pids_.empty(); }

 private:
  std::map<std::string, long> pids_;
  bool has_answer_;
};

}  // namespace bulkhead::supervisor
