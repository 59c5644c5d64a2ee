// What drivers other than PoCL make of kernels' arguments.

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <map>
#include <mutex>
#include <vector>

#include "driver.h"

namespace test_driver {
namespace {

cl_icd_dispatch before_arguments;

struct SvmAllocation {
  void* start = nullptr;
  size_t size = 0;
  bool is_live = true;
};

constexpr cl_uint kPointerList = ~0U;  // In place of an argument's index.

std::mutex svm_mutex;
std::vector<SvmAllocation> svm_allocations;
std::map<cl_kernel, std::map<cl_uint, size_t>> svm_bindings;  // To positions in svm_allocations.

auto live_allocation_at(const void* address) {
  return std::ranges::find_if(
      svm_allocations, [&](const SvmAllocation& each) { return each.is_live && each.start == address; });
}

void* allocate_svm(cl_context context, cl_svm_mem_flags flags, size_t size, cl_uint alignment) {
  const std::scoped_lock lock(svm_mutex);
  const auto freed = std::ranges::find_if(svm_allocations, [&](const SvmAllocation& each) {
    return each.size == size && live_allocation_at(each.start) == svm_allocations.end();
  });
  void* const start = freed != svm_allocations.end()
                          ? freed->start
                          : before_arguments.clSVMAlloc(context, flags, size, alignment);
  return svm_allocations.emplace_back(SvmAllocation{start, size}).start;
}

void bind_svm(cl_kernel kernel, cl_uint slot, const void* address) {
  const std::scoped_lock lock(svm_mutex);
  svm_bindings[kernel].erase(slot);
  if (const auto found = live_allocation_at(address); found != svm_allocations.end())
    svm_bindings[kernel][slot] = found - svm_allocations.begin();
}

void add_svm_bindings(cl_icd_dispatch& table) {
  table.clSVMAlloc = allocate_svm;
  table.clSVMFree = [](cl_context, void* address) {
    const std::scoped_lock lock(svm_mutex);
    live_allocation_at(address)->is_live = false;
  };
  table.clSetKernelArgSVMPointer = [](cl_kernel kernel, cl_uint index, const void* address) {
    bind_svm(kernel, index, address);
    return before_arguments.clSetKernelArgSVMPointer(kernel, index, address);
  };
  table.clSetKernelExecInfo = [](cl_kernel kernel, cl_kernel_exec_info, size_t size, const void* list) {
    if (size == 0) return CL_INVALID_VALUE;
    bind_svm(kernel, kPointerList, *static_cast<void* const*>(list));
    return CL_SUCCESS;
  };
  table.clCreateKernel = [](auto... arguments) {
    cl_kernel kernel = before_arguments.clCreateKernel(arguments...);
    const std::scoped_lock lock(svm_mutex);
    svm_bindings.erase(kernel);
    return kernel;
  };
  table.clEnqueueNDRangeKernel = [](auto queue, auto kernel, auto... rest) {
    const std::scoped_lock lock(svm_mutex);
    for (const auto& [slot, position] : svm_bindings[kernel]) {
      if (!svm_allocations[position].is_live) std::abort();
    }
    return before_arguments.clEnqueueNDRangeKernel(queue, kernel, rest...);
  };
}

// PoCL describes the parameters of a program that was built with no options, so this works for those.
cl_int set_checked_argument(cl_kernel kernel, cl_uint index, size_t size, const void* value) {
  std::string type(64, '\0');
  pocl().clGetKernelArgInfo(kernel, index, CL_KERNEL_ARG_TYPE_NAME, type.size(), type.data(), nullptr);
  const bool is_null =
      value != nullptr && size == sizeof(void*) && *static_cast<void* const*>(value) == nullptr;
  if (is_null && type.starts_with("image")) return CL_INVALID_MEM_OBJECT;
  if (is_null && type.starts_with("sampler_t")) return CL_INVALID_SAMPLER;
  return before_arguments.clSetKernelArg(kernel, index, size, value);
}

}  // namespace

void add_argument_habits(cl_icd_dispatch& table) {
  before_arguments = table;
  if (!setting("BINDS_SVM").empty()) add_svm_bindings(table);
  if (setting("ARGUMENTS").empty()) return;
  table.clGetKernelArgInfo = [](auto...) { return CL_KERNEL_ARG_INFO_NOT_AVAILABLE; };
  if (setting("ARGUMENTS") == "checked") table.clSetKernelArg = set_checked_argument;
}

}  // namespace test_driver
