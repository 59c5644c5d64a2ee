// Being a guest: streams, folders, handles and callbacks behave as they do without Bulkhead.

#include <fcntl.h>
#include <sys/resource.h>

#include <atomic>
#include <future>
#include <iostream>
#include <thread>

#include "support/black_box.h"
#include "support/common_programs.h"
#include "support/workload.h"

namespace bulkhead::test {
namespace {

using GuestCalls = BlackBox;

void print_from_kernel(const Workload& work, cl_int number) {
  const cl::Program program =
      cl::build(work.context, R"(kernel void say(int n) { printf("kernel %d\n", n); })");
  const cl::Kernel say = cl::make_kernel(program, "say");
  ASSERT_EQ(cl::set_arguments(say, number), CL_SUCCESS);
  ASSERT_EQ(cl::launch(work.queue, say, 1), CL_SUCCESS);
  ASSERT_EQ(clFinish(work.queue), CL_SUCCESS);
}

PROGRAM(prints_from_both_sides) {
  const Workload work;
  for (int round = 0; round < 3; ++round) {
    print_from_kernel(work, round);
    std::cout << "host " << round << std::endl;
  }
}

TEST_F(GuestCalls, KernelPrintfIsOutWhenItsCommandIsComplete) {
  EXPECT_EQ(run_protected(prints_from_both_sides()).out,
            "kernel 0\nhost 0\nkernel 1\nhost 1\nkernel 2\nhost 2\n");
}

PROGRAM(redirects_its_stdout) {
  const Workload work;
  print_from_kernel(work, 1);
  dup2(open("redirected", O_WRONLY | O_CREAT, 0600), STDOUT_FILENO);
  print_from_kernel(work, 2);
}

TEST_F(GuestCalls, KernelPrintfFollowsARedirectedStdout) {
  EXPECT_EQ(run_protected(redirects_its_stdout()).out, "kernel 1\n");
  EXPECT_EQ(read_file(path("redirected")), "kernel 2\n");
}

PROGRAM(has_no_streams) {
  if (arguments.at(0) == "closed") {
    for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) close(stream);
  } else {
    int ends[2];
    ASSERT_EQ(pipe(ends), 0);
    close(ends[0]);
    for (const int stream : {STDOUT_FILENO, STDERR_FILENO}) dup2(ends[1], stream);
  }
  Workload work;
  print_from_kernel(work, 1);
  EXPECT_NE(Workload().crash(), CL_SUCCESS);
  work.step();
  work.verify();
  if (arguments[0] == "closed") {
    EXPECT_EQ(open("/dev/null", O_RDONLY), STDIN_FILENO);
  }
}

TEST_F(GuestCalls, ClosedStandardStreamsDoNoHarm) {
  EXPECT_TRUE(succeeded(run_protected(has_no_streams({"closed"}))));
  EXPECT_THAT(report_kinds(), ElementsAre("fault"));
}

TEST_F(GuestCalls, ABrokenPipeRaisesNoSigpipe) {
  EXPECT_TRUE(succeeded(run_protected(has_no_streams({"broken"}))));
  EXPECT_THAT(report_kinds(), ElementsAre("fault"));
}

PROGRAM(builds_in_two_folders) {
  const Workload work;
  const Path top = std::filesystem::current_path();
  for (const cl_uint value : {1, 2}) {
    const Path folder = top / ("folder " + std::to_string(value));
    write_file(folder / "headers/value.h", "#define VALUE " + std::to_string(value) + '\n');
    std::filesystem::current_path(folder);
    const cl::Program program =
        cl::build(work.context, "#include \"value.h\"\nkernel void get(global uint* out) { *out = VALUE; }",
                  "-I headers");
    EXPECT_EQ(work.result_of(program, "get"), value);
  }
}

TEST_F(GuestCalls, RelativeIncludePathsFollowTheWorkingFolder) {
  EXPECT_TRUE(succeeded(run_protected(builds_in_two_folders())));
}

PROGRAM(releases_twice) {
  const Workload work;
  cl_mem stale = cl::make_buffer(work.context, 4).leak();
  ASSERT_EQ(clReleaseMemObject(stale), CL_SUCCESS);
  const cl::Memory newer = cl::make_buffer(work.context, 8);
  EXPECT_EQ(clReleaseMemObject(stale), CL_INVALID_MEM_OBJECT);
  EXPECT_EQ(cl::info<size_t>(clGetMemObjectInfo, newer, CL_MEM_SIZE), 8U);
}

TEST_F(GuestCalls, ADoubleReleaseIsAnErrorAndAReport) {
  EXPECT_TRUE(succeeded(run_protected(releases_twice())));
  ASSERT_THAT(report_kinds(), ElementsAre("misuse"));
  EXPECT_EQ(reports()[0]["call"], "clReleaseMemObject");
}

PROGRAM(uses_a_context_that_only_a_buffer_holds) {
  Workload work;
  work.step();
  ASSERT_EQ(clFinish(work.queue), CL_SUCCESS);
  work.release_all_but_the_buffer();
  work.reopen_queue();
  work.verify();
}

TEST_F(GuestCalls, ABufferKeepsItsReleasedContextUsable) {
  EXPECT_TRUE(succeeded(run_protected(uses_a_context_that_only_a_buffer_holds())));
  EXPECT_THAT(reports(), IsEmpty());
}

// Calls `body` once `event` is complete; it must live until then.
void on_completion(cl_event event, std::function<void()>& body) {
  const auto call = [](cl_event, cl_int, void* data) { (*static_cast<std::function<void()>*>(data))(); };
  cl::check(clSetEventCallback(event, CL_COMPLETE, call, &body), "clSetEventCallback");
}

PROGRAM(works_in_a_callback) {
  Workload work;
  const cl::Event gate = cl::make_user_event(work.context);
  cl::Event done;
  work.step({.after = {gate}, .done = &done});
  static std::promise<std::thread::id> caller;
  static std::function<void()> callback = [&] {
    work.step();
    work.verify();
    do_healthy_work();
    caller.set_value(std::this_thread::get_id());
  };
  on_completion(done, callback);
  clSetUserEventStatus(gate, CL_COMPLETE);
  EXPECT_NE(caller.get_future().get(), std::this_thread::get_id());
}

TEST_F(GuestCalls, CallbacksRunOnOurThreadAndMayCallOpenCL) {
  EXPECT_TRUE(succeeded(run_protected(works_in_a_callback())));
}

PROGRAM(opens_a_gate_for_a_blocked_thread) {
  Workload work;
  const cl::Event gate = cl::make_user_event(work.context);
  work.step({.after = {gate}});
  const std::jthread blocked([&] { work.verify(); });
  std::this_thread::sleep_for(std::chrono::milliseconds(50));
  const cl::Queue other = cl::make_queue(work.context, work.device);
  EXPECT_EQ(cl::write(other, cl::make_buffer(work.context, 4), {1}), CL_SUCCESS);
  cl::build(work.context, "kernel void k() {}");
  clSetUserEventStatus(gate, CL_COMPLETE);
}

TEST_F(GuestCalls, ABlockedThreadStopsNoOther) {
  EXPECT_TRUE(succeeded(run_protected(opens_a_gate_for_a_blocked_thread())));
}

PROGRAM(works_beside_an_endless_build) {
  static Workload work;
  std::thread([] { cl::build(work.context, "kernel void k() {}"); }).detach();
  ASSERT_TRUE(eventually([] { return count_of("clBuildProgram", read_file("calls")) == 2; }));
  work.step();
  work.verify();
  _exit(0);
}

TEST_F(GuestCalls, AThreadInABuildStopsNoOther) {
  REQUIRE_POCL();
  plan_failure("hang", "clBuildProgram:2");
  environment()["TEST_DRIVER_LOG"] = path("calls");
  EXPECT_TRUE(succeeded(run_protected(works_beside_an_endless_build())));
}

PROGRAM(sets_a_callback_with_no_room_for_a_thread) {
  Workload work;
  const cl::Event gate = cl::make_user_event(work.context);
  std::atomic<bool> called = false;
  const auto set_callback = [&] {
    return clSetEventCallback(
        gate, CL_COMPLETE,
        [](cl_event, cl_int, void* flag) { *static_cast<std::atomic<bool>*>(flag) = true; }, &called);
  };
  const auto use_stacks_of = [](std::size_t bytes) {
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, bytes);
    pthread_setattr_default_np(&attributes);
    pthread_attr_destroy(&attributes);
  };
  use_stacks_of(std::size_t{1} << 48);
  EXPECT_EQ(set_callback(), CL_OUT_OF_HOST_MEMORY);
  use_stacks_of(std::size_t{8} << 20);
  ASSERT_EQ(set_callback(), CL_SUCCESS);
  EXPECT_EQ(clSetUserEventStatus(gate, CL_COMPLETE), CL_SUCCESS);
  EXPECT_TRUE(eventually([&] { return called.load(); }));
}

