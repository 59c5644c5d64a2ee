// Memory that is not one whole buffer: images, rectangles, fills and sub-buffers.

#include <numeric>

#include "cases.h"
#include "steps.h"

namespace bulkhead::bench {
namespace {

using namespace test;

using Triple = std::array<std::size_t, 3>;

constexpr Triple kOrigin{};
// Squares of four-byte items, with the sizes of kSmallAndLarge.
constexpr std::array<std::size_t, 2> kSides{32, 2048};

bool has_images(const Workload& work) {
  return cl::info<cl_bool>(clGetDeviceInfo, work.device, CL_DEVICE_IMAGE_SUPPORT) != CL_FALSE;
}

cl::Memory make_image(const Workload& work, std::size_t side) {
  const cl_image_format format{CL_RGBA, CL_UNSIGNED_INT8};
  cl_image_desc shape{};
  shape.image_type = CL_MEM_OBJECT_IMAGE2D;
  shape.image_width = shape.image_height = side;
  return cl::Memory(cl::create(clCreateImage, work.context, CL_MEM_READ_WRITE, &format, &shape, nullptr));
}

void read_image(const Workload& work, cl_mem image, const Triple& region, std::vector<cl_uint>& pixels) {
  cl::check(clEnqueueReadImage(work.queue, image, CL_TRUE, kOrigin.data(), region.data(), 0, 0, pixels.data(),
                               0, nullptr, nullptr),
            "reading an image");
}

void images() {
  const Workload work;
  if (!has_images(work)) return;
  const cl::Program program = cl::build(work.context, R"(
    kernel void invert(read_only image2d_t from, write_only image2d_t to) {
      int2 at = (int2)(get_global_id(0), get_global_id(1));
      write_imageui(to, at, (uint4)255 - read_imageui(from, at));
    })");
  const cl::Kernel invert = cl::make_kernel(program, "invert");
  for (const std::size_t side : kSides) {
    const std::string size = size_name(side * side * sizeof(cl_uint));
    const Triple region{side, side, 1};
    const cl::Memory from = make_image(work, side);
    const cl::Memory to = make_image(work, side);
    std::vector<cl_uint> pixels(side * side);
    std::iota(pixels.begin(), pixels.end(), 0);
    record("write-" + size, median_seconds([&] {
             complete(work, clEnqueueWriteImage(work.queue, from, CL_TRUE, kOrigin.data(), region.data(), 0,
                                                0, pixels.data(), 0, nullptr, nullptr));
           }));
    cl::check(cl::set_arguments(invert, from, to), "clSetKernelArg");
    record("launch-" + size, median_seconds([&] {
             complete(work, clEnqueueNDRangeKernel(work.queue, invert, 2, nullptr, region.data(), nullptr, 0,
                                                   nullptr, nullptr));
           }));
    record("read-" + size, median_seconds([&] { read_image(work, to, region, pixels); }));
    for (cl_uint i = 0; i < pixels.size(); ++i) expect(pixels[i] == ~i);
  }
}

// The rectangle is the left half of each row, on the host and on the device.
void rectangles() {
  const Workload work;
  for (const std::size_t side : kSides) {
    const Triple region{side * sizeof(cl_uint), side, 1};
    const std::size_t pitch = 2 * region[0];
    const std::string size = size_name(region[0] * side);
    const cl::Memory from = cl::make_buffer(work.context, pitch * side);
    const cl::Memory to = cl::make_buffer(work.context, pitch * side);
    std::vector<cl_uint> host(2 * side * side);
    std::iota(host.begin(), host.end(), 0);
    const auto transfer_with = [&](auto enqueue, cl_mem buffer) {
      return median_seconds([&] {
        complete(work, enqueue(work.queue, buffer, CL_TRUE, kOrigin.data(), kOrigin.data(), region.data(),
                               pitch, 0, pitch, 0, host.data(), 0, nullptr, nullptr));
      });
    };
    record("write-" + size, transfer_with(clEnqueueWriteBufferRect, from));
    record("copy-" + size, median_seconds([&] {
             complete(work, clEnqueueCopyBufferRect(work.queue, from, to, kOrigin.data(), kOrigin.data(),
                                                    region.data(), pitch, 0, pitch, 0, 0, nullptr, nullptr));
           }));
    std::ranges::fill(host, 0);
    record("read-" + size, transfer_with(clEnqueueReadBufferRect, to));
    for (cl_uint i = 0; i < host.size(); ++i) expect(host[i] == (i % (2 * side) < side ? i : 0));
  }
}

void fills() {
  const Workload work;
  for (const std::size_t side : kSides) {
    const std::size_t bytes = side * side * sizeof(cl_uint);
    const cl::Memory buffer = cl::make_buffer(work.context, bytes);
    cl_uint pattern = 0;
    record("buffer-" + size_name(bytes), median_seconds([&] {
             ++pattern;
             complete(work, clEnqueueFillBuffer(work.queue, buffer, &pattern, sizeof pattern, 0, bytes, 0,
                                                nullptr, nullptr));
           }));
    expect_all(work, buffer, bytes, pattern);

    if (!has_images(work)) continue;
    const cl::Memory image = make_image(work, side);
    const Triple region{side, side, 1};
    const std::array<cl_uint, 4> colour{7, 7, 7, 7};
    record("image-" + size_name(bytes), median_seconds([&] {
             complete(work, clEnqueueFillImage(work.queue, image, colour.data(), kOrigin.data(),
                                               region.data(), 0, nullptr, nullptr));
           }));
    std::vector<cl_uint> pixels(side * side);
    read_image(work, image, region, pixels);
    expect_all(pixels, 0x07070707);
  }
}

// A launch on the second half of a buffer, through a new sub-buffer each time or through a kept one.
void sub_buffers() {
  const Workload work;
  for (const std::size_t bytes : kSmallAndLarge) {
    std::vector<cl_uint> host(2 * bytes / sizeof(cl_uint));
    const cl::Memory parent = cl::make_buffer(work.context, 2 * bytes, CL_MEM_COPY_HOST_PTR, host.data());
    const auto second_half = [&] {
      const cl_buffer_region region{bytes, bytes};
      return cl::Memory(cl::create(clCreateSubBuffer, parent, 0, CL_BUFFER_CREATE_TYPE_REGION, &region));
    };
    cl_uint expected = 0;
    const auto change = [&](cl_mem half) {
      launch_mix(work, half, bytes);
      cl::check(clFinish(work.queue), "clFinish");
      expected = mixed(expected);
    };
    record("new-" + size_name(bytes), median_seconds([&] { change(second_half()); }));
    const cl::Memory kept = second_half();
    record("kept-" + size_name(bytes), median_seconds([&] { change(kept); }));
    cl::check(cl::read(work.queue, parent, host), "reading");
    expect_all(std::span(host).first(host.size() / 2), 0);
    expect_all(std::span(host).last(host.size() / 2), expected);
  }
}

}  // namespace

std::vector<Case> region_cases() {
  return {{"images", images, Group::kFeatures},
          {"rectangles", rectangles, Group::kFeatures},
          {"fills", fills, Group::kFeatures},
          {"sub-buffers", sub_buffers, Group::kFeatures}};
}

}  // namespace bulkhead::bench
