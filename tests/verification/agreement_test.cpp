// --verify on a sound device, where it must raise no alarm, and must say what it could not verify.

#include <CL/cl.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <array>
#include <cstddef>
#include <numeric>
#include <string>
#include <vector>

#include "checks/rig.h"
#include "rig.h"
#include "support/black_box.h"
#include "support/opencl.h"
#include "support/process.h"
#include "support/program.h"
#include "support/sandbox.h"

namespace bulkhead::test {
namespace {

class Agreement : public VerifyFixture {
 protected:
  Outcome expect_no_alarm(const Command& program, const std::string& closing,
                          const Command& flags = {"--verify"}) {
    Outcome outcome = run_protected(program, flags);
    EXPECT_TRUE(succeeded(outcome));
    EXPECT_THAT(report_kinds(), Not(Contains("mismatch"))) << outcome;
    EXPECT_THAT(outcome.err, HasSubstr(closing));
    return outcome;
  }

  // On a busy CPU, work-groups may run in one order every time.
  void make_vary(const std::string& kernel) {
    if (on_pocl()) use_test_driver({{"TEST_DRIVER_FLIP_ONE_IN", "1"}, {"TEST_DRIVER_FLIP_KERNEL", kernel}});
  }
};

TEST_F(Agreement, EveryLaunchIsCountedEvenIfNothingReadsIt) {
  expect_no_alarm(steps_and_reads({"5000", "4500"}),
                  "bulkhead: verified 5000 of 5000 launches, and found no mismatch\n");
}

TEST_F(Agreement, HoldsBesideTheChecksAndTheSummary) {
  const Outcome outcome = expect_no_alarm(steps_and_reads({"30", "10"}), "verified 30 of 30",
                                          {"--verify", "--check=all", "--summary"});
  EXPECT_THAT(outcome.err,
              AllOf(HasSubstr("checked 2 kernels in full"), ::testing::ContainsRegex("step_up +15 ")));
}

constexpr const char* kShapes = R"(
kernel void half_of(global uchar* out) { out[2 * get_global_id(0)] = 7; printf("once\n"); }
kernel void five(global int* a, global int* b, global int* c, global int* d, global int* e) { *a = *b = *c = *d = *e = 1; }
kernel void paint(write_only image2d_t image, global int* beside) { write_imagef(image, (int2)(get_global_id(0), 1), 0.5f); *beside = 2; }
kernel void add(global uint* part, uint offset) { part[offset + get_global_id(0)] += 1; }
kernel void nothing(int unused) {}
)";

PROGRAM(writes_memory_of_every_shape) {
  const KernelRig rig(kShapes);
  // Its memory comes back as that of the next buffers, which kernels write only in part.
  rig.run(rig.kernel("add", rig.buffer_of(std::vector<cl_uint>(251, 0xdeadbeef)), 0));
  const cl::Memory odd = cl::make_buffer(rig.context, 1003);
  rig.run(rig.kernel("half_of", odd), 1, 1);
  const std::array five{rig.zeros(), rig.zeros(), rig.zeros(), rig.zeros(),
                        cl::make_buffer(rig.context, 1004)};
  rig.run(rig.kernel("five", five[0], five[1], five[2], five[3], five[4]), 1, 1);
  const cl_image_format format{CL_RGBA, CL_UNORM_INT8};
  const cl_image_desc desc{.image_type = CL_MEM_OBJECT_IMAGE2D, .image_width = 17, .image_height = 3};
  const cl::Memory image(cl::create(clCreateImage, rig.context, 0, &format, &desc, nullptr));
  rig.run(rig.kernel("paint", image, five[0]), 1, 1);
  const cl::Memory whole = rig.zeros(2048);
  const cl::Memory part = rig.part_of(whole, 4096, 400);
  rig.run(rig.kernel("add", part, 0));
  rig.run(rig.kernel("nothing", 0));
  std::vector<cl_uint> values(1025);
  cl::check(cl::read(rig.queue, whole, values), "reading");
  EXPECT_EQ(values.back(), 1);
}

TEST_F(Agreement, CoversImagesPartsAndMemoryThatIsWrittenInPart) {
  const Outcome outcome = expect_no_alarm(writes_memory_of_every_shape(), "verified 6 of 6");
  EXPECT_EQ(outcome.out, "once\n");
}

PROGRAM(shares_a_buffer_between_queues) {
  constexpr cl_uint kHalf = 1 << 16;
  const KernelRig rig(kShapes);
  const cl::Queue other = cl::make_queue(rig.context, rig.device, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
  const cl::Memory both = rig.zeros(std::size_t{2} * kHalf);
  cl::Event latest;
  for (int round = 0; round < 50; ++round) {
    cl::launch(rig.queue, rig.kernel("add", both, 0), kHalf);
    cl::Event done;
    cl::launch(other, rig.kernel("add", both, kHalf), kHalf,
               {round == 0 ? std::vector<cl_event>() : std::vector{latest.get()}, &done});
    latest = std::move(done);
  }
  clFinish(other);
  std::vector<cl_uint> values(std::size_t{2} * kHalf);
  cl::check(cl::read(rig.queue, both, values), "reading");
  EXPECT_THAT(values, Each(50U));
}

TEST_F(Agreement, HoldsWhenQueuesWriteOneBufferSideBySide) {
  expect_no_alarm(shares_a_buffer_between_queues(), "verified 100 of 100");
}

// The order of work-groups shows in the first two.
constexpr const char* kVarying = R"(
kernel void ticket(global uint* out, global uint* next) {
  for (int i = 0; i < 64; ++i) out[get_global_id(0)] = atomic_inc(next);
}
kernel void collide(global uint* out, global uint* next) {
  for (int i = 0; i < 64; ++i) out[get_global_id(0)] = ++*(volatile global uint*)next;
}
kernel void histogram(global uint* out, global uint* next) { atomic_inc(out + get_global_id(0) % 7); }
kernel void twice(global uint* out, global const uint* in) { out[get_global_id(0)] = 2 * in[get_global_id(0)]; }
)";

PROGRAM(varies) {
  const KernelRig rig(kVarying);
  std::vector<cl_uint> first(1 << 15);
  std::vector<cl_uint> second(first.size());
  const std::array buffers{rig.zeros(first.size()), rig.zeros(), rig.zeros(first.size())};
  for (int round = 1; round <= 24; ++round) {
    rig.run(rig.kernel(arguments.at(0), buffers[0], buffers[1]), first.size(), 32);
    rig.run(rig.kernel("twice", buffers[2], buffers[0]), first.size(), 32);
    if (round % 4 != 0) continue;
    cl::check(cl::read(rig.queue, buffers[0], first), "reading");
    cl::check(cl::read(rig.queue, buffers[2], second), "reading");
    for (cl_uint& value : first) value *= 2;
    EXPECT_TRUE(first == second);
  }
}

TEST_F(Agreement, AKernelWithAtomicsIsNamedOnceAndTheRestIsVerified) {
  make_vary("ticket");
  const Outcome outcome =
      expect_no_alarm(varies({"ticket"}), "not verified: their kernels' results vary by themselves");
  EXPECT_EQ(count_of("'ticket'", outcome.err), 1);
  EXPECT_THAT(outcome.err, AllOf(HasSubstr("as it uses atomics"), Not(HasSubstr("twice")),
                                 ::testing::ContainsRegex("verified (2[4-9]|[34].) of 48")));
}

TEST_F(Agreement, ARaceIsNamedAsTheCause) {
  make_vary("collide");
  EXPECT_THAT(expect_no_alarm(varies({"collide"}), "found no mismatch").err,
              HasSubstr("kernel 'collide' vary by themselves, from a bug at kernel.cl:6"));
}

TEST_F(Agreement, AtomicsThatGiveOneResultAreVerified) {
  expect_no_alarm(varies({"histogram"}), "verified 48 of 48");
}

PROGRAM(uses_svm) {
  const KernelRig rig(kSteps);
  void* const svm = clSVMAlloc(rig.context, CL_MEM_READ_WRITE, 64, 0);
  rig.run(rig.kernel("step_up", rig.zeros(), rig.zeros()));
  clSVMFree(rig.context, svm);
}

TEST_F(Agreement, ATiedContextRunsAsUsualAndIsCounted) {
  for (const char* flag : {"--verify", "--verify=100%"})
    expect_no_alarm(
        uses_svm(),
        "0 of 1 launch, and found no mismatch. 1 not verified: their context has no journal (it cannot be "
        "replayed, because it uses shared virtual memory)",
        {flag});
}

PROGRAM(grows) {
  const KernelRig rig(kSteps);
  std::vector<cl_uint> values(1 << 18, 1);
  const cl::Memory state = rig.buffer_of(values);
  const cl::Kernel kernel = rig.kernel("step_up", state, state);
  rig.run(kernel, values.size());
  cl::check(cl::read(rig.queue, state, values), "reading");
  const cl::Memory more = rig.buffer_of(values);
  rig.run(rig.kernel("step_up", more, state), values.size());
  cl::check(cl::read(rig.queue, more, values), "reading");
  EXPECT_THAT(values, Each(16U));
}

TEST_F(Agreement, TheProgramGetsTheDevicesMemoryFirst) {
  REQUIRE_POCL();
  use_test_driver({{"TEST_DRIVER_GPU", "1"}, {"TEST_DRIVER_MAX_MEMORY", "2500000"}});
  expect_no_alarm(grows(),
                  "verified 1 of 2 launches, and found no mismatch. 1 not verified: the device has no room");
}

TEST_F(Agreement, BadInputIsRefusedBeforeTheProgramStarts) {
  for (const Command& flags : std::vector<Command>{{"--verify=0%"},
                                                   {"--verify=101%"},
                                                   {"--verify=-1%"},
                                                   {"--verify=0.01"},
                                                   {"--verify=0,5%"},
                                                   {"--verify", "--recover", "off"},
                                                   {"--verify-on", "no such device"},
                                                   {"--verify-on", "/no/such/driver.so"},
                                                   {"--verify-on", "1"},
                                                   {"--verify-ulps", "-1"}}) {
    const Outcome outcome = run_protected({"echo", "started"}, flags);
    EXPECT_TRUE(exited_with(2, outcome)) << flags.back();
    EXPECT_THAT(outcome.out, IsEmpty());
    EXPECT_THAT(outcome.err, HasSubstr("--verify"));
  }
  for (const char* flag : {"--verify=0", "--verify= 0.5 %", "--verify=100%"})
    EXPECT_EQ(run_protected({"echo", "started"}, {flag}).out, "started\n");
}

}  // namespace
}  // namespace bulkhead::test
