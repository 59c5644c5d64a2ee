#include "client/model/objects/verdicts.h"

#include <algorithm>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <utility>

#include "base/settings/settings.h"
#include "base/state/behaviour.h"
#include "base/state/fields.h"
#include "base/state/recipe.h"
#include "base/state/records.h"
#include "client/model/objects/executable.h"
#include "client/supervisor/connection.h"
#include "protocol/wire/notices.h"
#include "protocol/wire/requests.h"

namespace bulkhead::model {

void Verdicts::add(Executable& program, std::optional<wire::Verdict> verdict) {
  cases_.emplace(program.id(), Case{&program, program.shared_record()});
  awaited_.insert(program.id());
  if (program.recipe().record.basis == state::BuildRecord::Basis::kUnsaved) unsaved_.insert(program.id());
  if (!verdict) return;
  verdict->program = program.id();
  accept(std::move(*verdict));
}

void Verdicts::remove(state::Id program) {
  const auto found = cases_.find(program);
  if (found == cases_.end()) return;
  unsaved_.erase(program);
  found->second.program = nullptr;
  if (!found->second.kernels.empty()) return;
  awaited_.erase(program);
  cases_.erase(found);
}

std::shared_ptr<const state::Behaviour> Verdicts::behaviour_of(state::Id program) const {
  const auto found = cases_.find(program);
  return found != cases_.end() ? found->second.behaviour : nullptr;
}

void Verdicts::note_kernel(state::Id program, const std::string& name) {
  const auto found = cases_.find(program);
  if (found == cases_.end()) return;
  if (!is_awaited(program)) return apply(found->second, name);
  found->second.kernels.insert(name);
  has_unjudged_kernel_ = true;
}

void Verdicts::apply(const Case& judged, const std::string& kernel) {
  const state::KernelBehaviour* const behaviour = judged.behaviour->of(kernel);
  has_varying_kernel_ |= behaviour == nullptr || behaviour->may_vary;
  has_unread_kernel_ |= behaviour == nullptr || behaviour->name.empty();
  if (judged.may_have_variables)
    binding_.tie_to_worker(
        "a program may have program-scope variables (building it with -cl-std=CL1.2 rules them out)");
  if (behaviour != nullptr && !behaviour->stores_address_at.empty())
    binding_.tie_to_worker("kernel '" + kernel + "' may store a buffer's address (" +
                           behaviour->stores_address_at + "), which would be wrong on another worker");
}

void Verdicts::accept(wire::Verdict verdict) {
  const auto found = cases_.find(verdict.program);
  if (found == cases_.end()) return;
  Case& judged = found->second;
  if (!verdict.binary.empty() && unsaved_.erase(verdict.program) != 0)
    judged.program->adopt_binary(std::move(verdict.binary));
  if (awaited_.erase(verdict.program) == 0) return;
  *judged.behaviour = std::move(verdict.behaviour);
  judged.may_have_variables = verdict.may_have_variables;
  for (const std::string& kernel : std::exchange(judged.kernels, {})) apply(judged, kernel);
  if (judged.program == nullptr) cases_.erase(found);
  has_unjudged_kernel_ =
      std::ranges::any_of(awaited_, [this](state::Id id) { return !cases_.at(id).kernels.empty(); });
}

void Verdicts::take_in(supervisor::Connection& connection, bool keeps_others) {
  if (connection.verdicts().empty()) return;
  for (wire::Verdict& verdict : std::exchange(connection.verdicts(), {})) {
    if (cases_.contains(verdict.program)) {
      accept(std::move(verdict));
    } else if (keeps_others) {
      connection.verdicts().push_back(std::move(verdict));
    }
  }
}

void Verdicts::ask(supervisor::Connection& connection, state::Id program, bool wants_binary) {
  const state::Recipe& recipe = std::get<state::ProgramRecord>(*cases_.at(program).record).recipe;
  accept(supervisor::value_of<wire::Verdict>(
      connection.call(wire::JudgeProgram{recipe, wants_binary}, settings::current().build_timeout)));
}

void Verdicts::settle(supervisor::Connection& connection) {
  for (const state::Id program : std::set(awaited_)) {
    if (!cases_.at(program).kernels.empty()) ask(connection, program, false);
  }
}

void Verdicts::settle_and_save(supervisor::Connection& connection) {
  settle(connection);
  if (!binding_.tied_because().empty()) return;
  for (const state::Id program : std::set(unsaved_)) ask(connection, program, true);
  if (has_unsaved_program()) binding_.tie_to_worker(kHasUnsavedProgram);
}

}  // namespace bulkhead::model
