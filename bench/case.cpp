// Runs one case once: the process that `bench` starts, and the one to give a profiler.

#include <iostream>

#include "cases.h"
#include "support/opencl.h"

int main(int argc, char** argv) try {
  namespace cl = bulkhead::test::cl;
  const std::string name = argc > 1 ? argv[1] : "";
  if (name == "--device") {
    const auto type = cl::info<cl_device_type>(clGetDeviceInfo, cl::first_device(), CL_DEVICE_TYPE);
    std::cout << cl::info<std::string>(clGetDeviceInfo, cl::first_device(), CL_DEVICE_NAME) << ", driver "
              << cl::info<std::string>(clGetDeviceInfo, cl::first_device(), CL_DRIVER_VERSION)
              << ((type & CL_DEVICE_TYPE_CPU) != 0 ? " (CPU)" : "");
    return 0;
  }
  const bool baseline = argc > 2 && std::string(argv[2]) == "--baseline";
  for (const bulkhead::bench::Case& which : bulkhead::bench::all_cases()) {
    if (which.name != name || which.run == nullptr) continue;
    (baseline && which.baseline != nullptr ? which.baseline : which.run)();
    return 0;
  }
  std::cerr << "usage: case NAME [--baseline]; `bench --help` lists the names. Outside programs run by "
               "themselves\n";
  return 2;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
