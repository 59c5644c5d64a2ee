#include "client/supervisor/amd_gpus.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <sstream>
#include <string>
#include <vector>

#include "base/os/read.h"
#include "base/os/text.h"
#include "base/settings/values.h"
#include "client/supervisor/worker_process.h"

namespace bulkhead::supervisor {
namespace {

// An AMD GPU as the kernel's KFD driver lists it.
struct KfdGpu {
  PciLocation location = 0;
  std::uint32_t domain = 0;
  std::uint64_t unique_id = 0;
};

std::optional<std::string> variable_of_workers(const std::string& name) {
  for (const std::string& entry : worker_environment()) {
    if (entry.starts_with(name + '=')) return entry.substr(name.size() + 1);
  }
  return std::nullopt;
}

// The GPUs that ROCm finds, in its order. A cgroup hides one's properties, and a container its device file.
std::vector<KfdGpu> accessible_gpus() {
  std::vector<KfdGpu> gpus;
  for (int node = 0;; ++node) {
    const std::string folder = fmt::format("/sys/class/kfd/kfd/topology/nodes/{}", node);
    if (access(folder.c_str(), F_OK) != 0) return gpus;
    std::map<std::string, std::uint64_t> properties;
    std::istringstream lines(os::read_file(folder + "/properties"));
    for (std::string name; lines >> name;) lines >> properties[name];
    const std::string file = fmt::format("/dev/dri/renderD{}", properties["drm_render_minor"]);
    if (properties["simd_count"] == 0 || access(file.c_str(), R_OK | W_OK) != 0) continue;
    gpus.push_back({static_cast<PciLocation>(properties["location_id"]),
                    static_cast<std::uint32_t>(properties["domain"]), properties["unique_id"]});
  }
}

// The variable lists indexes, or ids such as GPU-4b2c. As in ROCm, the list ends at one that names no new
// GPU.
std::vector<KfdGpu> narrowed_by(const std::string& variable, const std::vector<KfdGpu>& gpus) {
  const std::optional<std::string> list = variable_of_workers(variable);
  if (!list || list->empty()) return gpus;
  std::vector<KfdGpu> chosen;
  std::set<std::size_t> seen;
  for (const std::string& item : os::split(*list, ',')) {
    const std::string name(settings::trimmed(item));
    const auto is_named = [&](std::size_t index) {
      return name == std::to_string(index) ||
             (name.starts_with("GPU-") &&
              fmt::format("GPU-{:016x}", gpus[index].unique_id).starts_with(name));
    };
    std::size_t index = 0;
    while (index < gpus.size() && !is_named(index)) ++index;
    if (index == gpus.size() || !seen.insert(index).second) break;
    chosen.push_back(gpus[index]);
  }
  return chosen;
}

// For a sandbox that hides the kernel driver's topology.
std::set<std::uint32_t> domains_with_amd_device_at(PciLocation location) {
  const std::string address =
      fmt::format(":{:02x}:{:02x}.{:x}", location >> 8U, (location >> 3U) & 31U, location & 7U);
  std::set<std::uint32_t> domains;
  for (const std::filesystem::path& device : os::list_folder("/sys/bus/pci/devices")) {
    const std::string name = device.filename();
    if (name.ends_with(address) && os::read_file(device / "vendor").starts_with("0x1002"))
      domains.insert(std::strtoul(name.c_str(), nullptr, 16));
  }
  return domains;
}

}  // namespace

std::vector<std::optional<std::uint32_t>> pci_domains_of(std::span<const PciLocation> gpus) {
  const std::vector<KfdGpu> accessible = accessible_gpus();
  const std::vector<KfdGpu> expected =
      narrowed_by("GPU_DEVICE_ORDINAL", narrowed_by("ROCR_VISIBLE_DEVICES", accessible));
  const bool is_as_expected = std::ranges::equal(expected, gpus, {}, &KfdGpu::location);
  std::vector<std::optional<std::uint32_t>> domains;
  for (std::size_t index = 0; index < gpus.size(); ++index) {
    std::set<std::uint32_t> candidates;
    for (const KfdGpu& gpu : is_as_expected ? std::span(expected).subspan(index, 1) : std::span(accessible)) {
      if (gpu.location == gpus[index]) candidates.insert(gpu.domain);
    }
    if (candidates.empty()) candidates = domains_with_amd_device_at(gpus[index]);
    domains.push_back(candidates.size() == 1 ? std::optional(*candidates.begin()) : std::nullopt);
  }
  return domains;
}

}  // namespace bulkhead::supervisor
