#pragma once

#include <deque>

#include "model/device.h"
#include "model/object.h"
#include "report/trace.h"

namespace bulkhead::model {

class Command;

class Queue : public Resource {
 public:
  static constexpr Kind kKind = Kind::kQueue;

  static Ref<Queue> create(Compartment& compartment, wire::MakeQueue request);
  // An in-order queue on the first device, for the context's own use.
  static Ref<Queue> create_part(Compartment& compartment);
  ~Queue() override;

  const wire::MakeQueue& description() const { return std::get<wire::MakeQueue>(creation()); }
  wire::DeviceIndex device() const { return description().device; }
  bool has(cl_command_queue_properties flag) const { return (description().flags & flag) != 0; }
  bool is_in_order() const { return !has(CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE); }

  // Makes this device-side queue the default of its device.
  void make_default();

  // Its row in the timeline of --trace.
  report::Track& track();

 private:
  friend class Scheduler;

  struct Submission {
    wire::Ticket ticket;
    Command* command;  // Null once it has completed out of order.
  };

  Queue(Compartment& compartment, Role role);

  std::list<Ref<Command>> unfinished_;  // In the order of enqueueing.
  std::deque<Submission> in_flight_;
  Command* barrier_ = nullptr;  // The latest unfinished one, if the queue is out of order.
  cl_int unreported_ = CL_SUCCESS;
  std::optional<report::Track> track_;
};

}  // namespace bulkhead::model
