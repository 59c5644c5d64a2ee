// The checks of images, and of buffers' flags.

#include "rig.h"

namespace bulkhead::test {
namespace {

using AccessCheck = ChecksFixture;

// Both images are 16 by 2, and hold floats. The argument `repeats` has normalized coordinates.
const std::vector<KernelCase>& image_cases() {
  static const std::vector<KernelCase> cases{
      {"writes_outside", "write_imagef(to, (int2)(g + 1, 1), 1.f);",
       "work-item 15 writes pixel (16, 1) of the image 'to', which is 16 by 2"},
      {"reads_outside", "out[g] = read_imagef(from, (int2)(g, g == 3 ? -1 : 0)).x;",
       "work-item 3 reads pixel (3, -1) of the image 'from'"},
      {"samples_outside",
       "const sampler_t s = CLK_ADDRESS_NONE | CLK_FILTER_NEAREST; "
       "out[g] = read_imagef(from, s, (float2)(g + 1.5f, 0)).x;",
       "reads pixel (16, 0)"},
      {"wrong_function", "write_imageui(to, (int2)(g, 0), 1u);",
       "calls write_imageui on the image 'to', whose channels are floats"},
      {"wrong_sampler", "out[g] = read_imagef(from, repeats, (int2)(g, 0)).x;",
       "integer coordinates, and a sampler that is normalized"},
      {"shares_pixels", "write_imagef(to, (int2)(min(g, 14), 1), (float)g);",
       "writes pixel (14, 1) of the image 'to'"},
      {"clamps",
       "const sampler_t s = CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_NEAREST; "
       "write_imagef(to, (int2)(g, 0), read_imagef(from, s, (int2)(g - 5, 9)));"}};
  return cases;
}

PROGRAM(runs_image_cases) {
  const KernelRig rig(
      source_of(image_cases(),
                "write_only image2d_t to, read_only image2d_t from, sampler_t repeats, global float* out"));
  const cl_image_format format{CL_RGBA, CL_FLOAT};
  const cl_image_desc shape{.image_type = CL_MEM_OBJECT_IMAGE2D, .image_width = 16, .image_height = 2};
  std::vector<cl_float4> pixels(32);
  const cl::Memory to(cl::create(clCreateImage, rig.context, 0, &format, &shape, nullptr));
  const cl::Memory from(
      cl::create(clCreateImage, rig.context, CL_MEM_COPY_HOST_PTR, &format, &shape, pixels.data()));
  const cl::Sampler repeats(
      cl::create(clCreateSampler, rig.context, CL_TRUE, CL_ADDRESS_REPEAT, CL_FILTER_NEAREST));
  for (const KernelCase& one : image_cases()) rig.run(rig.kernel(one.name, to, from, repeats, rig.zeros()));
}

TEST_F(AccessCheck, NamesBadCoordinatesFunctionsSamplersAndRaces) {
  EXPECT_TRUE(succeeded(run_protected(runs_image_cases(), {"--check=race", "--no-capsules"})));
  expect_reports(image_cases(), {"bad-access", "race"});
  expect_fields(report_on("writes_outside"), {{"kind", "bad-access"},
                                              {"defect", "out-of-bounds"},
                                              {"line", "1"},
                                              {"pixel/0", "16"},
                                              {"pixel/1", "1"}});
  expect_fields(report_on("wrong_function"),
                {{"defect", "image-format"}, {"hint", "That format needs write_imagef."}});
  EXPECT_EQ(report_on("wrong_sampler")["defect"], "sampler");
  EXPECT_EQ(report_on("shares_pixels")["kind"], "race");
}

const std::vector<KernelCase>& flag_cases() {
  static const std::vector<KernelCase> cases{
      {"writes_input", "in[g] = 7;", "writes 'in', a buffer that was made with CL_MEM_READ_ONLY"},
      {"reads_output", "out[g] += in[g];", "reads 'out', a buffer that was made with CL_MEM_WRITE_ONLY"},
      {"only_could", "out[g] = in[g]; if (in[g] > 99) in[g] = 0;"}};
  return cases;
}

PROGRAM(runs_flag_cases) {
  const KernelRig rig(source_of(flag_cases(), "global int* out, global int* in"));
  std::vector<cl_uint> values(16);
  const cl::Memory out =
      cl::make_buffer(rig.context, 64, CL_MEM_WRITE_ONLY | CL_MEM_COPY_HOST_PTR, values.data());
  const cl::Memory in =
      cl::make_buffer(rig.context, 64, CL_MEM_READ_ONLY | CL_MEM_COPY_HOST_PTR, values.data());
  for (const KernelCase& one : flag_cases()) rig.run(rig.kernel(one.name, out, in));
  cl::read(rig.queue, out, values);
  EXPECT_EQ(values.back(), 7);
}

TEST_F(AccessCheck, AnAccessAgainstABuffersFlagsIsReportedAndStillMade) {
  EXPECT_TRUE(succeeded(run_protected(runs_flag_cases(), {"--check=bounds", "--no-capsules"})));
  expect_reports(flag_cases(), {"bad-access"});
  expect_fields(report_on("reads_output"),
                {{"defect", "forbidden-access"}, {"line", "2"}, {"argument", "out"}});
}

}  // namespace
}  // namespace bulkhead::test
