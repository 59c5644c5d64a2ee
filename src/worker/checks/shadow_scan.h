#pragma once

#include <memory>
#include <vector>

#include "worker/checks/readbacks.h"
#include "worker/driver/driver.h"
#include "worker/driver/real_context.h"
#include "worker/objects/shadow.h"

namespace bulkhead::worker {

// Drops the shadow of a buffer that kernels have wholly written, which frees its memory and spares later
// launches its upkeep.
class ShadowScan {
 public:
  explicit ShadowScan(RealContext& context) : context_(context) {}

  // Counts a launch that uses the shadow. Scans come ever more seldom, and never for small or short-lived
  // buffers.
  static bool is_due(Shadow& shadow);
  // Never blocks. If the driver refuses, the shadow stays.
  void start(const std::shared_ptr<Shadow>& shadow, cl_command_queue queue,
             const std::vector<cl_event>& waits, Readbacks& readbacks);

 private:
  RealContext& context_;
  Real<cl_kernel> kernel_;
};

}  // namespace bulkhead::worker
