#include <array>
#include <iostream>
#include <numeric>

#include "diagnosis/check_rig.h"
#include "support/black_box.h"

namespace bulkhead::test {
namespace {

class Check : public BlackBox {
 protected:
  Report only_report_of(const Command& program) {
    EXPECT_TRUE(succeeded(run(under_bulkhead(program, {"--check"}))));
    const std::vector<Report> all = reports();
    EXPECT_THAT(all, SizeIs(1));
    std::filesystem::remove(path("reports.jsonl"));
    return all.empty() ? Report() : all.front();
  }
};

PROGRAM(put_one_byte) {
  Rig rig;
  std::vector<char> host(arguments.size() > 2 ? std::stoul(arguments[2]) : 101);
  const cl_mem_flags flags = std::stoul(arguments.at(0));
  const auto target = cl::make_buffer(rig.context, host.size(), flags,
                                      (flags & CL_MEM_USE_HOST_PTR) != 0 ? host.data() : nullptr);
  rig.put("put", target, std::stoi(arguments.at(1)));
  rig.finish();
  _exit(0);  // The report must be out by now.
}

TEST_F(Check, NamesTheKernelTheArgumentAndTheDistance) {
  const Report report = only_report_of(put_one_byte({"0", "101"}));
  EXPECT_EQ(report["kind"], "overflow") << report;
  EXPECT_EQ(report["kernel"], "put");
  EXPECT_EQ(report["argument"], "target");
  EXPECT_EQ(report["bytes_after"], "1");
  EXPECT_EQ(only_report_of(put_one_byte({"0", "-4096"}))["bytes_before"], "4096");
  EXPECT_EQ(only_report_of(put_one_byte({"0", "4196"}))["bytes_after"], "4096");
}

// On a CPU these live in a mapping, on the heap, in pooled shared memory and in shared memory of their own.
TEST_F(Check, SeesBothZonesWholeAtEverySize) {
  for (const int size : {4, 300'001, 2 << 20, 40 << 20}) {
    const auto report_for = [&](int at) {
      return only_report_of(put_one_byte({"0", std::to_string(at), std::to_string(size)}));
    };
    EXPECT_EQ(report_for(-4096)["bytes_before"], "4096") << size;
    EXPECT_EQ(report_for(size + 4095)["bytes_after"], "4096") << size;
  }
}

TEST_F(Check, GuardsHostPointerBuffersToo) {
  for (const int flags : {CL_MEM_USE_HOST_PTR, CL_MEM_ALLOC_HOST_PTR, CL_MEM_WRITE_ONLY}) {
    EXPECT_EQ(only_report_of(put_one_byte({std::to_string(flags), "110"}))["bytes_after"], "10") << flags;
  }
  // One this large lives in memory that is shared with the program.
  const std::string mapped = std::to_string(CL_MEM_ALLOC_HOST_PTR);
  EXPECT_EQ(only_report_of(put_one_byte({mapped, "69631", "65536"}))["bytes_after"], "4096");
  EXPECT_EQ(only_report_of(put_one_byte({mapped, "-1", "65536"}))["bytes_before"], "1");
}

PROGRAM(one_guilty_among_many) {
  Rig rig(arguments.at(0) == "out-of-order" ? CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE : 0);
  cl::Queue other = cl::make_queue(rig.context, rig.device);
  const auto target = cl::make_buffer(rig.context, 100);
  for (int i = 0; i < 300; ++i) {
    if (arguments[0] == "two-queues") std::swap(rig.queue, other);
    rig.put(i / 3 % 2 == 0 ? "put" : "also_put", target, i == 202 ? 120 : i % 100);
  }
  rig.finish();
  cl::check(clFinish(other), "clFinish");
}

TEST_F(Check, BlamesTheRightKernelAmongManyOnOneBuffer) {
  for (const char* queues : {"in-order", "out-of-order", "two-queues"}) {
    EXPECT_EQ(only_report_of(one_guilty_among_many({queues}))["kernel"], "also_put") << queues;
  }
}

PROGRAM(overrun_quietly) {
  Rig rig;
  std::array<cl::Memory, 10> m;
  for (cl::Memory& buffer : m) buffer = cl::make_buffer(rig.context, 4);
  rig.launch("copy", 2, {}, m[0], m[1]);
  for (int i = 0; i < 50; ++i) {
    rig.launch("add", 2, {}, m[0]);
    rig.finish();
  }
  rig.launch("tenth", 1, {}, m[0], m[1], m[2], m[3], m[4], m[5], m[6], m[7], m[8], m[9]);
  m = {};
  rig.finish();
}

TEST_F(Check, SeesCopiedZonesSumsAndReleasedBuffersAndReportsEachOnce) {
  EXPECT_TRUE(succeeded(run(under_bulkhead(overrun_quietly(), {"--check"}))));
  std::vector<std::string> arguments;
  for (const Report& report : reports()) arguments.push_back(report["argument"]);
  EXPECT_THAT(arguments, ElementsAre("to", "sums", "last"));
}

// Prints all that it learns, so that two runs can be compared.
PROGRAM(use_buffers_in_every_way) {
  Rig rig;
  const std::size_t align = cl::info<cl_uint>(clGetDeviceInfo, rig.device, CL_DEVICE_MEM_BASE_ADDR_ALIGN) / 8;
  std::vector<cl_uint> values(1 << 14);
  const std::size_t size = values.size() * sizeof(cl_uint);
  for (const int flags :
       {CL_MEM_COPY_HOST_PTR, CL_MEM_USE_HOST_PTR, CL_MEM_ALLOC_HOST_PTR | CL_MEM_COPY_HOST_PTR,
        CL_MEM_WRITE_ONLY | CL_MEM_COPY_HOST_PTR}) {
    std::iota(values.begin(), values.end(), 1);
    const auto whole = cl::make_buffer(rig.context, size, flags, values.data());
    const auto try_part = [&](cl_mem parent, cl_mem_flags part_flags, cl_buffer_region region) {
      cl_int status = CL_SUCCESS;
      cl::Memory part(clCreateSubBuffer(parent, part_flags, CL_BUFFER_CREATE_TYPE_REGION, &region, &status));
      std::cout << status << ' ';
      return part;
    };
    try_part(whole, 0, {align, size});
    try_part(whole, 0, {1, 4});
    try_part(whole, 0, {0, 0});
    try_part(whole, CL_MEM_READ_ONLY, {0, 4});
    const auto tail = try_part(whole, 0, {size - align, align});
    try_part(tail, 0, {0, 4});
    for (cl_mem memory : {whole.get(), tail.get()}) {
      for (const cl_uint name : {CL_MEM_SIZE, CL_MEM_OFFSET, CL_MEM_FLAGS})
        std::cout << cl::info<std::size_t>(clGetMemObjectInfo, memory, name) << ' ';
      std::cout << (cl::info<cl_mem>(clGetMemObjectInfo, memory, CL_MEM_ASSOCIATED_MEMOBJECT) != nullptr)
                << ' ';
    }
    const auto source = cl::make_buffer(rig.context, align, CL_MEM_COPY_HOST_PTR, values.data());
    rig.launch("copy", align / 4, {}, source, tail);
    rig.put("put", whole, static_cast<int>(size) - 1);
    rig.finish();
    std::cout << clEnqueueReadBuffer(rig.queue, whole, CL_TRUE, 4, size, values.data(), 0, nullptr, nullptr)
              << ' ';
    auto* const mapped =
        static_cast<cl_uint*>(cl::create(clEnqueueMapBuffer, rig.queue.get(), whole.get(), CL_TRUE,
                                         CL_MAP_READ, 0, size, 0, nullptr, nullptr));
    std::cout << (mapped == values.data()) << ' ' << std::accumulate(mapped, mapped + values.size(), 0U)
              << std::endl;
    cl::check(clEnqueueUnmapMemObject(rig.queue, whole, mapped, 0, nullptr, nullptr), "unmapping");
    rig.finish();
  }
}

PROGRAM(view_a_buffer_as_an_image) {
  Rig rig;
  std::vector<cl_uint> values{5, 6, 7, 8};
  const auto store = cl::make_buffer(rig.context, 16, CL_MEM_COPY_HOST_PTR, values.data());
  const cl_image_format format{CL_RGBA, CL_UNSIGNED_INT8};
  cl_image_desc shape{CL_MEM_OBJECT_IMAGE1D_BUFFER, 4};
  shape.buffer = store;
  const cl::Memory image(
      cl::create(clCreateImage, rig.context.get(), CL_MEM_READ_ONLY, &format, &shape, nullptr));
  rig.put("put", store, 4);
  rig.program =
      cl::build(rig.context, R"(kernel void look(read_only image1d_buffer_t image, global uint* out) {
                                            out[get_global_id(0)] = read_imageui(image, (int)get_global_id(0)).x; })");
  rig.launch("look", 4, {}, image, rig.spare);
  cl::check(cl::read(rig.queue, rig.spare, values), "reading");
  EXPECT_THAT(values, ElementsAre(5, 1, 7, 8));
}

PROGRAM(move_rectangles) {
  Rig rig;
  std::vector<cl_uint> values{1, 2, 3, 4};
  const auto first = cl::make_buffer(rig.context, 16);
  const std::array<std::size_t, 3> start{};
  const std::array<std::size_t, 3> box{8, 2, 1};
  cl::check(clEnqueueWriteBufferRect(rig.queue, first, CL_TRUE, start.data(), start.data(), box.data(), 0, 0,
                                     0, 0, values.data(), 0, nullptr, nullptr),
            "writing");
  rig.put("put", first, 4);
  cl::check(clEnqueueCopyBufferRect(rig.queue, first, rig.spare, start.data(), start.data(), box.data(), 0, 0,
                                    0, 0, 0, nullptr, nullptr),
            "copying");
  cl::check(clEnqueueReadBufferRect(rig.queue, rig.spare, CL_TRUE, start.data(), start.data(), box.data(), 0,
                                    0, 0, 0, values.data(), 0, nullptr, nullptr),
            "reading");
  EXPECT_THAT(values, ElementsAre(1, 1, 3, 4));
}

TEST_F(Check, ChangesNothingForACorrectProgram) {
  const Outcome plain = run(under_bulkhead(use_buffers_in_every_way()));
  const Outcome checked = run(under_bulkhead(use_buffers_in_every_way(), {"--check"}));
  EXPECT_TRUE(succeeded(plain));
  EXPECT_TRUE(succeeded(checked));
  EXPECT_EQ(checked.out, plain.out);
  EXPECT_TRUE(succeeded(run(under_bulkhead(view_a_buffer_as_an_image(), {"--check"}))));
  EXPECT_TRUE(succeeded(run(under_bulkhead(move_rectangles(), {"--check"}))));
  EXPECT_THAT(reports(), IsEmpty());
}

TEST_F(Check, WorksAsItDoesOnAGpu) {
  REQUIRE_POCL();
  use_test_driver({{"TEST_DRIVER_GPU", "1"}});
  EXPECT_EQ(only_report_of(one_guilty_among_many({"in-order"}))["kernel"], "also_put");
  const Outcome checked = run(under_bulkhead(use_buffers_in_every_way(), {"--check"}));
  EXPECT_TRUE(succeeded(checked));
  EXPECT_EQ(checked.out, run(under_bulkhead(use_buffers_in_every_way())).out);
}

PROGRAM(build_with_a_warning) {
  const cl::Context context = cl::make_context();
  const cl::Program program = cl::make_program(context, "#warning look\nkernel void empty() {}");
  std::cout << clBuildProgram(program, 0, nullptr, "-Werror", nullptr, nullptr);
}

TEST_F(Check, LeavesTheCompilersOptionsAlone) {
  EXPECT_EQ(run(under_bulkhead(build_with_a_warning(), {"--check"})).out,
            std::to_string(CL_BUILD_PROGRAM_FAILURE));
}

}  // namespace
}  // namespace bulkhead::test
