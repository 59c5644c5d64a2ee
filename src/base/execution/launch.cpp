#include "base/execution/launch.h"
#include <optional>
#include "base/execution/driver.h"
#include "base/state/fields.h"
#include "base/state/launch.h"

namespace bulkhead::execution {

cl_int set_argument(cl_kernel kernel, cl_uint index, const state::Argument& argument, Handles& handles) {
  using Form = state::Argument::Form;
  const cl_icd_dispatch& cl = api(kernel);
  switch (argument.form) {
    case Form::kBytes:
      return cl.clSetKernelArg(kernel, index, argument.bytes.size(), argument.bytes.data());
    case Form::kNoValue:
      return cl.clSetKernelArg(kernel, index, argument.number, nullptr);
    case Form::kMemory:
      return set_handle(kernel, index,
                        argument.object == state::Id::kNone ? nullptr : handles.memory(argument.object));
    case Form::kSampler:
      return set_handle(kernel, index, handles.sampler(argument.object));
    case Form::kQueue:
      return set_handle(kernel, index, handles.device_queue(argument.object));
    case Form::kSvm:
      return required(cl.clSetKernelArgSVMPointer)(kernel, index, reinterpret_cast<void*>(argument.number));
    case Form::kUnset:
      break;
  }
  return CL_SUCCESS;
}

cl_int enqueue_launch(cl_kernel kernel, const state::Launch& launch, const Slot& slot) {
  const cl_icd_dispatch& cl = api(kernel);
  if (!launch.svm_pointers.empty()) {
    const cl_int status = required(cl.clSetKernelExecInfo)(kernel, CL_KERNEL_EXEC_INFO_SVM_PTRS,
                                                           launch.svm_pointers.size() * sizeof(void*),
                                                           launch.svm_pointers.data());
    if (status != CL_SUCCESS) return status;
  }
  const auto sizes = [](const std::optional<state::Size3>& given) { return given ? given->data() : nullptr; };
  return cl.clEnqueueNDRangeKernel(
      slot.queue, kernel, launch.dimensions, sizes(launch.offset), sizes(launch.global), sizes(launch.local),
      static_cast<cl_uint>(slot.waits.size()), data_or_null(slot.waits), slot.event);
}

}  // namespace bulkhead::execution
