#include "client/recovery/scratch_replay.h"

#include <chrono>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "base/report/bad_access.h"
#include "base/report/kind.h"
#include "base/state/fields.h"
#include "client/model/objects/executable.h"
#include "client/model/replay/replayer.h"
#include "client/model/replay/step.h"
#include "client/model/scheduling/command.h"
#include "client/recovery/journal.h"
#include "client/recovery/replay.h"
#include "client/supervisor/connection.h"
#include "protocol/wire/notices.h"
#include "protocol/wire/requests.h"

namespace bulkhead::recovery {

std::shared_ptr<supervisor::Connection> replay_beside(model::Runtime& runtime, const Journal& journal) {
  if (const std::string obstacle = journal.obstacle(); !obstacle.empty()) {
    throw std::runtime_error(journal.advice().empty() ? obstacle : obstacle + "; " + journal.advice());
  }
  std::shared_ptr<supervisor::Connection> connection = runtime.lifecycle().acquire_for_replay();
  connection->redirect_output([](const wire::Printed& /*repeated*/) {});
  Replay(journal.history(), *connection).approximately();
  connection->findings().clear();
  return connection;
}

void play_until(const model::Command& command, model::Runtime& runtime, model::Replayer& replayer) {
  for (const model::Command* earlier : runtime.scheduler().graph().in_flight()) {
    if (earlier == &command) return;
    if (const std::optional<model::Step> step = earlier->as_step()) replayer.play(*step);
  }
}

wire::SourceFacts examine(supervisor::Connection& connection, const model::KernelEntry& kernel,
                          state::Id with_checks) {
  constexpr std::chrono::seconds kTimeForCheckedBuild{30};
  return supervisor::value_of<wire::SourceFacts>(connection.call(
      wire::ExamineKernel{kernel.executable().recipe(), kernel.name(), with_checks}, kTimeForCheckedBuild));
}

std::vector<report::BadAccess> take_bad_accesses(supervisor::Connection& connection) {
  std::vector<report::BadAccess> accesses;
  for (const wire::Finding& finding : std::exchange(connection.findings(), {})) {
    if (const auto* failed = std::get_if<wire::AccessesFailed>(&finding))
      accesses.insert(accesses.end(), failed->accesses.begin(), failed->accesses.end());
  }
  std::erase_if(accesses, [](const report::BadAccess& access) {
    return report::kind_of(access) != report::Kind::kBadAccess;
  });
  return accesses;
}

}  // namespace bulkhead::recovery
