#include "client/supervisor/references.h"

#include <CL/cl.h>
#include <fmt/format.h>

#include <algorithm>
#include <cstdint>
#include <span>
#include <stdexcept>
#include <string>
#include <vector>

#include "base/settings/drivers.h"
#include "base/settings/settings.h"
#include "base/settings/values.h"
#include "client/supervisor/discovery.h"
#include "client/supervisor/placement.h"
#include "lease/device.h"
#include "protocol/wire/notices.h"

namespace bulkhead::supervisor {
namespace {

std::vector<Reference>& found() {
  static auto* const all = new std::vector<Reference>;
  return *all;
}

bool names_a_library(const std::string& which) {
  return settings::is_icd_file(which) || which.find(".so") != std::string::npos || which.starts_with('/');
}

bool is_named(const RootDevice& device, const std::string& which) {
  if (names_a_library(which)) return device.library == settings::library_named(which);
  const std::string driver = device.identity().platform + ' ' + lease::driver_name(device.library);
  return lease::is_selected(device.identity(), std::span(&which, 1)) ||
         settings::lower_case(driver).find(settings::lower_case(which)) != std::string::npos;
}

// Adds the names of the other devices to `others`.
void search(const std::vector<Driver>& drivers, const std::string& which, std::vector<std::string>& others) {
  for (const Driver& driver : drivers) {
    for (std::uint32_t platform = 0; platform < driver.inventory.platforms.size(); ++platform) {
      for (std::uint32_t place = 0;
           const wire::Answers& answers : driver.inventory.platforms[platform].devices) {
        const RootDevice device{driver.library, platform, place++};
        if (is_named(device, which)) {
          found().push_back(
              {device, wire::value_in<cl_bool>(answers, CL_DEVICE_HOST_UNIFIED_MEMORY) != CL_FALSE});
        } else {
          others.push_back(device.identity().name);
        }
      }
    }
  }
}

}  // namespace

void find_references(const std::vector<Driver>& drivers) {
  settings::Settings settings = settings::current();
  const std::string which = settings.verify_on;
  std::vector<std::string> others;
  search(drivers, which, others);
  if (!found().empty()) return;

  // Without --driver, these are the installed ones.
  settings.drivers.clear();
  if (names_a_library(which)) settings.drivers = {which};
  std::vector<std::string> further = settings::real_drivers(settings);
  std::erase_if(further, [&](const std::string& library) {
    return std::ranges::count(drivers, library, &Driver::library) != 0;
  });
  search(discover(further), which, others);
  if (!found().empty()) return;
  throw std::runtime_error(
      fmt::format("no device matches --verify-on {}; {}", which,
                  others.empty() ? "`bulkhead doctor` looks for the cause"
                                 : fmt::format("the devices here are {}", fmt::join(others, ", "))));
}

const std::vector<Reference>& references() { return found(); }

}  // namespace bulkhead::supervisor
