// What NVML says: compute modes, and users outside Bulkhead.

#include <fmt/format.h>
#include <vector>

#include "base/os/processes.h"
#include "cli/doctor/checks.h"
#include "cli/doctor/doctor.h"
#include "client/supervisor/gpu_modes.h"

namespace bulkhead::doctor {
namespace {

Finding judge_nvml_error(int code) {
  constexpr int kDriverNotLoaded = 9;
  constexpr int kVersionMismatch = 18;
  if (code == kVersionMismatch) {
    return {"gpu", Status::kProblem, "NVML", "does not match the version of NVIDIA's kernel module",
            "finish the driver's upgrade: load its modules again, or reboot"};
  }
  return {"gpu", Status::kWarning, "NVML",
          code == kDriverNotLoaded
              ? "is installed, but NVIDIA's kernel module is not loaded"
              : fmt::format("failed with code {}, so GPUs in exclusive mode go unnoticed", code),
          "if this node has an NVIDIA GPU, see what `nvidia-smi` says"};
}

Finding judge_gpu(const supervisor::Gpu& gpu) {
  const std::string subject = "GPU-" + gpu.uuid;
  if (gpu.mode == supervisor::ComputeMode::kProhibited) {
    return {"gpu", Status::kProblem, subject, "is in the prohibited compute mode, which admits no program",
            fmt::format("as root, `nvidia-smi -i {} -c DEFAULT`", subject)};
  }
  std::vector<std::string> outsiders;
  for (const int pid : gpu.users) {
    const std::string name = os::process_status(pid, "Name");
    if (name == "bulkhead-worker") continue;
    outsiders.push_back(fmt::format("pid {} ({})", pid, name.empty() ? "not visible from here" : name));
  }
  const std::string mode = gpu.mode == supervisor::ComputeMode::kShared
                               ? "is in the default compute mode"
                               : "is in exclusive mode, so it admits one process at a time";
  if (outsiders.empty()) return {"gpu", Status::kOk, subject, mode + ", and has no user outside Bulkhead"};
  return {"gpu", Status::kWarning, subject,
          fmt::format("{}, and is used outside Bulkhead by {}", mode, fmt::join(outsiders, ", ")),
          "start every job on it with `bulkhead run --devices 1`, so that they queue"};
}

}  // namespace

void check_gpus(const supervisor::GpuSurvey& gpus, Findings& findings) {
  if (gpus.error) {
    findings.push_back(judge_nvml_error(*gpus.error));
  } else if (!gpus.silence.empty()) {
    findings.push_back({"gpu", Status::kWarning, "NVML", "was not asked: " + gpus.silence,
                        "if this node has an NVIDIA GPU, see whether `nvidia-smi` answers"});
  } else if (gpus.gpus.empty()) {
    findings.push_back({"gpu", Status::kOk, "NVML", "is not installed, or knows of no NVIDIA GPU"});
  }
  for (const supervisor::Gpu& gpu : gpus.gpus) findings.push_back(judge_gpu(gpu));
}

}  // namespace bulkhead::doctor
