#include "lease/job.h"

#include <fmt/format.h>

#include <charconv>
#include <chrono>
#include <cstdint>
#include <functional>
#include <optional>
#include <stdexcept>
#include <system_error>
#include <thread>
#include <vector>

#include "base/os/text.h"
#include "base/settings/settings.h"
#include "lease/device.h"
#include "lease/folder.h"
#include "lease/holder.h"
#include "lease/record.h"
#include "lease/table.h"

namespace bulkhead::lease {

std::optional<Job> Job::enclosing(const settings::Settings& settings) {
  if (settings.job.empty()) return std::nullopt;
  const std::vector<std::string> fields = os::split(settings.job, '-');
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

std::optional<Record> record_of_job(const Folder& folder, std::uint64_t owner) {
  for (const auto& [slot, record] : Table(folder).entries()) {
    if (record.purpose == Purpose::kJob && record.owner == owner) return record;
  }
  return std::nullopt;
}

std::optional<std::vector<Resource>> await_job(const Folder& folder, const Job& job,
                                               const std::function<void()>& check_cancelled) {
  // Nobody can resume a job whose wrapper has been killed.
  const auto is_awaited = [](const std::optional<Record>& record) {
    return record && record->is_suspended != 0 && !is_known_to_have_ended(*record);
  };
  for (;; std::this_thread::sleep_for(std::chrono::milliseconds(50))) {
    const std::optional<Record> outermost = record_of_job(folder, job.owner);
    if (is_awaited(outermost) || (job.is_nested() && is_awaited(record_of_job(folder, job.scope)))) {
      check_cancelled();
      continue;
    }
    if (!outermost || outermost->holding == 0 || job.is_nested()) return std::nullopt;
    return std::vector<Resource>(outermost->resources().begin(), outermost->resources().end());
  }
}

}  // namespace bulkhead::lease
