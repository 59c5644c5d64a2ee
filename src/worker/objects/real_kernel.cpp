#include "worker/objects/real_kernel.h"

#include <fnmatch.h>
#include <algorithm>
#include <array>
#include <cstddef>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "base/execution/launch.h"
#include "base/state/fields.h"
#include "base/state/launch.h"
#include "protocol/checks/analysis.h"
#include "protocol/wire/notices.h"
#include "worker/build/checked_program.h"
#include "worker/build/real_program.h"
#include "worker/driver/driver.h"
#include "worker/objects/objects.h"

namespace bulkhead::worker {
namespace {

using execution::set_handle;
using Parameter = wire::KernelFacts::Parameter;

// Only those that can be as wide as a handle matter.
bool names_a_number(const std::string& type) {
  constexpr std::array kTypes{"long",    "ulong",  "double",  "int2",  "uint2", "float2", "short3",
                              "ushort3", "short4", "ushort4", "half3", "half4", "char8",  "uchar8"};
  return std::ranges::find(kTypes, type) != kTypes.end() || type.starts_with("struct ") ||
         type.starts_with("union ");
}

}  // namespace

RealKernel::RealKernel(std::shared_ptr<RealProgram> program, std::string name)
    : program_(std::move(program)), name_(std::move(name)) {
  renew();
}

std::string RealKernel::why_unchecked() const {
  if (!checks_) return "its program was not built with checks";
  if (!checks_->analysis().error.empty()) return checks_->analysis().error;
  return facts() == nullptr ? "Clang does not find it in the source" : error_of(CheckedProgram::Form::kFast);
}

RealKernel* RealKernel::in_form(CheckedProgram::Form form) {
  InForm& known = forms_.at(static_cast<std::size_t>(form));
  if (known.kernel || !known.error.empty()) return known.kernel.get();
  const CheckedProgram::Build& build = checks_->build_for(*facts(), form);
  known.error = build.error;
  if (build.program) known.kernel = std::make_unique<RealKernel>(build.program, name_);
  return known.kernel.get();
}

const checks::Kernel* RealKernel::facts() const {
  const std::shared_ptr<CheckedProgram>& checked = checks_ ? checks_ : program_->checked();
  return checked ? checked->analysis().kernel(name_) : nullptr;
}

void RealKernel::renew() {
  handle_ = create(api(program_->handle()).clCreateKernel, program_->handle(), name_.c_str());
  arguments_.assign(wire::from_bytes<cl_uint>(info(CL_KERNEL_NUM_ARGS).value), {});
  has_svm_list_ = false;
}

Parameter RealKernel::classify(cl_uint index) {
  cl_kernel kernel = handle_.get();
  const wire::Answer space = argument_info(index, CL_KERNEL_ARG_ADDRESS_QUALIFIER);
  if (space.status != CL_SUCCESS) {
    // Only pointers may be given no value, and of those only buffers may be given a null one.
    if (api(kernel).clSetKernelArg(kernel, index, sizeof(cl_mem), nullptr) != CL_SUCCESS) {
      return Parameter::kUnknown;
    }
    return set_handle(kernel, index, cl_mem{}) == CL_SUCCESS ? Parameter::kMemory : Parameter::kLocal;
  }
  const state::Bytes type = argument_info(index, CL_KERNEL_ARG_TYPE_NAME).value;
  const std::string name = type.substr(0, type.find('\0'));
  if (name == "sampler_t") return Parameter::kSampler;
  if (name == "queue_t") return Parameter::kQueue;
  if (fnmatch("image[123]d*_t", name.c_str(), 0) == 0) return Parameter::kImage;
  switch (wire::from_bytes<cl_uint>(space.value)) {
    case CL_KERNEL_ARG_ADDRESS_LOCAL:
      return Parameter::kLocal;
    case CL_KERNEL_ARG_ADDRESS_PRIVATE:
      // A typedef can hide a sampler, and some drivers put images here.
      return names_a_number(name) ? Parameter::kNumber : Parameter::kUnknown;
    default:
      return Parameter::kMemory;
  }
}

wire::KernelFacts RealKernel::examine(const std::vector<cl_device_id>& devices) {
  wire::KernelFacts facts;
  for (cl_uint index = 0; index < arguments_.size(); ++index) facts.parameters.push_back(classify(index));
  for (cl_device_id device : devices) {
    const wire::Answer size =
        ask(api(device).clGetKernelWorkGroupInfo, handle_.get(), device, CL_KERNEL_COMPILE_WORK_GROUP_SIZE);
    facts.requires_group_size |= wire::from_bytes<std::size_t>(size.value) != 0;
  }
  renew();
  return facts;
}

void RealKernel::set(cl_uint index, const state::Argument& argument, Objects& objects) {
  const cl_int status = execution::set_argument(handle_.get(), index, argument, objects);
  if (status != CL_SUCCESS) renew();  // What a refusal leaves behind is anyone's guess.
  check(status);
  if (index < arguments_.size()) arguments_[index] = {argument, objects.svm_generation()};
}

cl_kernel RealKernel::with(const std::vector<state::Argument>& arguments, Objects& objects) {
  const std::size_t count = std::min(arguments.size(), arguments_.size());
  for (std::size_t i = 0; i < count; ++i) {
    if (arguments[i].form == state::Argument::Form::kUnset &&
        arguments_[i].value.form != state::Argument::Form::kUnset)
      renew();
  }
  for (cl_uint i = 0; i < count; ++i) {
    const HeldArgument& held = arguments_[i];
    const bool is_stale =
        held.value.form == state::Argument::Form::kSvm && held.svm_generation != objects.svm_generation();
    if (is_stale || arguments[i] != held.value) set(i, arguments[i], objects);
  }
  return handle_.get();
}

cl_kernel RealKernel::for_launch(const state::Launch& launch, Objects& objects) {
  // Not every driver takes an empty list.
  if (has_svm_list_ && launch.svm_pointers.empty()) renew();
  cl_kernel kernel = with(launch.arguments, objects);
  has_svm_list_ = !launch.svm_pointers.empty();
  return kernel;
}

}  // namespace bulkhead::worker
