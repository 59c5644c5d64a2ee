#include "client/icd/entry.h"

#include <cstdint>
#include <cstring>
#include <exception>
#include <map>
#include <new>
#include <optional>
#include <string>
#include <utility>

#include "base/os/mutex.h"
#include "base/os/thread.h"
#include "base/report/frame.h"
#include "base/report/host_stack.h"
#include "base/report/kind.h"
#include "base/report/repeats.h"
#include "base/report/report.h"
#include "base/settings/settings.h"
#include "base/state/fields.h"
#include "client/inspection/explanations.h"
#include "client/model/base/handle.h"
#include "client/model/binding/pending_calls.h"
#include "client/model/objects/device.h"
#include "client/supervisor/fault.h"

namespace bulkhead::icd {
namespace {

// Counts how often each misuse of the API has been reported, so that a mistake in a loop is told a few times,
// not a million.
class MisuseCounts {
 public:
  bool is_worth_telling(const std::string& misuse) {
    constexpr int kMostRepeats = 10;
    const os::MutexLock lock(mutex_);
    if (std::exchange(fresh_starts_, report::fresh_starts()) != report::fresh_starts()) counts_.clear();
    int& count = counts_[misuse];
    return count < kMostRepeats && ++count != 0;
  }

 private:
  os::Mutex mutex_;
  std::map<std::string, int> counts_ GUARDED_BY(mutex_);
  std::uint32_t fresh_starts_ GUARDED_BY(mutex_) = 0;
};

void report_misuse(const std::string& call, const Error& error, const char* advice) {
  report::publish(
      {.kind = report::Kind::kMisuse,
       .what = error.what(),
       .outcome = "the call returned " + report::status_name(error.code()),
       .advice = advice,
       .call = call,
       .code = error.code(),
       .stack = settings::checks().any() ? report::HostStack::capture().frames() : report::Frames()});
}

cl_int report_failure(const std::string& call) {
  try {
    throw;
  } catch (const model::Inherited& inherited) {
    // A child that merely ends releases what its parent had.
    if (!call.starts_with("clRelease") && report::is_first_time("inherited")) {
      report_misuse(call, inherited,
                    "OpenCL objects do not survive a fork; make a new context in the child, or start the "
                    "child with exec");
    }
    return inherited.code();
  } catch (const model::Misuse& misuse) {
    if (os::per_process<MisuseCounts>().is_worth_telling(call + misuse.what()))
      report_misuse(call, misuse, "");
    return misuse.code();
  } catch (const Error& error) {
    inspection::explain_error(call, error);
    return error.code();
  } catch (const supervisor::WorkerFailed& failed) {
    report::publish(
        {.what = failed.what(), .outcome = call + " failed", .signal = failed.fault().signal_name()});
    return CL_OUT_OF_RESOURCES;
  } catch (const model::CompilerFault&) {
    return CL_OUT_OF_RESOURCES;
  } catch (const std::bad_alloc&) {
    return CL_OUT_OF_HOST_MEMORY;
  } catch (const std::exception& error) {
    report::say(call + " failed: " + error.what());
    return CL_OUT_OF_HOST_MEMORY;
  }
}

}  // namespace

cl_int status_of_failure(const char* call) noexcept {
  try {
    return report_failure(call);
  } catch (...) {
    return CL_OUT_OF_HOST_MEMORY;
  }
}

void deliver(const Bytes& value, std::size_t size, void* destination, std::size_t* size_ret) {
  if (destination != nullptr) {
    require(size >= value.size(), CL_INVALID_VALUE);
    value.copy(static_cast<char*>(destination), value.size());
  }
  if (size_ret != nullptr) *size_ret = value.size();
}

Bytes handles_of(const model::Devices& devices) {
  Bytes handles;
  for (const auto& device : devices) handles += to_bytes(device->handle());
  return handles;
}

std::optional<std::int64_t> property_in(const state::Properties& properties, std::int64_t name) {
  for (std::size_t i = 0; i + 1 < properties.size(); i += 2) {
    if (properties[i] == name) return properties[i + 1];
  }
  return std::nullopt;
}

}  // namespace bulkhead::icd
