#pragma once

#include <memory>
#include <set>
#include <vector>

#include "base/report/report.h"
#include "base/state/fields.h"
#include "base/state/strided_range.h"
#include "client/inspection/access_history.h"
#include "client/inspection/footprint.h"
#include "client/inspection/happens_before.h"
#include "client/inspection/kernel_parameters.h"
#include "client/inspection/write_sources.h"
#include "client/model/objects/queue.h"
#include "client/model/runtime/runtime.h"
#include "client/model/scheduling/command.h"
#include "client/model/scheduling/event.h"
#include "client/model/scheduling/observer.h"

namespace bulkhead::inspection {

// Looks for missing synchronisation between one context's commands, for --check=sync. It runs under any
// check, because guard zones hide some missing waits and unwritten buffers: without `sync` or `init`, it says
// so in a line, and makes no report.
class SyncCheck {
 public:
  SyncCheck(model::Runtime& runtime, KernelParameters& parameters);

  // See model::Observer for these. A mark is a node of the order.
  model::Observer::Enqueued enqueueing(model::Queue& queue, const model::CommandDesc& desc);
  void set_user_event(model::Event& event, cl_int status);
  model::Event::Mark end_of(const model::Queue& queue) const { return order_.end_of(queue.id()); }
  void note_seen(const model::Event::Mark& mark);
  // The program has only asked for the event's status, and been told that it has ended.
  void note_polled(const model::Event::Mark& mark);
  // The kernel's launches have got each other's arguments, which explains their hazards.
  void excuse(state::Id kernel) { excused_.insert(kernel); }
  void forget(state::Id object);
  // After a time in which it was told nothing, and at whose end no command was running.
  void start_over();

 private:
  // Host memory that an unfinished read or map may still change.
  struct Destination {
    state::StridedRange range;
    std::shared_ptr<HappensBefore::Node> command;
  };

  void follow_host_memory(const std::shared_ptr<const Footprint>& footprint, const model::CommandDesc& desc,
                          const std::shared_ptr<HappensBefore::Node>& node);
  std::vector<cl_uint> unwritten_arguments(const Footprint& footprint, const model::CommandDesc& desc) const;
  void mention_unwritten(const Footprint& launch, const std::vector<cl_uint>& arguments);
  Parameters parameters_of(const Footprint& command);
  void judge_suspects();
  void publish(const std::vector<WriteSources::Violation>& violations);

  model::Runtime& runtime_;
  KernelParameters& parameters_;
  HappensBefore order_;
  AccessHistory history_;
  WriteSources sources_;
  std::vector<Destination> destinations_;
  std::vector<AccessHistory::Suspect> suspects_;
  std::set<state::Id> excused_;
};

}  // namespace bulkhead::inspection
