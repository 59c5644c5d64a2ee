#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "base/state/launch.h"
#include "protocol/checks/analysis.h"
#include "worker/driver/driver.h"
#include "worker/driver/real_context.h"

namespace bulkhead::worker {

// The memory that one argument of a launch leads to.
struct Target {
  std::uint64_t allocation =
      0;  // Two arguments with the same may reach the same bytes. Zero for local memory and null.
  std::uint64_t offset = 0;  // Of a sub-buffer in its allocation.
  cl_ulong before = 0;       // The bytes of an SVM allocation that lie before the pointer.
  cl_ulong size = 0;
  cl_mem handle = nullptr;
  cl_mem_flags flags = 0;
};

// Holds the history, as protocol/checks/history.h describes it, for the launches in thorough form on one
// queue.
class History {
 public:
  History(RealContext& context, cl_command_queue queue) : context_(context), queue_(queue) {}

  // Enqueues the clearing of the history for a launch, and returns its plan. Throws the driver's refusal.
  Real<cl_mem> begin(const checks::Analysis& analysis, const checks::Kernel& kernel,
                     const state::Launch& launch, const std::vector<Target>& targets);
  cl_mem words() const { return words_.get(); }
  // The driver keeps it for launches in flight.
  void release() { words_.reset(), size_ = 0; }
  void release_if_large();

 private:
  std::uint64_t most_words() const;
  void clear(std::size_t size);

  RealContext& context_;
  cl_command_queue queue_;
  Real<cl_mem> words_;
  std::size_t size_ = 0;
};

}  // namespace bulkhead::worker
