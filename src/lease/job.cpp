#include "lease/job.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <optional>
#include <stdexcept>
#include <system_error>
#include <vector>

#include "lease/device.h"
#include "lease/record.h"
#include "settings/settings.h"
#include "settings/values.h"

namespace bulkhead::lease {

std::optional<Job> Job::enclosing(const settings::Settings& settings) {
  if (settings.job.empty()) return std::nullopt;
  const std::vector<std::string> fields = settings::split(settings.job, '-');
  const auto read = [](const std::string& field, auto& number) {
    return std::from_chars(field.data(), field.data() + field.size(), number, 16).ec == std::errc();
  };
  Job job;
  if (fields.size() == 3 && read(fields[0], job.owner) && read(fields[1], job.capacity) &&
      read(fields[2], job.scope))
    return job;
  throw std::runtime_error(
      "BULKHEAD_JOB is not what `bulkhead run --devices` set; pass it on unchanged, or unset it");
}

std::string Job::text() const { return fmt::format("{:x}-{:x}-{:x}", owner, capacity, scope); }

Resource Job::share_of(const Device& device) const {
  return resource_named(fmt::format("{:x} {}", scope, device.id));
}

bool is_visible(const Device& device, const settings::Settings& settings) {
  return is_selected(device, settings.select) &&
         (settings.job.empty() || std::ranges::count(settings.job_devices, device.id) != 0 ||
          std::ranges::count(settings.job_devices, device.former_id) != 0);
}

}  // namespace bulkhead::lease
