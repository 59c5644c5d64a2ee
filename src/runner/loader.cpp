#include "runner/loader.h"

#include <dlfcn.h>

#include <filesystem>
#include <stdexcept>
#include <vector>

#include "base/execution/driver.h"
#include "runner/calls.h"

namespace bulkhead::diagnosis::runner {
namespace {

constexpr const char* kLoader = "libOpenCL.so.1";

void* function_in(const char* library, const char* name) {
  void* const loaded = dlopen(library, RTLD_NOW);
  void* const function = loaded != nullptr ? dlsym(loaded, name) : nullptr;
  if (function == nullptr) throw std::runtime_error(dlerror());  // NOLINT(concurrency-mt-unsafe)
  return function;
}

std::vector<cl_platform_id> list_platforms() {
  const auto own = std::filesystem::read_symlink("/proc/self/exe").replace_filename("libbulkhead.so");
  void* entry = dlsym(RTLD_DEFAULT, "clGetPlatformIDs");  // Oclgrind preloads its own.
  if (entry == nullptr) {
    entry = dlopen(kLoader, RTLD_NOW) != nullptr ? loader_function("clGetPlatformIDs")
                                                 : function_in(own.c_str(), "clIcdGetPlatformIDsKHR");
  }
  const auto list = reinterpret_cast<decltype(&clGetPlatformIDs)>(entry);
  cl_uint count = 0;
  list(0, nullptr, &count);
  std::vector<cl_platform_id> found(count);
  if (count > 0) check(list(count, found.data(), nullptr), "clGetPlatformIDs");
  return found;
}

}  // namespace

void* loader_function(const char* name) { return function_in(kLoader, name); }

const std::vector<cl_platform_id>& platforms() {
  static const std::vector<cl_platform_id> all = list_platforms();
  return all;
}

const cl_icd_dispatch& cl() { return execution::api(platforms().at(0)); }

}  // namespace bulkhead::diagnosis::runner
