#pragma once

#include <cstddef>
#include "base/execution/driver.h"
#include "protocol/wire/fields.h"
#include "protocol/wire/requests.h"

namespace bulkhead::worker {

using execution::api;
using execution::check;
using execution::create;
using execution::data_or_null;
using execution::DriverError;
using execution::list_of;
using execution::Real;
using execution::required;
using execution::status_of;

// Null if the driver has none.
inline void* extension_function(cl_platform_id platform, const char* name) {
  return required(api(platform).clGetExtensionFunctionAddressForPlatform)(platform, name);
}

// Calls one of the clGet*Info functions for the whole of its answer.
template <typename Function, typename... Arguments>
wire::Answer ask(Function function, Arguments... arguments) {
  if (function == nullptr) return {CL_INVALID_OPERATION};
  std::size_t size = 0;
  wire::Answer answer{function(arguments..., 0, nullptr, &size)};
  if (answer.status != CL_SUCCESS || size == 0) return answer;
  answer.value.resize(size);
  answer.status = function(arguments..., size, answer.value.data(), nullptr);
  return answer;
}

}  // namespace bulkhead::worker
