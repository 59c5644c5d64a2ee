// What a bad-access report says, and what the same checks add to a fault's report with default flags.

#include "bounds_rig.h"

namespace bulkhead::test {
namespace {

using BoundsReports = BoundsFixture;

constexpr const char* kScale = R"(kernel void scale(global float* data, float2 by, int n, long far) {
  data[get_global_id(0) + (get_global_id(0) == 77 ? far : 0)] *= by.x;
})";

// Its arguments are `far`, the number of launches, and the status that it expects of them.
PROGRAM(scales_too_many) {
  const BoundsRig rig;
  const cl::Queue unordered = cl::make_queue(rig.context, rig.device, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
  const cl::Memory data = cl::make_buffer(rig.context, 400);
  const cl::Kernel kernel = cl::make_kernel(cl::build(rig.context, kScale), "scale");
  cl::set_arguments(kernel, data, cl_float2{{1.5, 2}}, 100, cl_long{std::stol(arguments.at(0))});
  const std::size_t global = 128;
  const std::size_t local = 32;
  for (int round = 0; round < std::stoi(arguments.at(1)); ++round) {
    cl_command_queue queue = round % 2 == 0 ? rig.queue : unordered;
    clEnqueueNDRangeKernel(queue, kernel, 1, nullptr, &global, &local, 0, nullptr, nullptr);
    ASSERT_EQ(clFinish(queue), std::stoi(arguments.at(2)));
    ASSERT_THAT(read_file("reports.jsonl"), Not(IsEmpty()))
        << "the report comes before the launch is seen to end";
    if (round == 2) kill_workers();
  }
}

TEST_F(BoundsReports, HaveThePlaceTheAccessAndAHintOnce) {
  EXPECT_TRUE(exited_with(
      9, run_protected(scales_too_many({"0", "5", "0"}), {"--check=bounds", "--error-exitcode", "9"})));
  ASSERT_THAT(report_kinds(), ElementsAre("bad-access", "recovered"));
  const Report report = reports()[0];
  const std::map<std::string, std::string> expected{
      {"kernel", "scale"}, {"file", "kernel.cl"}, {"line", "2"},          {"column", "3"},
      {"access", "write"}, {"memory", "global"},  {"argument", "data"},   {"index", "100"},
      {"length", "100"},   {"element_size", "4"}, {"work_item/0", "100"}, {"work_group/0", "3"},
      {"count", "28"}};
  for (const auto& [key, value] : expected) EXPECT_EQ(report[key], value) << key;
  EXPECT_THAT(report["source"], HasSubstr("*= by.x;"));
  EXPECT_THAT(report["hint"], HasSubstr("if (get_global_id(0) < n)"));
  EXPECT_THAT(report["stack/0/function"] + report["stack/0/module"], Not(IsEmpty()));
  EXPECT_TRUE(exited_with(1, run(bulkhead_command({"replay", report["capsule"]}))));
}

TEST_F(BoundsReports, TheVariableTakesTheModeAndOneStillMeansGuardZones) {
  for (const char* value : {"bounds", "1"}) {
    environment()["BULKHEAD_CHECK"] = value;
    run_protected(scales_too_many({"0", "1", "0"}));
  }
  EXPECT_THAT(report_kinds(), ElementsAre("bad-access", "overflow"));
  EXPECT_THAT(run_protected({"true"}, {"--check=bonds"}).err, HasSubstr("did you mean bounds?"));
}

PROGRAM(overflows_an_int) {
  const BoundsRig rig;
  const cl::Memory volume = cl::make_buffer(rig.context, (std::size_t{1} << 31) + 4096);
  const cl::Kernel kernel = cl::make_kernel(
      cl::build(
          rig.context,
          "kernel void k(global char* v, int pitch) { int row = get_global_id(0); v[row * pitch] = 1; }"),
      "k");
  cl::set_arguments(kernel, volume, 1 << 30);
  cl::launch(rig.queue, kernel, 3);
  EXPECT_EQ(clFinish(rig.queue), CL_SUCCESS);
}

TEST_F(BoundsReports, NameAnIndexThatOverflowsAnInt) {
  if (cl::info<cl_ulong>(clGetDeviceInfo, cl::first_device(), CL_DEVICE_MAX_MEM_ALLOC_SIZE) <= cl_ulong{1}
                                                                                                   << 31)
    GTEST_SKIP() << "needs a buffer of over 2 GiB";
  EXPECT_THAT(run_checked(overflows_an_int()).err, AllOf(HasSubstr("work-item 2 writes index -2147483648"),
                                                         HasSubstr("`row * pitch` overflows an int")));
}

TEST_F(BoundsReports, AFaultIsTracedToItsLineWithDefaultFlags) {
  const Outcome outcome = run_protected(scales_too_many({"1099511627776", "1", "-5"}));
  EXPECT_TRUE(succeeded(outcome));
  ASSERT_THAT(report_kinds(), ElementsAre("fault"));
  EXPECT_EQ(reports()[0]["line"] + ' ' + reports()[0]["work_item/0"] + ' ' + reports()[0]["index"],
            "2 77 1099511627853");
  EXPECT_THAT(
      outcome.err,
      HasSubstr(
          "global size 128, local size 32; data = 400 bytes, by = (1.5, 2), n = 100, far = 1099511627776"));
}

TEST_F(BoundsReports, AFaultThatCannotBeReplayedStillListsItsLaunch) {
  REQUIRE_POCL();
  EXPECT_TRUE(succeeded(run_protected(scales_too_many({"1099511627776", "1", "-5"}), {"--recover", "off"})));
  const Report report = reports().at(0);
  EXPECT_EQ(report["line"], "");
  EXPECT_EQ(report["global_size/0"] + report["local_size/0"], "12832");
  EXPECT_EQ(report["arguments/0/name"] + report["arguments/0/size"] + report["arguments/2/type"] +
                report["arguments/2/value"],
            "data400int100");
}

}  // namespace
}  // namespace bulkhead::test
