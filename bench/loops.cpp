// One loop through three bindings: a write, four launches and a read. loop.py and Loop.java follow this file.
// Each figure is the mean time of a round, after a warm-up that lets a JVM compile the loop.

#include <filesystem>

#include "cases.h"
#include "steps.h"
#include "support/paths.h"

namespace bulkhead::bench {
namespace {

using namespace test;

void loop_in_c() {
  const Workload work;
  for (const std::size_t bytes : kSmallAndLarge) {
    const cl::Memory buffer = cl::make_buffer(work.context, bytes);
    const std::vector<cl_uint> input(bytes / sizeof(cl_uint), 1);
    std::vector<cl_uint> output(input.size());
    constexpr cl_uint kExpected = mixed(mixed(mixed(mixed(1))));
    const auto round = [&] {
      cl::check(cl::write(work.queue, buffer, input), "writing");
      for (int i = 0; i < 4; ++i) launch_mix(work, buffer, bytes);
      output.back() = 0;
      cl::check(cl::read(work.queue, buffer, output), "reading");
      expect(output.back() == kExpected);
    };
    mean_seconds(round, 0.1);
    record(size_name(bytes), mean_seconds(round, 0.25));
    expect_all(output, kExpected);
  }
}

OutsideProgram recording(std::vector<std::string> command) {
  return {.command = std::move(command), .sign_of_success = "16MiB ", .records_figures = true};
}

OutsideProgram loop_in_python(const OutsideProgram::Setup& setup) {
  if (setup.python.empty()) return recording({built("bench/loop.py")});
  return recording({setup.python, built("bench/loop.py")});
}

OutsideProgram loop_in_java(const OutsideProgram::Setup& /*setup*/) {
  const Path jars = built("bench/jars");
  if (!std::filesystem::exists(jars))
    throw std::runtime_error("it needs Java, and JOCL in " + jars.string() + "; ./dev bench installs both\n");
  return recording({"java", "-cp", jars / "*", built("bench/Loop.java")});
}

}  // namespace

std::vector<Case> loop_cases() {
  return {{"loop-c", loop_in_c, Group::kFeatures},
          {.name = "loop-pyopencl", .group = Group::kFeatures, .outside = loop_in_python},
          {.name = "loop-jocl", .group = Group::kFeatures, .outside = loop_in_java}};
}

}  // namespace bulkhead::bench
