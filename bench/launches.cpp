// What a call costs: alone, in a pipeline, from many threads and among many objects.

#include <atomic>
#include <ctime>
#include <latch>
#include <stdexcept>
#include <thread>

#include "busy_cores.h"
#include "cases.h"
#include "support/workers.h"
#include "support/workload.h"

namespace bulkhead::bench {
namespace {

using namespace test;

constexpr int kBatch = 1000;

// Launches an empty kernel on a queue of its own. It gives a group size, because NVIDIA's driver takes longer
// to choose one than to launch, which would hide Bulkhead's share.
class Launcher {
 public:
  explicit Launcher(const Workload& work)
      : buffer_(cl::make_buffer(work.context, 4)),
        queue_(cl::make_queue(work.context, work.device)),
        kernel_(
            cl::make_kernel(cl::build(work.context, "kernel void empty(global uint* unused) {}"), "empty")) {}

  void enqueue(int launches) const {
    const size_t items = 1;
    for (int i = 0; i < launches; ++i) {
      cl::check(cl::set_argument(kernel_, 0, buffer_), "clSetKernelArg");
      cl::check(clEnqueueNDRangeKernel(queue_, kernel_, 1, nullptr, &items, &items, 0, nullptr, nullptr),
                "launching");
    }
  }

  void finish() const { cl::check(clFinish(queue_), "clFinish"); }

  void run(int launches) const {
    enqueue(launches);
    finish();
  }

