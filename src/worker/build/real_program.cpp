#include "worker/build/real_program.h"

#include <algorithm>
#include <cstddef>
#include <functional>
#include <map>
#include <memory>
#include <numeric>
#include <optional>
#include <sstream>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "base/drivers/profile.h"
#include "base/drivers/traits.h"
#include "base/execution/programs.h"
#include "base/state/fields.h"
#include "base/state/recipe.h"
#include "protocol/wire/archives.h"
#include "protocol/wire/fields.h"
#include "protocol/wire/notices.h"
#include "worker/driver/driver.h"
#include "worker/driver/real_context.h"

namespace bulkhead::worker {
namespace {

std::string question_of(const std::string& kernel_name, std::size_t index, cl_uint name) {
  return kernel_name + ' ' + std::to_string(index) + ' ' + std::to_string(name);
}

}  // namespace

Real<cl_program> from_source(const RealContext& context, const std::string& source) {
  return execution::from_source(context.handle(), source);
}

// What save() writes: the binaries, and the answers to queries that a binary could not give.
struct RealProgram::Saved {
  std::vector<state::Bytes> binaries;
  bool is_executable = true;
  std::map<std::string, wire::Answer> answers;
  BULKHEAD_FIELDS(binaries, is_executable, answers)
};

std::vector<state::Bytes> RealProgram::binaries() const {
  const auto get_info = api(handle()).clGetProgramInfo;
  const wire::Answer sizes = ask(get_info, handle(), CL_PROGRAM_BINARY_SIZES);
  check(sizes.status);
  std::vector<state::Bytes> result;
  for (std::size_t at = 0; at < sizes.value.size(); at += sizeof(std::size_t)) {
    result.emplace_back(wire::from_bytes<std::size_t>(sizes.value.substr(at)), '\0');
  }
  std::vector<char*> targets;
  targets.reserve(result.size());
  for (state::Bytes& binary : result) targets.push_back(binary.data());
  check(get_info(handle(), CL_PROGRAM_BINARIES, targets.size() * sizeof(char*), targets.data(), nullptr));
  return result;
}

std::optional<std::size_t> RealProgram::kernel_count() const {
  const wire::Answer count = ask(api(handle()).clGetProgramInfo, handle(), CL_PROGRAM_NUM_KERNELS);
  if (count.status != CL_SUCCESS) return std::nullopt;
  return wire::from_bytes<std::size_t>(count.value);
}

wire::Answer RealProgram::kernel_names(const RealContext& context) const {
  static_assert(drivers::is_assumed_everywhere(drivers::kCrashesOnNamesOfNoKernels));
  if (kernel_count() != 0) return ask(api(handle()).clGetProgramInfo, handle(), CL_PROGRAM_KERNEL_NAMES);
  // Mesa counts no kernels in a program that is not built, where others give this error.
  for (state::DeviceIndex device = 0; device < context.devices().size(); ++device) {
    if (build_info(context, device, CL_PROGRAM_BUILD_STATUS).value ==
        wire::to_bytes(cl_build_status{CL_BUILD_SUCCESS}))
      return {CL_SUCCESS, state::Bytes(1, '\0')};
  }
  return {CL_INVALID_PROGRAM_EXECUTABLE};
}

bool RealProgram::is_executable(const RealContext& context) const {
  for (state::DeviceIndex device = 0; device < context.devices().size(); ++device) {
    const wire::Answer type = build_info(context, device, CL_PROGRAM_BINARY_TYPE);
    if (type.status != CL_SUCCESS ||
        wire::from_bytes<cl_program_binary_type>(type.value) == CL_PROGRAM_BINARY_TYPE_EXECUTABLE)
      return true;
  }
  return false;
}

state::Bytes RealProgram::save(const RealContext& context) const try {
  Saved saved{binaries()};
  if (saved.binaries.size() != context.devices().size() ||
      std::any_of(saved.binaries.begin(), saved.binaries.end(), std::mem_fn(&state::Bytes::empty))) {
    return {};
  }
  for (state::DeviceIndex device = 0; device < context.devices().size(); ++device) {
    for (cl_uint name = CL_PROGRAM_BUILD_STATUS; name <= CL_PROGRAM_BUILD_GLOBAL_VARIABLE_TOTAL_SIZE;
         ++name) {
      saved.answers[question_of("", device, name)] = build_info(context, device, name);
    }
  }
  saved.is_executable = is_executable(context);
  const state::Bytes names = saved.is_executable ? kernel_names(context).value : "";
  std::istringstream list(names.substr(0, names.find('\0')));
  for (std::string kernel_name; std::getline(list, kernel_name, ';');) {
    const auto kernel = create(context.cl().clCreateKernel, handle(), kernel_name.c_str());
    saved.answers[question_of(kernel_name, 0, CL_KERNEL_ATTRIBUTES)] =
        kernel_info(kernel.get(), kernel_name, CL_KERNEL_ATTRIBUTES);
    const auto count =
        wire::from_bytes<cl_uint>(kernel_info(kernel.get(), kernel_name, CL_KERNEL_NUM_ARGS).value);
    for (cl_uint index = 0; index < count; ++index) {
      for (cl_uint name = CL_KERNEL_ARG_ADDRESS_QUALIFIER; name <= CL_KERNEL_ARG_NAME; ++name) {
        saved.answers[question_of(kernel_name, index, name)] =
            argument_info(kernel.get(), kernel_name, index, name);
      }
    }
  }
  state::Bytes bytes;
  wire::Writer(bytes).write_all(saved);
  return bytes;
} catch (const DriverError&) {
  return {};
}

std::shared_ptr<RealProgram> RealProgram::load(const state::Bytes& saved, const RealContext& context,
                                               const state::BuildStep& step) try {
  Saved contents;
  wire::Reader().read_all(saved, contents);
  if (contents.binaries.size() != context.devices().size()) return nullptr;
  state::Recipe recipe{.origin = state::Recipe::Origin::kBinaries, .binaries = std::move(contents.binaries)};
  recipe.devices.resize(recipe.binaries.size());
  std::iota(recipe.devices.begin(), recipe.devices.end(), 0);
  if (contents.is_executable) {
    recipe.steps.push_back(
        {.has_options = step.action == state::BuildStep::Action::kBuild && step.has_options,
         .options = step.options});
  }
  execution::Built built = execution::build_program(context.handle(), context.devices(), recipe);
  check(built.status);
  auto program = std::make_shared<RealProgram>(std::move(built.program));
  program->remembered_ = std::move(contents.answers);
  program->was_loaded_ = true;
  return program;
} catch (const std::runtime_error&) {
  return nullptr;
}

void RealProgram::report_options(const RealContext& context, const std::string& options) {
  for (state::DeviceIndex device = 0; device < context.devices().size(); ++device)
    remembered_[question_of("", device, CL_PROGRAM_BUILD_OPTIONS)] = {CL_SUCCESS, options + '\0'};
}

std::optional<wire::Answer> RealProgram::recall(const std::string& question) const {
  const auto found = remembered_.find(question);
  if (found == remembered_.end()) return std::nullopt;
  return found->second;
}

wire::Answer RealProgram::build_info(const RealContext& context, state::DeviceIndex device,
                                     cl_uint name) const {
  if (auto known = recall(question_of("", device, name))) return *known;
  return ask(context.cl().clGetProgramBuildInfo, handle(), context.device(device), name);
}

wire::Answer RealProgram::kernel_info(cl_kernel kernel, const std::string& kernel_name, cl_uint name) const {
  if (auto known = recall(question_of(kernel_name, 0, name))) return *known;
  return ask(api(kernel).clGetKernelInfo, kernel, name);
}

wire::Answer RealProgram::argument_info(cl_kernel kernel, const std::string& kernel_name, cl_uint index,
                                        cl_uint name) const {
  if (auto known = recall(question_of(kernel_name, index, name))) return *known;
  return ask(api(kernel).clGetKernelArgInfo, kernel, index, name);
}

}  // namespace bulkhead::worker
