#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "client/supervisor/discovery.h"
#include "lease/device.h"
#include "protocol/wire/notices.h"
#include "protocol/wire/requests.h"

// The identities of the devices that discovery found. A forked child keeps them.
namespace bulkhead::supervisor {

// Those of all its platforms, in order.
std::vector<lease::Device> identities_of(const wire::Inventory& inventory);

// Discovery calls this before anything else can ask.
void catalogue(const std::vector<Driver>& drivers);

// A sub-device has the identity of its root.
const lease::Device& identity_of(const std::string& library, const wire::DevicePath& path);

// The same path, with what lets a worker find the device after its driver has lost another.
wire::DevicePath with_serial(const std::string& library, wire::DevicePath path);

// The places on its platform of the devices of its model, itself included.
std::vector<std::uint32_t> same_model_as(const std::string& library, const wire::DevicePath& path);

}  // namespace bulkhead::supervisor
