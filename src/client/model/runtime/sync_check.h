#pragma once

#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "base/report/report.h"
#include "base/state/fields.h"
#include "base/state/strided_range.h"
#include "client/model/base/ref.h"
#include "client/model/objects/queue.h"
#include "client/model/ordering/access_history.h"
#include "client/model/ordering/footprint.h"
#include "client/model/ordering/happens_before.h"
#include "client/model/ordering/write_sources.h"
#include "client/model/scheduling/command.h"
#include "client/model/scheduling/event.h"
#include "protocol/wire/notices.h"

namespace bulkhead::model {

class Runtime;

// --check=sync for one context. It runs under any check, because guard zones hide some missing waits and
// unwritten buffers: without `sync` or `init`, it says so in a line, and makes no report.
class SyncCheck {
 public:
  explicit SyncCheck(Runtime& runtime);

  // In place of Scheduler::enqueue(), Scheduler::finish() and Scheduler::set_user_event().
  Ref<Command> enqueue(Queue& queue, CommandDesc&& desc);
  void finish(Queue& queue);
  void set_user_event(Event& event, cl_int status);
  // The program is about to learn that it has ended.
  void note_seen(const std::shared_ptr<HappensBefore::Node>& node);
  void forget(state::Id object);

 private:
  // Host memory that an unfinished read or map may still change.
  struct Destination {
    state::StridedRange range;
    std::shared_ptr<HappensBefore::Node> command;
  };

  void follow_host_memory(const std::shared_ptr<const Footprint>& footprint, const CommandDesc& desc,
                          const std::shared_ptr<HappensBefore::Node>& node);
  std::vector<cl_uint> unwritten_arguments(const Footprint& footprint, const CommandDesc& desc) const;
  void mention_unwritten(const Footprint& launch, const std::vector<cl_uint>& arguments);
  // It may let go of the lock while the front end runs. Empty if the source is not known.
  std::shared_ptr<const std::vector<wire::Parameter>> parameters_of(const Footprint& command);
  void judge_suspects();
  void publish(const std::vector<WriteSources::Violation>& violations);

  Runtime& runtime_;
  HappensBefore order_;
  AccessHistory history_;
  WriteSources sources_;
  std::vector<Destination> destinations_;
  std::vector<AccessHistory::Suspect> suspects_;
  std::map<state::Id, std::shared_ptr<const std::vector<wire::Parameter>>> parameters_;  // By kernel.
};

}  // namespace bulkhead::model
