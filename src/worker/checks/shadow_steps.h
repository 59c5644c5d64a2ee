#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/state/byte_ranges.h"
#include "base/state/fields.h"
#include "base/state/launch.h"
#include "protocol/checks/analysis.h"
#include "protocol/wire/fields.h"
#include "protocol/wire/notices.h"
#include "protocol/wire/operations.h"
#include "protocol/wire/requests.h"
#include "worker/checks/readbacks.h"
#include "worker/driver/driver.h"
#include "worker/driver/real_context.h"
#include "worker/objects/issue.h"
#include "worker/objects/objects.h"
#include "worker/objects/shadow.h"

namespace bulkhead::worker {

// Under --check=init, enqueues the updates to buffers' shadows that must come before one command. Where the
// driver refuses an update, the buffer counts as written and the command is not affected.
class ShadowSteps {
 public:
  // What a checked kernel gets for a pointer.
  struct Arguments {
    cl_mem bits = nullptr;
    cl_ulong offset = 0;
  };

  ShadowSteps(RealContext& context, Objects& objects, const Slot& slot)
      : context_(context), objects_(objects), waits_(slot.waits), slot_{slot.queue, waits_, slot.event} {}
  ShadowSteps(const ShadowSteps&) = delete;
  ShadowSteps& operator=(const ShadowSteps&) = delete;

  // For the command itself, which then waits for these steps.
  const Slot& slot() const { return slot_; }

  void before_transfer(const wire::Operation& operation);
  void before_host_read(wire::Ticket ticket, const wire::HostRead& read, Readbacks& readbacks);
  Arguments before_checked_launch(const state::Argument& argument, const wire::Parameter& parameter);
  // Those that the launch has been given.
  const std::vector<std::shared_ptr<Shadow>>& used() const { return used_; }
  // A parameter whose buffer has had to count as written, because the kernel may write it unseen.
  const std::optional<std::string>& assumed_written() const { return assumed_written_; }
  // `facts` is null if the source is not known.
  void after_unchecked_launch(const state::Launch& launch, const checks::Kernel* facts);

 private:
  // Null unless some of its buffer may be unwritten.
  RealMemory* incomplete(state::Id object);
  void give_up_on(Shadow& shadow, cl_int status);
  bool prepare(Shadow& shadow);
  void make_bits(Shadow& shadow);
  void mark(Shadow& shadow, state::ByteRange range);
  void mark(state::Id object, const wire::Place& place, const state::Size3& extent);
  void copy(const wire::Copy& copy);
  void wait_for(Real<cl_event> event);

  RealContext& context_;
  Objects& objects_;
  std::vector<cl_event> waits_;
  std::vector<Real<cl_event>> events_;
  std::vector<Real<cl_mem>> in_use_;
  std::vector<std::shared_ptr<Shadow>> used_;
  Slot slot_;
  std::optional<std::string> assumed_written_;
};

}  // namespace bulkhead::worker
