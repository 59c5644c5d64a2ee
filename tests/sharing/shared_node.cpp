#include "shared_node.h"

#include <CL/cl_ext.h>

#include <array>
#include <iostream>
#include <list>

namespace bulkhead::test {
namespace {

constexpr int kFirstBus = 3;

std::string obey(const std::string& line, std::list<Workload>& contexts) {
  cl_device_id device = cl::first_device();
  if (line == "available")
    return std::to_string(cl::info<cl_bool>(clGetDeviceInfo, device, CL_DEVICE_AVAILABLE));
  cl_int status = CL_SUCCESS;
  if (line == "create") {
    cl::Context context(clCreateContext(nullptr, 1, &device, nullptr, nullptr, &status));
    if (status == CL_SUCCESS) contexts.emplace_back(device, std::move(context));
  }
  if (line == "pin") status = clSVMAlloc(contexts.back().context, 0, 64, 0) != nullptr ? CL_SUCCESS : -1;
  if (line == "release") contexts.clear();
  for (Workload& work : contexts) {
    work.step();
    work.verify();
  }
  return std::to_string(status);
}

}  // namespace

std::string ordinal_of(cl_device_id device) {
  if (pose() == "rocm")
    return std::to_string(cl::info<std::array<char, 24>>(clGetDeviceInfo, device, 0x4037)[21] - kFirstBus);
  using Uuid = std::array<unsigned char, CL_UUID_SIZE_KHR>;
  return std::to_string(cl::info<Uuid>(clGetDeviceInfo, device, CL_DEVICE_UUID_KHR).back());
}

const Program shows_devices("shows_devices", [](const Command& /*arguments*/) {
  std::string seen;
  for (cl_device_id device : cl::devices()) seen += ordinal_of(device);
  Workload work;
  work.step();
  pause_at("sees " + seen + ".");
  work.verify();
});

const Program obeys("obeys", [](const Command& /*arguments*/) {
  std::list<Workload> contexts;
  int count = 0;
  for (std::string line; std::getline(std::cin, line);) {
    const std::string result = obey(line, contexts);
    std::cout << std::to_string(++count) + ": " + result + "\n" << std::flush;
  }
});

SharedNode::SharedNode() {
  use_test_driver({{"TEST_DRIVER_GPU", "1"}, {"POCL_DEVICES", "pthread pthread"}});
  if (pose() != "rocm") return;
  environment()["TEST_NODE_ROOT"] = path("root");
  for (const int ordinal : {0, 1})
    write_file(path("root/sys/bus/pci/devices") / id_of_gpu(ordinal).substr(4) / "vendor", "0x1002");
}

std::string SharedNode::id_of_gpu(int ordinal) {
  return pose() == "rocm" ? "pci-0000:0" + std::to_string(kFirstBus + ordinal) + ":00.0"
                          : "00010203-0405-0607-0809-0a0b0c0d0e0" + std::to_string(ordinal);
}

std::string SharedNode::ask(const Process& process, const std::string& line) {
  const std::string before = process.out();
  process.send(line + "\n");
  const std::string label = std::to_string(std::ranges::count(before, '\n') + 1) + ": ";
  if (!eventually([&] { return process.out().size() > before.size() || !process.running(); }))
    return "no answer";
  const std::string answer = process.out().substr(before.size());
  if (!answer.starts_with(label)) return answer + process.err();
  return answer.substr(label.size(), answer.size() - label.size() - 1);
}

}  // namespace bulkhead::test
