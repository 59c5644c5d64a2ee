// Programs that wait for their callbacks, their output or their memory get them as on the bare driver.

#include <fcntl.h>

#include <atomic>
#include <thread>

#include "support/black_box.h"
#include "support/workload.h"

namespace bulkhead::test {
namespace {

using namespace std::chrono_literals;
using Waiting = BlackBox;

// Enqueues a command whose callback cannot have run when it is set.
cl::Event call_back_from(cl_context context, cl_command_queue queue, std::function<void()> body,
                         cl_event after = nullptr) {
  const cl::Event gate = cl::make_user_event(context);
  const std::array<cl_event, 2> waits{gate, after};
  const cl::Memory buffer = cl::make_buffer(context, 4);
  const cl_uint zero = 0;
  cl_event done = nullptr;
  cl::check(clEnqueueFillBuffer(queue, buffer, &zero, 4, 0, 4, after != nullptr ? 2 : 1, waits.data(), &done),
            "filling");
  const auto call = +[](cl_event, cl_int, void* kept) {
    (*std::unique_ptr<std::function<void()>>(static_cast<std::function<void()>*>(kept)))();
  };
  cl::check(clSetEventCallback(done, CL_COMPLETE, call, new std::function(std::move(body))),
            "setting a callback");
  cl::check(clSetUserEventStatus(gate, CL_COMPLETE), "opening the gate");
  cl::check(clFlush(queue), "flushing");
  return cl::Event(done);
}

PROGRAM(has_a_callback_wait_for_another) {
  const Workload work;
  const Workload apart;
  const Workload& owner = arguments.at(0) == "context" ? apart : work;
  const cl::Queue other = cl::make_queue(owner.context, owner.device);
  static std::atomic<int> stage = 0;
  call_back_from(work.context, work.queue, [] {
    stage = 1;
    if (eventually([] { return stage == 2; })) stage = 3;
  });
  ASSERT_TRUE(eventually([] { return stage == 1; }));
  EXPECT_EQ(clFinish(other), CL_SUCCESS);
  call_back_from(owner.context, other, [] { stage = 2; });
  EXPECT_TRUE(eventually([] { return stage == 3; }));
}

TEST_F(Waiting, ACallbackHoldsUpNoOtherContextOrQueue) {
  for (const char* apart : {"context", on_pocl() && pose().empty() ? "queue" : "context"}) {
    const Outcome outcome = run_protected(has_a_callback_wait_for_another({apart}));
    EXPECT_TRUE(succeeded(outcome)) << apart;
    EXPECT_EQ(outcome.err, "");
  }
}

PROGRAM(has_callbacks_of_linked_queues) {
  const Workload work;
  const cl::Queue other = cl::make_queue(work.context, work.device);
  static std::atomic<int> order = 0;
  const cl::Event gate = cl::make_user_event(work.context);
  const cl::Event first = call_back_from(
      work.context, work.queue,
      [] {
        std::this_thread::sleep_for(200ms);
        order = order * 10 + 1;
      },
      gate);
  call_back_from(
      work.context, other, [] { order = order * 10 + 2; }, first);
  cl::check(clSetUserEventStatus(gate, CL_COMPLETE), "opening the gate");
  ASSERT_TRUE(eventually([] { return order > 2; }));
  EXPECT_EQ(order, 12);
}

TEST_F(Waiting, CallbacksKeepTheOrderOfTheirCommands) {
  EXPECT_TRUE(succeeded(run_protected(has_callbacks_of_linked_queues())));
}

PROGRAM(stores_its_result_slowly) {
  const Workload work;
  static std::atomic<int> stored = 0;
  const auto store = [&](cl_event after = nullptr) {
    return call_back_from(
        work.context, work.queue,
        [] {
          std::this_thread::sleep_for(300ms);
          ++stored;
        },
        after);
  };
  store();
  EXPECT_EQ(clFinish(work.queue), CL_SUCCESS);
  EXPECT_EQ(stored, 1);
  EXPECT_EQ(cl::wait_for(store()), CL_SUCCESS);
  EXPECT_EQ(stored, 2);
  store();
  work.verify();
  EXPECT_EQ(stored, 3);

  const cl::Queue other = cl::make_queue(work.context, work.device);
  const cl::Event gate = cl::make_user_event(work.context);
  const cl::Event first = store(gate);
  cl_event awaited = first;
  cl::check(clEnqueueMarkerWithWaitList(other, 1, &awaited, nullptr), "marking");
  cl::check(clSetUserEventStatus(gate, CL_COMPLETE), "opening the gate");
  EXPECT_EQ(clFinish(other), CL_SUCCESS);
  EXPECT_EQ(stored, 4);
}

TEST_F(Waiting, ASlowCallbackHasEndedWhenAWaitReturns) {
  REQUIRE_POCL();
  REQUIRE_NO_POSE();
  EXPECT_TRUE(succeeded(run_protected(stores_its_result_slowly())));
}

PROGRAM(has_callbacks_wait_for_its_waits) {
  const Workload work;
  static std::atomic<int> finished = 0;
  for (int round = 1; round <= 3; ++round) {
    call_back_from(work.context, work.queue,
                   [round] { EXPECT_TRUE(eventually([&] { return finished >= round; })); });
    EXPECT_EQ(clFinish(work.queue), CL_SUCCESS);
    ++finished;
  }
}

TEST_F(Waiting, ACallbackThatWaitsForTheProgramCostsOnePauseAndOneLine) {
  REQUIRE_POCL();
  REQUIRE_NO_POSE();
  const Outcome outcome = run_protected(has_callbacks_wait_for_its_waits());
  EXPECT_TRUE(succeeded(outcome));
  EXPECT_EQ(count_of("may return before callbacks have ended", outcome.err), 1);
}

PROGRAM(empties_its_own_stdout) {
  constexpr std::size_t kLines = 4000;
  Workload work;
  const cl::Kernel chatter = cl::make_kernel(cl::build(work.context, R"(
      kernel void chatter() { for (int i = 0; i < 4000; ++i) printf("line %06d of the kernel's log........\n", i); })"),
                                             "chatter");
  const cl::Queue printing = cl::make_queue(work.context, work.device);
  std::array<int, 2> ends{};
  ASSERT_EQ(pipe(ends.data()), 0);
  fcntl(ends[0], F_SETFL, O_NONBLOCK);
  const int shown = dup(STDOUT_FILENO);
  dup2(ends[1], STDOUT_FILENO);
  cl::Event done;
  cl::check(cl::launch(printing, chatter, 1, {.done = &done}), "launching");
  clFlush(printing);
  std::string text;
  const auto drain = [&](std::size_t most) {
    std::array<char, 4096> part{};
    for (ssize_t size = 0; text.size() < most && (size = read(ends[0], part.data(), part.size())) > 0;)
      text.append(part.data(), size);
    return !text.empty();
  };
  const bool has_begun = eventually([&] { return drain(1); });
  // The pipe is full now, and other calls and queues go on.
  cl::make_buffer(work.context, 4);
  work.verify();
  const bool has_ended = eventually([&] {
    const cl_int status = cl::status_of(done);
    drain(SIZE_MAX);
    return status == CL_COMPLETE;
  });
  dup2(shown, STDOUT_FILENO);
  EXPECT_TRUE(has_begun && has_ended);
  EXPECT_EQ(count_of("log........\n", text), kLines);
}

TEST_F(Waiting, AFullStdoutBlocksOnlyTheKernelThatPrints) {
  EXPECT_TRUE(succeeded(run_protected(empties_its_own_stdout())));
}

PROGRAM(watches_the_target_of_a_read) {
  Workload work;
  work.step();
  work.verify();
  for (const bool flushes : {true, false}) {
    std::this_thread::sleep_for(300ms);
    std::atomic<cl_uint> target = ~work.expected[0];
    cl::check(clEnqueueReadBuffer(work.queue, work.buffer, CL_FALSE, 0, 4, &target, 0, nullptr, nullptr),
              "reading");
    if (flushes) clFlush(work.queue);
    EXPECT_TRUE(eventually([&] { return target == work.expected[0]; }));
    clFinish(work.queue);
  }
}

TEST_F(Waiting, AReadLandsWithNoFurtherCall) {
  if (sanitized()) GTEST_SKIP() << "watching memory that is being copied to is a race";
  EXPECT_TRUE(succeeded(run_protected(watches_the_target_of_a_read(), {"--recover", "off"})));
}

}  // namespace
}  // namespace bulkhead::test
