#pragma once

#include <CL/cl.h>

#include <stdexcept>
#include <string>
#include <utility>

namespace bulkhead::diagnosis::runner {

// Thrown when an OpenCL call fails. Its text is the name of the function.
struct CallFailed : std::runtime_error {
  CallFailed(const char* call, cl_int code, std::string build_log = {})
      : std::runtime_error(call), status(code), log(std::move(build_log)) {}
  cl_int status;
  std::string log;
};

inline void check(cl_int status, const char* call) {
  if (status != CL_SUCCESS) throw CallFailed(call, status);
}

// Calls a function whose last parameter is errcode_ret.
auto create(const char* call, auto function, auto... arguments) {
  cl_int status = CL_SUCCESS;
  auto* const made = function(arguments..., &status);
  check(status, call);
  return made;
}

}  // namespace bulkhead::diagnosis::runner
