// GPUs that fail while a program runs. A test makes the file HABIT-ORDINAL in the STATE folder.

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <fstream>

#include "driver.h"

namespace test_driver {
namespace {

std::string file_for(const char* habit, cl_device_id device) {
  return setting("STATE") + '/' + habit + '-' + std::to_string(ordinal_of(device));
}

bool is(const char* habit, cl_device_id device) { return access(file_for(habit, device).c_str(), F_OK) == 0; }

cl_device_id device_of(cl_command_queue queue) {
  cl_device_id device = nullptr;
  pocl().clGetCommandQueueInfo(queue, CL_QUEUE_DEVICE, sizeof(cl_device_id), &device, nullptr);
  return device;
}

cl_icd_dispatch healthy;

cl_int list_remaining(cl_platform_id platform, cl_device_type type, cl_uint room, cl_device_id* devices,
                      cl_uint* count) {
  std::array<cl_device_id, 64> all{};
  cl_uint listed = 0;
  if (const cl_int status = healthy.clGetDeviceIDs(platform, type, all.size(), all.data(), &listed);
      status != CL_SUCCESS)
    return status;
  listed =
      std::remove_if(all.begin(), all.begin() + listed, [](cl_device_id each) { return is("gone", each); }) -
      all.begin();
  if (devices != nullptr) std::copy_n(all.begin(), std::min(room, listed), devices);
  if (count != nullptr) *count = listed;
  return listed != 0 ? CL_SUCCESS : CL_DEVICE_NOT_FOUND;
}

}  // namespace

void add_device_loss(cl_icd_dispatch& table) {
  if (setting("LOSES_DEVICES").empty()) return;
  healthy = table;
  table.clGetDeviceIDs = list_remaining;
  table.clEnqueueNDRangeKernel = [](cl_command_queue queue, auto... rest) {
    cl_device_id device = device_of(queue);
    if (is("gone", device) || is("broken", device)) std::abort();
    const std::ofstream used(file_for("used", device));
    return healthy.clEnqueueNDRangeKernel(queue, rest...);
  };
  table.clEnqueueWriteBuffer = [](cl_command_queue queue, cl_mem buffer, cl_bool blocks, size_t offset,
                                  size_t size, auto... rest) {
    if (size > 1000 && is("flaky", device_of(queue))) std::abort();
    return healthy.clEnqueueWriteBuffer(queue, buffer, blocks, offset, size, rest...);
  };
}

}  // namespace test_driver
