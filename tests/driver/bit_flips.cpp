// A device that now and then leaves a wrong bit in what a kernel has written, and reports no error.

#include <CL/cl.h>
#include <CL/cl_icd.h>
#include <sys/stat.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <fstream>
#include <map>
#include <mutex>
#include <random>
#include <string>
#include <string_view>

#include "driver.h"

namespace test_driver {
namespace {

cl_icd_dispatch sound;

// Numbers the processes that launch, from 0.
int claim_number() {
  int number = 0;
  while (mknod((setting("STATE") + "/flipper-" + std::to_string(number)).c_str(), S_IFREG | 0600, 0) != 0)
    ++number;
  return number;
}

class Flipper {
 public:
  static Flipper& instance() {
    static auto* const flipper = new Flipper;
    return *flipper;
  }

  void note_first_argument(cl_kernel kernel, cl_mem buffer) {
    const std::scoped_lock lock(mutex_);
    first_arguments_[kernel] = buffer;
  }

  void after_launch(cl_command_queue queue, cl_kernel kernel) {
    std::array<char, 256> name{};
    sound.clGetKernelInfo(kernel, CL_KERNEL_FUNCTION_NAME, name.size() - 1, name.data(), nullptr);
    cl_device_id device = nullptr;
    sound.clGetCommandQueueInfo(queue, CL_QUEUE_DEVICE, sizeof(cl_device_id), &device, nullptr);
    const std::scoped_lock lock(mutex_);
    if (!std::string_view(name.data()).starts_with(setting("FLIP_KERNEL")) ||
        std::string_view(name.data()).starts_with("bulkhead") ||
        number_setting("FLIP_DEVICE").value_or(ordinal_of(device)) != ordinal_of(device) || !is_due())
      return;
    sound.clFinish(queue);
    cl_mem buffer = first_arguments_.at(kernel);
    std::size_t size = 0;
    sound.clGetMemObjectInfo(buffer, CL_MEM_SIZE, sizeof size, &size, nullptr);
    for (std::int64_t flips = number_setting("FLIP_BITS").value_or(1); flips > 0; --flips) {
      const std::size_t bit = random_() % (8 * size);
      std::uint8_t byte = 0;
      sound.clEnqueueReadBuffer(queue, buffer, CL_TRUE, bit / 8, 1, &byte, 0, nullptr, nullptr);
      byte ^= 1U << (bit % 8);
      sound.clEnqueueWriteBuffer(queue, buffer, CL_TRUE, bit / 8, 1, &byte, 0, nullptr, nullptr);
      std::ofstream(setting("STATE") + "/flips", std::ios::app)
          << number_ << ' ' << launches_ << ' ' << bit / 8 << '\n';
    }
  }

 private:
  bool is_due() {
    if (launches_++ == 0) {
      number_ = claim_number();
      random_.seed(1000 * number_setting("FLIP_SEED").value_or(0) + number_);
    }
    if (number_ != number_setting("FLIP_PROCESS").value_or(number_)) return false;
    return number_setting("FLIP_AT") ? number_setting("FLIP_AT") == launches_
                                     : random_() % number_setting("FLIP_ONE_IN").value() == 0;
  }

  std::mutex mutex_;
  std::map<cl_kernel, cl_mem> first_arguments_;
  std::int64_t launches_ = 0;
  int number_ = 0;
  std::mt19937_64
      random_;  // NOLINT(*-msc32-c,*-msc51-cpp,bugprone-random-generator-seed): is_due() seeds it.
};

}  // namespace

void add_bit_flips(cl_icd_dispatch& table) {
  if (setting("FLIP_AT").empty() && setting("FLIP_ONE_IN").empty()) return;
  sound = table;
  table.clSetKernelArg = [](cl_kernel kernel, cl_uint index, size_t size, const void* value) {
    if (index == 0 && size == sizeof(cl_mem) && value != nullptr)
      Flipper::instance().note_first_argument(kernel, *static_cast<const cl_mem*>(value));
    return sound.clSetKernelArg(kernel, index, size, value);
  };
  table.clEnqueueNDRangeKernel = [](cl_command_queue queue, cl_kernel kernel, auto... rest) {
    const cl_int status = sound.clEnqueueNDRangeKernel(queue, kernel, rest...);
    if (status == CL_SUCCESS) Flipper::instance().after_launch(queue, kernel);
    return status;
  };
}

}  // namespace test_driver
