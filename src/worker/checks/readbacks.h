#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "base/state/byte_ranges.h"
#include "worker/checks/guard_queue.h"
#include "worker/driver/driver.h"
#include "worker/driver/notice_sender.h"
#include "worker/driver/real_context.h"

namespace bulkhead::worker {

// Brings what checks have written on the device to the host, in the order of one queue and without blocking.
class Readbacks {
 public:
  using Judge = std::function<void(std::span<const std::uint8_t> bytes, NoticeSender& notices)>;

  Readbacks(RealContext& context, cl_command_queue queue);

  // Returns the event of the copy, after which `source` may change. Throws the driver's refusal.
  Real<cl_event> start(cl_mem source, state::ByteRange range, const std::vector<cl_event>& waits,
                       Judge judge);

  // As for GuardQueue.
  CheckDone check_done() const { return pending_.empty() ? nullptr : pending_.back().done; }
  void collect(NoticeSender& notices);
  std::size_t pending() const { return pending_.size(); }

 private:
  struct Readback {
    Real<cl_mem> copy;
    Real<cl_event> mapped;
    std::span<std::uint8_t> bytes;
    Judge judge;
    std::shared_ptr<bool> done = std::make_shared<bool>(false);
  };

  RealContext& context_;
  Real<cl_command_queue> queue_;
  std::deque<Readback> pending_;
};

}  // namespace bulkhead::worker
