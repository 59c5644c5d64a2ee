// How --check places, reuses and gives up a GPU's memory.

#include <algorithm>
#include <array>

#include "diagnosis/check_rig.h"
#include "support/black_box.h"

namespace bulkhead::test {
namespace {

using CheckOnAGpu = BlackBox;

// Each buffer is first used by another kind of command.
PROGRAM(touch_fresh_buffers) {
  Rig rig(arguments.at(0) == "out-of-order" ? CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE : 0);
  const auto written = cl::make_buffer(rig.context, 16);
  const auto copied = cl::make_buffer(rig.context, 16);
  const auto filled = cl::make_buffer(rig.context, 16);
  const auto launched = cl::make_buffer(rig.context, 16);
  const auto never_used = cl::make_buffer(rig.context, 16);
  std::vector<cl_uint> values{5, 6, 7, 8};
  const cl_uint nine = 9;
  cl::check(cl::write(rig.queue, written, values), "writing");
  cl::check(clEnqueueCopyBuffer(rig.queue, written, copied, 0, 0, 16, 0, nullptr, nullptr), "copying");
  cl::check(clEnqueueFillBuffer(rig.queue, filled, &nine, 4, 0, 16, 0, nullptr, nullptr), "filling");
  rig.finish();
  rig.launch("copy", 4, {}, copied, launched);
  rig.finish();
  cl::check(cl::read(rig.queue, filled, values), "reading");
  EXPECT_THAT(values, ElementsAre(9, 9, 9, 9));
  cl::check(cl::read(rig.queue, launched, values), "reading");
  EXPECT_THAT(values, ElementsAre(5, 6, 7, 8));
}

// Or NVIDIA's driver would copy each buffer to the host as it is released. A launch arms the zones instead.
TEST_F(CheckOnAGpu, PlacesEachAllocationOnceBeforeItsViewIsUsed) {
  REQUIRE_POCL();
  use_test_driver({{"TEST_DRIVER_GPU", "1"}, {"TEST_DRIVER_LOG", path("calls")}});
  for (const char* order : {"in-order", "out-of-order"}) {
    EXPECT_TRUE(succeeded(run(under_bulkhead(touch_fresh_buffers({order}), {"--check", "--recover=off"}))));
    const std::string calls = read_file(path("calls"));
    const auto placed_before = [&](const char* call) {
      return count_of("clEnqueueMigrateMemObjects", calls.substr(0, calls.rfind(call)));
    };
    EXPECT_EQ(placed_before("clEnqueueWriteBuffer"), 1U) << order;
    EXPECT_EQ(placed_before("clEnqueueCopyBuffer"), 2U) << order;
    EXPECT_EQ(placed_before("clEnqueueFillBuffer"), 3U) << order;
    EXPECT_EQ(count_of("clEnqueueMigrateMemObjects", calls), 3U) << order;
    std::filesystem::remove(path("calls"));
  }
}

PROGRAM(migrate_and_release) {
  Rig rig;
  const auto unguarded = cl::make_buffer(rig.context, 8, CL_MEM_READ_ONLY);
  for (const cl_uint count : {1, 2}) {
    const auto guarded = cl::make_buffer(rig.context, 8);
    rig.put("also_put", guarded, 0);
    const std::array<cl_mem, 2> both{guarded, unguarded};
    cl_event moved = nullptr;
    cl::check(clEnqueueMigrateMemObjects(rig.queue, count, both.data(), CL_MIGRATE_MEM_OBJECT_HOST, 0,
                                         nullptr, &moved),
              "migrating");
    const cl::Event event(moved);
    EXPECT_EQ(cl::wait_for(event), CL_SUCCESS);
    EXPECT_EQ(cl::info<cl_command_type>(clGetEventInfo, event, CL_EVENT_COMMAND_TYPE),
              CL_COMMAND_MIGRATE_MEM_OBJECTS);
  }
  rig.launch("add", 1, {}, rig.spare);
  rig.finish();
}

TEST_F(CheckOnAGpu, LeavesGuardedBuffersOutOfMigrations) {
  if (on_pocl()) use_test_driver({{"TEST_DRIVER_GPU", "1"}, {"TEST_DRIVER_LOG", path("calls")}});
  EXPECT_TRUE(succeeded(run(under_bulkhead(migrate_and_release(), {"--check"}))));
  EXPECT_THAT(reports(), IsEmpty());
  if (!on_pocl()) return;
  const std::string calls = read_file(path("calls"));
  EXPECT_EQ(count_of("clEnqueueMigrateMemObjects", calls), 1U) << "for the read-only buffer alone";
}

// Rounds 5 and 30 overrun their temporaries, with different kernels.
PROGRAM(loop_with_temporaries) {
  Rig rig;
  const std::size_t size = std::stoul(arguments.at(0));
  for (int round = 0; round < 40; ++round) {
    const auto temporary = cl::make_buffer(rig.context, size);
    std::vector<char> bytes(size);
    cl::check(clEnqueueReadBuffer(rig.queue, temporary, CL_TRUE, 0, size, bytes.data(), 0, nullptr, nullptr),
              "reading");
    // A fresh allocation has whatever the driver's heap held, which may have any one letter often.
    EXPECT_TRUE(std::ranges::search_n(bytes, 100, 'x').empty())
        << "round " << round << " sees an earlier buffer's bytes";
    std::ranges::fill(bytes, 'x');
    cl::check(clEnqueueWriteBuffer(rig.queue, temporary, CL_TRUE, 0, size, bytes.data(), 0, nullptr, nullptr),
              "writing");
    const int last = static_cast<int>(size) - 1;
    rig.put(round == 5 ? "put" : "also_put", temporary, round == 5 ? -3 : round == 30 ? last + 7 : last);
    cl::check(clEnqueueReadBuffer(rig.queue, temporary, CL_TRUE, 0, size, bytes.data(), 0, nullptr, nullptr),
              "reading");
    EXPECT_EQ(std::ranges::count(bytes, 'x'), round == 5 || round == 30 ? last + 1 : last);
  }
}

TEST_F(CheckOnAGpu, ATemporaryInheritsNeitherBytesNorBlame) {
  keep_on({"spare-buffers"});
  if (on_pocl()) use_test_driver({{"TEST_DRIVER_GPU", "1"}});
  for (const char* size : {"4096", "4099"}) {
    EXPECT_TRUE(succeeded(run(under_bulkhead(loop_with_temporaries({size}), {"--check"}))));
    std::vector<std::string> overruns;
    for (const Report& report : reports()) overruns.push_back(report["kernel"] + ' ' + report["what"]);
    EXPECT_THAT(overruns,
                ElementsAre(testing::StartsWith("put a launch wrote up to 3 bytes before the start of"),
                            testing::StartsWith("also_put a launch wrote up to 7 bytes past the end of")));
    std::filesystem::remove(path("reports.jsonl"));
  }
}

// Takes the flags and the size of a last buffer.
PROGRAM(release_one_and_make_another) {
  Rig rig;
  for (int round = 0; round < 40; ++round) {
    const auto temporary = cl::make_buffer(rig.context, 600'000);
    rig.put("put", temporary, 0);
    rig.finish();
  }
  const auto other = cl::make_buffer(rig.context, std::stoul(arguments.at(1)), std::stoul(arguments.at(0)));
  cl::check(cl::write(rig.queue, other, {1}), "writing");
}

TEST_F(CheckOnAGpu, ReusesTemporariesUntilTheirMemoryIsNeeded) {
  REQUIRE_POCL();
  keep_on({"spare-buffers"});
  use_test_driver(
      {{"TEST_DRIVER_GPU", "1"}, {"TEST_DRIVER_MAX_MEMORY", "2000000"}, {"TEST_DRIVER_LOG", path("calls")}});
  for (const int flags : {CL_MEM_READ_WRITE, CL_MEM_READ_ONLY}) {
    const Command program = release_one_and_make_another({std::to_string(flags), "1800000"});
    EXPECT_TRUE(succeeded(run(under_bulkhead(program, {"--check"}))));
    EXPECT_LT(count_of("clCreateBuffer", read_file(path("calls"))), 40U);
    std::filesystem::remove(path("calls"));
  }
  EXPECT_THAT(reports(), IsEmpty());
}

// NVIDIA's driver finds out that memory is short only when a buffer is first used.
TEST_F(CheckOnAGpu, TriesARefusedCommandAgainWithoutItsSpares) {
  REQUIRE_POCL();
  keep_on({"spare-buffers"});
  use_test_driver({{"TEST_DRIVER_GPU", "1"},
                   {"TEST_DRIVER_FAIL", "-4"},
                   {"TEST_DRIVER_FAIL_AT", "clEnqueueMigrateMemObjects"}});
  EXPECT_TRUE(succeeded(run(under_bulkhead(release_one_and_make_another({"0", "64"}), {"--check"}))));
  EXPECT_THAT(reports(), IsEmpty());
}

}  // namespace
}  // namespace bulkhead::test
