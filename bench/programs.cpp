// Programs that others wrote, each timed from its start to its end. Their work is sized for the kind of
// device.

#include <dlfcn.h>

#include <cstdlib>
#include <functional>
#include <stdexcept>

#include "cases.h"
#include "support/opencl.h"
#include "support/process.h"

namespace bulkhead::bench {
namespace {

using namespace test;

template <typename Value>
Value by_device(Value on_cpu, Value otherwise) {
  return std::getenv(kOnCpuVariable) != nullptr ? on_cpu : otherwise;
}

using Setup = OutsideProgram::Setup;

// The second hash is of no such word, so the whole range is searched.
OutsideProgram hashcat(const Setup& setup) {
  const std::string word = setup.is_on_cpu ? "zebras" : "zebras42";
  const std::string hash =
      setup.is_on_cpu ? "dd7c05947f9ec49fcce8871e22c41e2b" : "81fa14209006231084de1e44f1da9f35";
  write_file(Path(setup.folder) / "hashes", hash + "\n0123456789abcdef0123456789abcdef\n");
  return {{"hashcat", "-m", "0", "-a", "3", "-O", "--quiet", "--potfile-disable", "--restore-disable",
           "--logfile-disable", "--hwmon-disable", "--backend-ignore-cuda", "--backend-ignore-hip", "hashes",
           setup.is_on_cpu ? "?l?l?l?l?l?l" : "?l?l?l?l?l?l?d?d"},
          hash + ':' + word};
}

// CLBlast is a library, so this is the least that calls it. It is loaded here, so that building needs none of
// it.
void gemm() {
  using Sgemm = int (*)(int layout, int transpose_a, int transpose_b, size_t m, size_t n, size_t k,
                        float alpha, cl_mem a, size_t a_offset, size_t a_stride, cl_mem b, size_t b_offset,
                        size_t b_stride, float beta, cl_mem c, size_t c_offset, size_t c_stride,
                        cl_command_queue* queue, cl_event* event);
  constexpr int kRowMajor = 101;
  constexpr int kAsItIs = 111;
  void* const library = dlopen("libclblast.so.1", RTLD_NOW);
  if (library == nullptr) throw std::runtime_error(dlerror());
  const auto sgemm = reinterpret_cast<Sgemm>(dlsym(library, "CLBlastSgemm"));

  const std::size_t side = by_device(512, 4096);
  const std::size_t bytes = side * side * sizeof(float);
  std::vector<float> matrix(side * side, 1);
  const cl::Context context = cl::make_context();
  const cl::Queue owned_queue = cl::make_queue(context, cl::first_device());
  const cl::Memory ones = cl::make_buffer(context, bytes, CL_MEM_COPY_HOST_PTR, matrix.data());
  const cl::Memory product = cl::make_buffer(context, bytes, CL_MEM_COPY_HOST_PTR, matrix.data());
  cl_command_queue queue = owned_queue;
  const int rounds = by_device(20, 100);
  for (int round = 0; round < rounds; ++round) {
    cl::check(sgemm(kRowMajor, kAsItIs, kAsItIs, side, side, side, 1, ones, 0, side, ones, 0, side, 1,
                    product, 0, side, &queue, nullptr),
              "CLBlastSgemm");
    cl::check(clFinish(queue), "clFinish");
  }
  cl::check(clEnqueueReadBuffer(queue, product, CL_TRUE, 0, bytes, matrix.data(), 0, nullptr, nullptr),
            "reading");
  if (matrix.back() != static_cast<float>(1 + rounds * side)) throw std::runtime_error("wrong product");
  record("run", seconds_since_process_start());
}

// Each leaves out the test that takes it longest.
OutsideProgram clpeak(const Setup& setup) {
  return {{"clpeak", "--global-bandwidth", setup.is_on_cpu ? "--transfer-bandwidth" : "--compute-sp",
           "--kernel-latency"},
          "latency :"};
}

OutsideProgram pyopencl(const Setup& setup) {
  const auto rounds = static_cast<int>(setup.scale * (setup.is_on_cpu ? 300 : 3000));
  return {{built("bench/array_workload.py"), std::to_string(rounds)}, "all values are right"};
}

OutsideProgram large_arrays(const Setup& /*setup*/) {
  return {{built("bench/array_workload.py"), "15", "64"}, "all values are right", "64MiB"};
}

OutsideProgram latency(const Setup& /*setup*/) {
  return {{"clpeak", "--kernel-latency"}, "latency :", "all"};
}

// It checks its own results, and prints its time only if they are right.
OutsideProgram application(const std::string& name, const Setup& setup) {
  if (setup.python.empty())
    throw std::runtime_error("give --python, an interpreter that has the applications\n");
  return {{setup.python, "-m", "conformance.applications." + name, "--size", setup.is_on_cpu ? "cpu" : "gpu",
           "--scale", std::to_string(setup.scale)},
          "\nseconds "};
}

}  // namespace

std::vector<Case> program_cases() {
  std::vector<Case> cases{{.name = "hashcat", .outside = hashcat},
                          {"gemm", gemm},
                          {.name = "clpeak", .outside = clpeak},
                          {.name = "pyopencl", .outside = pyopencl}};
  for (Case& each : cases) each.group = Group::kPrograms;
  cases.push_back({.name = "pyopencl-large", .group = Group::kSweeps, .outside = large_arrays});
  cases.push_back({.name = "clpeak-latency", .group = Group::kSweeps, .outside = latency});
  for (const char* name :
       {"openmm", "opencv", "tinygrad", "pyfai", "lightgbm", "pyclesperanto", "pyvkfft", "sasmodels"})
    cases.push_back(
        {.name = name, .group = Group::kApplications, .outside = std::bind_front(application, name)});
  return cases;
}

}  // namespace bulkhead::bench
