#include "lease/device.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "base/os/fd.h"
#include "base/os/read.h"
#include "base/os/text.h"
#include "base/settings/values.h"
#include "lease/folder.h"
#include "lease/lease.h"
#include "lease/record.h"

namespace bulkhead::lease {
namespace {

constexpr std::array kInventoryFields{&Device::id,       &Device::name, &Device::type,
                                      &Device::platform, &Device::uuid, &Device::pci};

// A number must match a whole number in the name, so 100 is in "H100", and 12 is not in "avx512".
bool is_in_name(const std::string& text, const std::string& name) {
  constexpr std::string_view kDigits = "0123456789";
  if (text.find_first_not_of(kDigits) != std::string::npos) return name.find(text) != std::string::npos;
  std::string numbers = name;
  std::ranges::replace_if(
      numbers, [&](char each) { return kDigits.find(each) == std::string_view::npos; }, ' ');
  return std::ranges::count(os::split(numbers, ' '), text) != 0;
}

bool matches(const Device& device, const std::string& selector) {
  const std::string which = settings::lower_case(selector);
  if (which == "cpu" || which == "gpu" || which == "accelerator" || which == "custom")
    return device.type == which;
  return which == device.id || which == device.pci || which == "gpu-" + device.uuid ||
         is_in_name(which, settings::lower_case(device.name));
}

std::string inventory_name(const std::string& library) {
  return fmt::format("inventory-{:016x}", turn_on(library));
}

std::string checksum_line(std::string_view body) { return fmt::format("{:016x}\n", resource_named(body)); }

}  // namespace

std::string uuid_text(std::span<const std::uint8_t, 16> bytes) {
  if (std::ranges::count(bytes, 0) == 16) return "";
  std::string text = fmt::format("{:02x}", fmt::join(bytes, ""));
  for (const std::size_t dash : {8, 13, 18, 23}) text.insert(dash, "-");
  return text;
}

void assign_ids(std::span<Device> devices) {
  std::map<std::string, int> equals;
  for (Device& device : devices) {
    const bool by_names = !device.has_stable_id();
    device.id = by_names              ? fmt::format("{}-{:08x}", device.type,
                                                    resource_named(device.platform + '\n' + device.name) >> 32U)
                : device.uuid.empty() ? "pci-" + device.pci
                                      : device.uuid;
    const int ordinal = equals[device.id]++;
    if (by_names || ordinal != 0) device.id += fmt::format("-{}", ordinal);
  }
}

bool is_selected(const Device& device, std::span<const std::string> selectors) {
  return selectors.empty() || std::ranges::any_of(selectors, [&](const std::string& selector) {
           return matches(device, selector);
         });
}

std::vector<Device> eligible(std::span<const Device> devices, std::span<const std::string> selectors) {
  const bool exclude_cpus = selectors.empty() && std::ranges::count(devices, "gpu", &Device::type) != 0;
  std::vector<Device> chosen;
  for (const Device& device : devices) {
    // Two drivers may offer one device.
    const bool is_new = std::ranges::count(chosen, device.id, &Device::id) == 0;
    if (is_new && is_selected(device, selectors) && !(exclude_cpus && device.type == "cpu"))
      chosen.push_back(device);
  }
  return chosen;
}

std::string driver_name(const std::string& library) {
  const std::string file = library.substr(library.rfind('/') + 1);
  return file.substr(0, file.find(".so"));
}

Resource turn_on(const std::string& library) { return resource_named("turn " + driver_name(library)); }

std::optional<std::string> obstacle_to_turn(const Folder& folder, const std::string& library) {
  return obstacle(folder, {.candidates = {turn_on(library)}, .owner = new_owner()});
}

// The file is overwritten in place, because a user cannot rename over another's file in a sticky folder. The
// checksum lets a reader detect a partial write.
void save_inventory(const Folder& folder, const std::string& library, std::span<const Device> devices) {
  std::string body;
  for (const Device& device : devices) {
    for (const auto field : kInventoryFields) body.append(device.*field).push_back('\0');
  }
  const std::string text = checksum_line(body) + body;
  const os::Fd file = folder.open_or_create(inventory_name(library));
  if (os::write_all(file.get(), text)) std::ignore = ftruncate(file.get(), static_cast<off_t>(text.size()));
}

std::optional<std::vector<Device>> last_inventory(const Folder& folder, const std::string& library) {
  const std::string text = os::read_to_end(folder.open(inventory_name(library)).get(), 1 << 20).value_or("");
  std::string_view body = std::string_view(text).substr(text.find('\n') + 1);
  if (!text.starts_with(checksum_line(body))) return std::nullopt;
  std::vector<Device> devices;
  while (!body.empty()) {
    Device& device = devices.emplace_back();
    for (const auto field : kInventoryFields) {
      device.*field = body.substr(0, body.find('\0'));
      body.remove_prefix(std::min((device.*field).size() + 1, body.size()));
    }
  }
  return devices;
}

}  // namespace bulkhead::lease
