// Memory that the program and its kernels both use: SVM, and host pointers.

#include <cstdlib>
#include <memory>

#include "cases.h"
#include "steps.h"

namespace bulkhead::bench {
namespace {

using namespace test;

// Coarse-grained SVM that starts as zeros.
class SharedArray {
 public:
  SharedArray(const Workload& work, std::size_t bytes)
      : work_(work),
        values_(static_cast<cl_uint*>(clSVMAlloc(work.context, CL_MEM_READ_WRITE, bytes, 0)),
                bytes / sizeof(cl_uint)) {
    if (values_.data() == nullptr) throw std::runtime_error("clSVMAlloc failed");
    while_mapped(CL_MAP_WRITE, [&] { std::ranges::fill(values_, 0); });
  }
  SharedArray(const SharedArray&) = delete;
  SharedArray& operator=(const SharedArray&) = delete;
  ~SharedArray() { clSVMFree(work_.context, values_.data()); }

  void launch_and_map() {
    cl::check(clSetKernelArgSVMPointer(work_.mix, 0, values_.data()), "clSetKernelArgSVMPointer");
    cl::check(cl::set_argument(work_.mix, 1, cl_uint{1}), "clSetKernelArg");
    cl::check(cl::launch(work_.queue, work_.mix, values_.size()), "launching");
    expected_ = mixed(expected_);
    while_mapped(CL_MAP_READ | CL_MAP_WRITE, [&] { expect(values_.back() == expected_); });
  }

  void verify() const {
    while_mapped(CL_MAP_READ, [&] { expect_all(values_, expected_); });
  }

 private:
  void while_mapped(cl_map_flags flags, const std::function<void()>& use) const {
    cl::check(clEnqueueSVMMap(work_.queue, CL_TRUE, flags, values_.data(), values_.size_bytes(), 0, nullptr,
                              nullptr),
              "clEnqueueSVMMap");
    use();
    complete(work_, clEnqueueSVMUnmap(work_.queue, values_.data(), 0, nullptr, nullptr));
  }

  const Workload& work_;
  std::span<cl_uint> values_;
  cl_uint expected_ = 0;
};

void svm() {
  const Workload work;
  cl_device_svm_capabilities kinds = 0;  // The query fails before OpenCL 2.0, and leaves this.
  clGetDeviceInfo(work.device, CL_DEVICE_SVM_CAPABILITIES, sizeof kinds, &kinds, nullptr);
  if ((kinds & CL_DEVICE_SVM_COARSE_GRAIN_BUFFER) == 0) return;
  for (const std::size_t bytes : kSmallAndLarge) {
    record("new-" + size_name(bytes), median_seconds([&] { SharedArray(work, bytes).launch_and_map(); }));
    SharedArray kept(work, bytes);
    record("kept-" + size_name(bytes), median_seconds([&] { kept.launch_and_map(); }));
    kept.verify();
  }
}

// The array is aligned to a page, as drivers ask for if they are to use it without a copy.
void in_place() {
  const Workload work;
  for (const std::size_t bytes : kSmallAndLarge) {
    const std::unique_ptr<void, void (*)(void*)> array(std::aligned_alloc(4096, bytes), std::free);
    if (!array) throw std::bad_alloc();
    const std::span host(static_cast<cl_uint*>(array.get()), bytes / sizeof(cl_uint));
    std::ranges::fill(host, 0);
    const auto wrap = [&] { return cl::make_buffer(work.context, bytes, CL_MEM_USE_HOST_PTR, host.data()); };
    cl_uint expected = 0;
    const auto launch_and_map = [&](cl_mem buffer) {
      launch_mix(work, buffer, bytes);
      expected = mixed(expected);
      cl_uint* const mapped = cl::map(work.queue, buffer, CL_MAP_READ | CL_MAP_WRITE, bytes);
      expect(mapped == host.data() && host.back() == expected);
      unmap(work, buffer, mapped);
    };
    record("new-" + size_name(bytes), median_seconds([&] { launch_and_map(wrap()); }));
    const cl::Memory kept = wrap();
    record("kept-" + size_name(bytes), median_seconds([&] { launch_and_map(kept); }));
    expect_all(work, kept, bytes, expected);
  }
}

}  // namespace

std::vector<Case> host_memory_cases() {
  return {{"svm", svm, Group::kFeatures}, {"in-place", in_place, Group::kFeatures}};
}

}  // namespace bulkhead::bench
