#include "live_node.h"

#include <atomic>
#include <iostream>
#include <latch>
#include <list>
#include <thread>

#include "support/large_state.h"

namespace bulkhead::test {

const Program keeps_working("keeps_working", [](const Command& arguments) {
  std::vector<std::atomic<int>> rounds(arguments.empty() ? 1 : std::stoul(arguments[0]));
  std::latch started(std::ssize(rounds));
  std::list<std::jthread> threads;
  for (std::atomic<int>& done : rounds) {
    threads.emplace_back([&](const std::stop_token& stop) {
      LargeState state({2 * kMiB, 4000});
      for (; !stop.stop_requested(); ++done) {
        for (int step = 0; step < 5; ++step) state.advance();
        const cl::Memory temporary = cl::make_buffer(state.context, 4096);
        state.step();
        state.verify();
        if (done == 0) started.count_down();
        std::this_thread::sleep_for(std::chrono::milliseconds(2));
      }
      state.expect_intact();
    });
  }
  started.wait();
  std::cout << "ready" << std::endl;
  for (std::string line; std::getline(std::cin, line); std::cout << "step" << std::endl) {
    for (const std::atomic<int>& done : rounds) {
      for (const int before = done; done < before + 2;)
        std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
  }
});

std::string LiveNode::devices_at_work(const Process& program) {
  const auto step = [&] {
    const std::size_t before = count_of("step", program.out());
    program.send();
    return eventually([&] { return count_of("step", program.out()) > before || !program.running(); });
  };
  if (!step()) return "stuck";
  for (const int ordinal : {0, 1, 2}) std::filesystem::remove(device_file("used", ordinal));
  if (!step()) return "stuck";
  std::string ordinals;
  for (const int ordinal : {0, 1, 2}) {
    if (std::filesystem::exists(device_file("used", ordinal))) ordinals += std::to_string(ordinal);
  }
  return program.running() ? ordinals : "ended: " + program.out() + program.err();
}

}  // namespace bulkhead::test
