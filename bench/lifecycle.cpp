// Starting, creating and releasing contexts, and coming back from a killed worker.

#include <chrono>
#include <stdexcept>
#include <thread>

#include "cases.h"
#include "support/workers.h"
#include "support/workload.h"

namespace bulkhead::bench {
namespace {

using namespace test;

double seconds_to_first_result() {
  Workload work;
  work.step();
  work.verify();
  return seconds_since_process_start();
}

double seconds_per_clean_round() {
  cl_device_id device = cl::first_device();
  return median_seconds([&] { do_healthy_work(device); });
}

void start() { record("first-result", seconds_to_first_result()); }

// As in a JVM or a Python program, which takes a while to reach its first OpenCL call.
void late_start() {
  std::this_thread::sleep_for(std::chrono::milliseconds(500));
  const double before = seconds_since_process_start();
  record("in-calls", seconds_to_first_result() - before);
}

void churn() { record("round", seconds_per_clean_round()); }

void leak() {
  cl_device_id device = cl::first_device();
  std::vector<Workload> leaked;
  for (const char* half : {"early", "late"}) {
    std::vector<double> rounds(500);
    for (double& round : rounds) {
      round = seconds_of([&] {
        Workload& work = leaked.emplace_back(device);
        work.step();
        work.verify();
        work.release_all_but_the_buffer();
      });
    }
    record(half, median(rounds));
  }
  leaked.front().reopen_queue();
  leaked.front().verify();
}

// A real GPU runs out of contexts in the leaking loop, so its rounds are set against clean ones.
void leak_baseline() {
  const double seconds = seconds_per_clean_round();
  record("early", seconds);
  record("late", seconds);
}

void recovery() {
  Workload work;
  record("back", median_sample([&] {
           work.step();
           work.verify();
           const std::vector<pid_t> victims = workers();
           if (victims.empty()) throw std::runtime_error("there is no worker to kill");
           return seconds_of([&] {
             for (const pid_t victim : victims) kill(victim, SIGKILL);
             work.step();
             work.verify();
           });
         }));
}

void recovery_baseline() { record("back", seconds_to_first_result()); }

}  // namespace

std::vector<Case> lifecycle_cases() {
  return {{"start", start},
          {"late-start", late_start},
          {"churn", churn},
          {"leak", leak, Group::kQuick, {}, leak_baseline},
          {"recovery", recovery, Group::kQuick, {}, recovery_baseline}};
}

}  // namespace bulkhead::bench
