#pragma once

#include <cstddef>
#include <map>
#include <string>
#include <vector>

#include "support/black_box.h"
#include "support/opencl.h"

namespace bulkhead::test {

// A queue and a program.
struct KernelRig {
  explicit KernelRig(const std::string& source, const std::string& options = "")
      : program(cl::build(context, source, options)) {}

  template <typename Value = cl_uint>
  cl::Memory buffer_of(std::vector<Value> values) const {
    return cl::make_buffer(context, values.size() * sizeof(Value), CL_MEM_COPY_HOST_PTR, values.data());
  }
  cl::Memory zeros(std::size_t count = 16) const { return buffer_of(std::vector<cl_uint>(count)); }

  cl::Memory part_of(cl_mem parent, std::size_t start, std::size_t size) const {
    const cl_buffer_region region{start, size};
    return cl::Memory(cl::create(clCreateSubBuffer, parent, 0, CL_BUFFER_CREATE_TYPE_REGION, &region));
  }

  template <typename... Values>
  cl::Kernel kernel(const std::string& name, const Values&... values) const {
    cl::Kernel made = cl::make_kernel(program, name.c_str());
    cl::check(cl::set_arguments(made, values...), "setting arguments");
    return made;
  }

  // On `queue`, and to its end.
  void run(cl_kernel kernel, std::size_t global = 16, std::size_t local = 4) const {
    cl::check(clEnqueueNDRangeKernel(queue, kernel, 1, nullptr, &global, &local, 0, nullptr, nullptr),
              "launching");
    cl::check(clFinish(queue), "waiting");
  }

  cl_device_id device = cl::first_device();
  cl::Context context = cl::make_context(device);
  cl::Queue queue = cl::make_queue(context, device);
  cl::Program program;
};

// One kernel of a table. `report` is a part of the one report that it must get, and empty if it is correct.
struct KernelCase {
  const char* name;
  const char* body;
  const char* report = "";
};

// A line for each, in which `g` is the work-item's global id and `l` its local one.
inline std::string source_of(const std::vector<KernelCase>& cases, const std::string& parameters) {
  std::string source;
  for (const KernelCase& one : cases)
    source += std::string("kernel void ") + one.name + '(' + parameters +
              ") { int g = get_global_id(0), l = get_local_id(0); " + one.body + " }\n";
  return source;
}

class ChecksFixture : public BlackBox {
 protected:
  void expect_reports(const std::vector<KernelCase>& cases, const std::vector<std::string>& kinds) const {
    std::map<std::string, std::vector<std::string>> said;
    for (const Report& report : reports()) {
      EXPECT_THAT(kinds, ::testing::Contains(report["kind"])) << report;
      said[report["kernel"]].push_back(report["what"]);
    }
    for (const KernelCase& one : cases) {
      if (*one.report == '\0') {
        EXPECT_THAT(said[one.name], IsEmpty()) << one.name;
      } else {
        EXPECT_THAT(said[one.name], ElementsAre(HasSubstr(one.report))) << one.name;
      }
    }
  }

  Report report_on(const std::string& kernel) const {
    for (const Report& report : reports()) {
      if (report["kernel"] == kernel) return report;
    }
    return {};
  }
};

inline void expect_fields(const Report& report, const std::map<std::string, std::string>& expected) {
  for (const auto& [key, value] : expected) EXPECT_EQ(report[key], value) << key << " in " << report;
}

}  // namespace bulkhead::test
