// Host memory that a program uses in place while other commands are in flight.

#include <algorithm>
#include <array>
#include <cstddef>
#include <string>

#include "containment/host_arrays.h"
#include "support/black_box.h"
#include "support/opencl.h"
#include "support/workload.h"

namespace bulkhead::test {
namespace {

class InPlaceBesideOthers : public BlackBox {
  void SetUp() override {
    REQUIRE_POCL();
    REQUIRE_NO_POSE();
  }
};

// Shared with the worker, and mapped for good.
struct KeptMapping {
  static constexpr std::size_t kBytes = 64 << 10;

  explicit KeptMapping(const Workload& work)
      : buffer(cl::make_buffer(work.context, kBytes, CL_MEM_ALLOC_HOST_PTR)),
        values(cl::map(work.queue, buffer, CL_MAP_WRITE, kBytes)) {
    std::fill_n(values, kBytes / sizeof *values, 0);
  }

  cl::Memory buffer;
  cl_uint* values;
};

struct Stepper : Workload {
  // The first value becomes `factor` times itself, plus 1. It does not wait.
  void step(cl_mem target, cl_uint factor, cl_uint rounds = 0, const cl::Links& links = {}) const {
    cl::check(cl::set_arguments(kernel, target, factor, rounds), "clSetKernelArg");
    cl::check(cl::launch(queue, kernel, 1, links), "launching");
  }
  void finish() const { cl::check(clFinish(queue), "clFinish"); }

  cl::Kernel kernel = cl::make_kernel(cl::build(context, R"(
      kernel void step_on(global uint* values, uint factor, uint rounds) {
        uint zero = 0;
        for (uint i = 0; i < rounds; ++i) zero = zero * zero + values[1];
        values[0] = values[0] * factor + 1 + zero;
      })"),
                                      "step_on");
};

// A kernel on a queue of its own that runs until it is told to stop.
struct Listener {
  explicit Listener(const Workload& work)
      : flags(work),
        queue(cl::make_queue(work.context, work.device)),
        kernel(cl::make_kernel(cl::build(work.context, R"(
            kernel void listen(volatile global uint* flags) { for (flags[1] = 1; flags[0] == 0;); })"),
                               "listen")) {
    cl::check(cl::set_arguments(kernel, flags.buffer.get()), "clSetKernelArg");
  }
  volatile cl_uint* values() const { return flags.values; }
  void start() const {
    std::fill_n(values(), 2, 0);
    cl::check(cl::launch(queue, kernel, 1), "launching");
    cl::check(clFlush(queue), "clFlush");
    while (values()[1] == 0) continue;
  }
  void stop() const {
    values()[0] = 1;
    cl::check(clFinish(queue), "clFinish");
  }

  KeptMapping flags;
  cl::Queue queue;
  cl::Kernel kernel;
};

struct HostBuffer : HostArray {
  HostBuffer(const Workload& work, std::size_t size)
      : HostArray(size), buffer(cl::make_buffer(work.context, size, CL_MEM_USE_HOST_PTR, values)) {}

