#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <sstream>
#include <string>
#include <utility>
#include <vector>

#include "base/drivers/dispatch.h"
#include "base/state/fields.h"
#include "base/state/launch.h"
#include "client/icd/entry.h"
#include "client/icd/submission.h"
#include "client/inspection/explanations.h"
#include "client/inspection/inspector.h"
#include "client/model/base/ref.h"
#include "client/model/objects/device.h"
#include "client/model/objects/executable.h"
#include "client/model/objects/kernel.h"
#include "client/model/objects/program.h"
#include "client/model/scheduling/command.h"
#include "client/supervisor/connection.h"
#include "protocol/wire/notices.h"
#include "protocol/wire/requests.h"

namespace bulkhead::icd {
namespace {

using model::Kernel;
using model::Program;
using Topic = wire::Query::Topic;

void* create_kernel(cl_program handle, const char* name) {
  const Locked<Program> program(handle);
  require(name != nullptr, CL_INVALID_VALUE);
  Ref<model::KernelEntry> entry = inspection::explaining(
      [&] { return program->entry(name); },
      [&](cl_int status) { return inspection::cause_in_kernel_name(status, *program, name); });
  return model::make<Kernel>(*program, std::move(entry))->publish(Kind::kKernel);
}

void create_all_kernels(cl_program handle, cl_uint room, cl_kernel* kernels, cl_uint* count) {
  const Locked<Program> program(handle);
  const Bytes list = program->info(CL_PROGRAM_KERNEL_NAMES);
  std::istringstream stream(list.substr(0, list.find('\0')));
  std::vector<std::string> names;
  for (std::string name; std::getline(stream, name, ';');) names.push_back(name);
  if (kernels != nullptr) {
    require(room >= names.size(), CL_INVALID_VALUE);
    std::vector<Ref<Kernel>> made;
    made.reserve(names.size());
    for (const std::string& name : names) made.push_back(model::make<Kernel>(*program, program->entry(name)));
    for (const Ref<Kernel>& kernel : made)
      *kernels++ = reinterpret_cast<cl_kernel>(kernel->publish(Kind::kKernel));
  }
  if (count != nullptr) *count = static_cast<cl_uint>(names.size());
}

void* clone_kernel(cl_kernel handle) { return Locked<Kernel>(handle)->clone()->publish(Kind::kKernel); }

void set_argument(cl_kernel handle, cl_uint index, std::size_t size, const void* value) {
  const Locked<Kernel> kernel(handle);
  inspection::explaining(
      [&] { kernel->set_argument(index, size, value); },
      [&](cl_int status) { return inspection::cause_in_argument(status, *kernel, index, size); });
  inspection::Inspector::of(*kernel).argument_set(*kernel, index);
}

void require_svm(const Kernel& kernel) {
  const model::Devices& devices = kernel.context().devices();
  const auto has_svm = [](const auto& device) {
    return wire::value_in<cl_bitfield>(device->answers(), CL_DEVICE_SVM_CAPABILITIES) != 0;
  };
  require(std::any_of(devices.begin(), devices.end(), has_svm), CL_INVALID_OPERATION);
}

void set_svm_argument(cl_kernel handle, cl_uint index, const void* address) {
  const Locked<Kernel> kernel(handle);
  require_svm(*kernel);
  kernel->set_svm_argument(index, address);
  inspection::Inspector::of(*kernel).argument_set(*kernel, index);
}

void set_exec_info(cl_kernel handle, cl_kernel_exec_info name, std::size_t size, const void* value) {
  const Locked<Kernel> kernel(handle);
  require_svm(*kernel);
  if (name == CL_KERNEL_EXEC_INFO_SVM_FINE_GRAIN_SYSTEM) {
    require(value != nullptr && size == sizeof(cl_bool), CL_INVALID_VALUE);
    return require(*static_cast<const cl_bool*>(value) == CL_FALSE, CL_INVALID_OPERATION);
  }
  if (name >= CL_KERNEL_EXEC_INFO_INDIRECT_HOST_ACCESS_INTEL &&
      name <= CL_KERNEL_EXEC_INFO_INDIRECT_SHARED_ACCESS_INTEL) {
    require(value != nullptr && size == sizeof(cl_bool), CL_INVALID_VALUE);
    if (*static_cast<const cl_bool*>(value) != CL_FALSE) kernel->allow_indirect_access();
    return;
  }
  const bool is_usm = name == CL_KERNEL_EXEC_INFO_USM_PTRS_INTEL;
  require((is_usm || name == CL_KERNEL_EXEC_INFO_SVM_PTRS) && size % sizeof(void*) == 0 &&
              (value != nullptr || size == 0),
          CL_INVALID_VALUE);
  const auto* addresses = static_cast<const std::uint64_t*>(value);
  const std::span pointers(addresses, size / sizeof(void*));
  if (is_usm) return kernel->set_usm_pointers({pointers.begin(), pointers.end()});
  kernel->set_svm_pointers({pointers.begin(), pointers.end()});
}

Bytes kernel_info(cl_kernel handle, cl_kernel_info name) {
  const Locked<Kernel> kernel(handle);
  switch (name) {
    case CL_KERNEL_FUNCTION_NAME:
      return kernel->entry().name() + '\0';
    case CL_KERNEL_NUM_ARGS:
      return to_bytes(static_cast<cl_uint>(kernel->entry().facts().parameters.size()));
    case CL_KERNEL_REFERENCE_COUNT:
      return to_bytes(kernel->retained());
    case CL_KERNEL_CONTEXT:
      return to_bytes(kernel->context().handle());
    case CL_KERNEL_PROGRAM:
      return to_bytes(kernel->program().handle());
    default:
      return kernel->ask({.topic = Topic::kKernel, .name = name});
  }
}

Bytes argument_info(cl_kernel handle, cl_uint index, cl_kernel_arg_info name) {
  const Locked<Kernel> kernel(handle);
  // These are checked here because the driver knows a cached program only as a binary. It may then answer
  // that it has no argument information, whatever the mistake was.
  require(index < kernel->entry().facts().parameters.size(), CL_INVALID_ARG_INDEX);
  require(name >= CL_KERNEL_ARG_ADDRESS_QUALIFIER && name <= CL_KERNEL_ARG_NAME, CL_INVALID_VALUE);
  return kernel->ask({.topic = Topic::kArgument, .name = name, .number = index});
}

std::optional<state::DeviceIndex> device_for(const Kernel& kernel, cl_device_id device) {
  if (device == nullptr) return std::nullopt;
  return kernel.context().index_of(device);
}

Bytes work_group_info(cl_kernel handle, cl_device_id device, cl_kernel_work_group_info name) {
  const Locked<Kernel> kernel(handle);
  return kernel->ask({.topic = Topic::kWorkGroup, .name = name, .device = device_for(*kernel, device)});
}

void sub_group_info(cl_kernel handle, cl_device_id device, cl_kernel_sub_group_info name,
                    std::size_t input_size, const void* input, std::size_t size, void* value,
                    std::size_t* size_ret) {
  constexpr std::size_t kLongest = 4096;
  const Locked<Kernel> kernel(handle);
  require(input_size <= kLongest, CL_INVALID_VALUE);
  const Bytes answer =
      kernel->ask({.topic = Topic::kSubGroup,
                   .name = name,
                   .device = device_for(*kernel, device),
                   .number = value != nullptr ? std::min(size, kLongest) : 0,
                   .input = input != nullptr ? Bytes(static_cast<const char*>(input), input_size) : ""});
  deliver(answer, size, value, size_ret);
}

void submit_launch(const Submission& call, cl_command_type type, cl_kernel handle,
                   const state::Launch& ranges) {
  const Ref<Kernel> kernel = call.resolve<Kernel>(handle);
  const auto submit = [&] {
    model::CommandDesc desc = model::CommandDesc::of(kernel->bind(state::Launch(ranges), call.queue()));
    desc.type = type;
    inspection::Inspector::of(*kernel).launched(*kernel);
    call.submit(std::move(desc));
  };
  inspection::explaining(submit, [&](cl_int status) {
    return inspection::cause_in_launch(status, *kernel, call.queue(), ranges);
  });
}

void launch_range(const Submission& call, cl_kernel kernel, cl_uint dimensions, const std::size_t* offset,
                  const std::size_t* global, const std::size_t* local) {
  // With too many dimensions the driver refuses the launch before it reads the sizes.
  const auto sizes = [&](const std::size_t* given, std::size_t unused) -> std::optional<state::Size3> {
    if (given == nullptr) return std::nullopt;
    state::Size3 values{unused, unused, unused};
    if (dimensions <= values.size()) std::copy_n(given, dimensions, values.begin());
    return values;
  };
  submit_launch(call, CL_COMMAND_NDRANGE_KERNEL, kernel,
                {.dimensions = dimensions,
                 .offset = sizes(offset, 0),
                 .global = sizes(global, 1),
                 .local = sizes(local, 1)});
}

void launch_task(const Submission& call, cl_kernel kernel) {
  submit_launch(call, CL_COMMAND_TASK, kernel,
                {.global = state::Size3{1, 1, 1}, .local = state::Size3{1, 1, 1}});
}

void suggest_group_size(cl_command_queue handle, cl_kernel kernel_handle, cl_uint dimensions,
                        const std::size_t* offset, const std::size_t* global, std::size_t* local) {
  const Submission call(handle, 0, nullptr, nullptr);
  const Ref<Kernel> kernel = call.resolve<Kernel>(kernel_handle);
  wire::SuggestionRanges ranges;
  require(dimensions >= 1 && dimensions <= ranges.global.size(), CL_INVALID_WORK_DIMENSION);
  require(global != nullptr, CL_INVALID_GLOBAL_WORK_SIZE);
  require(local != nullptr, CL_INVALID_VALUE);
  if (offset != nullptr) std::copy_n(offset, dimensions, ranges.offset.begin());
  std::copy_n(global, dimensions, ranges.global.begin());
  const model::BoundLaunch bound = kernel->bind({}, call.queue());  // `bound` keeps the arguments alive.
  const auto suggested = wire::from_bytes<state::Size3>(supervisor::value_of<Bytes>(
      kernel->compartment().call(wire::Query{.topic = Topic::kSuggestedGroupSize,
                                             .object = bound.launch.kernel,
                                             .name = dimensions,
                                             .device = call.queue().device(),
                                             .number = static_cast<std::uint64_t>(call.queue().id()),
                                             .input = to_bytes(ranges),
                                             .arguments = bound.launch.arguments})));
  std::copy_n(suggested.begin(), dimensions, local);
}

}  // namespace

drivers::SuggestLocalSize suggestion_entry() {
  return &Entry<"clGetKernelSuggestedLocalWorkSize", suggest_group_size, drivers::SuggestLocalSize>::call;
}

void add_kernels(cl_icd_dispatch& table) {
  BULKHEAD_ENTRY(table, clCreateKernel, create_kernel);
  BULKHEAD_ENTRY(table, clCreateKernelsInProgram, create_all_kernels);
  BULKHEAD_ENTRY(table, clCloneKernel, clone_kernel);
  BULKHEAD_ENTRY(table, clRetainKernel, retain<Kernel>);
  BULKHEAD_ENTRY(table, clReleaseKernel, release<Kernel>);
  BULKHEAD_ENTRY(table, clSetKernelArg, set_argument);
  BULKHEAD_ENTRY(table, clSetKernelArgSVMPointer, set_svm_argument);
  BULKHEAD_ENTRY(table, clSetKernelExecInfo, set_exec_info);
  BULKHEAD_ENTRY(table, clGetKernelInfo, kernel_info);
  BULKHEAD_ENTRY(table, clGetKernelArgInfo, argument_info);
  BULKHEAD_ENTRY(table, clGetKernelWorkGroupInfo, work_group_info);
  BULKHEAD_ENTRY(table, clGetKernelSubGroupInfo, sub_group_info);
  BULKHEAD_ENTRY(table, clGetKernelSubGroupInfoKHR, sub_group_info);
  BULKHEAD_ENTRY(table, clEnqueueNDRangeKernel, launch_range);
  BULKHEAD_ENTRY(table, clEnqueueTask, launch_task);
}

}  // namespace bulkhead::icd
