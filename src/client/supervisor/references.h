#pragma once

#include <string>
#include <vector>

#include "client/supervisor/discovery.h"
#include "client/supervisor/placement.h"

// The devices that --verify-on names. They need not be among those that the program sees.
namespace bulkhead::supervisor {

struct Reference {
  RootDevice device;
  bool shares_host_memory = false;
};

// Looks among `drivers`, and then loads further drivers if need be. Call it before anything else uses the
// catalog. Throws std::runtime_error, with the cause and the cure, if there is none.
void find_references(const std::vector<Driver>& drivers);

// Empty until find_references() has found some.
const std::vector<Reference>& references();

}  // namespace bulkhead::supervisor
