#include "client/supervisor/catalog.h"

#include <CL/cl_ext.h>
#include <fmt/format.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <tuple>
#include <vector>

#include "base/state/fields.h"
#include "client/supervisor/amd_gpus.h"
#include "client/supervisor/discovery.h"
#include "lease/device.h"
#include "protocol/wire/notices.h"
#include "protocol/wire/requests.h"

namespace bulkhead::supervisor {
namespace {

// A device in the catalog, with what finds it again if its driver renumbers devices.
struct Listing {
  lease::Device device;
  std::uint32_t devices_listed = 0;
  state::Bytes serial;
};

using Catalog = std::map<std::tuple<std::string, std::uint32_t, std::uint32_t>, Listing>;

Catalog& the_catalog() {
  static auto* const catalog = new Catalog;
  return *catalog;
}

std::string type_name(cl_device_type type) {
  if ((type & CL_DEVICE_TYPE_GPU) != 0) return "gpu";
  if ((type & CL_DEVICE_TYPE_CPU) != 0) return "cpu";
  return (type & CL_DEVICE_TYPE_ACCELERATOR) != 0 ? "accelerator" : "custom";
}

std::string pci_text(const cl_device_pci_bus_info_khr& pci) {
  return fmt::format("{:04x}:{:02x}:{:02x}.{:x}", pci.pci_domain, pci.pci_bus, pci.pci_device,
                     pci.pci_function);
}

// Gives a PCI address to those that have only AMD's topology. `devices` are the platform's.
void locate_amd_gpus(const wire::Platform& platform, std::span<lease::Device> devices) {
  constexpr cl_device_info kTopology = 0x4037;  // CL_DEVICE_TOPOLOGY_AMD.
  constexpr cl_uint kOnPcie = 1;
  // The layout of the answer to CL_DEVICE_TOPOLOGY_AMD.
  struct Topology {
    cl_uint type;
    std::array<std::uint8_t, 17> unused;
    std::uint8_t bus, device, function;
  };
  std::vector<PciLocation> locations;
  std::vector<lease::Device*> gpus;
  for (std::size_t index = 0; index < devices.size(); ++index) {
    const auto at = wire::value_in<Topology>(platform.devices[index], kTopology);
    if (at.type != kOnPcie || devices[index].has_stable_id()) continue;
    locations.push_back(PciLocation{at.bus} << 8U | PciLocation{at.device} << 3U | at.function);
    gpus.push_back(&devices[index]);
  }
  if (gpus.empty()) return;
  const std::vector<std::optional<std::uint32_t>> domains = pci_domains_of(locations);
  for (std::size_t index = 0; index < gpus.size(); ++index) {
    const PciLocation at = locations[index];
    if (const std::optional<std::uint32_t> domain = domains[index])
      gpus[index]->pci = pci_text({*domain, at >> 8U, (at >> 3U) & 31U, at & 7U});
  }
}

lease::Device identify(const wire::Platform& platform, const wire::Answers& answers) {
  using Uuid = std::array<std::uint8_t, CL_UUID_SIZE_KHR>;
  lease::Device device{.name = wire::text_in(answers, CL_DEVICE_NAME),
                       .type = type_name(wire::value_in<cl_device_type>(answers, CL_DEVICE_TYPE)),
                       .platform = wire::text_in(platform.info, CL_PLATFORM_NAME),
                       .uuid = lease::uuid_text(wire::value_in<Uuid>(answers, CL_DEVICE_UUID_KHR))};
  if (!wire::bytes_in(answers, CL_DEVICE_PCI_BUS_INFO_KHR).empty()) {
    const auto pci = wire::value_in<cl_device_pci_bus_info_khr>(answers, CL_DEVICE_PCI_BUS_INFO_KHR);
    device.pci = pci_text(pci);
  }
  device.model = fmt::format("{}\n{}\n{}\n{} {}", device.platform, device.name,
                             wire::text_in(answers, CL_DRIVER_VERSION),
                             wire::value_in<cl_ulong>(answers, CL_DEVICE_GLOBAL_MEM_SIZE),
                             wire::value_in<cl_uint>(answers, CL_DEVICE_MAX_COMPUTE_UNITS));
  return device;
}

}  // namespace

std::vector<lease::Device> identities_of(const wire::Inventory& inventory) {
  std::vector<lease::Device> devices;
  for (const wire::Platform& platform : inventory.platforms) {
    for (const wire::Answers& answers : platform.devices) devices.push_back(identify(platform, answers));
    locate_amd_gpus(platform, std::span(devices).last(platform.devices.size()));
  }
  lease::assign_ids(devices);
  return devices;
}

void catalogue(const std::vector<Driver>& drivers) {
  for (const Driver& driver : drivers) {
    const std::vector<lease::Device> devices = identities_of(driver.inventory);
    auto next = devices.begin();
    for (std::uint32_t platform = 0; platform < driver.inventory.platforms.size(); ++platform) {
      const std::vector<wire::Answers>& listed = driver.inventory.platforms[platform].devices;
      for (std::uint32_t device = 0; device < listed.size(); ++device) {
        the_catalog().try_emplace(
            {driver.library, platform, device},
            Listing{*next++, static_cast<std::uint32_t>(listed.size()), wire::serial_in(listed[device])});
      }
    }
  }
}

const lease::Device& identity_of(const std::string& library, const wire::DevicePath& path) {
  return the_catalog().at({library, path.platform, path.device}).device;
}

wire::DevicePath with_serial(const std::string& library, wire::DevicePath path) {
  const Listing& listing = the_catalog().at({library, path.platform, path.device});
  path.devices_listed = listing.devices_listed;
  path.serial = listing.serial;
  return path;
}

std::vector<std::uint32_t> same_model_as(const std::string& library, const wire::DevicePath& path) {
  const Listing& listing = the_catalog().at({library, path.platform, path.device});
  std::vector<std::uint32_t> places;
  for (std::uint32_t place = 0; place < listing.devices_listed; ++place) {
    if (identity_of(library, {path.platform, place}).model == listing.device.model) places.push_back(place);
  }
  return places;
}

}  // namespace bulkhead::supervisor
