#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <cstdlib>

#include "cases.h"

namespace bulkhead::bench {

std::vector<Case> all_cases() {
  std::vector<Case> all;
  for (const std::vector<Case>& group :
       {launch_cases(), transfer_cases(), lifecycle_cases(), lease_cases(), region_cases(),
        host_memory_cases(), event_cases(), build_cases(), loop_cases(), program_cases()}) {
    all.insert(all.end(), group.begin(), group.end());
  }
  return all;
}

void record(const std::string& figure, double value, const char* unit) {
  fmt::print("{} {} {}\n", figure, value, unit);
}

std::string size_name(std::size_t bytes) {
  if (bytes >= 1 << 30) return fmt::format("{}GiB", bytes >> 30);
  return bytes >= 1 << 20 ? fmt::format("{}MiB", bytes >> 20) : fmt::format("{}KiB", bytes >> 10);
}

double now() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

double seconds_since_process_start() {
  const char* const start = std::getenv(kStartVariable);
  return start != nullptr ? now() - std::stod(start) : 0;
}

double median(std::vector<double> values) {
  std::sort(values.begin(), values.end());
  return (values.at((values.size() - 1) / 2) + values.at(values.size() / 2)) / 2;
}

double seconds_of(const std::function<void()>& work) {
  const double start = now();
  work();
  return now() - start;
}

double median_sample(const std::function<double()>& sample) {
  sample();
  std::vector<double> samples;
  for (const double end = now() + 0.25; samples.size() < 5 || now() < end;) samples.push_back(sample());
  return median(std::move(samples));
}

double median_seconds(const std::function<void()>& work) {
  return median_sample([&] { return seconds_of(work); });
}

double mean_seconds(const std::function<void()>& work, double duration) {
  work();
  int rounds = 0;
  const double start = now();
  for (; rounds == 0 || now() < start + duration; ++rounds) work();
  return (now() - start) / rounds;
}

}  // namespace bulkhead::bench
