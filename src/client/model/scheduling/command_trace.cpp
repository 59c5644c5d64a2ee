// How a command appears in the timeline of --trace, and in --summary.

#include <algorithm>
#include <chrono>
#include <string_view>
#include <variant>
#include "base/report/totals.h"
#include "base/report/trace.h"
#include "client/model/scheduling/command.h"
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

}  // namespace

void Command::trace() const {
  if (is_refused() || (!desc_.transfer && std::holds_alternative<wire::Marker>(desc_.operation))) return;
  report::Slice slice{.category = desc_.kernel ? "kernel" : "transfer",
                      .name = desc_.kernel ? std::string_view(desc_.kernel->name()) : verb_of(type()),
                      .start = started_at_,
                      .end = report::TraceClock::now(),
                      .bytes = desc_.transfer ? desc_.transfer->bytes() : 0,
                      .status = result_};
  if (attempt_.profile) use_device_times(*attempt_.profile, slice);
  queue_->track().add(slice);
  if (!report::is_summing() || result_ != CL_COMPLETE) return;
  if (desc_.kernel) report::count_launch(desc_.kernel->name(), slice.end - slice.start);
  if (desc_.transfer && !desc_.transfer->host_range().empty())
    report::count_transfer(desc_.transfer->to_host(), slice.bytes);
}

}  // namespace bulkhead::model
