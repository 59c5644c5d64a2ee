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
#include <variant>
#include <vector>

#include "base/execution/driver.h"
#include "base/execution/launch.h"
#include "base/execution/objects.h"
#include "base/os/available_memory.h"
#include "base/settings/settings.h"
#include "base/state/context.h"
#include "base/state/fields.h"
#include "base/state/launch.h"
#include "base/state/records.h"
#include "capsule/capsule.h"
#include "capsule/headers.h"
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
    const capsule::Overloaded make{
        [&](const state::BufferRecord& record) {
          call = "clCreateBuffer";
          memories_[record.id] = execution::create_buffer(context_, record, host).release();
          if (!object.contents) zero_buffer(memory(record.id), record.size);
        },
        [&](const state::SubBufferRecord& record) {
          call = "clCreateSubBuffer";
          memories_[record.id] = execution::create_sub_buffer(memory(record.parent), record).release();
        },
        [&](const state::ImageRecord& record) {
          call = "clCreateImage";
          cl_mem parent = record.parent == state::Id::kNone ? nullptr : memory(record.parent);
          memories_[record.id] = execution::create_image(context_, record, parent, host).release();
          if (!object.contents && parent == nullptr) zero_image(memory(record.id), object.shape.extent);
        },
        [&](const state::SamplerRecord& record) {
          call = "clCreateSampler";
          samplers_[record.id] = execution::create_sampler(context_, record).release();
        },
        [](const auto&) { throw std::logic_error("a capsule has no such object"); }};
    try {
      std::visit(make, *object.record);
    } catch (const execution::DriverError& error) {
      throw CallFailed(call, error.status());
    }
  }
}

// Each waits, so that the time is not counted as the launch's.
void Session::zero_buffer(cl_mem buffer, std::size_t size) const {
  const cl_uchar zero = 0;
  check(cl().clEnqueueFillBuffer(queue_, buffer, &zero, sizeof zero, 0, size, 0, nullptr, nullptr),
        "clEnqueueFillBuffer");
  check(cl().clFinish(queue_), "clFinish");
}

void Session::zero_image(cl_mem image, const state::Size3& region) const {
  const std::array<cl_uint, 4> zeros{};
  const state::Size3 origin{};
  check(
      cl().clEnqueueFillImage(queue_, image, zeros.data(), origin.data(), region.data(), 0, nullptr, nullptr),
      "clEnqueueFillImage");
  check(cl().clFinish(queue_), "clFinish");
}

cl_program Session::create_unit(const capsule::Unit& unit) const {
  const char* code = unit.code.data();
  const std::size_t size = unit.code.size();
  if (unit.form == capsule::Form::kSource) {
    return create("clCreateProgramWithSource", cl().clCreateProgramWithSource, context_, 1, &code, &size);
  }
  if (unit.form == capsule::Form::kBinary) {
    const auto* binary = reinterpret_cast<const unsigned char*>(code);
    return create("clCreateProgramWithBinary", cl().clCreateProgramWithBinary, context_, 1, &device_, &size,
                  &binary, nullptr);
  }
  cl_program program = create("clCreateProgramWithIL", cl().clCreateProgramWithIL, context_, code, size);
  for (const auto& [id, bytes] : unit.constants) {
    check(cl().clSetProgramSpecializationConstant(program, id, bytes.size(), bytes.data()),
          "clSetProgramSpecializationConstant");
  }
  return program;
}

void Session::check_build(cl_int status, const char* call, cl_program program) const {
  if (status == CL_SUCCESS) return;
  throw CallFailed(
      call, status,
      program ? query_text(cl().clGetProgramBuildInfo, program, device_, CL_PROGRAM_BUILD_LOG) : "");
}

void Session::build(const capsule::Program& program) {
  std::vector<cl_program> units;
  for (const capsule::Unit& unit : program.units) {
    program_ = units.emplace_back(create_unit(unit));
    const std::string options = capsule::options_with_headers(unit);
    if (!program.link_options) {
      check_build(cl().clBuildProgram(program_, 1, &device_, options.c_str(), nullptr, nullptr),
                  "clBuildProgram", program_);
    } else if (unit.form != capsule::Form::kBinary) {
      check_build(cl().clCompileProgram(program_, 1, &device_, options.c_str(), 0, nullptr, nullptr, nullptr,
                                        nullptr),
                  "clCompileProgram", program_);
    }
  }
  if (!program.link_options) return;
  cl_int status = CL_SUCCESS;
  program_ = cl().clLinkProgram(context_, 1, &device_, program.link_options->c_str(), units.size(),
                                units.data(), nullptr, nullptr, &status);
  check_build(status, "clLinkProgram", program_);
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

void Session::read_in_parts(const state::BufferRecord& buffer,
                            const std::function<void(std::string_view)>& take) const {
  constexpr std::size_t kPartBytes = std::size_t{8} << 20;
  std::string part;
  for (std::size_t start = 0; start < buffer.size; start += part.size()) {
    part.resize(std::min(kPartBytes, buffer.size - start));
    check(cl().clEnqueueReadBuffer(queue_, memories_.at(buffer.id), CL_TRUE, start, part.size(), part.data(),
                                   0, nullptr, nullptr),
          "clEnqueueReadBuffer");
    take(part);
  }
}

std::vector<std::uint64_t> Session::checksums(const state::Context& objects) const {
  std::vector<std::uint64_t> sums;
  for (const state::Object& object : objects.objects) {
    const auto* buffer = std::get_if<state::BufferRecord>(object.record.get());
    if (buffer == nullptr) continue;
    std::uint64_t& sum = sums.emplace_back(capsule::kChecksumOfNothing);
    read_in_parts(*buffer, [&](std::string_view part) { sum = capsule::checksum_of(part, sum); });
  }
  return sums;
}

void Session::write_outputs(const state::Context& objects, std::ostream& file) const {
  for (const state::Object& object : objects.objects) {
    if (const auto* buffer = std::get_if<state::BufferRecord>(object.record.get()))
      read_in_parts(*buffer, [&](std::string_view part) { file << part; });
    const auto* image = std::get_if<state::ImageRecord>(object.record.get());
    if (image == nullptr || image->parent != state::Id::kNone) continue;
    const state::Size3 origin{};
    std::string pixels(object.contents->size(), '\0');
    check(cl().clEnqueueReadImage(queue_, memories_.at(image->id), CL_TRUE, origin.data(),
                                  object.shape.extent.data(), 0, 0, pixels.data(), 0, nullptr, nullptr),
          "clEnqueueReadImage");
    file << pixels;
  }
  if (!file.flush())
    throw std::runtime_error("there is no room for its outputs; set TMPDIR to a larger folder");
}

std::string Session::parameter(cl_uint index, cl_kernel_arg_info what) const {
  return query_text(cl().clGetKernelArgInfo, kernel_, index, what);
}

capsule::Range Session::typical_local_size(const capsule::Range& global) const {
  std::array<std::size_t, 3> required{};
  cl().clGetKernelWorkGroupInfo(kernel_, device_, CL_KERNEL_COMPILE_WORK_GROUP_SIZE, sizeof required,
                                required.data(), nullptr);
  if (required[0] != 0)
    return {required.begin(), required.begin() + static_cast<std::ptrdiff_t>(global.size())};
  capsule::Range local;
  std::uint64_t room = 256;
  for (const std::uint64_t extent : global) {
    std::uint64_t size = room;
    while (extent % size != 0) --size;
    local.push_back(size);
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
