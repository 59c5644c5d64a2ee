#include "soak/client.h"

#include <gtest/gtest.h>

#include <atomic>
#include <cstdio>
#include <functional>
#include <iostream>
#include <numeric>
#include <random>
#include <thread>

#include <mutex>
#include "support/large_state.h"
#include "support/workload.h"

namespace bulkhead::test {
namespace {

// Does one thread's share of the soak test: random chores with OpenCL, whose results it checks.
class Labourer {
 public:
  explicit Labourer(unsigned seed) : random_(seed) {}

  // False after an error.
  bool do_a_chore() try {
    constexpr std::array kChores{&Labourer::steps,   &Labourer::steps, &Labourer::transfer, &Labourer::map,
                                 &Labourer::gated,   &Labourer::build, &Labourer::churn,    &Labourer::leak,
                                 &Labourer::revisit, &Labourer::fault, &Labourer::simulate};
    if (!work_) work_.emplace();
    (this->*kChores.at(below(kChores.size())))();
    return true;
  } catch (const cl::Failure& failure) {
    return give_up(failure.status);
  } catch (const std::bad_alloc&) {
    return give_up(CL_OUT_OF_HOST_MEMORY);
  }

 private:
  std::size_t below(std::size_t limit) { return random_() % limit; }

  bool give_up(cl_int status) {
    std::printf("error %d\n", status);
    work_.reset();
    leaked_.clear();
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
    return false;
  }

  // From 4 bytes to past the size at which a buffer lives in shared memory.
  std::vector<cl_uint> random_items() {
    std::vector<cl_uint> items((std::size_t{1} << below(24)) + below(1000));
    std::iota(items.begin(), items.end(), random_());
    return items;
  }

  void expect_contents(cl_mem buffer, const std::vector<cl_uint>& expected) {
    std::vector<cl_uint> actual(expected.size());
    cl::check(cl::read(work_->queue, buffer, actual), "reading");
    EXPECT_TRUE(actual == expected) << "wrong data in " << expected.size() << " items";
  }

  void steps() {
    for (std::size_t left = below(300); left > 0; --left) work_->step();
    work_->verify();
  }

  void transfer() {
    const std::vector<cl_uint> items = random_items();
    const cl::Memory buffer = cl::make_buffer(work_->context, items.size() * sizeof(cl_uint));
    cl::check(cl::write(work_->queue, buffer, items), "writing");
    steps();
    expect_contents(buffer, items);
  }

  void map() {
    const std::vector<cl_uint> items = random_items();
    const std::size_t bytes = items.size() * sizeof(cl_uint);
    const cl::Memory buffer =
        cl::make_buffer(work_->context, bytes, below(2) == 0 ? CL_MEM_ALLOC_HOST_PTR : 0);
    cl_uint* const view = cl::map(work_->queue, buffer, CL_MAP_WRITE_INVALIDATE_REGION, bytes);
    std::copy(items.begin(), items.end(), view);
    steps();
    cl::check(clEnqueueUnmapMemObject(work_->queue, buffer, view, 0, nullptr, nullptr), "unmapping");
    expect_contents(buffer, items);
  }

  // A callback must come even if the context is lost, or this hangs.
  void gated() {
    const cl::Event gate = cl::make_user_event(work_->context);
    cl::Event done;
    const cl_int launched = work_->try_step({.after = {gate}, .done = &done});
    const auto count = +[](cl_event, cl_int, void* calls) { ++*static_cast<std::atomic<int>*>(calls); };
    std::atomic<int> calls = 0;
    const bool watched =
        launched == CL_SUCCESS && clSetEventCallback(done, CL_COMPLETE, count, &calls) == CL_SUCCESS;
    const cl_int opened = clSetUserEventStatus(gate, CL_COMPLETE);
    while (watched && calls == 0) std::this_thread::sleep_for(std::chrono::milliseconds(1));
    cl::check(launched, "launching");
    cl::check(opened, "opening the gate");
    work_->verify();
  }

  void build() {
    const std::size_t answer = below(4);
    const cl::Program program =
        cl::build(work_->context, "kernel void answer(global uint* out) { *out = ANSWER; }",
                  "-DANSWER=" + std::to_string(answer));
    EXPECT_EQ(work_->result_of(program, "answer"), answer);
  }

  void churn() { do_healthy_work(work_->device); }

  void leak() {
    constexpr std::size_t kMostLeaked = 6;
    Workload fresh(work_->device);
    fresh.step();
    fresh.verify();
    fresh.release_all_but_the_buffer();
    if (leaked_.size() < kMostLeaked) leaked_.push_back(std::move(fresh));
  }

  void revisit() {
    if (leaked_.empty()) return;
    Workload& old = leaked_[below(leaked_.size())];
    old.reopen_queue();
    old.verify();
  }

  // Several hundred MiB, so only one thread does it at a time.
  void simulate() {
    static std::mutex one_at_a_time;
    const std::unique_lock turn(one_at_a_time, std::try_to_lock);
    if (!turn || below(3) != 0) return;
    LargeState state(std::vector<std::size_t>(8 + below(9), 24 * kMiB + 4 * below(1000)));
    state.advance_for(std::chrono::milliseconds(below(1500)));
    state.expect_intact();
  }

  void fault() {
    if (below(4) != 0) return;
    EXPECT_NE(Workload(work_->device).crash(), CL_SUCCESS) << "a wild write passed";
  }

  std::mt19937 random_;
  std::optional<Workload> work_;
  std::vector<Workload> leaked_;
};

}  // namespace

PROGRAM(soak_client) {
  for (const int number : kSignalsToJob) {
    if (std::getenv("SOAK_HANDLES_SIGNALS") != nullptr) static_cast<void>(std::signal(number, [](int) {}));
  }
  std::cout << "handling" << std::endl;
  std::this_thread::sleep_for(std::chrono::milliseconds(50));  // A quicker program never starts early.
  const auto end = std::chrono::steady_clock::now() + std::chrono::milliseconds(std::stoi(arguments.at(2)));
  std::atomic<int> right = 0;
  const auto labour = [&](unsigned seed) {
    const auto work = [&] {
      Labourer labourer(seed);
      do {
        right += labourer.do_a_chore() ? 1 : 0;
      } while (std::chrono::steady_clock::now() < end);
    };
    exit_status_of(std::cref(work));  // A copy would need the heap, which may be exhausted already.
  };
  const auto seed = static_cast<unsigned>(std::stoul(arguments.at(0)));
  std::vector<std::jthread> others;
  try {
    for (int index = 1; index < std::stoi(arguments.at(1)); ++index)
      others.emplace_back(labour, seed + index);
  } catch (const std::exception&) {
    std::printf("error %d\n", CL_OUT_OF_HOST_MEMORY);
  }
  labour(seed);
  others.clear();
  std::printf("right %d\n", right.load());
}

}  // namespace bulkhead::test
