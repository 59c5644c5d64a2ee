#include "runner/session.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <ostream>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "base/execution/driver.h"
#include "base/execution/launch.h"
#include "base/execution/objects.h"
#include "base/execution/programs.h"
#include "base/os/available_memory.h"
#include "base/settings/settings.h"
#include "base/state/context.h"
#include "base/state/fields.h"
#include "base/state/launch.h"
#include "base/state/recipe.h"
#include "base/state/records.h"
#include "capsule/capsule.h"
#include "runner/calls.h"
#include "runner/loader.h"

namespace bulkhead::diagnosis::runner {
namespace {

std::string query_text(auto function, auto... arguments) {
  std::size_t size = 0;
  if (function(arguments..., 0, nullptr, &size) != CL_SUCCESS) return {};
  std::string text(size, '\0');
  function(arguments..., size, text.data(), nullptr);
  return text.substr(0, text.find('\0'));
}

}  // namespace

std::vector<cl_device_id> all_devices() {
  cl_uint count = 0;

  std::vector<cl_device_id> devices;
  for (cl_platform_id platform : platforms()) {
    if (cl().clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 0, nullptr, &count) != CL_SUCCESS || count == 0)
      continue;
    devices.resize(devices.size() + count);
    check(cl().clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, count, &devices[devices.size() - count], nullptr),
          "clGetDeviceIDs");
  }
  return devices;
}

capsule::Device identify(cl_device_id device) {
  cl_platform_id platform = nullptr;
  check(cl().clGetDeviceInfo(device, CL_DEVICE_PLATFORM, sizeof(cl_platform_id), &platform, nullptr),
        "clGetDeviceInfo");
  return {query_text(cl().clGetPlatformInfo, platform, CL_PLATFORM_NAME),
          query_text(cl().clGetDeviceInfo, device, CL_DEVICE_NAME),
          query_text(cl().clGetDeviceInfo, device, CL_DRIVER_VERSION)};
}

Session::Session(cl_device_id device)
    : device_(device),
      context_(create("clCreateContext", cl().clCreateContext, nullptr, 1, &device_, nullptr, nullptr)),
      queue_(create("clCreateCommandQueue", cl().clCreateCommandQueue, context_, device_, 0)) {}

void Session::require_room(std::uint64_t bytes) const {
  cl_bool is_host_memory = CL_FALSE;
  cl_ulong room = 0;
  cl().clGetDeviceInfo(device_, CL_DEVICE_HOST_UNIFIED_MEMORY, sizeof is_host_memory, &is_host_memory,
                       nullptr);
  check(cl().clGetDeviceInfo(device_, CL_DEVICE_GLOBAL_MEM_SIZE, sizeof room, &room, nullptr),
        "clGetDeviceInfo");
  // A CPU's driver grants more than the node has, and the kernel then kills some process for it.
  if (is_host_memory != CL_FALSE) room = os::available_memory();
  if (bytes <= room) return;
  throw std::runtime_error("its buffers and images take " + settings::size_text(bytes) +
                           ", and the device has room for " + settings::size_text(room));
}

void Session::create_objects(const state::Context& objects) {
  for (const state::Object& object : objects.objects) {
    execution::HostPointer host;
    if (object.contents) host = {CL_MEM_COPY_HOST_PTR, object.contents->data()};
    const char* call = "";
    try {
      cl_mem parent = object.parent() == state::Id::kNone ? nullptr : memory(object.parent());
      if (const auto* buffer = object.as<state::BufferRecord>()) {
        call = "clCreateBuffer";
        memories_[buffer->id] = execution::create_buffer(context_, *buffer, host).release();
      } else if (const auto* part = object.as<state::SubBufferRecord>()) {
        call = "clCreateSubBuffer";
        memories_[part->id] = execution::create_sub_buffer(parent, *part).release();
      } else if (const auto* image = object.as<state::ImageRecord>()) {
        call = "clCreateImage";
        memories_[image->id] = execution::create_image(context_, *image, parent, host).release();
      } else if (const auto* sampler = object.as<state::SamplerRecord>()) {
        call = "clCreateSampler";
        samplers_[sampler->id] = execution::create_sampler(context_, *sampler).release();
      }
    } catch (const execution::DriverError& error) {
      throw CallFailed(call, error.status());
    }
    if (object.has_own_memory() && !object.contents) zero(object);
  }
}

void Session::zero(const state::Object& memory) const {
  const std::array<cl_uint, 4> zeros{};
  const state::Size3 origin{};
  cl_mem real = memories_.at(memory.id());
  if (memory.as<state::ImageRecord>() != nullptr) {
    check(cl().clEnqueueFillImage(queue_, real, zeros.data(), origin.data(), memory.shape.extent.data(), 0,
                                  nullptr, nullptr),
          "clEnqueueFillImage");
  } else {
    check(
        cl().clEnqueueFillBuffer(queue_, real, zeros.data(), 1, 0, memory.shape.bytes(), 0, nullptr, nullptr),
        "clEnqueueFillBuffer");
  }
  check(cl().clFinish(queue_), "clFinish");  // So that the time is not counted as the launch's.
}

