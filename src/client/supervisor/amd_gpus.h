#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

// ROCm gives a GPU's PCI address without its domain, and nothing else that identifies it. Linux knows the
// rest.
namespace bulkhead::supervisor {

// Bus, device and function, as in `location_id` of the kernel driver's topology.
using PciLocation = std::uint32_t;

// The domain of each of a platform's GPUs, given in the driver's order. Nothing where it cannot be told.
std::vector<std::optional<std::uint32_t>> pci_domains_of(std::span<const PciLocation> gpus);

}  // namespace bulkhead::supervisor
