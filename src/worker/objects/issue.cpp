#include "worker/objects/issue.h"

#include <chrono>
#include <cstddef>
#include <thread>
#include <variant>
#include <vector>
#include "base/execution/launch.h"
#include "base/state/fields.h"
#include "base/state/launch.h"
#include "protocol/wire/operations.h"
#include "protocol/wire/requests.h"
#include "worker/driver/driver.h"
#include "worker/driver/real_context.h"
#include "worker/objects/objects.h"
#include "worker/objects/real_kernel.h"

namespace bulkhead::worker {
namespace {

constexpr state::Size3 kNoOrigin{};

// Visits a wire::Operation, and makes the clEnqueue* call that it stands for.
class Issuer {
 public:
  Issuer(const Slot& slot, Objects& objects) : slot_(slot), objects_(objects), cl_(api(slot.queue)) {}

  cl_int operator()(const wire::Marker& /*marker*/) const { return enqueue(cl_.clEnqueueMarkerWithWaitList); }

  cl_int operator()(const state::Launch& launch) const {
    RealKernel& kernel = objects_.kernel(launch.kernel);
    const auto attempt = [&] {
      return execution::enqueue_launch(kernel.for_launch(launch, objects_), launch, slot_);
    };
    if (const cl_int status = attempt(); status != CL_INVALID_KERNEL_ARGS) return status;
    // The real kernel has served others, and the driver may hold their released arguments against it.
    kernel.renew();
    return attempt();
  }

  cl_int operator()(const wire::Copy& copy) const {
    const wire::Place& from = copy.from;
    const wire::Place& to = copy.to;
    const std::size_t* extent = copy.extent.data();
    switch (copy.type) {
      case CL_COMMAND_READ_BUFFER:
        return enqueue(cl_.clEnqueueReadBuffer, memory(from), CL_FALSE, from.origin[0], *extent, address(to));
      case CL_COMMAND_WRITE_BUFFER:
        return enqueue(cl_.clEnqueueWriteBuffer, memory(to), CL_FALSE, to.origin[0], *extent, address(from));
      case CL_COMMAND_COPY_BUFFER:
        return enqueue(cl_.clEnqueueCopyBuffer, memory(from), memory(to), from.origin[0], to.origin[0],
                       *extent);
      case CL_COMMAND_READ_BUFFER_RECT:
        return enqueue(cl_.clEnqueueReadBufferRect, memory(from), CL_FALSE, from.origin.data(),
                       kNoOrigin.data(), extent, from.row_pitch, from.slice_pitch, to.row_pitch,
                       to.slice_pitch, address(to));
      case CL_COMMAND_WRITE_BUFFER_RECT:
        return enqueue(cl_.clEnqueueWriteBufferRect, memory(to), CL_FALSE, to.origin.data(), kNoOrigin.data(),
                       extent, to.row_pitch, to.slice_pitch, from.row_pitch, from.slice_pitch, address(from));
      case CL_COMMAND_COPY_BUFFER_RECT:
        return enqueue(cl_.clEnqueueCopyBufferRect, memory(from), memory(to), from.origin.data(),
                       to.origin.data(), extent, from.row_pitch, from.slice_pitch, to.row_pitch,
                       to.slice_pitch);
      case CL_COMMAND_READ_IMAGE:
        return enqueue(cl_.clEnqueueReadImage, memory(from), CL_FALSE, from.origin.data(), extent,
                       to.row_pitch, to.slice_pitch, address(to));
      case CL_COMMAND_WRITE_IMAGE:
        return enqueue(cl_.clEnqueueWriteImage, memory(to), CL_FALSE, to.origin.data(), extent,
                       from.row_pitch, from.slice_pitch, address(from));
      case CL_COMMAND_COPY_IMAGE:
        return enqueue(cl_.clEnqueueCopyImage, memory(from), memory(to), from.origin.data(), to.origin.data(),
                       extent);
      case CL_COMMAND_COPY_IMAGE_TO_BUFFER:
        return enqueue(cl_.clEnqueueCopyImageToBuffer, memory(from), memory(to), from.origin.data(), extent,
                       to.origin[0]);
      case CL_COMMAND_COPY_BUFFER_TO_IMAGE:
        return enqueue(cl_.clEnqueueCopyBufferToImage, memory(from), memory(to), from.origin[0],
                       to.origin.data(), extent);
      default:
        return enqueue(cl_.clEnqueueSVMMemcpy, CL_FALSE, address(to), address(from), *extent);
    }
  }

