#include "runner/self_test.h"

#include <sys/types.h>
#include <unistd.h>

#include <csignal>
#include <cstddef>
#include <numeric>
#include <stdexcept>
#include <string>
#include <vector>

#include "base/os/processes.h"
#include "runner/calls.h"
#include "runner/loader.h"

namespace bulkhead::diagnosis::runner {
namespace {

constexpr const char* kSelfTestSource = R"(
kernel void advance(global uint* v, ulong salt) { v[get_global_id(0)] = v[get_global_id(0)] * 31 + (uint)salt; }
kernel void write_far(global uint* v, ulong distance) { v[distance] = 1; }
)";

// Runs the self-test's kernels in one context, and checks their results against the host's. Each step depends
// on all before it.
class CheckedWork {
 public:
  explicit CheckedWork(cl_device_id device)
      : context_(create("clCreateContext", cl().clCreateContext, nullptr, 1, &device, nullptr, nullptr)),
        queue_(create("clCreateCommandQueue", cl().clCreateCommandQueue, context_, device, 0)),
        expected_(kItems) {
    const char* source = kSelfTestSource;
    program_ =
        create("clCreateProgramWithSource", cl().clCreateProgramWithSource, context_, 1, &source, nullptr);
    check(cl().clBuildProgram(program_, 0, nullptr, "", nullptr, nullptr), "clBuildProgram");
    std::iota(expected_.begin(), expected_.end(), 0);
    buffer_ = create("clCreateBuffer", cl().clCreateBuffer, context_, CL_MEM_COPY_HOST_PTR, kBytes,
                     expected_.data());
    advance();
  }

  void advance() {
    for (cl_uint salt = 1; salt <= kSteps; ++salt) {
      launch("advance", kItems, salt);
      for (cl_uint& value : expected_) value = value * 31 + salt;
    }
    std::vector<cl_uint> values(kItems);
    check(cl().clEnqueueReadBuffer(queue_, buffer_, CL_TRUE, 0, kBytes, values.data(), 0, nullptr, nullptr),
          "clEnqueueReadBuffer");
    if (values != expected_) throw std::range_error("the results were wrong");
  }

  void write_far() const { launch("write_far", 1, cl_ulong{1} << 40U); }

  bool has_failed() {
    try {
      advance();
      return false;
    } catch (const CallFailed&) {
      return true;
    }
  }

 private:
  static constexpr std::size_t kItems = std::size_t{1} << 20;
  static constexpr std::size_t kBytes = kItems * sizeof(cl_uint);
  static constexpr cl_uint kSteps = 8;

  void launch(const char* name, std::size_t items, cl_ulong number) const {
    cl_kernel kernel = create("clCreateKernel", cl().clCreateKernel, program_, name);
    check(cl().clSetKernelArg(kernel, 0, sizeof(cl_mem), &buffer_), "clSetKernelArg");
    check(cl().clSetKernelArg(kernel, 1, sizeof number, &number), "clSetKernelArg");
    check(cl().clEnqueueNDRangeKernel(queue_, kernel, 1, nullptr, &items, nullptr, 0, nullptr, nullptr),
          "clEnqueueNDRangeKernel");
  }

  cl_context context_;
  cl_command_queue queue_;
  cl_program program_ = nullptr;
  cl_mem buffer_ = nullptr;
  std::vector<cl_uint> expected_;
};

// They are this process's only grandchildren.
void kill_own_workers() {
  for (const pid_t process : os::all_processes()) {
    if (os::parent_of(os::parent_of(process)) == getpid()) kill(process, SIGKILL);
  }
}

}  // namespace

std::string run_self_test(const std::string& name, cl_device_id device) try {
  CheckedWork work(device);
  if (name == "recovery") {
    kill_own_workers();
    work.advance();
    return {};
  }
  if (name == "containment") {
    kill_own_workers();
    if (!work.has_failed()) return "no call failed after the worker was killed";
  } else {
    CheckedWork guilty(device);
    guilty.write_far();
    guilty.has_failed();  // A device may drop the write. The reports tell.
    work.advance();
  }
  CheckedWork(device).advance();
  return {};
} catch (const std::range_error& error) {
  return error.what();
}

}  // namespace bulkhead::diagnosis::runner
