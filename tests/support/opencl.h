#pragma once

// Owning handles and short forms of common calls, for plain OpenCL programs. Whatever returns a handle or
// a value throws on failure; whatever a test may expect to fail returns the status.

#include <CL/cl.h>

#include <memory>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <vector>

namespace bulkhead::test::cl {

// Thrown when an OpenCL call fails, with its status.
struct Failure : std::runtime_error {
  Failure(cl_int code, const std::string& call)
      : std::runtime_error(call + " failed with " + std::to_string(code)), status(code) {}
  cl_int status;
};

void check(cl_int status, const char* call);

// Owns one reference to an OpenCL object, and converts to its handle.
template <typename Handle, cl_int (*Release)(Handle)>
class Owned {
 public:
  Owned() = default;
  explicit Owned(Handle handle) : handle_(handle) {}

  operator Handle() const { return get(); }  // NOLINT(google-explicit-constructor): passed to the C API.
  Handle get() const { return handle_.get(); }
  void reset() { handle_.reset(); }
  Handle leak() { return handle_.release(); }

 private:
  // Calls `Release` when the handle's owner goes.
  struct Releaser {
    void operator()(Handle handle) const { Release(handle); }
  };
  std::unique_ptr<std::remove_pointer_t<Handle>, Releaser> handle_;
};

using Context = Owned<cl_context, clReleaseContext>;
using Queue = Owned<cl_command_queue, clReleaseCommandQueue>;
using Memory = Owned<cl_mem, clReleaseMemObject>;
using Program = Owned<cl_program, clReleaseProgram>;
using Kernel = Owned<cl_kernel, clReleaseKernel>;
using Event = Owned<cl_event, clReleaseEvent>;
using Sampler = Owned<cl_sampler, clReleaseSampler>;

// Calls a function whose last parameter is errcode_ret: create(clCreateUserEvent, context).
template <typename Function, typename... Arguments>
auto create(Function function, const Arguments&... arguments) {
  cl_int status = CL_SUCCESS;
  const auto made = function(arguments..., &status);
  check(status, "creating or mapping an object");
  return made;
}

// info<cl_uint>(clGetDeviceInfo, device, CL_DEVICE_ADDRESS_BITS). The value may be a std::string.
template <typename Value, typename Function, typename... Arguments>
Value info(Function function, const Arguments&... arguments) {
  Value value{};
  if constexpr (std::is_same_v<Value, std::string>) {
    std::size_t size = 0;
    check(function(arguments..., 0, nullptr, &size), "a query");
    value.resize(size);
    check(function(arguments..., size, value.data(), nullptr), "a query");
    if (value.ends_with('\0')) value.pop_back();
  } else {
    check(function(arguments..., sizeof(Value), &value, nullptr), "a query");  // NOLINT(*-sizeof-expression)
  }
  return value;
}

std::vector<cl_platform_id> platforms();
std::vector<cl_device_id> devices();
cl_device_id first_device();

Context make_context(cl_device_id device = first_device());
Queue make_queue(cl_context context, cl_device_id device, cl_command_queue_properties properties = 0);
Memory make_buffer(cl_context context, std::size_t bytes, cl_mem_flags flags = 0, void* host = nullptr);
Program make_program(cl_context context, const std::string& source);
Program build(cl_context context, const std::string& source, const std::string& options = "");
std::string build_log(cl_program program, cl_device_id device);
Kernel make_kernel(cl_program program, const char* name);
Event make_user_event(cl_context context);
cl_int status_of(cl_event event);
cl_int wait_for(cl_event event);

template <typename Value>
cl_int set_argument(cl_kernel kernel, cl_uint index, const Value& value) {
  return clSetKernelArg(kernel, index, sizeof(Value), &value);  // NOLINT(*-sizeof-expression)
}

template <typename Handle, cl_int (*Release)(Handle)>
cl_int set_argument(cl_kernel kernel, cl_uint index, const Owned<Handle, Release>& object) {
  return set_argument(kernel, index, object.get());
}

// Stops at the first that fails.
template <typename... Values>
cl_int set_arguments(cl_kernel kernel, const Values&... values) {
  cl_int status = CL_SUCCESS;
  cl_uint index = 0;
  ((status = status == CL_SUCCESS ? set_argument(kernel, index++, values) : status), ...);
  return status;
}

// How a command is tied to others.
struct Links {
  std::vector<cl_event> after;
  Event* done = nullptr;
};

cl_int launch(cl_command_queue queue, cl_kernel kernel, std::size_t items, const Links& links = {});

// These block, and work on the start of the buffer.
cl_uint* map(cl_command_queue queue, cl_mem buffer, cl_map_flags flags, std::size_t bytes);
cl_int read(cl_command_queue queue, cl_mem buffer, std::vector<cl_uint>& values);
cl_int write(cl_command_queue queue, cl_mem buffer, const std::vector<cl_uint>& values);

}  // namespace bulkhead::test::cl
