// A client that is built with ThreadSanitizer. Given an argument, it races with its own callback.

#include <CL/cl.h>

#include <atomic>
#include <thread>
#include <vector>

namespace {

int callbacks = 0;
std::atomic<bool> called_back = false;

void count_callback(cl_event /*event*/, cl_int /*status*/, void* /*data*/) {
  ++callbacks;
  called_back.store(true, std::memory_order_relaxed);
}

bool round_trip(cl_device_id device) {
  cl_context context = clCreateContext(nullptr, 1, &device, nullptr, nullptr, nullptr);
  cl_command_queue queue = clCreateCommandQueue(context, device, 0, nullptr);
  std::vector<char> written(2 << 20, 1);
  std::vector<char> read(written.size());
  cl_mem buffer = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, written.size(), written.data(), nullptr);
  clEnqueueReadBuffer(queue, buffer, CL_FALSE, 0, read.size(), read.data(), 0, nullptr, nullptr);
  clFinish(queue);
  clReleaseMemObject(buffer);
  clReleaseCommandQueue(queue);
  clReleaseContext(context);
  return read == written;
}

}  // namespace

int main(int argc, char** /*argv*/) {
  cl_platform_id platform = nullptr;
  cl_device_id device = nullptr;
  clGetPlatformIDs(1, &platform, nullptr);
  clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, nullptr);
  bool right_on_thread = false;
  std::thread other([&] { right_on_thread = round_trip(device); });
  const bool right = round_trip(device);
  other.join();

  cl_context context = clCreateContext(nullptr, 1, &device, nullptr, nullptr, nullptr);
  cl_event event = clCreateUserEvent(context, nullptr);
  clSetEventCallback(event, CL_COMPLETE, count_callback, nullptr);
  std::thread setter([event] { clSetUserEventStatus(event, CL_COMPLETE); });
  while (!called_back.load(std::memory_order_relaxed)) std::this_thread::yield();
  if (argc > 1) ++callbacks;
  setter.join();
  return right && right_on_thread ? 0 : 1;
}
