#include "worker/run/queries.h"

#include <algorithm>
#include <cstddef>
#include <vector>
#include "base/drivers/dispatch.h"
#include "base/drivers/profile.h"
#include "base/drivers/traits.h"
#include "base/state/fields.h"
#include "protocol/wire/fields.h"
#include "protocol/wire/notices.h"
#include "protocol/wire/requests.h"
#include "worker/build/builder.h"
#include "worker/build/real_program.h"
#include "worker/driver/driver.h"
#include "worker/driver/real_context.h"
#include "worker/objects/objects.h"

namespace bulkhead::worker {
namespace {

wire::Answer image_formats(const wire::Query& query, const RealContext& context) {
  const auto list = context.cl().clGetSupportedImageFormats;
  cl_uint count = 0;
  check(list(context.handle(), query.number, query.name, 0, nullptr, &count));
  std::vector<cl_image_format> formats(count);
  if (count != 0) check(list(context.handle(), query.number, query.name, count, formats.data(), nullptr));
  return {CL_SUCCESS, state::Bytes(reinterpret_cast<const char*>(formats.data()), count * sizeof formats[0])};
}

wire::Answer program_info(const RealProgram& program, cl_uint name, const RealContext& context) {
  if (name == CL_PROGRAM_KERNEL_NAMES) return program.kernel_names(context);
  wire::Answer result = ask(context.cl().clGetProgramInfo, program.handle(), name);
  if (name != CL_PROGRAM_DEVICES) return result;
  const std::vector<cl_device_id>& all = context.devices();
  state::Bytes positions;
  for (std::size_t at = 0; at < result.value.size(); at += sizeof(cl_device_id)) {
    const auto found =
        std::find(all.begin(), all.end(), wire::from_bytes<cl_device_id>(result.value.substr(at)));
    static_assert(drivers::is_assumed_everywhere(drivers::kNamesParentOfSubDevice));
    const auto position = found != all.end() ? found - all.begin() : at / sizeof(cl_device_id);
    positions += wire::to_bytes(static_cast<state::DeviceIndex>(position));
  }
  return {result.status, positions};
}

// The size of the answer wanted is part of these questions, so they cannot be asked in two steps.
wire::Answer sub_group_info(const wire::Query& query, cl_kernel kernel, cl_device_id device) {
  const cl_icd_dispatch& cl = api(kernel);
  const auto get_info = cl.clGetKernelSubGroupInfo != nullptr ? cl.clGetKernelSubGroupInfo
                                                              : required(cl.clGetKernelSubGroupInfoKHR);
  state::Bytes value(query.number, '\0');
  std::size_t size = 0;
  check(get_info(kernel, device, query.name, query.input.size(),
                 query.input.empty() ? nullptr : query.input.data(), value.size(),
                 value.empty() ? nullptr : value.data(), &size));
  value.resize(size);
  return {CL_SUCCESS, value};
}

drivers::SuggestLocalSize suggestion_function_for(cl_device_id device) {
  const cl_icd_dispatch& cl = api(device);
  auto* const platform =
      wire::from_bytes<cl_platform_id>(ask(cl.clGetDeviceInfo, device, CL_DEVICE_PLATFORM).value);
  // An older driver's table ends before that slot.
  const bool is_core = ask(cl.clGetPlatformInfo, platform, CL_PLATFORM_VERSION).value >= "OpenCL 3.1";
  void* const function = is_core ? reinterpret_cast<void* const*>(&cl)[drivers::kSuggestLocalSizeSlot]
                                 : extension_function(platform, "clGetKernelSuggestedLocalWorkSizeKHR");
  return required(reinterpret_cast<drivers::SuggestLocalSize>(function));
}

wire::Answer suggested_group_size(const wire::Query& query, cl_command_queue queue, cl_kernel kernel,
                                  cl_device_id device) {
  const auto ranges = wire::from_bytes<wire::SuggestionRanges>(query.input);
  state::Size3 local{};
  check(suggestion_function_for(device)(queue, kernel, query.name, ranges.offset.data(), ranges.global.data(),
                                        local.data()));
  return {CL_SUCCESS, wire::to_bytes(local)};
}

}  // namespace

wire::Answer answer(const wire::Query& query, const RealContext& context, Objects& objects,
                    Builder& builder) {
  using Topic = wire::Query::Topic;
  const cl_icd_dispatch& cl = context.cl();
  cl_device_id device = query.device ? context.device(*query.device) : nullptr;
  const auto kernel = [&] { return objects.kernel(query.object).with(query.arguments, objects); };
  switch (query.topic) {
    case Topic::kImageFormats:
      return image_formats(query, context);
    case Topic::kQueue:
      return ask(cl.clGetCommandQueueInfo, objects.queue(query.object).handle.get(), query.name);
    case Topic::kMemory:
      return ask(cl.clGetMemObjectInfo, objects.memory(query.object), query.name);
    case Topic::kImage:
      return ask(cl.clGetImageInfo, objects.memory(query.object), query.name);
    case Topic::kProgram:
      return program_info(*builder.program(query.object), query.name, context);
    case Topic::kBinary:
      return {CL_SUCCESS, builder.binary(query.object, query.number)};
    case Topic::kBuild:
      return builder.program(query.object)->build_info(context, query.device.value_or(0), query.name);
    case Topic::kKernel:
      return objects.kernel(query.object).info(query.name);
    case Topic::kArgument:
      return objects.kernel(query.object).argument_info(static_cast<cl_uint>(query.number), query.name);
    case Topic::kWorkGroup:
      return ask(cl.clGetKernelWorkGroupInfo, kernel(), device, query.name);
    case Topic::kSubGroup:
      return sub_group_info(query, kernel(), device);
    case Topic::kSuggestedGroupSize:
      return suggested_group_size(query, objects.queue(state::Id{query.number}).handle.get(), kernel(),
                                  device);
  }
  return {CL_INVALID_VALUE};
}

}  // namespace bulkhead::worker
