#pragma once

#include <map>
#include <memory>
#include <vector>

#include "base/report/report.h"
#include "base/state/fields.h"
#include "base/state/strided_range.h"
#include "client/inspection/access_history.h"
#include "client/inspection/footprint.h"
#include "client/inspection/happens_before.h"
#include "client/inspection/write_sources.h"
#include "client/model/objects/queue.h"
#include "client/model/runtime/runtime.h"
#include "client/model/scheduling/command.h"
#include "client/model/scheduling/event.h"
#include "client/model/scheduling/observer.h"
#include "protocol/wire/notices.h"

namespace bulkhead::inspection {

// Looks for missing synchronisation between one context's commands, for --check=sync. It runs under any
// check, because guard zones hide some missing waits and unwritten buffers: without `sync` or `init`, it says
// so in a line, and makes no report.
class SyncCheck {
 public:
  explicit SyncCheck(model::Runtime& runtime);

  // See model::Observer for these. A mark is a node of the order.
  model::Observer::Enqueued enqueueing(model::Queue& queue, const model::CommandDesc& desc);
  void set_user_event(model::Event& event, cl_int status);
  model::Event::Mark end_of(const model::Queue& queue) const { return order_.end_of(queue.id()); }
  void note_seen(const model::Event::Mark& mark);
  void forget(state::Id object);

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
  // It may let go of the lock while the front end runs. Empty if the source is not known.
  std::shared_ptr<const std::vector<wire::Parameter>> parameters_of(const Footprint& command);
  void judge_suspects();
  void publish(const std::vector<WriteSources::Violation>& violations);

  model::Runtime& runtime_;
  HappensBefore order_;
  AccessHistory history_;
  WriteSources sources_;
  std::vector<Destination> destinations_;
  std::vector<AccessHistory::Suspect> suspects_;
  std::map<state::Id, std::shared_ptr<const std::vector<wire::Parameter>>> parameters_;  // By kernel.
};

}  // namespace bulkhead::inspection