// Takes all that the heap has or can get, until this object goes.
class Glutton {
 public:
  Glutton() {
    getrlimit(RLIMIT_AS, &before_);
    const rlimit none{0, before_.rlim_max};
    setrlimit(RLIMIT_AS, &none);
    for (std::size_t size = 1 << 16; size >= sizeof(void*); size -= std::max<std::size_t>(size / 8, 8)) {
      while (void* const block = std::malloc(size))
        *static_cast<void**>(block) = std::exchange(eaten_, block);
    }
  }
  Glutton(const Glutton&) = delete;
  Glutton& operator=(const Glutton&) = delete;
  ~Glutton() {
    setrlimit(RLIMIT_AS, &before_);
    while (eaten_ != nullptr) std::free(std::exchange(eaten_, *static_cast<void**>(eaten_)));
  }

 private:
  rlimit before_{};
  void* eaten_ = nullptr;
};

PROGRAM(runs_out_of_memory) {
  Workload work;
  std::optional<Workload> other(std::in_place);
  const cl::Event gate = cl::make_user_event(work.context);
  work.step({.after = {gate}});
  cl_int refusal = CL_SUCCESS;
  cl_int opened = CL_SUCCESS;
  cl_int finished = CL_SUCCESS;
  {
    const Glutton glutton;
    while (refusal == CL_SUCCESS) refusal = work.try_step();
    opened = clSetUserEventStatus(gate, CL_COMPLETE);
    finished = clFinish(work.queue);
    other.reset();
  }
  EXPECT_EQ(refusal, CL_OUT_OF_HOST_MEMORY);
  EXPECT_EQ(opened, CL_SUCCESS);
  EXPECT_EQ(finished, CL_SUCCESS);
  work.step();
  work.verify();
}

using Shortage = BlackBox;

TEST_F(Shortage, WithNoMemoryLeftNewWorkIsRefusedAndOldWorkEnds) {
  if (sanitized()) GTEST_SKIP() << "sanitizers have a heap of their own";
  EXPECT_TRUE(succeeded(run_protected(runs_out_of_memory())));
  EXPECT_THAT(reports(), IsEmpty());
}

TEST_F(Shortage, ACallbackThatCouldNeverRunIsRefused) {
  const Outcome outcome = run_protected(sets_a_callback_with_no_room_for_a_thread());
  EXPECT_TRUE(succeeded(outcome));
  EXPECT_THAT(outcome.err, HasSubstr("starting a thread"));
}

}  // namespace
}  // namespace bulkhead::test
