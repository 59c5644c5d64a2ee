#include "client/model/replay/device_probe.h"

#include <algorithm>
#include <array>

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "base/report/trace.h"
#include "base/settings/settings.h"
#include "base/state/fields.h"
#include "base/state/launch.h"
#include "base/state/records.h"
#include "client/model/base/handle.h"
#include "client/model/base/transfer_box.h"
#include "client/model/replay/replayer.h"
#include "client/model/replay/step.h"
#include "client/supervisor/admission.h"
#include "client/supervisor/connection.h"
#include "client/supervisor/connection_source.h"
#include "client/supervisor/fault.h"
#include "client/supervisor/placement.h"
#include "client/supervisor/pool.h"
#include "client/supervisor/staging.h"
#include "lease/failed_devices.h"
#include "lease/folder.h"
#include "protocol/wire/notices.h"
#include "protocol/wire/requests.h"

namespace bulkhead::model {
namespace {

using Verdict = DeviceHealth::Verdict;

constexpr std::array kSayNothingOfHealth{CL_OUT_OF_HOST_MEMORY,         CL_MEM_OBJECT_ALLOCATION_FAILURE,
                                         CL_COMPILER_NOT_AVAILABLE,     CL_BUILD_PROGRAM_FAILURE,
                                         CL_INVALID_PROGRAM_EXECUTABLE, CL_INVALID_OPERATION};

bool computes_rightly(supervisor::Connection& connection) {
  constexpr cl_uint kFactor = 40503;
  const state::Id queue = supervisor::new_id();
  const state::Id buffer = supervisor::new_id();
  const state::Id program = supervisor::new_id();
  const state::Id kernel = supervisor::new_id();
  Replayer replayer(connection, settings::current().probe_timeout);
  const auto make = [&](const state::Record& record) {
    supervisor::require_success(
        connection.call(wire::request_for(record), settings::current().probe_timeout));
  };
  make(state::QueueRecord{queue});
  make(state::BufferRecord{buffer, CL_MEM_READ_WRITE, sizeof(cl_uint)});
  make(state::ProgramRecord{{.id = program,
                             .text = "kernel void probe(global uint* out, uint n) { *out = n * n; }",
                             .steps = {{}}}});
  make(state::KernelRecord{kernel, program, "probe"});
  using Form = state::Argument::Form;
  replayer.play(
      Executed{queue, state::Launch{.kernel = kernel,
                                    .arguments = {{.form = Form::kMemory, .object = buffer},
                                                  {.form = Form::kBytes, .bytes = wire::to_bytes(kFactor)}},
                                    .global = state::Size3{1, 1, 1}}});
  replayer.wait();
  state::Bytes result;
  replayer.read(
      TransferBox::of_buffer(true, buffer, 0, sizeof(cl_uint)),
      [&](std::string_view bytes) { result += bytes; }, queue);
  return result == wire::to_bytes(kFactor * kFactor);
}

DeviceHealth examine(const supervisor::RootDevice& device) try {
  supervisor::Pool& pool = supervisor::Pool::instance();
  pool.dismiss_idle(device.library);  // Their drivers were loaded before the device failed.
  const supervisor::WorkerKey key{device.library, {{device.path()}}};
  std::shared_ptr<supervisor::Connection> connection = pool.acquire(key, supervisor::Need::kProbe);
  const bool works = computes_rightly(*connection);
  pool.recycle(std::move(connection), key);
  pool.dismiss_idle(device.library);  // This waits until the probe's lease has ended.
  if (works) return {Verdict::kWorks};
  return {Verdict::kFailed, "a probe's result was wrong"};
} catch (const supervisor::NotAdmitted&) {
  return {};
} catch (const supervisor::WorkerFailed& failed) {
  if (failed.fault().is_external() || failed.fault().cause == supervisor::cause::kNotStarted) return {};
  return {Verdict::kFailed, std::string("in a probe, ") + failed.what()};
} catch (const Error& error) {
  if (std::ranges::count(kSayNothingOfHealth, error.code()) != 0) return {};
  if (error.code() == CL_DEVICE_NOT_AVAILABLE) return {Verdict::kFailed, "the driver no longer offers it"};
  return {Verdict::kFailed, "a probe got error " + std::to_string(error.code())};
}

}  // namespace

DeviceHealth probe_device(const supervisor::RootDevice& device) {
  const report::Span span("bulkhead", "probe a device");
  DeviceHealth health = examine(device);
  if (const std::optional<lease::Folder> folder = supervisor::lease_folder()) {
    if (health.verdict == Verdict::kWorks) lease::unmark_failed(*folder, device.identity());
    if (health.verdict == Verdict::kFailed)
      lease::mark_failed(*folder, {device.identity(), device.library, health.because});
    const std::optional<std::string> standing = lease::failure_of(*folder, device.identity());
    if (health.verdict == Verdict::kWorks && standing) return {Verdict::kFailed, *standing};
  }
  return health;
}

}  // namespace bulkhead::model
