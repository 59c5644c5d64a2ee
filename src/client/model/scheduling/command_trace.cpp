// How a command appears in the timeline of --trace, and in --summary.

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <unordered_set>
#include <variant>
#include "base/os/mutex.h"
#include "base/os/thread.h"
#include "base/report/host_stack.h"
#include "base/report/totals.h"
#include "base/report/trace.h"
#include "base/state/launch.h"
#include "client/model/objects/compartment.h"
#include "client/model/objects/context.h"
#include "client/model/replay/step.h"
#include "client/model/scheduling/command.h"
#include "client/model/scheduling/transfer.h"
#include "protocol/wire/hash.h"
#include "protocol/wire/notices.h"
#include "protocol/wire/operations.h"

namespace bulkhead::model {
namespace {

const char* verb_of(cl_command_type type) {
  switch (type) {
    case CL_COMMAND_READ_BUFFER:
    case CL_COMMAND_READ_BUFFER_RECT:
    case CL_COMMAND_READ_IMAGE:
      return "read";
    case CL_COMMAND_WRITE_BUFFER:
    case CL_COMMAND_WRITE_BUFFER_RECT:
    case CL_COMMAND_WRITE_IMAGE:
      return "write";
    case CL_COMMAND_MAP_BUFFER:
    case CL_COMMAND_MAP_IMAGE:
    case CL_COMMAND_SVM_MAP:
      return "map";
    case CL_COMMAND_UNMAP_MEM_OBJECT:
    case CL_COMMAND_SVM_UNMAP:
      return "unmap";
    case CL_COMMAND_FILL_BUFFER:
    case CL_COMMAND_FILL_IMAGE:
    case CL_COMMAND_SVM_MEMFILL:
      return "fill";
    case CL_COMMAND_MIGRATE_MEM_OBJECTS:
    case CL_COMMAND_SVM_MIGRATE_MEM:
      return "migrate";
    default:
      return "copy";
  }
}

// The device's clock has no fixed relation to the host's, but both saw the command being queued.
void use_device_times(const wire::Profile& profile, report::Slice& slice) {
  const report::TraceClock::time_point issued{std::chrono::nanoseconds(profile.issued_at)};
  const auto on_host = [&](cl_profiling_info name) {
    const cl_ulong since_queued =
        profile.times.at(name - CL_PROFILING_COMMAND_QUEUED) - profile.times.front();
    const auto latest = static_cast<cl_ulong>(std::chrono::nanoseconds(slice.end - issued).count());
    return issued + std::chrono::nanoseconds(std::min(since_queued, latest));
  };
  if (profile.statuses.front() != CL_SUCCESS || issued < slice.start || issued > slice.end) return;
  slice.start = on_host(CL_PROFILING_COMMAND_START);
  slice.end = on_host(CL_PROFILING_COMMAND_END);
}

// The hashes of what this process has uploaded.
class Uploads {
 public:
  bool is_repeat(const Compartment& context, std::string_view bytes) {
    constexpr std::size_t kSmallestBytes = 4096;
    constexpr std::size_t kLargestHashedAtOnce = std::size_t{16} << 20;
    if (bytes.size() < kSmallestBytes) return false;
    const auto seed = static_cast<std::uint64_t>(context.context().id());
    // Hashing gigabytes would show as idle time. So the first such upload only leaves the hash of its middle,
    // and one repeat goes uncounted.
    if (bytes.size() > kLargestHashedAtOnce &&
        is_new(wire::hash(bytes.substr(bytes.size() / 2, kSmallestBytes), ~seed)))
      return false;
    return !is_new(wire::hash(bytes, seed));
  }

 private:
  bool is_new(std::uint64_t hash) {
    constexpr std::size_t kMostKnown = 65536;
    const os::MutexLock lock(mutex_);
    if (known_.size() == kMostKnown) known_.clear();
    return known_.insert(hash).second;
  }

  os::Mutex mutex_;
  std::unordered_set<std::uint64_t> known_ GUARDED_BY(mutex_);
};

void count_transfer(const Command& command, const report::Interval& ran) {
  using report::Totals;
  const Transfer* const transfer = command.transfer();
  const report::HostStack& stack = command.desc().stack;
  if (transfer == nullptr) return report::count_transfer(&Totals::on_device, 0, ran, stack);
  if (transfer->host_range().empty()) return;
  report::count_transfer(transfer->to_host() ? &Totals::to_host : &Totals::to_device, transfer->bytes(), ran,
                         stack);
  if (transfer->to_host() || transfer->description().purpose != Transfer::Description::Purpose::kCopy) return;
  // The program may have changed its own memory by now, but the journal has a copy.
  const std::optional<Step> step = command.as_step();
  if (step && os::per_process<Uploads>().is_repeat(command.compartment(),
                                                   std::get<RecordedTransfer>(*step).data->bytes()))
    report::count_transfer(&Totals::repeated_uploads, transfer->bytes(), ran, stack);
}

}  // namespace

report::LaunchKind CommandDesc::launch_kind() const {
  const auto& launch = std::get<state::Launch>(operation);
  return {kernel->name(), kernel->executable().source_hash(), launch.range(launch.global),
          launch.range(launch.local)};
}

void Command::trace() const {
  if (is_refused() || (!desc_.transfer && std::holds_alternative<wire::Marker>(desc_.operation))) return;
  report::Slice slice{.category = desc_.kernel ? "kernel" : "transfer",
                      .name = desc_.kernel ? std::string_view(desc_.kernel->name()) : verb_of(type()),
                      .start = started_at_,
                      .end = report::TraceClock::now(),
                      .bytes = desc_.transfer ? desc_.transfer->bytes() : 0,
                      .status = result_,
                      .stack = desc_.stack};
  if (attempt_.profile) use_device_times(*attempt_.profile, slice);
  const report::LaunchKind kind = desc_.kernel ? desc_.launch_kind() : report::LaunchKind();
  if (const auto* launch = std::get_if<state::Launch>(&desc_.operation)) {
    slice.launch = &kind;
    slice.offset = launch->range(launch->offset);
  }
  queue_->track().add(slice);
  if (!report::is_summing() || result_ != CL_COMPLETE) return;
  desc_.kernel ? report::count_launch(kind, {slice.start, slice.end}, desc_.stack)
               : count_transfer(*this, {slice.start, slice.end});
}

}  // namespace bulkhead::model
