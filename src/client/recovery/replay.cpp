#include "client/recovery/replay.h"

#include <cstddef>
#include <optional>
#include <string>
#include <variant>

#include "base/settings/settings.h"
#include "base/state/fields.h"
#include "client/model/replay/replayer.h"
#include "client/model/replay/step.h"
#include "client/recovery/data_flow.h"
#include "client/recovery/history.h"
#include "client/supervisor/connection.h"
#include "protocol/wire/requests.h"

namespace bulkhead::recovery {

std::string Replay::faithfully(settings::OnDivergence on_divergence) {
  const Differences differences = run(Compare::kAllReads);
  if (differences.empty()) return {};
  const HistoryIndex index(history_);
  const std::optional<DataFlow::Doubt> doubt = DataFlow(history_, index, differences).find_doubt();
  if (!doubt) {
    if (differences.reads.empty()) return {};
    return "results vary between runs in " + index.describe_step(differences.reads.begin()->first) +
           ", and nothing that the program has read is contradicted";
  }
  std::string what =
      "replay gave other data than the program had already read, in " + index.describe_step(doubt->step);
  if (doubt->root != state::Id::kNone)
    what += "; what is now in " + index.describe_memory(doubt->root) + " may contradict that";
  if (on_divergence != settings::OnDivergence::kAccept) throw ReadDiffered(what);
  // The replay runs again with nothing written back, because a mix of two runs' bytes could be a state that
  // no run gives.
  supervisor::require_success(connection_.call(wire::Reset{}));
  run(Compare::kNothing);
  return what + "; that is accepted";
}

Differences Replay::run(Compare compare) {
  if (output_ != nullptr) output_->begin_replay();
  Differences differences;
  model::Replayer replayer(connection_, settings::current().timeout);
  replayer.restore(history_.checkpoint);
  for (std::size_t position = 0; position < history_.steps.size(); ++position) {
    replayer.play(history_.steps[position]);
    const auto* read = std::get_if<model::RecordedTransfer>(&history_.steps[position]);
    if (read == nullptr || !read->digest || compare == Compare::kNothing) continue;
    if (compare == Compare::kKeptReads && !read->data) continue;
    if (replayer.hash(read->box, read->digest->ranges, read->queue) == read->digest->hash) continue;
    differences.reads.emplace(position, read->data ? Differences::Read::kPutBack : Differences::Read::kLeft);
    if (read->data) replayer.play(model::RecordedTransfer{read->queue, read->box.reversed(), read->data});
  }
  replayer.finish();
  differences.output = output_ != nullptr && output_->has_replay_differed();
  return differences;
}

}  // namespace bulkhead::recovery
