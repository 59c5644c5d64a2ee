#pragma once

#include <cstddef>
#include <string>

#include "support/opencl.h"

namespace bulkhead::test::cl {

inline Program from_binary_of(cl_program program, cl_context context, cl_device_id device) {
  std::string binary(info<std::size_t>(clGetProgramInfo, program, CL_PROGRAM_BINARY_SIZES), '\0');
  const auto* bytes = reinterpret_cast<const unsigned char*>(binary.data());
  check(clGetProgramInfo(program, CL_PROGRAM_BINARIES, sizeof bytes, &bytes, nullptr), "asking for a binary");
  const std::size_t size = binary.size();
  Program loaded(create(clCreateProgramWithBinary, context, 1, &device, &size, &bytes, nullptr));
  check(clBuildProgram(loaded, 0, nullptr, nullptr, nullptr, nullptr), "building a binary");
  return loaded;
}

}  // namespace bulkhead::test::cl