 private:
  cl::Memory buffer_;
  cl::Queue queue_;
  cl::Kernel kernel_;
};

void launch() {
  const Workload work;
  const Launcher launcher(work);
  record("round-trip", median_seconds([&] { launcher.run(1); }));
  record("pipelined", median_seconds([&] { launcher.run(kBatch); }) / kBatch);
  record("enqueue", median_sample([&] {
           const double seconds = seconds_of([&] { launcher.enqueue(kBatch); });
           launcher.finish();
           return seconds / kBatch;
         }));
}

// A mean, because the cost lies in the few launches that wait out another process's time slice.
void busy_launch() {
  const BusyCores neighbours;  // First, so that no driver is forked.
  const Workload work;
  const Launcher launcher(work);
  record("round-trip", mean_seconds([&] { launcher.run(1); }));
}

void threads() {
  const Workload work;
  std::vector<Launcher> launchers;
  for (std::size_t count = 1; count <= 16; count *= 2) {
    while (launchers.size() < count) launchers.emplace_back(work);
    const double seconds = median_seconds([&] {
      std::vector<std::jthread> running;
      running.reserve(count);
      for (const Launcher& launcher : launchers) {
        running.emplace_back([&] {
          for (int batch = 0; batch < kBatch / 10; ++batch) launcher.run(10);
        });
      }
    });
    record(std::to_string(count), seconds / (kBatch * count));
  }
}

// Each thread waits for its own small results, and all of them do so at once.
void crowd() {
  constexpr int kThreads = 1000;
  const Workload work;
  const cl::Program program = cl::build(work.context, "kernel void count(global uint* n) { ++*n; }");
  std::latch all_ready(kThreads);
  std::atomic<int> wrong = 0;
  const auto count_to_five = [&] {
    const cl::Queue queue = cl::make_queue(work.context, work.device);
    const cl::Kernel kernel = cl::make_kernel(program, "count");
    std::vector<cl_uint> count{0};
    const cl::Memory buffer = cl::make_buffer(work.context, 4, CL_MEM_COPY_HOST_PTR, count.data());
    cl::check(cl::set_arguments(kernel, buffer), "clSetKernelArg");
    all_ready.arrive_and_wait();
    for (int i = 0; i < 5; ++i) {
      cl::check(cl::launch(queue, kernel, 1), "launching");
      cl::check(cl::read(queue, buffer, count), "reading");
    }
    if (count[0] != 5) ++wrong;
  };
  record("1000-threads", seconds_of([&] {
           std::vector<std::jthread> running(kThreads);
           for (std::jthread& thread : running) thread = std::jthread(count_to_five);
         }));
  if (wrong != 0) throw std::runtime_error("wrong result");
}

void temporary() {
  const Workload work;
  const cl::Kernel number = cl::make_kernel(
      cl::build(work.context,
                "kernel void number(global uint* out) { out[get_global_id(0)] = get_global_id(0); }"),
      "number");
  for (const std::size_t mebibytes : {16, 256}) {
    record(std::to_string(mebibytes) + "MiB", median_seconds([&] {
             const cl::Memory buffer = cl::make_buffer(work.context, mebibytes << 20);
             cl::check(cl::set_arguments(number, buffer), "clSetKernelArg");
             cl::check(cl::launch(work.queue, number, (mebibytes << 20) / sizeof(cl_uint)), "launching");
             cl::check(clFinish(work.queue), "clFinish");
           }));
  }
}

void scale() {
  const Workload work;
  const Launcher launcher(work);
  launcher.run(1);
  for (const int count : {100'000, 1'000'000}) {
    record("queued-" + std::to_string(count), seconds_of([&] { launcher.run(count); }) / count);
    record("objects-" + std::to_string(count), seconds_of([&] {
                                                 std::vector<cl::Memory> buffers(count);
                                                 for (cl::Memory& buffer : buffers)
                                                   buffer = cl::make_buffer(work.context, 4);
                                                 launcher.run(1);
                                               }) / count);
  }
}

// The share of a core that this process and all below it use during `work`.
double cores_during(const std::function<void()>& work) {
  std::vector<pid_t> processes = descendants();
  processes.push_back(getpid());
  const auto used = [&] {
    double seconds = 0;
    for (const pid_t pid : processes) {
      clockid_t clock{};
      timespec time{};
      if (clock_getcpuclockid(pid, &clock) != 0 || clock_gettime(clock, &time) != 0) {
        throw std::runtime_error("a process ended during the measurement");
      }
      seconds += static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_nsec) * 1e-9;
    }
    return seconds;
  };
  const double before = used();
  const double elapsed = seconds_of(work);
  return (used() - before) / elapsed;
}

void footprint() {
  Workload work;
  work.step();
  work.verify();
  record("resident", std::stod(process_status(getpid(), "VmRSS")) * 1024, "bytes");

  const cl::Program program = cl::build(work.context, R"(kernel void count(uint to, global uint* out) {
    uint x = 1;
    for (uint i = 0; i < to; ++i) x = x * x + i;
    *out = x;
  })");
  const cl::Kernel count = cl::make_kernel(program, "count");
  const auto count_to = [&](double end) {
    cl::check(cl::set_arguments(count, static_cast<cl_uint>(end)), "clSetKernelArg");
    work.result_of(count);
  };
  const double for_100_ms = 1e6 * 0.1 / median_seconds([&] { count_to(1e6); });
  record("idle", cores_during([] { std::this_thread::sleep_for(std::chrono::seconds(1)); }), "cores");
  record("during-100ms-kernels", cores_during([&] {
           for (int i = 0; i < 10; ++i) count_to(for_100_ms);
         }),
         "cores");
}

// Input in, launches over 16 MiB of state, a result out: all that a journal must keep up with.
void iterate() {
  constexpr std::size_t kStateItems = 4 << 20;
  const Workload work;
  std::vector<cl_uint> state(kStateItems);
  const cl::Memory buffer =
      cl::make_buffer(work.context, kStateItems * sizeof(cl_uint), CL_MEM_COPY_HOST_PTR, state.data());
  const std::vector<cl_uint> input(kStateItems / 16, 1);
  std::vector<cl_uint> result(1024);
  cl::check(cl::set_arguments(work.mix, buffer, cl_uint{1}), "clSetKernelArg");
  const auto round = [&] {
    cl::check(cl::write(work.queue, buffer, input), "writing");
    for (int i = 0; i < 4; ++i) cl::check(cl::launch(work.queue, work.mix, kStateItems), "launching");
    cl::check(cl::read(work.queue, buffer, result), "reading");
    if (result.back() != (((31 + 1) * 31 + 1) * 31 + 1) * 31 + 1) throw std::runtime_error("wrong result");
  };
  record("round", mean_seconds(round));
}

}  // namespace

std::vector<Case> launch_cases() {
  return {{"launch", launch},
          {"temporary", temporary},
          {"recover-off", iterate, Group::kQuick, {"--recover", "off"}},
          {"recover-auto", iterate, Group::kQuick, {"--recover", "auto"}},
          {"recover-always", iterate, Group::kQuick, {"--recover", "always"}},
          {"check", iterate, Group::kQuick, {"--check"}},
          {"busy-launch", busy_launch, Group::kSweeps},
          {"threads", threads, Group::kSweeps},
          {"crowd", crowd, Group::kSweeps},
          {"scale", scale, Group::kSweeps},
          {"footprint", footprint, Group::kSweeps}};
}

}  // namespace bulkhead::bench
