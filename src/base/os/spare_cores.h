#pragma once

#include <sched.h>

#include <chrono>
#include <functional>
#include <string_view>

// Whether other processes leave this one some of its cores.
namespace bulkhead::os {

class SpareCores {
 public:
  using Time = std::chrono::nanoseconds;

  SpareCores(int cores, Time now, Time spare) : cores_(cores), window_start_(now), spare_at_start_(spare) {}

  // True once a quarter of the cores has been spare for a while. `spare` is spare_time(), and is called only
  // now and then.
  bool exist(Time now, const std::function<Time()>& spare);

 private:
  int cores_;
  Time window_start_;
  Time spare_at_start_;
  Time none_until_{};
  bool exist_ = false;
};

// The time so far that this process's cores were idle, or ran this process.
std::chrono::nanoseconds spare_time();

// The idle time of `cores`, from the text of /proc/stat.
std::chrono::nanoseconds idle_time_in(std::string_view statistics, const cpu_set_t& cores);

}  // namespace bulkhead::os
