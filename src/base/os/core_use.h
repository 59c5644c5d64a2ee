#pragma once

#include <atomic>
#include <chrono>
#include <functional>

// A program whose own threads fill its cores, as OpenMP's do even while they wait, has none for ours. A
// thread of ours that spins or helps with a copy then takes turns with one of the program's, a few
// milliseconds each, and the rest wait for whichever is off its core.
namespace bulkhead::os {

// Decides from a process's CPU time whether its threads have lately filled its cores. This is the arithmetic
// behind program_fills_cores().
class CoreUse {
 public:
  using Time = std::chrono::nanoseconds;

  CoreUse(int cores, Time now, Time used);

  // `used` gives the process's time on all cores so far, and is called only now and then.
  bool is_full(Time now, const std::function<Time()>& used);
  void note_own(Time time) { own_use_ += time.count(); }

 private:
  const double nearly_all_;
  std::atomic<Time> window_start_;
  std::atomic<Time> used_at_start_;
  std::atomic<Time> full_until_{};
  alignas(64) std::atomic<Time::rep> own_use_{0};
};

// Whether this process has lately used nearly all of its cores, apart from what note_own_use() was told. Any
// thread may call these, often.
bool program_fills_cores();
// For the time that a thread has spent on spinning, or on helping another.
void note_own_use(std::chrono::nanoseconds time);

}  // namespace bulkhead::os
