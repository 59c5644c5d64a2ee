#include "client/recovery/step_log.h"

#include <cstddef>
#include <utility>
#include <variant>

#include "base/state/byte_ranges.h"
#include "base/state/context.h"
#include "base/state/records.h"
#include "client/model/replay/step.h"
#include "protocol/wire/footprint.h"

namespace bulkhead::recovery {
namespace {

// What a blob takes besides its data.
constexpr std::size_t kBytesPerBlob = 160;

std::size_t step_footprint(const model::Step& step) {
  constexpr std::size_t kInList = sizeof(model::Step) + 32;
  if (const auto* created = std::get_if<model::Created>(&step)) return kInList + footprint(*created->record);
  if (const auto* executed = std::get_if<model::Executed>(&step))
    return kInList + wire::footprint(executed->operation);
  const auto* recorded = std::get_if<model::RecordedTransfer>(&step);
  if (recorded == nullptr) return kInList;
  return kInList +
         (recorded->digest ? (recorded->digest->ranges.capacity() + 2) * sizeof(state::ByteRange) : 0) +
         (recorded->data ? kBytesPerBlob : 0);
}

}  // namespace

std::size_t footprint(const state::Record& record) {
  return sizeof(state::Object) + sizeof record + kBytesPerBlob + wire::footprint(record);
}

// A program that is released before it has had a kernel leaves no trace, so a replay need not build it.
bool StepLog::cancels_unused_program(const model::Step& step) {
  const auto* release = std::get_if<model::Released>(&step);
  if (release == nullptr) return false;
  const auto unused = programs_without_kernels_.extract(release->id);
  if (unused.empty()) return false;
  model::Step& creation = *unused.mapped();
  total_.step_bytes -= step_footprint(creation) - step_footprint(step);
  creation = step;  // Releasing what was never made does nothing.
  return true;
}

void StepLog::add(model::Step&& step) {
  if (cancels_unused_program(step)) return;
  model::Step& added = steps_.emplace_back(std::move(step));
  ++total_.steps;
  total_.step_bytes += step_footprint(added);
  if (const auto* recorded = std::get_if<model::RecordedTransfer>(&added);
      recorded != nullptr && recorded->data)
    total_.data_bytes += recorded->data->size();
  const auto* created = std::get_if<model::Created>(&added);
  const state::Record* record = created != nullptr ? created->record.get() : nullptr;
  if (const auto* made = std::get_if<state::ProgramRecord>(record))
    programs_without_kernels_.emplace(made->recipe.id, &added);
  if (const auto* kernel = std::get_if<state::KernelRecord>(record))
    programs_without_kernels_.erase(kernel->program);
}

void StepLog::cut() {
  before_cut_ = total_;
  programs_without_kernels_.clear();
}

void StepLog::drop_to_cut() {
  const Amount dropped = std::exchange(before_cut_, {});
  for (std::size_t step = 0; step < dropped.steps; ++step) steps_.pop_front();
  total_ = {total_.steps - dropped.steps, total_.step_bytes - dropped.step_bytes,
            total_.data_bytes - dropped.data_bytes};
}

}  // namespace bulkhead::recovery
