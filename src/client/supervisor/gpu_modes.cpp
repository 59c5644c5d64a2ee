#include "client/supervisor/gpu_modes.h"

#include <fmt/format.h>
#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <chrono>
#include <cstdlib>
#include <exception>
#include <filesystem>
#include <iterator>
#include <optional>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "base/os/fd.h"
#include "base/os/hidden_child.h"
#include "base/os/mutex.h"
#include "base/os/socket.h"
#include "base/os/text.h"
#include "base/os/thread.h"
#include "base/report/report.h"
#include "base/report/trace.h"
#include "base/settings/settings.h"
#include "client/supervisor/worker_process.h"
#include "lease/device.h"

namespace bulkhead::supervisor {
namespace {

// Throws std::runtime_error, with a clause, if NVML stays silent.
std::string output_of_nvml_helper(GpuScope scope) {
  const report::Span span("bulkhead", "ask NVML");
  std::vector<std::string> command{std::filesystem::path(worker_path()).replace_filename("bulkhead-nvml")};
  if (access(command[0].c_str(), X_OK) != 0) os::throw_errno("cannot start " + command[0]);
  if (scope == GpuScope::kAll) command.emplace_back("--all");
  auto [ours, theirs] = os::socket_pair();
  const os::HiddenChild child({command, worker_environment(), std::move(theirs), os::socket_pair().first},
                              [](os::Ending /*ending*/) {});
  const auto timeout = std::chrono::ceil<std::chrono::milliseconds>(
      std::min<settings::Duration>(settings::current().probe_timeout, std::chrono::hours(1)));
  std::string output;
  std::array<char, 16384> buffer{};
  for (pollfd readable{ours.get(), POLLIN, 0};;) {
    if (TEMP_FAILURE_RETRY(poll(&readable, 1, static_cast<int>(timeout.count()))) <= 0) {
      throw std::runtime_error("NVML did not answer within --probe-timeout");
    }
    const ssize_t size = read(ours.get(), buffer.data(), buffer.size());
    if (size <= 0) return output;
    output.append(buffer.data(), size);
  }
}

int number_in(const std::string& word) { return static_cast<int>(std::strtol(word.c_str(), nullptr, 10)); }

ComputeMode mode_from(int nvml_mode) {
  return nvml_mode == 0   ? ComputeMode::kShared
         : nvml_mode == 2 ? ComputeMode::kProhibited
                          : ComputeMode::kExclusive;
}

// Keeps NVML's first answer about the GPUs' compute modes, so that a process asks only once.
class FirstModes {
 public:
  const GpuUsers& get() {
    const os::MutexLock lock(mutex_);
    if (!users_) users_.emplace();
    return *users_;
  }

  bool are_all_shared() {
    const os::MutexLock lock(mutex_);
    return users_ && users_->knows_of_none();
  }

  void assume_all_shared() {
    const os::MutexLock lock(mutex_);
    if (!users_) users_.emplace(GpuSurvey());
  }

 private:
  os::Mutex mutex_;
  std::optional<GpuUsers> users_ GUARDED_BY(mutex_);
};

}  // namespace

GpuSurvey survey_gpus(GpuScope scope) try {
  GpuSurvey survey;
  for (const std::string& line : os::split(output_of_nvml_helper(scope), '\n')) {
    const std::vector<std::string> words = os::split(line, ' ');
    if (words.size() < 2) continue;
    if (words[0] == "error") return {.error = number_in(words[1])};
    Gpu& gpu = survey.gpus.emplace_back(Gpu{words[0], mode_from(number_in(words[1]))});
    std::transform(words.begin() + 2, words.end(), std::back_inserter(gpu.users), number_in);
  }
  return survey;
} catch (const std::runtime_error& error) {
  return {.silence = error.what()};
}

GpuUsers::GpuUsers(const GpuSurvey& survey) : has_answer_(survey.silence.empty()) {
  if (!has_answer_) report::say(survey.silence + ", so GPUs in exclusive mode go unnoticed");
  for (const Gpu& gpu : survey.gpus) {
    pids_[gpu.uuid] = gpu.mode == ComputeMode::kProhibited ? -1 : gpu.users.empty() ? 0 : gpu.users.front();
  }
}

std::optional<long> GpuUsers::pid_on(const lease::Device& device) const {
  const auto found = pids_.find(device.uuid);
  if (found == pids_.end() || found->second == 0) return std::nullopt;
  return found->second;
}

std::optional<std::string> GpuUsers::user_of(const lease::Device& device) const {
  const std::optional<long> pid = pid_on(device);
  if (!pid) return std::nullopt;
  if (*pid < 0) return "the administrator, who has set its compute mode to prohibited";
  return fmt::format("pid {} (which has no lease; the GPU is in exclusive mode)", *pid);
}

bool are_all_gpus_known_to_be_shared() { return os::per_process<FirstModes>().are_all_shared(); }

void assume_all_gpus_are_shared() { os::per_process<FirstModes>().assume_all_shared(); }

void prefetch_gpu_modes(const std::vector<std::string>& libraries) {
  if (std::ranges::count(libraries, "libnvidia-opencl", lease::driver_name) == 0) return;
  os::start_thread("bulkhead-nvml", [] {
    try {
      os::per_process<FirstModes>().get();
    } catch (const std::exception&) {
      return;  // Whoever needs the answer asks again, and gets the error.
    }
  });
}

bool is_in_exclusive_mode(const lease::Device& device) {
  return device.type == "gpu" && !device.uuid.empty() && os::per_process<FirstModes>().get().knows(device);
}

}  // namespace bulkhead::supervisor
