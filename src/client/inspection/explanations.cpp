#include "client/inspection/explanations.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cstddef>
#include <functional>
#include <optional>
#include <sstream>
#include <string>
#include <vector>

#include "base/report/frame.h"
#include "base/report/host_stack.h"
#include "base/report/repeats.h"
#include "base/report/report.h"
#include "base/settings/settings.h"
#include "base/state/fields.h"
#include "base/state/launch.h"
#include "client/inspection/inspector.h"
#include "client/inspection/kernel_parameters.h"
#include "client/inspection/leaks.h"
#include "client/inspection/type_evidence.h"
#include "client/model/base/handle.h"
#include "client/model/objects/compartment.h"
#include "client/model/objects/context.h"
#include "client/model/objects/kernel.h"
#include "client/model/objects/program.h"
#include "client/model/objects/queue.h"
#include "protocol/wire/hash.h"
#include "protocol/wire/notices.h"
#include "protocol/wire/requests.h"

namespace bulkhead::inspection {
namespace {

constexpr std::size_t kMostLogLines = 60;
constexpr std::size_t kMostLiveGroups = 8;

// "argument 2 (uint n)", with no name if the source is not known.
std::string argument_text(const model::Kernel& kernel, cl_uint index) {
  const Parameters parameters = Inspector::of(kernel).parameters().of(kernel.entry());
  if (index >= parameters->size()) return fmt::format("argument {}", index);
  return fmt::format("argument {} ('{}', of type {})", index, parameters->at(index).name,
                     parameters->at(index).type);
}

template <typename T>
T group_fact(const model::Kernel& kernel, const model::Queue& queue, cl_kernel_work_group_info name) {
  return wire::from_bytes<T>(
      kernel.ask({.topic = wire::Query::Topic::kWorkGroup, .name = name, .device = queue.device()}));
}

std::string cause_in_ranges(const model::Kernel& kernel, const model::Queue& queue,
                            const state::Launch& ranges) {
  const auto shown = [&](const state::Size3& sizes) {
    return fmt::to_string(fmt::join(sizes.begin(), sizes.begin() + std::min(ranges.dimensions, 3U), " x "));
  };
  const auto required = group_fact<state::Size3>(kernel, queue, CL_KERNEL_COMPILE_WORK_GROUP_SIZE);
  if (required[0] != 0 && ranges.local != required)
    return fmt::format("requires a local size of {}, and {} was asked for", fmt::join(required, " x "),
                       ranges.local ? shown(*ranges.local) : "none");
  if (!ranges.local || !ranges.global) return "";
  const state::Size3& local = *ranges.local;
  const std::string asked = "was given a local size of " + shown(local);
  const wire::Answers& device = kernel.context().devices()[queue.device()]->answers();
  const auto device_limit = wire::value_in<std::size_t>(device, CL_DEVICE_MAX_WORK_GROUP_SIZE);
  const auto limit =
      std::min(device_limit, group_fact<std::size_t>(kernel, queue, CL_KERNEL_WORK_GROUP_SIZE));
  const double items =
      static_cast<double>(local[0]) * static_cast<double>(local[1]) * static_cast<double>(local[2]);
  if (items > static_cast<double>(device_limit))
    return fmt::format("{}, and the device's limit is {} work-items{}", asked, device_limit,
                       limit < device_limit ? fmt::format(" ({} for this kernel)", limit) : "");
  const auto axis_limits = wire::value_in<state::Size3>(device, CL_DEVICE_MAX_WORK_ITEM_SIZES);
  for (std::size_t axis = 0; axis < local.size(); ++axis) {
    if (local.at(axis) > axis_limits.at(axis))
      return fmt::format("{}, and the device's limits are {}", asked, shown(axis_limits));
    if (local.at(axis) == 0 || ranges.global->at(axis) % local.at(axis) != 0)
      return fmt::format("{}, which does not divide its global size of {}", asked, shown(*ranges.global));
  }
  if (items > static_cast<double>(limit))
    return fmt::format("{}, and its limit on this device is {} work-items", asked, limit);
  const auto needed = group_fact<cl_ulong>(kernel, queue, CL_KERNEL_LOCAL_MEM_SIZE);
  const auto room = wire::value_in<cl_ulong>(device, CL_DEVICE_LOCAL_MEM_SIZE);
  return needed > room ? fmt::format("needs {} bytes of local memory, and the device has {}", needed, room)
                       : "";
}

std::string live_memory() {
  std::vector<report::LeakGroup> groups = live_objects().groups;
  std::erase_if(groups, [](const report::LeakGroup& group) { return group.bytes == 0; });
  std::ranges::stable_sort(groups, std::greater(), &report::LeakGroup::bytes);
  groups.resize(std::min(groups.size(), kMostLiveGroups));
  std::string lines;
  for (const report::LeakGroup& group : groups)
    lines += "  live: " + report::escaped(report::describe(group)) + '\n';
  return lines;
}

}  // namespace

std::string cause_in_launch(cl_int status, const model::Kernel& kernel, const model::Queue& queue,
                            const state::Launch& ranges) {
  std::string cause;
  if (const std::optional<cl_uint> unset = kernel.first_unset_argument()) {
    cause = fmt::format("was launched before its {} was set", argument_text(kernel, *unset));
  } else if (status == CL_INVALID_WORK_GROUP_SIZE || status == CL_INVALID_WORK_ITEM_SIZE ||
             status == CL_OUT_OF_RESOURCES) {
    cause = cause_in_ranges(kernel, queue, ranges);
  }
  return fmt::format("kernel '{}' {}", kernel.entry().name(), cause.empty() ? "was not launched" : cause);
}

std::string cause_in_argument(cl_int status, const model::Kernel& kernel, cl_uint index, std::size_t size) {
  if (status == CL_INVALID_ARG_INDEX)
    return fmt::format("kernel '{}' has {}, and index {} was given", kernel.entry().name(),
                       report::counted(kernel.entry().facts().parameters.size(), "argument"), index);
  const Parameters parameters = Inspector::of(kernel).parameters().of(kernel.entry());
  if (status == CL_INVALID_ARG_SIZE && kernel.compartment().checks().bounds && index < parameters->size()) {
    if (const std::string wrong = wrong_size(parameters->at(index), size); !wrong.empty())
      throw model::Misuse(status, fmt::format("argument '{}' of kernel '{}' {}", parameters->at(index).name,
                                              kernel.entry().name(), wrong));
  }
  return fmt::format("kernel '{}' was given {} for its {}", kernel.entry().name(),
                     report::counted(size, "byte"), argument_text(kernel, index));
}

std::string cause_in_kernel_name(cl_int status, model::Program& program, const std::string& name) {
  if (status != CL_INVALID_KERNEL_NAME) return fmt::format("kernel '{}' was asked for", name);
  const state::Bytes names = program.info(CL_PROGRAM_KERNEL_NAMES);
  return fmt::format("kernel '{}' was asked for, and the program has '{}'", name,
                     names.substr(0, names.find('\0')));
}

void explain_build(model::Program& program) {
  if (!settings::checks().any()) return;
  for (state::DeviceIndex device = 0; device < program.context().devices().size(); ++device) {
    state::Bytes log;
    try {
      if (wire::from_bytes<cl_build_status>(program.build_info(device, CL_PROGRAM_BUILD_STATUS)) !=
          CL_BUILD_ERROR)
        continue;
      log = program.build_info(device, CL_PROGRAM_BUILD_LOG);
    } catch (const model::Error&) {
      continue;  // The program is not for that device.
    }
    std::istringstream lines(log.substr(0, log.find('\0')));
    std::string shown;
    std::size_t count = 0;
    for (std::string line; std::getline(lines, line);) {
      if (++count <= kMostLogLines) shown += "  " + report::escaped(line) + '\n';
    }
    if (count > kMostLogLines)
      shown += fmt::format("  and {}\n", report::counted(count - kMostLogLines, "more line"));
    // Logs name temporary files, so the source tells whether this build has failed before.
    return report::say_once(
        fmt::format("log {}",
                    wire::hash(program.origin().text + program.build_info(device, CL_PROGRAM_BUILD_OPTIONS))),
        fmt::format("a build failed on {}, with this log:", program.context().devices()[device]->name()),
        shown);
  }
}

void explain_error(const std::string& call, const model::Error& error) {
  if (!settings::checks().any()) return;
  // Queries fail all the time, as programs find out what there is.
  if (call.starts_with("clGet") || call == "clCreateContextFromType") return;
  const cl_int status = error.code();
  const std::string cause = error.what();
  const report::HostStack stack = report::HostStack::capture();
  // Sizes and offsets change from call to call.
  const std::string kernel = cause.starts_with("kernel '") ? cause.substr(0, cause.find("' ")) : "";
  if (!report::is_news(fmt::format("{} {} {}", call, status, kernel), {.stack = stack})) return;
  std::string details = report::stack_text(stack.frames());
  if (status == CL_MEM_OBJECT_ALLOCATION_FAILURE) details += live_memory();
  report::say(fmt::format("{} returned {} ({}){}{}", call, report::status_name(status), status,
                          cause.empty() ? "" : ": ", cause),
              details);
}

}  // namespace bulkhead::inspection
