#include <array>
#include <cstring>

#include "capsule/format.h"
#include "diagnosis/corpus.h"
#include "support/workload.h"

namespace bulkhead::test {
namespace {

constexpr const char* kCapturedKernels = R"(#include "far.h"
kernel void count(global int* data) { ++data[get_global_id(0)]; }
kernel void scatter(global int* data, global int* part, local int* tile, global int* none, long stride) {
  put(part, stride * (data[0] == 40));
})";

// The fortieth of many queued rounds goes wrong, with the stride given.
PROGRAM(scatter_in_round_forty) {
  cl_device_id device = cl::first_device();
  const auto context = cl::make_context(device);
  const auto queue = cl::make_queue(context, device);
  const auto program = cl::build(context, kCapturedKernels, "-I lib");
  std::vector<cl_uint> zeros(1024);
  const auto data = cl::make_buffer(context, 4096, CL_MEM_COPY_HOST_PTR, zeros.data());
  const cl_buffer_region region{2048, 2048};
  const cl::Memory part(cl::create(clCreateSubBuffer, data.get(), 0, CL_BUFFER_CREATE_TYPE_REGION, &region));
  const auto count = cl::make_kernel(program, "count");
  const auto scatter = cl::make_kernel(program, "scatter");
  cl::set_arguments(count, data);
  cl::set_arguments(scatter, data, part);
  clSetKernelArg(scatter, 2, 64, nullptr);
  clSetKernelArg(scatter, 3, sizeof(cl_mem), nullptr);
  cl::set_argument(scatter, 4, cl_long{std::stol(arguments.at(0))});
  for (int round = 0; round < 60; ++round) {
    cl::launch(queue, count, 4);
    cl::launch(queue, scatter, 1);
  }
  clFinish(queue);
}

PROGRAM(crash_with_an_image) {
  Workload work;
  std::array<cl_uint, 6> pixels{1, 2, 3, 4, 5, 6};
  const cl_image_format format{CL_RGBA, CL_UNSIGNED_INT8};
  const cl_image_desc shape{CL_MEM_OBJECT_IMAGE2D_ARRAY, 2, 1, 0, 3};
  const cl::Memory image(cl::create(clCreateImage, work.context.get(),
                                    CL_MEM_READ_ONLY | CL_MEM_COPY_HOST_PTR, &format, &shape, pixels.data()));
  const cl::Sampler sampler(
      cl::create(clCreateSampler, work.context.get(), CL_FALSE, CL_ADDRESS_CLAMP, CL_FILTER_NEAREST));
  const auto kernel = cl::make_kernel(cl::build(work.context, R"(
      kernel void look(read_only image2d_array_t image, sampler_t sampler, global int* out) {
        if (read_imageui(image, sampler, (int4)(1, 0, 2, 0)).x == 6) out[1L << 44] = 1; })"),
                                      "look");
  cl::set_arguments(kernel, image, sampler, work.buffer);
  cl::launch(work.queue, kernel, 1);
  clFinish(work.queue);
}

PROGRAM(crash_the_compiler_for_a_capsule) {
  const auto context = cl::make_context();
  EXPECT_NE(clBuildProgram(cl::make_program(context, "#pragma clang __debug crash\n"), 0, nullptr, "-DA=1",
                           nullptr, nullptr),
            CL_SUCCESS);
}

PROGRAM(run_for_ever_for_a_capsule) {
  const Workload work;
  work.launch_endless();
  clFinish(work.queue);
}

class Capture : public Diagnosis {
 protected:
  void SetUp() override {
    write_file(path("lib/far.h"), "void put(global int* to, long at) {\n  to[at] = 1;\n}\n");
  }

  Report report_of(const Command& program, const Command& flags = {}) {
    last_run_ = run(under_bulkhead(program, flags));
    EXPECT_TRUE(succeeded(last_run_));
    const std::vector<Report> all = reports();
    EXPECT_THAT(all, SizeIs(1));
    std::filesystem::remove(path("reports.jsonl"));
    return all.empty() ? Report() : all.front();
  }

  static int first_int(const capsule::Capsule& capsule) {
    int value = 0;
    std::memcpy(&value, contents_of_buffer(capsule, 0).data(), sizeof value);
    return value;
  }

