#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include "base/state/fields.h"
#include "client/agent/agent.h"
#include "client/icd/entry.h"
#include "client/inspection/inspector.h"
#include "client/inspection/leaks.h"
#include "client/model/base/callbacks.h"
#include "client/model/base/ref.h"
#include "client/model/objects/context.h"
#include "client/model/objects/context_lock.h"
#include "client/model/objects/device.h"
#include "client/recovery/journal.h"
#include "client/supervisor/pool.h"
#include "client/verification/verification.h"

namespace bulkhead::icd {
namespace {

using model::Context;
using ContextNotify = void(CL_CALLBACK*)(const char*, const void*, std::size_t, void*);

const model::Platform* platform_in(const state::Properties& properties) {
  const std::optional<std::int64_t> named = property_in(properties, CL_CONTEXT_PLATFORM);
  if (!named) return nullptr;
  require(*named != 0, CL_INVALID_PLATFORM);
  return &model::Platform::from(reinterpret_cast<const void*>(*named));
}

// All but the platform, which the worker names itself. The driver validates them.
state::Properties for_the_driver(const state::Properties& properties) {
  state::Properties passed;
  int platforms = 0;
  for (std::size_t i = 0; i + 1 < properties.size(); i += 2) {
    const std::int64_t name = properties[i];
    // These are pointers into the program's own graphics state.
    require(name < CL_GL_CONTEXT_KHR || name > CL_CGL_SHAREGROUP_KHR, CL_INVALID_PROPERTY);
    if (name == CL_CONTEXT_PLATFORM) {
      require(++platforms == 1, CL_INVALID_PROPERTY);
    } else {
      passed.insert(passed.end(), {name, properties[i + 1]});
    }
  }
  return passed;
}

void* open_context(state::Properties properties, model::Devices devices, ContextNotify notify,
                   void* user_data) {
  agent::start();  // This may be a forked child.
  inspection::prepare_for_leaks();
  const auto compartment = std::make_shared<model::Runtime>(
      std::move(devices), for_the_driver(properties), supervisor::Pool::instance(), recovery::make_journal,
      inspection::make_inspector, verification::make_verifier);
  if (notify != nullptr) model::prepare_callbacks();
  Context::Notify tell;
  if (notify != nullptr)
    tell = [=](const std::string& text) { call_program(notify, text.c_str(), nullptr, 0, user_data); };
  const model::ContextLock lock(compartment);
  const Ref<Context> context = model::make<Context>(compartment, std::move(properties), std::move(tell));
  agent::add(compartment);
  compartment->lifecycle().open();
  return context->publish(Kind::kContext);
}

void* create_context(const cl_context_properties* list, cl_uint count, const cl_device_id* handles,
                     ContextNotify notify, void* user_data) {
  require(handles != nullptr && count != 0 && (notify != nullptr || user_data == nullptr), CL_INVALID_VALUE);
  state::Properties properties = property_list(list);
  const model::Platform* platform = platform_in(properties);
  model::Devices devices;
  for (cl_uint i = 0; i < count; ++i) {
    const auto device = model::Device::from(handles[i]);
    if (platform == nullptr) platform = &device->platform();
    require(platform == &device->platform(), CL_INVALID_DEVICE);
    if (std::find(devices.begin(), devices.end(), device) == devices.end()) devices.push_back(device);
  }
  return open_context(std::move(properties), std::move(devices), notify, user_data);
}

void* create_context_from_type(const cl_context_properties* list, cl_device_type type, ContextNotify notify,
                               void* user_data) {
  require(notify != nullptr || user_data == nullptr, CL_INVALID_VALUE);
  state::Properties properties = property_list(list);
  const model::Platform* platform = platform_in(properties);
  if (platform == nullptr) platform = &model::Platform::from(nullptr);
  return open_context(std::move(properties), platform->devices_of_type(type), notify, user_data);
}

Bytes context_info(cl_context handle, cl_context_info name) {
  const Locked<Context> context(handle);
  switch (name) {
    case CL_CONTEXT_REFERENCE_COUNT:
      return to_bytes(context->retained());
    case CL_CONTEXT_NUM_DEVICES:
      return to_bytes(static_cast<cl_uint>(context->devices().size()));
    case CL_CONTEXT_DEVICES:
      return handles_of(context->devices());
    case CL_CONTEXT_PROPERTIES:
      return array_bytes(context->properties());
    default:
      throw Error(CL_INVALID_VALUE);
  }
}

void set_context_destructor(cl_context handle, void(CL_CALLBACK* notify)(cl_context, void*),
                            void* user_data) {
  const Locked<Context> context(handle);
  require(notify != nullptr, CL_INVALID_VALUE);
  context->on_destruction([=] { call_program(notify, handle, user_data); });
}

}  // namespace

void add_contexts(cl_icd_dispatch& table) {
  BULKHEAD_ENTRY(table, clCreateContext, create_context);
  BULKHEAD_ENTRY(table, clCreateContextFromType, create_context_from_type);
  BULKHEAD_ENTRY(table, clRetainContext, retain<Context>);
  BULKHEAD_ENTRY(table, clReleaseContext, release<Context>);
  BULKHEAD_ENTRY(table, clGetContextInfo, context_info);
  BULKHEAD_ENTRY(table, clSetContextDestructorCallback, set_context_destructor);
}

}  // namespace bulkhead::icd