  cl_int operator()(const wire::Fill& fill) const {
    const state::Bytes& pattern = fill.pattern;
    switch (fill.type) {
      case CL_COMMAND_FILL_BUFFER:
        return enqueue(cl_.clEnqueueFillBuffer, memory(fill.to), pattern.data(), pattern.size(),
                       fill.to.origin[0], fill.extent[0]);
      case CL_COMMAND_FILL_IMAGE:
        return enqueue(cl_.clEnqueueFillImage, memory(fill.to), pattern.data(), fill.to.origin.data(),
                       fill.extent.data());
      default:
        return enqueue(cl_.clEnqueueSVMMemFill, address(fill.to), pattern.data(), pattern.size(),
                       fill.extent[0]);
    }
  }

  cl_int operator()(const wire::Map& map) const {
    const RealMemory& buffer = objects_.real_memory(map.buffer);
    cl_int status = CL_SUCCESS;
    const void* mapped =
        cl_.clEnqueueMapBuffer(slot_.queue, buffer.handle.get(), CL_FALSE, map.flags, map.offset, map.size,
                               wait_count(), data_or_null(slot_.waits), slot_.event, &status);
    // The specification promises this address, and the client has already given it to the program.
    return status == CL_SUCCESS && mapped != buffer.storage + map.offset ? CL_MAP_FAILURE : status;
  }

  cl_int operator()(const wire::Unmap& unmap) const {
    const RealMemory& buffer = objects_.real_memory(unmap.buffer);
    return enqueue(cl_.clEnqueueUnmapMemObject, buffer.handle.get(), buffer.storage + unmap.offset);
  }

  cl_int operator()(const wire::Migrate& migrate) const {
    if (migrate.objects.empty()) {
      std::vector<const void*> pointers;
      pointers.reserve(migrate.svm_pointers.size());
      for (const auto pointer : migrate.svm_pointers) pointers.push_back(reinterpret_cast<void*>(pointer));
      return enqueue(cl_.clEnqueueSVMMigrateMem, static_cast<cl_uint>(pointers.size()), pointers.data(),
                     data_or_null(migrate.svm_sizes), migrate.flags);
    }
    std::vector<cl_mem> memories;
    memories.reserve(migrate.objects.size());
    for (const state::Id id : migrate.objects) memories.push_back(objects_.memory(id));
    return enqueue(cl_.clEnqueueMigrateMemObjects, static_cast<cl_uint>(memories.size()), memories.data(),
                   migrate.flags);
  }

  cl_int operator()(const wire::TakeChecksums& request) const {
    return objects_.checksums().enqueue(request, slot_, objects_);
  }

 private:
  template <typename Function, typename... Arguments>
  cl_int enqueue(Function function, Arguments... arguments) const {
    return required(function)(slot_.queue, arguments..., wait_count(), data_or_null(slot_.waits),
                              slot_.event);
  }

  cl_uint wait_count() const { return static_cast<cl_uint>(slot_.waits.size()); }
  cl_mem memory(const wire::Place& place) const { return objects_.memory(place.object); }
  char* address(const wire::Place& place) const { return objects_.address(place); }

  const Slot& slot_;
  Objects& objects_;
  const cl_icd_dispatch& cl_;
};

// Drivers drop a failed command, and say so through pfn_notify, on a thread of their own.
void await_failure(cl_event event) {
  constexpr int kMostLooks = 200;
  for (int look = 0; look < kMostLooks; ++look) {
    if (status_of(event) <= CL_COMPLETE) return;
    std::this_thread::sleep_for(std::chrono::microseconds(100));
  }
}

}  // namespace

cl_int issue(const wire::Operation& operation, const Slot& slot, Objects& objects) try {
  return std::visit(Issuer(slot, objects), operation);
} catch (const DriverError& error) {
  return error.status();
}

cl_int dry_run(const wire::TryOperation& request, RealContext& context, Objects& objects) {
  const cl_icd_dispatch& cl = context.cl();
  const auto queue = create(cl.clCreateCommandQueue, context.handle(), context.device(request.device), 0);
  const auto gate = create(cl.clCreateUserEvent, context.handle());
  cl_event event = nullptr;
  const cl_int status = issue(request.operation, {queue.get(), {gate.get()}, &event}, objects);
  const Real<cl_event> owned(status == CL_SUCCESS ? event : nullptr);
  context.mute(true);
  cl.clSetUserEventStatus(gate.get(), CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST);
  cl.clFlush(queue.get());
  if (owned) await_failure(event);
  context.mute(false);
  return status;
}

}  // namespace bulkhead::worker
