#include "client/inspection/kernel_parameters.h"

#include <memory>
#include <utility>
#include <vector>

#include "base/state/fields.h"
#include "base/state/records.h"
#include "client/model/base/handle.h"
#include "client/supervisor/connection.h"
#include "protocol/wire/notices.h"
#include "protocol/wire/requests.h"

namespace bulkhead::inspection {

Parameters KernelParameters::of(const state::Record& kernel, const state::Record& program) {
  const auto& record = std::get<state::KernelRecord>(kernel);
  if (const auto known = known_.find(record.id); known != known_.end()) return known->second;
  const state::Id id = record.id;
  wire::SourceFacts facts;
  try {
    facts = supervisor::value_of<wire::SourceFacts>(
        runtime_.call(wire::ExamineKernel{std::get<state::ProgramRecord>(program).recipe, record.name}));
  } catch (const model::Error&) {  // NOLINT(bugprone-empty-catch): the next call shows that it is lost.
  }
  if (!facts.unchecked_because.empty()) facts.parameters.clear();
  return known_[id] = std::make_shared<const std::vector<wire::Parameter>>(std::move(facts.parameters));
}

}  // namespace bulkhead::inspection
