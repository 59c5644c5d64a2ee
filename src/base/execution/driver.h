#pragma once

#include <CL/cl_icd.h>

#include <memory>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <vector>

#include "base/state/fields.h"

namespace bulkhead::execution {

// Thrown when the driver refuses a call, with the status that it returned.
class DriverError : public std::runtime_error {
 public:
  explicit DriverError(cl_int status, const std::string& why = {})
      : std::runtime_error(why), status_(status) {}
  cl_int status() const { return status_; }

 private:
  cl_int status_;
};

inline void check(cl_int status) {
  if (status != CL_SUCCESS) throw DriverError(status);
}

// The driver's entry points, found as a loader finds them: through the first word of any handle.
template <typename Handle>
const cl_icd_dispatch& api(Handle handle) {
  return **reinterpret_cast<const cl_icd_dispatch* const*>(handle);
}

// For entry points newer than OpenCL 1.2, which a driver may lack.
template <typename Function>
Function required(Function function) {
  if (function == nullptr) throw DriverError(CL_INVALID_OPERATION);
  return function;
}

// The deleter of Real, which releases any kind of handle through its driver's dispatch table.
struct Releaser {
  void operator()(cl_context context) const { api(context).clReleaseContext(context); }
  void operator()(cl_command_queue queue) const { api(queue).clReleaseCommandQueue(queue); }
  void operator()(cl_mem memory) const { api(memory).clReleaseMemObject(memory); }
  void operator()(cl_sampler sampler) const { api(sampler).clReleaseSampler(sampler); }
  void operator()(cl_program program) const { api(program).clReleaseProgram(program); }
  void operator()(cl_kernel kernel) const { api(kernel).clReleaseKernel(kernel); }
  void operator()(cl_event event) const { api(event).clReleaseEvent(event); }
};

// One reference to an object of the driver's.
template <typename Handle>
using Real = std::unique_ptr<std::remove_pointer_t<Handle>, Releaser>;

// Calls one of the clCreate* functions, which all end in a status pointer.
template <typename Function, typename... Arguments>
auto create(Function function, Arguments... arguments) {
  cl_int status = CL_SUCCESS;
  auto handle = required(function)(arguments..., &status);
  check(status);
  if (handle == nullptr) throw DriverError(CL_OUT_OF_RESOURCES);
  return Real<decltype(handle)>(handle);
}

// How far its command has come. Negative if the command failed, or if the driver would not say.
inline cl_int status_of(cl_event event) {
  cl_int status = CL_QUEUED;
  const cl_int asked =
      api(event).clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, nullptr);
  return asked == CL_SUCCESS ? status : asked;
}

template <typename T>
const T* data_or_null(const std::vector<T>& list) {
  return list.empty() ? nullptr : list.data();
}

// A property list in the element type that a call wants.
template <typename Property>
const Property* list_of(const state::Properties& properties) {
  static_assert(sizeof(Property) ==
                sizeof(state::Properties::value_type));  // NOLINT(misc-redundant-expression)
  return reinterpret_cast<const Property*>(data_or_null(properties));
}

}  // namespace bulkhead::execution