  const Command wild_scatter_ = scatter_in_round_forty({"17592186044416"});
  Outcome last_run_;
};

TEST_F(Capture, AFaultGoesFromRunToItsLine) {
  REQUIRE_POCL();
  const Report report = report_of(wild_scatter_);
  ASSERT_THAT(report["capsule"], ::testing::StartsWith(path("state/bulkhead/capsules/"))) << report;
  EXPECT_THAT(last_run_.err, HasSubstr("bulkhead explain " + report["capsule"]));
  const capsule::Capsule capsule = capsule::load(report["capsule"]);
  EXPECT_EQ(first_int(capsule), 40);
  const std::vector<state::Argument>& given = capsule.launch.value().arguments;
  const state::Id buffer = capsule.buffers().at(0);
  EXPECT_TRUE(given.at(0) == memory_argument(buffer));
  EXPECT_THAT(capsule.view_of(given.at(1).object), ::testing::FieldsAre(buffer, 2048, 2048));
  EXPECT_EQ(capsule.access_of(given[1].object), CL_MEM_READ_WRITE);
  EXPECT_TRUE(given.at(2) == local_argument(64));
  EXPECT_TRUE(given.at(3) == memory_argument());

  std::filesystem::remove_all(path("lib"));
  const Report verdict = Report::parse(run(bulkhead_command({"explain", "--json"})).out);
  EXPECT_EQ(verdict["verdict"], "kernel-bug") << verdict;
  EXPECT_EQ(verdict["source"], "  to[at] = 1;");
  EXPECT_EQ(verdict["runs/0/result"], "fault");
}

TEST_F(Capture, AnOverflowHasTheInputsOfItsOwnLaunch) {
  const Report report =
      report_of(scatter_in_round_forty({"520"}), {"--check", "--capsule-dir", "my capsules"});
  ASSERT_THAT(report["capsule"], ::testing::StartsWith(path("my capsules/"))) << report;
  EXPECT_THAT(last_run_.err, HasSubstr("bulkhead explain '" + report["capsule"] + "'"));
  EXPECT_EQ(report["argument"], "part");  // Not "data", which is the same memory.
  EXPECT_EQ(first_int(capsule::load(report["capsule"])), 40);
  const Outcome replayed = run(bulkhead_command({"replay", report["capsule"]}));
  EXPECT_TRUE(exited_with(1, replayed));
  EXPECT_THAT(replayed.out, HasSubstr("36 bytes past the end"));
}

TEST_F(Capture, KeepsImagesAndSamplers) {
  REQUIRE_POCL();
  const Report report = report_of(crash_with_an_image());
  EXPECT_THAT(run(bulkhead_command({"replay", report["capsule"]})).out, HasSubstr("SIGSEGV")) << report;
}

TEST_F(Capture, KeepsAnImagesSizeWhenItsPixelsCannotBeHad) {
  REQUIRE_POCL();
  const Report report = report_of(crash_with_an_image(), {"--recover", "off"});
  EXPECT_THAT(report["advice"], HasSubstr("omits the contents of arguments 0, 2 (1 KiB): recovery is off"));
  const capsule::Capsule capsule = capsule::load(report["capsule"]);
  const state::Object& image = capsule.object(capsule.images().at(0));
  EXPECT_FALSE(image.contents);
  EXPECT_EQ(image.as<state::ImageRecord>()->layers, 3U);
}

TEST_F(Capture, SavesACrashingBuild) {
  const capsule::Capsule capsule = capsule::load(report_of(crash_the_compiler_for_a_capsule())["capsule"]);
  EXPECT_FALSE(capsule.launch);
  EXPECT_EQ(capsule.program.recipe.steps.at(0).options, "-DA=1");
}

TEST_F(Capture, SavesALaunchThatRanOutOfTimeWithItsLimit) {
  REQUIRE_POCL();
  const capsule::Capsule capsule =
      capsule::load(report_of(run_for_ever_for_a_capsule(), {"--timeout", "3s"})["capsule"]);
  EXPECT_EQ(capsule.kernel, "endless");
  EXPECT_EQ(capsule.time_limit, std::chrono::seconds(3));
}

TEST_F(Capture, SaysWhyThereIsNoCapsule) {
  REQUIRE_POCL();
  write_file(path("file"), "");
  EXPECT_THAT(report_of(wild_scatter_, {"--capsule-dir", "file/folder"})["advice"],
              HasSubstr("--capsule-dir"));
  EXPECT_EQ(report_of(wild_scatter_, {"--no-capsules"})["capsule"], "");
  EXPECT_FALSE(std::filesystem::exists(path("state/bulkhead")));
}

}  // namespace
}  // namespace bulkhead::test
