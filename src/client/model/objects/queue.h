#pragma once

#include <optional>
#include "base/report/trace.h"
#include "base/state/fields.h"
#include "base/state/records.h"
#include "client/model/base/handle.h"
#include "client/model/base/ref.h"
#include "client/model/objects/device.h"
#include "client/model/objects/object.h"

namespace bulkhead::model {

// The object behind a cl_command_queue, which keeps its device and properties. Its commands are in the
// CommandGraph.
class Queue : public Resource {
 public:
  static constexpr Kind kKind = Kind::kQueue;

  static Ref<Queue> create(Compartment& compartment, state::QueueRecord request);
  // An in-order queue on the first device, for the context's own use.
  static Ref<Queue> create_part(Compartment& compartment);
  ~Queue() override;

  const state::QueueRecord& description() const { return std::get<state::QueueRecord>(record()); }
  state::DeviceIndex device() const { return description().device; }
  bool has(cl_command_queue_properties flag) const { return (description().flags & flag) != 0; }
  bool is_in_order() const { return !has(CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE); }

  // Makes this device-side queue the default of its device.
  void make_default();

  // Its row in the timeline of --trace.
  report::Track& track();

 private:
  Queue(Compartment& compartment, Role role);

  std::optional<report::Track> track_;
};

}  // namespace bulkhead::model