  cl::Memory buffer;
};

PROGRAM(works_beside_a_listener) {
  const Stepper work;
  const std::size_t size = std::stoul(arguments.at(0));
  const HostBuffer used(work, size);
  work.step(used.buffer, 0);
  const Listener listener(work);
  listener.start();
  const HostBuffer fresh(work, size);
  for (cl_uint round = 0; round < 300; ++round) {
    used.values[0] = fresh.values[0] = round;
    work.step(used.buffer, 2);
    work.step(fresh.buffer, 3);
    work.finish();
    ASSERT_EQ(used.values[0], 2 * round + 1);
    ASSERT_EQ(fresh.values[0], 3 * round + 1);
  }
  listener.stop();
}

// The larger size is one whose pages would be lent.
TEST_F(InPlaceBesideOthers, AKernelThatWaitsForTheProgramHoldsNoOtherQueueUp) {
  for (const char* size : {"8", "16777216"})
    EXPECT_TRUE(succeeded(run_protected(works_beside_a_listener({size}))));
}

PROGRAM(waits_for_an_earlier_launch_beside_a_listener) {
  const Stepper work;
  const Listener listener(work);
  listener.start();
  listener.stop();
  const HostBuffer host(work, 8);
  work.step(host.buffer, 0, 10 * kSlow);
  listener.start();
  work.finish();
}

TEST_F(InPlaceBesideOthers, AWaitThatAListenerHoldsUpGetsALine) {
  start(under_bulkhead(waits_for_an_earlier_launch_beside_a_listener()))
      .await("until kernel 'listen' has ended");
}

PROGRAM(works_beside_a_listener_in_svm) {
  const Stepper work;
  const Listener listener(work);
  const HostBuffer host(work, 8);
  work.step(host.buffer, 0);
  work.finish();
  auto* const flags =
      static_cast<cl_uint*>(clSVMAlloc(work.context, CL_MEM_READ_WRITE, 2 * sizeof(cl_uint), 0));
  flags[0] = 0;
  cl::check(clSetKernelArgSVMPointer(listener.kernel, 0, flags), "clSetKernelArgSVMPointer");
  cl::check(cl::launch(listener.queue, listener.kernel, 1), "launching");
  host.values[0] = 5;
  work.step(host.buffer, 2);
  work.finish();
}

TEST_F(InPlaceBesideOthers, AWaitThatAListenerInSvmHoldsUpGetsALine) {
  start(under_bulkhead(works_beside_a_listener_in_svm())).await("until kernel 'listen' has ended");
}

PROGRAM(waits_beside_a_listener_in_lent_pages) {
  const Stepper work;
  const Listener listener(work);
  const HostBuffer lent(work, 16 << 20);
  for (int round = 0; round < 300; ++round) {
    work.step(lent.buffer, 0);
    work.finish();
  }
  lent.values[0] = 0;
  const HostBuffer host(work, 8);
  work.step(host.buffer, 0, 10 * kSlow);
  cl::check(cl::set_arguments(listener.kernel, lent.buffer.get()), "clSetKernelArg");
  cl::check(cl::launch(listener.queue, listener.kernel, 1), "launching");
  work.finish();
}

TEST_F(InPlaceBesideOthers, AWaitThatAListenerInLentPagesHoldsUpGetsALine) {
  keep_on({"lend-pages"});
  start(under_bulkhead(waits_beside_a_listener_in_lent_pages())).await("until kernel 'listen' has ended");
}

PROGRAM(takes_two_arrays_in_turn) {
  const Stepper work;
  const std::array<HostBuffer, 2> arrays{{{work, 8}, {work, 8}}};
  std::array<cl::Event, 2> ends;
  for (cl_uint round = 0; round < 120; ++round) {
    const HostBuffer& array = arrays.at(round % 2);
    cl::Event& end = ends.at(round % 2);
    if (round >= 2) {
      cl::check(cl::wait_for(end), "waiting");
      ASSERT_EQ(array.values[0], 2 * (round - 2) + 1);
    }
    if (round % 35 == 34) kill_workers();
    array.values[0] = round;
    work.step(array.buffer, 2, kSlow / 10, {.done = &end});
  }
  work.finish();
}

TEST_F(InPlaceBesideOthers, APipelineOfHostPointersSurvivesKills) {
  EXPECT_TRUE(succeeded(run_protected(takes_two_arrays_in_turn())));
  EXPECT_THAT(report_kinds(), ElementsAre("recovered", "recovered", "recovered"));
}

PROGRAM(wraps_a_kept_mapping) {
  const Stepper work;
  const KeptMapping mapping(work);
  const cl::Memory alias =
      cl::make_buffer(work.context, KeptMapping::kBytes, CL_MEM_USE_HOST_PTR, mapping.values);
  cl_uint expected = 0;
  for (int round = 0; round < 4; ++round) {
    work.step(mapping.buffer, 2, kSlow / 10);
    work.step(alias, 3, kSlow / 10);
    expected = (expected * 2 + 1) * 3 + 1;
  }
  work.finish();
  EXPECT_EQ(mapping.values[0], expected);
}

TEST_F(InPlaceBesideOthers, ABufferOnAnothersMappingTakesTurnsWithIt) {
  EXPECT_TRUE(succeeded(run_protected(wraps_a_kept_mapping())));
}

}  // namespace
}  // namespace bulkhead::test
