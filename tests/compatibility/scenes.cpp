#include "compatibility/scenes.h"

#include <array>

#include "support/common_programs.h"
#include "support/workload.h"

namespace bulkhead::test {
namespace {

constexpr const char* kSpill = R"(kernel void spill(global uint* out) {
  out[(int)get_global_id(0) * 18 - 1] = 7;
})";

cl::Program compiled(cl_context context, const std::string& source, const char* options) {
  cl::Program unit = cl::make_program(context, source);
  cl::check(clCompileProgram(unit, 0, nullptr, options, 0, nullptr, nullptr, nullptr, nullptr), "compiling");
  return unit;
}

// A correct launch with every kind of argument, at which the test driver crashes.
void launch_gather() {
  const Workload work;
  const cl::Program caller = compiled(work.context, kGather, "-I lib");
  const cl::Program callee = compiled(work.context, kTwice, "-DFACTOR=2");
  const std::array units{caller.get(), callee.get()};
  const cl::Program linked(
      cl::create(clLinkProgram, work.context.get(), 0, nullptr, "", 2, units.data(), nullptr, nullptr));
  const cl_buffer_region region{512, 256};
  const cl::Memory part(
      cl::create(clCreateSubBuffer, work.buffer.get(), 0, CL_BUFFER_CREATE_TYPE_REGION, &region));
  std::string pixels = "aaaadddd";
  const cl_image_format format{CL_RGBA, CL_UNSIGNED_INT8};
  const cl_image_desc shape{CL_MEM_OBJECT_IMAGE2D, 2, 1};
  const cl::Memory image(cl::create(clCreateImage, work.context.get(),
                                    CL_MEM_READ_ONLY | CL_MEM_COPY_HOST_PTR, &format, &shape, pixels.data()));
  const cl::Sampler sampler(
      cl::create(clCreateSampler, work.context.get(), CL_FALSE, CL_ADDRESS_CLAMP_TO_EDGE, CL_FILTER_NEAREST));

  const cl::Kernel kernel = cl::make_kernel(linked, "gather");
  cl::set_arguments(kernel, work.buffer, part);
  clSetKernelArg(kernel, 2, sizeof(cl_uint), nullptr);
  clSetKernelArg(kernel, 3, sizeof(cl_mem), nullptr);
  cl::set_argument(kernel, 4, cl_uint{20});
  cl::set_argument(kernel, 5, image);
  cl::set_argument(kernel, 6, sampler);
  const std::size_t offset = 3;
  const std::size_t one = 1;
  clEnqueueNDRangeKernel(work.queue, kernel, 1, &offset, &one, &one, 0, nullptr, nullptr);
  EXPECT_NE(clFinish(work.queue), CL_SUCCESS);
}

void overflow_misuse_and_lose_a_worker() {
  Workload work;
  std::vector<cl_uint> zeros(16);
  const cl::Memory out = cl::make_buffer(work.context, 64, CL_MEM_COPY_HOST_PTR, zeros.data());
  const cl::Kernel spill = cl::make_kernel(cl::build(work.context, kSpill), "spill");
  cl::set_arguments(spill, out);
  cl::launch(work.queue, spill, 2);
  EXPECT_EQ(clFinish(work.queue), CL_SUCCESS);

  EXPECT_NE(cl::set_argument(work.mix, 0, cl::make_buffer(cl::make_context(), 4)), CL_SUCCESS);

  work.step();
  work.verify();
  kill_workers();
  work.step();
  work.verify();
}

PROGRAM(meets_every_trouble) {
  overflow_misuse_and_lose_a_worker();
  launch_gather();
  EXPECT_NE(clBuildProgram(cl::make_program(cl::make_context(), kCompilerCrash), 0, nullptr, "-DA=1", nullptr,
                           nullptr),
            CL_SUCCESS);
  EXPECT_NE(clCreateBuffer(cl::make_context(), 0, 1000, nullptr, nullptr), nullptr);
}

PROGRAM(runs_out_of_time) {
  const Workload work;
  work.launch_endless();
  EXPECT_NE(clFinish(work.queue), CL_SUCCESS);
}

PROGRAM(faults_among_others) {
  Workload work;
  const cl::Event gate = cl::make_user_event(work.context);
  work.launch_wild_write({.after = {gate}});
  work.step();
  clSetUserEventStatus(gate, CL_COMPLETE);
  EXPECT_NE(clFinish(work.queue), CL_SUCCESS);
}

PROGRAM(holds_a_context) {
  const Workload work;
  work.verify();
  pause_at("ready");
}

Command run_by(const Path& bulkhead, const Command& flags, const Command& program) {
  Command command = under_bulkhead(program, flags);
  command.front() = bulkhead;
  return command;
}

// tests/fixtures/README.md says how to run this.
PROGRAM(record_fixtures) {
  namespace fs = std::filesystem;
  const Path bulkhead = arguments.at(0);
  const Path folder = arguments.at(1);
  Sandbox node;
  run_into_every_trouble(node, bulkhead);
  for (const char* const file : {"reports.jsonl", "trace.json"}) fs::copy(node.path(file), folder);
  for (const Report& report : node.reports()) {
    const std::string subject = report["kernel"].empty() ? "build" : report["kernel"];
    if (!report["capsule"].empty()) fs::copy(report["capsule"], folder / (subject + ".capsule"));
  }
  const Contenders contenders(node, bulkhead);
  fs::copy(node.path("leases"), folder / "leases");
}

}  // namespace

void use_test_gpu(Sandbox& node, Environment misbehaviour) {
  // Merged, so that these also undo an earlier scene's failure.
  misbehaviour.merge(
      Environment{{"TEST_DRIVER_GPU", "1"}, {"TEST_DRIVER_FAIL", ""}, {"TEST_DRIVER_FAIL_AT", ""}});
  node.use_test_driver(misbehaviour);
}

void run_into_every_trouble(Sandbox& node, const Path& bulkhead) {
  const auto play = [&](const Command& flags, const Command& program) {
    EXPECT_TRUE(succeeded(node.run(run_by(bulkhead, flags, program))));
  };
  write_file(node.path("lib/twice.h"), kTwiceHeader);
  use_test_gpu(node, {{"TEST_DRIVER_FAIL", "crash"}, {"TEST_DRIVER_FAIL_AT", "kernel:gather"}});
  play({"--check", "--leaks", "--recover", "always", "--trace", "trace.json"}, meets_every_trouble());
  play({"--timeout", "1s"}, runs_out_of_time());
  play({"--recover", "off"}, faults_among_others());
  use_test_gpu(node, {{"TEST_DRIVER_FAIL", "poison"}, {"TEST_DRIVER_FAIL_AT", "kernel:wild_write"}});
  play({"--recover", "off"}, faults_and_recreates());
}

Contenders::Contenders(Sandbox& node, const Path& bulkhead)
    : holder([&] {
        use_test_gpu(node);
        return node.start(run_by(bulkhead, {"--devices", "1", "--slots", "2", "--turns"}, holds_a_context()));
      }()),
      waiter([&] {
        holder.await("ready");
        return node.start(run_by(bulkhead, {"--devices", "1"}, {"true"}));
      }()) {
  waiter.await("waiting for a device");
}

}  // namespace bulkhead::test
