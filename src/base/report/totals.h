#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <map>
#include <string>

// What --summary adds up in each process. Any thread may add, and nothing is counted without that flag.
namespace bulkhead::report {

struct Totals {
  struct Kernel {
    std::uint64_t launches = 0;
    std::chrono::nanoseconds time{};
  };

  // Further kernels are counted together, under the empty name.
  static constexpr std::size_t kMostKernels = 500;

  std::map<std::string, Kernel> kernels;
  std::uint64_t bytes_to_device = 0;
  std::uint64_t bytes_to_host = 0;
  std::chrono::nanoseconds with_context{};  // While the process had any,
  std::chrono::nanoseconds unprotected{};   // and while any of them had no journal.

  Totals& operator+=(const Totals& other);
};

inline std::atomic<bool> summary_is_on{false};
inline bool is_summing() { return summary_is_on.load(std::memory_order_relaxed); }

void count_launch(const std::string& kernel, std::chrono::nanoseconds time);
void count_transfer(bool to_host, std::uint64_t bytes);

// Adds its own lifetime to one of the times in Totals. Lifetimes that overlap count once.
class CountedTime {
 public:
  enum class As : std::uint8_t { kWithContext, kUnprotected };

  explicit CountedTime(As as);
  CountedTime(const CountedTime&) = delete;
  CountedTime& operator=(const CountedTime&) = delete;
  ~CountedTime();

 private:
  As as_;
};

Totals totals_so_far();

}  // namespace bulkhead::report