cl_program Session::build(state::Recipe recipe) const {
  std::vector<cl_program> inputs;
  for (const state::Recipe& unit : recipe.inputs) inputs.push_back(build(unit));
  state::BuildStep& step = recipe.steps.at(0);
  if (inputs.empty()) step.options = capsule::options_with_headers(recipe);
  // A binary is linked as it is.
  if (!recipe.binaries.empty() && step.action == state::BuildStep::Action::kCompile) recipe.steps.clear();
  execution::Built built = execution::build_program(context_, {device_}, recipe, inputs);
  cl_program program = built.program.release();
  if (built.status == CL_SUCCESS) return program;
  throw CallFailed(
      built.call, built.status,
      program ? query_text(cl().clGetProgramBuildInfo, program, device_, CL_PROGRAM_BUILD_LOG) : "");
}

void Session::create_kernel(const std::string& name, const state::Launch& launch) {
  kernel_ = create("clCreateKernel", cl().clCreateKernel, program_, name.c_str());
  for (cl_uint index = 0; index < launch.arguments.size(); ++index)
    check(execution::set_argument(kernel_, index, launch.arguments[index], *this), "clSetKernelArg");
}

void Session::launch(const state::Launch& launch) {
  cl_event done = nullptr;
  check(execution::enqueue_launch(kernel_, launch, {queue_, {}, &done}), "clEnqueueNDRangeKernel");
  check(cl().clFinish(queue_), "clFinish");
  check(cl().clWaitForEvents(1, &done), "clWaitForEvents");
}

void Session::read_in_parts(const state::Object& memory,
                            const std::function<void(std::string_view)>& take) const {
  constexpr std::size_t kPartBytes = std::size_t{8} << 20;
  cl_mem real = memories_.at(memory.id());
  const std::size_t size = memory.shape.bytes();
  std::string part;
  if (memory.as<state::ImageRecord>() != nullptr) {
    const state::Size3 origin{};
    part.resize(size);
    check(cl().clEnqueueReadImage(queue_, real, CL_TRUE, origin.data(), memory.shape.extent.data(), 0, 0,
                                  part.data(), 0, nullptr, nullptr),
          "clEnqueueReadImage");
    return take(part);
  }
  for (std::size_t start = 0; start < size; start += part.size()) {
    part.resize(std::min(kPartBytes, size - start));
    check(
        cl().clEnqueueReadBuffer(queue_, real, CL_TRUE, start, part.size(), part.data(), 0, nullptr, nullptr),
        "clEnqueueReadBuffer");
    take(part);
  }
}

std::vector<std::uint64_t> Session::checksums(const capsule::Capsule& capsule) const {
  std::vector<std::uint64_t> sums;
  for (const state::Id buffer : capsule.buffers()) {
    std::uint64_t& sum = sums.emplace_back(capsule::kChecksumOfNothing);
    read_in_parts(capsule.object(buffer),
                  [&](std::string_view part) { sum = capsule::checksum_of(part, sum); });
  }
  return sums;
}

void Session::write_outputs(const capsule::Capsule& capsule, std::ostream& file) const {
  for (const state::Id memory : capsule.memories())
    read_in_parts(capsule.object(memory), [&](std::string_view part) { file << part; });
  if (!file.flush())
    throw std::runtime_error("there is no room for its outputs; set TMPDIR to a larger folder");
}

std::string Session::parameter(cl_uint index, cl_kernel_arg_info what) const {
  return query_text(cl().clGetKernelArgInfo, kernel_, index, what);
}

state::Size3 Session::typical_local_size(const state::Launch& launch) const {
  state::Size3 local{};
  cl().clGetKernelWorkGroupInfo(kernel_, device_, CL_KERNEL_COMPILE_WORK_GROUP_SIZE, sizeof local,
                                local.data(), nullptr);
  if (local[0] != 0) return local;
  std::size_t room = 256;
  for (cl_uint axis = 0; axis < launch.dimensions; ++axis) {
    std::size_t size = room;
    while (launch.global->at(axis) % size != 0) --size;
    local.at(axis) = size;
    room /= size;
  }
  return local;
}

cl_ulong Session::local_memory() const {
  cl_ulong bytes = 0;
  cl().clGetDeviceInfo(device_, CL_DEVICE_LOCAL_MEM_SIZE, sizeof bytes, &bytes, nullptr);
  return bytes;
}

}  // namespace bulkhead::diagnosis::runner
