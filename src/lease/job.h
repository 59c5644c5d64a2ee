#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/settings/settings.h"
#include "lease/device.h"
#include "lease/folder.h"
#include "lease/record.h"

namespace bulkhead::lease {

// The identity that `bulkhead run --devices` passes to its descendants, so that their workers count as the
// same owner and do not wait for their own job.
struct Job {
  std::uint64_t owner = 0;     // The outermost job's, since other jobs see only that one.
  std::uint32_t capacity = 1;  // Also the outermost job's.
  std::uint64_t scope = 0;     // The innermost job, whose devices a nested --devices divides.

  // The job that this process runs in. Throws if the variable is damaged.
  static std::optional<Job> enclosing(const settings::Settings& settings);
  std::string text() const;
  bool is_nested() const { return scope != owner; }

  // The resource that stands for `device` among the jobs nested in this one.
  Resource share_of(const Device& device) const;
};

// The record of the job that has this owner. Nothing if it is on another node.
std::optional<Record> record_of_job(const Folder& folder, std::uint64_t owner);

// Returns once neither the job nor the outermost one is suspended, with what the job holds. That may differ
// from what it began with. Nothing for a nested job, which never moves, or for one on another node.
std::optional<std::vector<Resource>> await_job(const Folder& folder, const Job& job,
                                               const std::function<void()>& check_cancelled);

}  // namespace bulkhead::lease
