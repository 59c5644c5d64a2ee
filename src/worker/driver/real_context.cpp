#include "worker/driver/real_context.h"
#include <utility>
#include <vector>
#include "base/drivers/failures.h"
#include "base/state/fields.h"
#include "protocol/wire/notices.h"
#include "protocol/wire/requests.h"
#include "worker/driver/driver.h"
#include "worker/driver/driver_context.h"
#include "worker/driver/notice_sender.h"
#include "worker/driver/vendor.h"

namespace bulkhead::worker {

RealContext::RealContext(Vendor& vendor, const wire::OpenContext& request, NoticeSender& notices)
    : notices_(notices),
      checks_(request.checks),
      has_guard_zones_(request.guard_zones),
      profiles_all_queues_(request.profiles_all_queues) {
  DriverContext::Description description = vendor.resolve(request);
  cl_platform_id platform = description.platform;
  const state::Bytes platform_name = ask(api(platform).clGetPlatformInfo, platform, CL_PLATFORM_NAME).value;
  for (cl_device_id each : description.devices) {
    const auto info = [&](cl_device_info name) { return ask(api(each).clGetDeviceInfo, each, name).value; };
    profile_.add(
        {platform_name, info(CL_DEVICE_NAME), wire::from_bytes<cl_device_type>(info(CL_DEVICE_TYPE))});
  }
  compiler_identity_ = vendor.compiler_identity(profile_);
  context_ = vendor.contexts().open(std::move(description));
  context_->listen([this](const char* message) {
    if (!muted_) notices_.send(wire::DriverSaid{message});
  });
  // Made and used now, so that a later shortage of memory cannot pass for a broken context.
  service_queue_ = create(cl().clCreateCommandQueue, handle(), device(0), 0);
  probe_buffer_ = create(cl().clCreateBuffer, handle(), CL_MEM_READ_WRITE, sizeof(cl_int), nullptr);
  check(probe());
}

std::vector<cl_device_id> RealContext::devices(const std::vector<state::DeviceIndex>& indexes) const {
  std::vector<cl_device_id> chosen;
  chosen.reserve(indexes.size());
  for (const state::DeviceIndex index : indexes) chosen.push_back(device(index));
  return chosen;
}

cl_int RealContext::probe() {
  cl_int word = 0;
  const cl_int written = cl().clEnqueueWriteBuffer(service_queue(), probe_buffer_.get(), CL_TRUE, 0,
                                                   sizeof word, &word, 0, nullptr, nullptr);
  if (written != CL_SUCCESS) return written;
  return cl().clEnqueueReadBuffer(service_queue(), probe_buffer_.get(), CL_TRUE, 0, sizeof word, &word, 0,
                                  nullptr, nullptr);
}

bool RealContext::survives(cl_int error, cl_command_queue failed_queue) {
  if (probe() == CL_SUCCESS) return true;
  const cl_int usual = failed_queue != nullptr ? cl().clFinish(failed_queue) : CL_SUCCESS;
  report_broken(usual != CL_SUCCESS ? usual : error, wire::Poisoned::Symptom::kContextFails);
  return false;
}

void RealContext::examine_failed_command(cl_int error, cl_command_queue queue) {
  if (!survives(error, queue)) return;
  // Drained first, since any driver may fail a command that it got while the failed one was pending.
  cl().clFinish(queue);
  cl_event marker = nullptr;
  const bool accepted = cl().clEnqueueMarkerWithWaitList(queue, 0, nullptr, &marker) == CL_SUCCESS;
  const Real<cl_event> owned(accepted ? marker : nullptr);
  if (!accepted || cl().clWaitForEvents(1, &marker) != CL_SUCCESS || status_of(marker) < CL_COMPLETE)
    report_broken(error, wire::Poisoned::Symptom::kQueueFails);
}

void RealContext::report_broken(cl_int error, wire::Poisoned::Symptom symptom) {
  notices_.send(wire::Poisoned{error, symptom, drivers::explain_errors(profile_)});
}

bool may_mean_broken_context(cl_int status) {
  constexpr cl_int kFirstUnregisteredCode = -2000;
  return (status <= CL_DEVICE_NOT_AVAILABLE && status >= CL_OUT_OF_HOST_MEMORY &&
          status != CL_COMPILER_NOT_AVAILABLE) ||
         status == CL_INVALID_COMMAND_QUEUE || status == CL_INVALID_CONTEXT ||
         status == CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST || status <= kFirstUnregisteredCode;
}

}  // namespace bulkhead::worker
