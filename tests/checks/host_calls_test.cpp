// --check=sync: mistakes in how the host makes its calls.

#include <sys/mman.h>

#include <atomic>
#include <future>
#include <latch>
#include <mutex>
#include <random>
#include <thread>

#include "rig.h"

namespace bulkhead::test {
namespace {

struct Host : KernelRig {
  static constexpr std::size_t kBytes = 1 << 20;

  Host() : KernelRig("kernel void count(global uint* total) { total[get_global_id(0)] += 1; }") {}

  void launch_with_event() { cl::check(cl::launch(queue, counter, 16, {.done = &event}), "launching"); }
  std::future<void> callback() {
    clSetEventCallback(
        event, CL_COMPLETE,
        [](cl_event, cl_int, void* promise) { static_cast<std::promise<void>*>(promise)->set_value(); },
        &ended);
    return ended.get_future();
  }
  void poll() const {
    while (cl::status_of(event) > CL_COMPLETE) std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  cl_int read_into(void* host, std::size_t bytes) const {
    return clEnqueueReadBuffer(queue, large, CL_TRUE, 0, bytes, host, 0, nullptr, nullptr);
  }
  void expect_refusal(void* host, std::size_t bytes) const {
    EXPECT_EQ(read_into(host, bytes), CL_INVALID_VALUE);
  }

  cl::Memory total = zeros();
  cl::Memory large = zeros(kBytes / sizeof(cl_uint));
  cl::Kernel counter = kernel("count", total);
  cl::Queue other = cl::make_queue(context, device);
  cl::Event event;
  std::promise<void> ended;
};

struct HostCase {
  const char* kind;  // Of its one report; empty if it is correct.
  const char* report;
  void (*run)(Host&);
  bool needs_glibcs_heap = false;
};

std::array<char, 100> small_table;

const std::map<std::string, HostCase> kHostCases{
    {"SharedKernel",
     {"misuse", "kernel 'count' was launched by one thread with argument 'total' set by another",
      [](Host& host) {
        const cl::Memory others = host.zeros();
        std::latch is_set(1);
        std::latch is_launched(1);
        std::thread second([&] {
          cl::set_argument(host.counter, 0, others);
          is_set.count_down();
          is_launched.wait();
          cl::launch(host.other, host.counter, 16);
        });
        is_set.wait();
        cl::set_argument(host.counter, 0, host.total);
        cl::launch(host.queue, host.counter, 16);
        is_launched.count_down();
        second.join();
      }}},
    {"KernelUnderALock",
     {"", "",
      [](Host& host) {
        std::mutex lock;
        const auto work = [&](cl_command_queue queue) {
          const cl::Memory own = host.zeros();
          for (int round = 0; round < 50; ++round) {
            const std::scoped_lock held(lock);
            cl::set_argument(host.counter, 0, own);
            cl::launch(queue, host.counter, 16);
          }
        };
        const std::jthread second(work, host.other.get());
        work(host.queue);
      }}},
    {"KernelHandedOver",
     {"", "",
      [](Host& host) {
        const cl::Memory others = host.zeros();
        std::thread([&] { cl::set_argument(host.counter, 0, others); }).join();
        host.run(host.counter);
        std::thread([&] { host.run(host.counter); }).join();
      }}},
    {"CallbackWithNoFlush",
     {"hazard", "the launch of 'count' has a callback and was never flushed",
      [](Host& host) {
        host.launch_with_event();
        host.callback().wait();
      }}},
    {"PollingWithNoFlush",
     {"hazard", "the launch of 'count' is polled with clGetEventInfo and was never flushed",
      [](Host& host) {
        for (int round = 0; round < 100; ++round) {
          host.launch_with_event();
          host.poll();
        }
      }}},
    {"OneLateQuery",
     {"", "",
      [](Host& host) {
        host.launch_with_event();
        std::this_thread::sleep_for(std::chrono::milliseconds(250));
        EXPECT_NE(cl::status_of(host.event), CL_QUEUED);
      }}},
    {"EachWayToFlush",
     {"", "",
      [](Host& host) {
        const std::vector<std::function<void()>> flushes{
            [&] { clFlush(host.queue); }, [&] { clFinish(host.queue); }, [&] { cl::wait_for(host.event); },
            [&] { EXPECT_EQ(host.read_into(small_table.data(), small_table.size()), CL_SUCCESS); },
            [&] { host.queue.reset(); }};
        for (const auto& flush : flushes) {
          host.ended = {};
          host.launch_with_event();
          const std::future<void> ended = host.callback();
          cl::status_of(host.event);
          flush();
          ended.wait();
          host.poll();
        }
      }}},
    {"PollingAsTheOnlyOrder",
     {"hazard", "only a query of an event's status lies between them",
      [](Host& host) {
        host.launch_with_event();
        clFlush(host.queue);
        host.poll();
        cl::launch(host.other, host.counter, 16);
      }}},
    {"PollingAndThenAWait",
     {"", "",
      [](Host& host) {
        host.launch_with_event();
        clFlush(host.queue);
        host.poll();
        cl::wait_for(host.event);
        cl::launch(host.other, host.counter, 16);
      }}},
    {"SmallHeapBlock",
     {"misuse", "clEnqueueReadBuffer writes 16384 bytes to a heap block of about 4096",
      [](Host& host) { host.expect_refusal(std::vector<char>(4096).data(), 16384); }, true}},
    {"InsideAThreadsHeapBlock",
     {"misuse", "writes 4096 bytes to offset 1024 of a heap block of about 4096",
      [](Host& host) {
        std::thread([&] { host.expect_refusal(std::vector<char>(4096).data() + 1024, 4096); }).join();
      },
      true}},
    {"LargeHeapBlock",
     {"misuse", "writes 1048576 bytes to a heap block of about",
      [](Host& host) { host.expect_refusal(std::vector<char>(Host::kBytes / 2).data(), Host::kBytes); },
      true}},
    {"SmallSourceOfANewBuffer",
     {"misuse", "clCreateBuffer reads 512 bytes from a heap block of about 256",
      [](Host& host) {
        cl::make_buffer(host.context, 512, CL_MEM_COPY_HOST_PTR, std::vector<char>(256).data());
      },
      true}},
    {"SmallArrayOnTheStack",
     {"misuse", "writes 4096 bytes to a variable on the stack",
      [](Host& host) {
        std::array<char, 64> array{};
        host.expect_refusal(array.data(), 4096);
      },
      true}},
    {"SmallStaticArray",
     {"misuse", "small_table', which has 100",
      [](Host& host) { host.expect_refusal(small_table.data(), 400); }}},
    {"EndOfAMapping",
     {"misuse", "writes 131072 bytes to memory that ends after 65536",
      [](Host& host) {
        char* const pages = static_cast<char*>(
            mmap(nullptr, 2 << 16, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
        munmap(pages + (1 << 16), 4096);
        host.expect_refusal(pages, 2 << 16);
      }}},
    {"DataThatLooksLikeHeaders",
     {"", "",
      [](Host& host) {
        std::mt19937 random(1);
        const auto read_parts = [&] {
          for (int round = 0; round < 300; ++round) {
            std::vector<std::uint64_t> block(2 + random() % (round % 10 == 0 ? 100000 : 2000),
                                             16 * (random() % 8) + random() % 4);
            const std::size_t start = random() % block.size();
            ASSERT_EQ(host.read_into(&block[start], (block.size() - start) * sizeof(std::uint64_t)),
                      CL_SUCCESS);
          }
        };
        read_parts();
        std::thread(read_parts).join();
      }}},
};

PROGRAM(makes_calls) {
  Host host;
  kHostCases.at(arguments.at(0)).run(host);
  clFinish(host.other);
}

class HostCalls : public ChecksFixture,
                  public ::testing::WithParamInterface<std::pair<const std::string, HostCase>> {};

TEST_P(HostCalls, GetTheirReport) {
  const auto& [name, expected] = GetParam();
  if (expected.needs_glibcs_heap && sanitized()) GTEST_SKIP() << "a sanitizer lays memory out itself";
  ASSERT_TRUE(succeeded(run_protected(makes_calls({name}), {"--check=sync"})));
  if (*expected.kind == '\0') {
    EXPECT_THAT(reports(), IsEmpty());
    return;
  }
  ASSERT_THAT(report_kinds(), ElementsAre(expected.kind)) << ::testing::PrintToString(reports());
  EXPECT_THAT(reports()[0]["what"], HasSubstr(expected.report));
  EXPECT_THAT(reports()[0]["site"], ::testing::ContainsRegex("host_calls_test|opencl|checks_test"));
}

INSTANTIATE_TEST_SUITE_P(, HostCalls, ::testing::ValuesIn(kHostCases),
                         [](const auto& each) { return each.param.first; });

using HostMistakes = ChecksFixture;

PROGRAM(gives_up_polling) {
  Host host;
  host.launch_with_event();
  // Another queue's work shows that it has ended, and flushes nothing.
  for (std::vector<cl_uint> seen(1); seen[0] == 0 && cl::status_of(host.event) == CL_QUEUED;)
    cl::check(cl::read(host.other, host.total, seen), "reading");
  cl::status_of(host.event);
}

TEST_F(HostMistakes, AStatusIsNeverHiddenInSilence) {
  EXPECT_THAT(run_protected(gives_up_polling(), {"--check=sync"}).err,
              AnyOf(HasSubstr("as CL_QUEUED until"), HasSubstr("was never flushed")));
}

PROGRAM(transfers_past_the_end) {
  const Host host;
  std::array<char, 64> bytes{};
  clEnqueueReadBuffer(host.queue, host.total, CL_TRUE, 4, 64, bytes.data(), 0, nullptr, nullptr);
  clEnqueueCopyBuffer(host.queue, host.large, host.total, 0, 32, 48, 0, nullptr, nullptr);
}

TEST_F(HostMistakes, ARefusedTransferGivesItsNumbers) {
  EXPECT_THAT(
      run_protected(transfers_past_the_end(), {"--check=sync"}).err,
      AllOf(HasSubstr("CL_INVALID_VALUE (-30): 64 bytes from offset 4 do not fit in a buffer of 64 bytes"),
            HasSubstr("48 bytes from offset 32 do not fit in a buffer of 64 bytes")));
}

}  // namespace
}  // namespace bulkhead::test
