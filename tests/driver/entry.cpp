// Loads PoCL and puts a hook in front of each entry of its dispatch table. All of PoCL's objects point to
// that one table, so they need no wrapping.

#include <dlfcn.h>
#include <fcntl.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <tuple>
#include <type_traits>

#include "driver.h"

namespace test_driver {
namespace {

cl_icd_dispatch original_table;
cl_icd_dispatch misbehaving_table;
cl_api_clGetExtensionFunctionAddress pocl_function_address = nullptr;

cl_int on_entry(const char* function) {
  static const int log = open(setting("LOG").c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
  if (log >= 0) dprintf(log, "%d %s\n", getpid(), function);
  const cl_int planned = maybe_fail_at(function);
  return planned != CL_SUCCESS ? planned : sticky_error(function);
}

// The argument of that type, if the function has one.
template <typename Wanted, typename... Arguments>
Wanted argument_of_type(Arguments... arguments) {
  Wanted found{};
  const auto consider = [&]<typename Argument>([[maybe_unused]] Argument argument) {
    if constexpr (std::is_same_v<Argument, Wanted>) found = argument;
  };
  (consider(arguments), ...);
  return found;
}

template <typename... Arguments>
bool blocks(std::string_view function, [[maybe_unused]] Arguments... arguments) {
  if constexpr (sizeof...(Arguments) > 2) {
    if (function.starts_with("clEnqueueRead") || function.starts_with("clEnqueueWrite") ||
        function.starts_with("clEnqueueMap")) {
      return argument_of_type<cl_bool>(std::get<2>(std::tuple(arguments...))) != CL_FALSE;
    }
  }
  return function == "clFinish";
}

template <typename Result, typename... Arguments>
Result intercept(const char* function, Result (*next)(Arguments...), Arguments... arguments) {
  cl_int error = on_entry(function);
  if (error == CL_SUCCESS) {
    if (const auto event = argument_of_type<cl_event*>(arguments...)) *event = nullptr;
    const Result result = next(arguments...);
    if (const auto event = argument_of_type<cl_event*>(arguments...); event && *event) track(*event);
    if (blocks(function, arguments...)) error = sticky_error(function);
    if (error == CL_SUCCESS) return result;
  }
  if constexpr (std::is_pointer_v<Result>) {
    if (const auto status = argument_of_type<cl_int*>(arguments...)) *status = error;
    return nullptr;
  } else {
    return error;
  }
}

void hook(cl_icd_dispatch& table) {
  original_table = misbehaving_table = table;
  add_kernel_failure(misbehaving_table);
  add_sticky_errors(misbehaving_table);
  add_argument_habits(misbehaving_table);
  add_limits(misbehaving_table);
  add_gpu_identity(misbehaving_table);
  add_pose(misbehaving_table);
  add_fault_habit(misbehaving_table);
  add_device_loss(misbehaving_table);
  add_bit_flips(misbehaving_table);
#define FUNCTION(name) \
  if (table.name)      \
    table.name = [](auto... arguments) { return intercept(#name, misbehaving_table.name, arguments...); };
#include "functions.inc"
#undef FUNCTION
}

[[gnu::constructor]] void load_pocl() {
  on_entry("load");
  wait_to_be_the_only_process();
  prepare_pose();
  void* const library = dlopen("libpocl.so.2", RTLD_NOW);
  if (library == nullptr) {
    std::fprintf(stderr, "test driver: %s\n", dlerror());
    std::abort();
  }
  pocl_function_address =
      reinterpret_cast<cl_api_clGetExtensionFunctionAddress>(dlsym(library, "clGetExtensionFunctionAddress"));
  cl_platform_id platform = nullptr;
  reinterpret_cast<cl_api_clGetPlatformIDs>(pocl_function_address("clIcdGetPlatformIDsKHR"))(1, &platform,
                                                                                             nullptr);
  hook(**reinterpret_cast<cl_icd_dispatch**>(platform));
}

}  // namespace

const cl_icd_dispatch& pocl() { return original_table; }

}  // namespace test_driver

[[gnu::visibility("default")]] void* clGetExtensionFunctionAddress(const char* name) {
  return test_driver::pocl_function_address(name);
}
