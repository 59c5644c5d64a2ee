// What an ICD loader sees of libbulkhead.so: three exported symbols, and the dispatch table that every handle
// points to.
#include <bulkhead.h>
#include <algorithm>
#include <array>
#include <cstddef>
#include <exception>
#include <optional>
#include <string>
#include <string_view>

#include "base/drivers/dispatch.h"
#include "base/os/race_detector.h"
#include "base/report/coverage.h"
#include "base/report/repeats.h"
#include "base/report/report.h"
#include "base/report/trace.h"
#include "client/agent/live_objects.h"
#include "client/agent/summary_sender.h"
#include "client/icd/entry.h"
#include "client/icd/own_loader.h"
#include "client/inspection/inspector.h"
#include "client/model/base/handle.h"
#include "client/model/binding/event_loop.h"
#include "client/model/objects/context.h"
#include "client/model/objects/device.h"
#include "client/model/runtime/live_contexts.h"
#include "client/supervisor/pool.h"
#include "client/verification/verification.h"
#include "protocol/wire/notices.h"

namespace bulkhead::icd {
namespace {

const cl_icd_dispatch& dispatch_table();

// Fills a slot with a function that fails with `kStatus`. Loaders call through a slot even if its extension
// is not advertised, so none may be null.
template <cl_int kStatus, typename Result, typename... Parameters>
void refuse(Result (*&entry)(Parameters...)) {
  constexpr auto kThrow = [](Parameters... /*ignored*/) -> void* { throw Error(kStatus); };
  entry = &Entry<"a removed function", kThrow, Result (*)(Parameters...)>::call;
}

void add_refusals(cl_icd_dispatch& table) {
  refuse<CL_INVALID_OPERATION>(table.clEnqueueNativeKernel);
  refuse<CL_INVALID_OPERATION>(table.clSetCommandQueueProperty);
  refuse<CL_INVALID_OPERATION>(table.clCreateSubDevicesEXT);
  refuse<CL_INVALID_OPERATION>(table.clGetGLContextInfoKHR);
  refuse<CL_INVALID_CONTEXT>(table.clCreateFromGLBuffer);
  refuse<CL_INVALID_CONTEXT>(table.clCreateFromGLTexture);
  refuse<CL_INVALID_CONTEXT>(table.clCreateFromGLTexture2D);
  refuse<CL_INVALID_CONTEXT>(table.clCreateFromGLTexture3D);
  refuse<CL_INVALID_CONTEXT>(table.clCreateFromGLRenderbuffer);
  refuse<CL_INVALID_CONTEXT>(table.clCreateEventFromGLsyncKHR);
  refuse<CL_INVALID_CONTEXT>(table.clEnqueueAcquireGLObjects);
  refuse<CL_INVALID_CONTEXT>(table.clEnqueueReleaseGLObjects);
  refuse<CL_INVALID_GL_OBJECT>(table.clGetGLObjectInfo);
  refuse<CL_INVALID_GL_OBJECT>(table.clGetGLTextureInfo);
  refuse<CL_INVALID_OPERATION>(table.clCreateFromEGLImageKHR);
  refuse<CL_INVALID_OPERATION>(table.clCreateEventFromEGLSyncKHR);
  refuse<CL_INVALID_OPERATION>(table.clEnqueueAcquireEGLObjectsKHR);
  refuse<CL_INVALID_OPERATION>(table.clEnqueueReleaseEGLObjectsKHR);
}

Bytes last_report(cl_context handle, cl_uint format) {
  const Locked<model::Context> context(handle);
  require(format == CL_REPORT_TEXT_BULKHEAD || format == CL_REPORT_JSON_BULKHEAD, CL_INVALID_VALUE);
  model::runtime_of(*context).loop().pump(model::Effort::kLight);
  const std::optional<report::Report>& last = model::runtime_of(*context).last_report();
  if (!last) return {'\0'};
  return (format == CL_REPORT_JSON_BULKHEAD ? report::to_json(*last) : report::to_text(*last)) + '\0';
}

ExtensionFunctions all_extension_functions() {
  const cl_icd_dispatch& table = dispatch_table();
  return {{"clIcdGetPlatformIDsKHR", reinterpret_cast<void*>(table.clGetPlatformIDs)},
          {"clGetPlatformInfo", reinterpret_cast<void*>(table.clGetPlatformInfo)},
          {"clCreateProgramWithILKHR", reinterpret_cast<void*>(table.clCreateProgramWithIL)},
          {"clCreateCommandQueueWithPropertiesKHR",
           reinterpret_cast<void*>(table.clCreateCommandQueueWithProperties)},
          {"clGetKernelSubGroupInfoKHR", reinterpret_cast<void*>(table.clGetKernelSubGroupInfoKHR)},
          {"clGetLastReportBULKHEAD",
           reinterpret_cast<void*>(
               &Entry<"clGetLastReportBULKHEAD", last_report, clGetLastReportBULKHEAD_fn>::call)}};
}

void* extension_function(const char* name) {
  if (name == nullptr) return nullptr;
  const ExtensionFunctions functions = all_extension_functions();
  const auto found = functions.find(name);
  return found != functions.end() ? found->second : nullptr;
}

// Programs take a non-null function pointer as proof that its extension works. So these functions are given
// out only if a device of the platform has the extension.
ExtensionFunctions functions_of_devices(const model::Platform& platform) {
  const auto has = [&](std::string_view extension) {
    return std::ranges::any_of(platform.devices, [&](const auto& device) {
      return wire::text_in(device->answers(), CL_DEVICE_EXTENSIONS).find(extension) != std::string::npos;
    });
  };
  ExtensionFunctions functions;
  if (has("cl_khr_suggested_local_work_size"))
    functions["clGetKernelSuggestedLocalWorkSizeKHR"] = reinterpret_cast<void*>(suggestion_entry());
  if (has("cl_intel_unified_shared_memory")) add_usm(functions);
  return functions;
}

bool is_of_usm(const std::string& function) {
  ExtensionFunctions functions;
  add_usm(functions);
  return functions.contains(function);
}

// Tells the user that a look-up failed because Bulkhead removes the extension. A program that wants one
// function of an extension looks up all of them, so the message comes once for each vendor suffix.
void say_if_removed(const model::Platform& platform, const std::string& function) {
  const std::string vendor = function.substr(function.find_last_not_of("ABCDEFGHIJKLMNOPQRSTUVWXYZ") + 1);
  if (function.starts_with("clIcd") || !report::is_first_time("look-up of " + function) ||
      !platform.driver_has(function))
    return;
  report::say_once("functions of " + vendor, "the program looked up " + function +
                                                 " and got null: the driver has it, but Bulkhead removes "
                                                 "its extension. If the program fails without it, " +
                                                 (is_of_usm(function) ? "try --device-usm, or " : "") +
                                                 "run it directly");
}

void* extension_function_for(cl_platform_id handle, const char* name) {
  const model::Platform& platform = model::Platform::from(handle);
  if (void* function = extension_function(name); function != nullptr || name == nullptr) return function;
  void* const function = functions_of_devices(platform)[name];
  if (function == nullptr) say_if_removed(platform, name);
  return function;
}

// Serves clGetExtensionFunctionAddress, which names no platform. The loader passes that call to the driver
// whose suffix the name has. While it loads this library, it also asks for its own clIcd* functions.
void* extension_function_anywhere(const char* name) {
  if (void* function = extension_function(name); function != nullptr || name == nullptr) return function;
  if (std::string_view(name).starts_with("clIcd")) return nullptr;
  for (const auto& platform : model::Platform::all()) {
    if (void* function = extension_function_for(reinterpret_cast<cl_platform_id>(platform->handle), name))
      return function;
  }
  return nullptr;
}

cl_int unknown_entry() { return CL_INVALID_OPERATION; }

// The dispatch table, with spare slots at its end. A loader for a newer version of OpenCL calls through the
// new slots without checking that the table has them.
union DispatchTable {
  std::array<void*, drivers::kSuggestLocalSizeSlot + 32> slots{};
  cl_icd_dispatch known;
};

const cl_icd_dispatch& dispatch_table() {
  static DispatchTable whole;
  [[maybe_unused]] static const bool filled = [] {
    const os::InLibrary ours;
    std::fill(whole.slots.begin() + drivers::kSuggestLocalSizeSlot, whole.slots.end(),
              reinterpret_cast<void*>(&unknown_entry));
    whole.slots.at(drivers::kSuggestLocalSizeSlot) = reinterpret_cast<void*>(suggestion_entry());
    cl_icd_dispatch& table = whole.known;
    for (const auto add :
         {add_platforms, add_contexts, add_queues, add_memory_objects, add_buffer_commands, add_images,
          add_image_commands, add_svm, add_samplers, add_programs, add_kernels, add_events, add_refusals}) {
      add(table);
    }
    BULKHEAD_ENTRY(table, clGetExtensionFunctionAddress, extension_function_anywhere);
    BULKHEAD_ENTRY(table, clGetExtensionFunctionAddressForPlatform, extension_function_for);
    model::Handle::set_dispatch(&table);
    report::start_tracing();
    return true;
  }();
  return whole.known;
}

// The dynamic linker runs this after the program's exit handlers and static destructors.
[[gnu::destructor]] void at_unload() {
  const os::InLibrary ours;
  try {
    agent::stop_sending_live_objects();
    verification::finish_at_exit();
    inspection::report_at_exit();
    model::LiveContexts::instance().await_clean_up();
    supervisor::Pool::instance().await_clean_up();
    agent::send_totals();
    agent::say_own_summary();
    report::say_coverage_at_exit();
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): a bad setting, which has been told.
  }
  report::flush_trace();
}

}  // namespace
}  // namespace bulkhead::icd

#pragma GCC visibility push(default)
extern "C" {

cl_int clIcdGetPlatformIDsKHR(cl_uint num_entries, cl_platform_id* platforms, cl_uint* num_platforms) {
  return bulkhead::icd::dispatch_table().clGetPlatformIDs(num_entries, platforms, num_platforms);
}

cl_int clGetPlatformInfo(cl_platform_id platform, cl_platform_info param_name, size_t param_value_size,
                         void* param_value, size_t* param_value_size_ret) {
  return bulkhead::icd::dispatch_table().clGetPlatformInfo(platform, param_name, param_value_size,
                                                           param_value, param_value_size_ret);
}

void* clGetExtensionFunctionAddress(const char* func_name) {
  // Only a loader asks for this name, so the return address shows which loader it is. For other names the
  // address could be the program's, because a loader may forward them with a tail call.
  if (func_name != nullptr && std::string_view(func_name) == "clIcdGetPlatformIDsKHR")
    bulkhead::icd::meet_loader(__builtin_return_address(0));
  return bulkhead::icd::dispatch_table().clGetExtensionFunctionAddress(func_name);
}
}
#pragma GCC visibility pop
