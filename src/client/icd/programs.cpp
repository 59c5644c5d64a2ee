#include <algorithm>
#include <cstring>
#include <filesystem>
#include <system_error>
#include <utility>
#include <vector>

#include "base/os/environment.h"
#include "base/state/fields.h"
#include "base/state/recipe.h"
#include "client/icd/entry.h"
#include "client/inspection/explanations.h"
#include "client/model/base/ref.h"
#include "client/model/objects/context.h"
#include "client/model/objects/device.h"
#include "client/model/objects/executable.h"
#include "client/model/objects/program.h"
#include "client/supervisor/worker_process.h"
#include "protocol/wire/notices.h"

namespace bulkhead::icd {
namespace {

using model::Context;
using model::Program;
using Origin = state::Recipe::Origin;
using Action = state::BuildStep::Action;
using BuildNotify = void(CL_CALLBACK*)(cl_program, void*);

std::vector<state::DeviceIndex> indexes_of(const Context& context, cl_uint count,
                                           const cl_device_id* devices) {
  require((count == 0) == (devices == nullptr), CL_INVALID_VALUE);
  std::vector<state::DeviceIndex> indexes;
  for (cl_uint i = 0; i < count; ++i) indexes.push_back(context.index_of(devices[i]));
  return indexes;
}

void* create_from_source(cl_context handle, cl_uint count, const char** strings, const std::size_t* lengths) {
  const Locked<Context> context(handle);
  require(count != 0 && strings != nullptr, CL_INVALID_VALUE);
  state::Recipe recipe;
  for (cl_uint i = 0; i < count; ++i) {
    require(strings[i] != nullptr, CL_INVALID_VALUE);
    recipe.text.append(strings[i],
                       lengths != nullptr && lengths[i] != 0 ? lengths[i] : std::strlen(strings[i]));
  }
  require(!context.compartment().is_lost(), CL_OUT_OF_RESOURCES);
  return model::make<Program>(context.compartment(), std::move(recipe))->publish(Kind::kProgram);
}

void* create_examined(model::Compartment& compartment, state::Recipe recipe,
                      cl_int* binary_statuses = nullptr) {
  const std::size_t count = recipe.binaries.size();
  const Ref<Program> program = model::make<Program>(compartment, std::move(recipe));
  std::vector<cl_int> statuses;
  const cl_int status = program->examine(statuses);
  if (binary_statuses != nullptr)
    std::copy_n(statuses.begin(), std::min(count, statuses.size()), binary_statuses);
  require(status == CL_SUCCESS, status);
  return program->publish(Kind::kProgram);
}

void* create_from_binaries(cl_context handle, cl_uint count, const cl_device_id* devices,
                           const std::size_t* lengths, const unsigned char** binaries, cl_int* statuses) {
  const Locked<Context> context(handle);
  require(count != 0 && lengths != nullptr && binaries != nullptr, CL_INVALID_VALUE);
  state::Recipe recipe{.origin = Origin::kBinaries, .devices = indexes_of(*context, count, devices)};
  for (cl_uint i = 0; i < count; ++i) {
    const bool given = lengths[i] != 0 && binaries[i] != nullptr;
    if (statuses != nullptr) statuses[i] = given ? CL_SUCCESS : CL_INVALID_VALUE;
    if (given) recipe.binaries.emplace_back(reinterpret_cast<const char*>(binaries[i]), lengths[i]);
  }
  require(recipe.binaries.size() == count, CL_INVALID_VALUE);
  return create_examined(context.compartment(), std::move(recipe), statuses);
}

void* create_from_il(cl_context handle, const void* il, std::size_t length) {
  const Locked<Context> context(handle);
  require(il != nullptr && length != 0, CL_INVALID_VALUE);
  return create_examined(context.compartment(),
                         {.origin = Origin::kIl, .text = {static_cast<const char*>(il), length}});
}

void* create_from_built_ins(cl_context handle, cl_uint count, const cl_device_id* devices,
                            const char* names) {
  const Locked<Context> context(handle);
  require(count != 0 && names != nullptr, CL_INVALID_VALUE);
  return create_examined(
      context.compartment(),
      {.origin = Origin::kBuiltIn, .text = names, .devices = indexes_of(*context, count, devices)});
}

state::BuildStep step_of(Action action, const Context& context, cl_uint count, const cl_device_id* devices,
                         const char* options, BuildNotify notify, const void* user_data) {
  require(notify != nullptr || user_data == nullptr, CL_INVALID_VALUE);
  std::error_code directory_has_gone;
  return {action,
          indexes_of(context, count, devices),
          options != nullptr,
          options != nullptr ? options : "",
          {},
          std::filesystem::current_path(directory_has_gone),
          os::changes_between(supervisor::worker_environment(), os::environment())};
}

// Builds are synchronous, so the callback comes on the caller's thread just before the call returns.
cl_int run_step(Program& program, state::BuildStep step, BuildNotify notify, void* user_data) {
  const cl_int status = program.run(std::move(step));
  const bool ran = status == CL_SUCCESS || status == CL_BUILD_PROGRAM_FAILURE ||
                   status == CL_COMPILE_PROGRAM_FAILURE ||
                   (status == CL_LINK_PROGRAM_FAILURE && program.has_result());
  if (ran && status != CL_SUCCESS) inspection::explain_build(program);
  if (ran && program.handle() == nullptr) program.publish(Kind::kProgram);
  if (ran && notify != nullptr) {
    program.compartment().mutex().defer([=, handle = program.handle()] {
      call_program(notify, reinterpret_cast<cl_program>(handle), user_data);
    });
  }
  return status;
}

void build(cl_program handle, cl_uint count, const cl_device_id* devices, const char* options,
           BuildNotify notify, void* user_data) {
  const Locked<Program> program(handle);
  const cl_int status = run_step(
      *program, step_of(Action::kBuild, program->context(), count, devices, options, notify, user_data),
      notify, user_data);
  require(status == CL_SUCCESS, status);
}

void compile(cl_program handle, cl_uint count, const cl_device_id* devices, const char* options,
             cl_uint header_count, const cl_program* headers, const char** names, BuildNotify notify,
             void* user_data) {
  const Locked<Program> program(handle);
  state::BuildStep step =
      step_of(Action::kCompile, program->context(), count, devices, options, notify, user_data);
  require((header_count == 0) == (headers == nullptr) && (header_count == 0) == (names == nullptr),
          CL_INVALID_VALUE);
  for (cl_uint i = 0; i < header_count; ++i) {
    require(names[i] != nullptr, CL_INVALID_VALUE);
    step.headers.push_back({names[i], program.resolve<Program>(headers[i]).origin().text});
  }
  const cl_int status = run_step(*program, std::move(step), notify, user_data);
  require(status == CL_SUCCESS, status);
}

// A link that fails may still give a program, for its log.
void* link_program(cl_context handle, cl_uint count, const cl_device_id* devices, const char* options,
                   cl_uint input_count, const cl_program* inputs, BuildNotify notify, void* user_data,
                   cl_int* status_ret) {
  const Locked<Context> context(handle);
  require(input_count != 0 && inputs != nullptr, CL_INVALID_VALUE);
  state::BuildStep step = step_of(Action::kLink, *context, count, devices, options, notify, user_data);
  state::Recipe recipe{.origin = Origin::kLink};
  for (cl_uint i = 0; i < input_count; ++i) {
    const Ref<Program> input(&context.resolve<Program>(inputs[i]));
    recipe.inputs.push_back(input->executable()->recipe());
  }
  const Ref<Program> program = model::make<Program>(context.compartment(), std::move(recipe));
  const cl_int status = run_step(*program, std::move(step), notify, user_data);
  if (status_ret != nullptr) *status_ret = status;
  return program->handle();
}

Bytes devices_of(Program& program) {
  const model::Devices& all = program.context().devices();
  if (all.size() == 1 || program.compartment().is_lost()) return handles_of(all);
  const Bytes positions = program.info(CL_PROGRAM_DEVICES);
  model::Devices devices;
  for (std::size_t at = 0; at < positions.size(); at += sizeof(state::DeviceIndex)) {
    devices.push_back(all.at(wire::from_bytes<state::DeviceIndex>(positions.substr(at))));
  }
  return handles_of(devices);
}

Bytes binary_sizes_of(Program& program) {
  const Ref<model::Executable> real = program.executable();
  Bytes sizes;
  for (const Bytes& binary : real->binaries()) sizes += to_bytes(binary.size());
  return sizes;
}

Bytes plain_program_info(Program& program, cl_program_info name) {
  const state::Recipe& origin = program.origin();
  switch (name) {
    case CL_PROGRAM_REFERENCE_COUNT:
      return to_bytes(program.retained());
    case CL_PROGRAM_CONTEXT:
      return to_bytes(program.context().handle());
    case CL_PROGRAM_NUM_DEVICES:
      return to_bytes(static_cast<cl_uint>(devices_of(program).size() / sizeof(cl_device_id)));
    case CL_PROGRAM_DEVICES:
      return devices_of(program);
    case CL_PROGRAM_BINARY_SIZES:
      return binary_sizes_of(program);
    case CL_PROGRAM_SOURCE:
      return origin.origin == Origin::kSource ? origin.text + '\0' : program.info(name);
    default:
      return program.info(name);
  }
}

void program_info(cl_program handle, cl_program_info name, std::size_t size, void* value,
                  std::size_t* size_ret) {
  const Locked<Program> program(handle);
  if (name != CL_PROGRAM_BINARIES) return deliver(plain_program_info(*program, name), size, value, size_ret);
  // Here the value is an array of the program's own pointers, to be written through.
  const Ref<model::Executable> real = program->executable();
  const std::vector<Bytes>& binaries = real->binaries();
  const std::size_t count = binaries.size();
  require(value == nullptr || size >= count * sizeof(char*), CL_INVALID_VALUE);
  for (std::size_t i = 0; value != nullptr && i < count; ++i) {
    if (char* destination = static_cast<char**>(value)[i]) binaries[i].copy(destination, binaries[i].size());
  }
  if (size_ret != nullptr) *size_ret = count * sizeof(char*);
}

Bytes build_info(cl_program handle, cl_device_id device, cl_program_build_info name) {
  const Locked<Program> program(handle);
  return program->build_info(program->context().index_of(device), name);
}

void set_constant(cl_program handle, cl_uint id, std::size_t size, const void* value) {
  const Locked<Program> program(handle);
  const auto has_il = [](const auto& device) {
    return !wire::text_in(device->answers(), CL_DEVICE_IL_VERSION).empty();
  };
  require(std::any_of(program->context().devices().begin(), program->context().devices().end(), has_il),
          CL_INVALID_OPERATION);
  require(program->origin().origin == Origin::kIl, CL_INVALID_PROGRAM);
  require(value != nullptr && size <= sizeof(cl_ulong), CL_INVALID_VALUE);
  program->specialise(id, {static_cast<const char*>(value), size});
}

// The specification's answer for devices without program-scope destructors, which no driver has.
void set_release_callback(cl_program handle, BuildNotify /*notify*/, void* /*user_data*/) {
  const Locked<Program> program(handle);
  throw Error(CL_INVALID_OPERATION);
}

}  // namespace

void add_programs(cl_icd_dispatch& table) {
  BULKHEAD_ENTRY(table, clCreateProgramWithSource, create_from_source);
  BULKHEAD_ENTRY(table, clCreateProgramWithBinary, create_from_binaries);
  BULKHEAD_ENTRY(table, clCreateProgramWithIL, create_from_il);
  BULKHEAD_ENTRY(table, clCreateProgramWithBuiltInKernels, create_from_built_ins);
  BULKHEAD_ENTRY(table, clRetainProgram, retain<Program>);
  BULKHEAD_ENTRY(table, clReleaseProgram, release<Program>);
  BULKHEAD_ENTRY(table, clBuildProgram, build);
  BULKHEAD_ENTRY(table, clCompileProgram, compile);
  BULKHEAD_ENTRY(table, clLinkProgram, link_program);
  BULKHEAD_ENTRY(table, clGetProgramInfo, program_info);
  BULKHEAD_ENTRY(table, clGetProgramBuildInfo, build_info);
  BULKHEAD_ENTRY(table, clSetProgramSpecializationConstant, set_constant);
  BULKHEAD_ENTRY(table, clSetProgramReleaseCallback, set_release_callback);
}

}  // namespace bulkhead::icd
