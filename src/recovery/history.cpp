#include "recovery/history.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstddef>
#include <set>
#include <string>
#include <variant>
#include <vector>

#include "model/replay/step.h"
#include "report/report.h"
#include "state/context.h"
#include "state/fields.h"
#include "state/launch.h"
#include "state/records.h"
#include "wire/operations.h"

namespace bulkhead::recovery {

HistoryIndex::HistoryIndex(History history) : steps_(history.steps) {
  for (const state::Object& object : history.checkpoint.objects)
    records_.emplace(state::id_of(*object.record), object.record.get());
  for (std::size_t position = 0; position < steps_.size(); ++position) {
    const model::Step& step = steps_[position];
    if (const auto* created = std::get_if<model::Created>(&step))
      records_.emplace(state::id_of(*created->record), created->record.get());
    if (const auto* released = std::get_if<model::Released>(&step)) uses_[released->id].push_back(position);
    for (const state::Id root : roots_used_by(step)) uses_[root].push_back(position);
  }
}

const state::Record* HistoryIndex::record_of(state::Id object) const {
  const auto found = records_.find(object);
  return found != records_.end() ? found->second : nullptr;
}

state::Id HistoryIndex::root_of(state::Id object) const {
  const state::Record* record = record_of(object);
  state::Id parent = state::Id::kNone;
  if (const auto* part = std::get_if<state::SubBufferRecord>(record)) parent = part->parent;
  if (const auto* image = std::get_if<state::ImageRecord>(record)) parent = image->parent;
  return parent == state::Id::kNone ? object : root_of(parent);
}

state::Id HistoryIndex::root_at(std::size_t transfer) const {
  return root_of(std::get<model::RecordedTransfer>(steps_[transfer]).box.device.object);
}

std::vector<state::Id> HistoryIndex::roots_used_by(const model::Step& step) const {
  if (const auto* recorded = std::get_if<model::RecordedTransfer>(&step))
    return {root_of(recorded->box.device.object)};
  const auto* executed = std::get_if<model::Executed>(&step);
  const wire::Operation* operation = executed != nullptr ? &executed->operation : nullptr;
  if (const auto* copy = std::get_if<wire::Copy>(operation))
    return {root_of(copy->from.object), root_of(copy->to.object)};
  if (const auto* fill = std::get_if<wire::Fill>(operation)) return {root_of(fill->to.object)};
  std::vector<state::Id> roots;
  if (const auto* launch = std::get_if<state::Launch>(operation)) {
    for (const state::Argument& argument : launch->arguments) {
      if (argument.form == state::Argument::Form::kMemory && argument.object != state::Id::kNone)
        roots.push_back(root_of(argument.object));
    }
  }
  return roots;
}

std::set<state::Id> HistoryIndex::computed_until(std::size_t last) const {
  std::set<state::Id> roots;
  for (const auto& [root, uses] : uses_) {
    if (std::ranges::any_of(uses, [&](std::size_t use) {
          return use <= last && std::holds_alternative<model::Executed>(steps_[use]);
        }))
      roots.insert(root);
  }
  return roots;
}

bool HistoryIndex::overwrites(const model::Step& step, state::Id root) const {
  const auto* buffer = std::get_if<state::BufferRecord>(record_of(root));
  if (buffer == nullptr) return false;
  if (const auto* recorded = std::get_if<model::RecordedTransfer>(&step))
    return recorded->box.type == CL_COMMAND_WRITE_BUFFER && recorded->box.bytes() == buffer->size;
  const wire::Operation& operation = std::get<model::Executed>(step).operation;
  if (const auto* fill = std::get_if<wire::Fill>(&operation))
    return fill->type == CL_COMMAND_FILL_BUFFER && fill->extent[0] == buffer->size;
  const auto* copy = std::get_if<wire::Copy>(&operation);
  return copy != nullptr && copy->type == CL_COMMAND_COPY_BUFFER && copy->to.object == root &&
         copy->extent[0] == buffer->size;
}

bool HistoryIndex::is_dead_after(state::Id root, std::size_t step) const {
  const std::vector<std::size_t>& uses = uses_.at(root);
  const auto next = std::ranges::upper_bound(uses, step);
  const model::Step& decisive = steps_[next != uses.end() ? *next : uses.back()];
  return std::holds_alternative<model::Released>(decisive) ||
         (next != uses.end() && overwrites(decisive, root));
}

std::size_t HistoryIndex::last_read_of(const std::set<state::Id>& roots) const {
  std::size_t last = 0;
  for (const state::Id root : roots) {
    for (const std::size_t use : uses_.at(root)) {
      const auto* recorded = std::get_if<model::RecordedTransfer>(&steps_[use]);
      if (recorded != nullptr && recorded->digest) last = std::max(last, use);
    }
  }
  return last;
}

std::string HistoryIndex::describe_read(std::size_t read) const {
  const auto& recorded = std::get<model::RecordedTransfer>(steps_[read]);
  const state::Id root = root_at(read);
  const bool is_map = recorded.digest && recorded.digest->access != model::Digest::Access::kRead;
  std::string text =
      fmt::format("a {} of {}", is_map ? "map" : "read", report::counted(recorded.box.bytes(), "byte"));
  if (recorded.box.is_linear()) text += fmt::format(" at offset {}", recorded.box.device.origin[0]);
  const state::Record* record = record_of(recorded.box.device.object);
  if (const auto* buffer = std::get_if<state::BufferRecord>(record)) {
    text += " of a buffer of " + report::counted(buffer->size, "byte");
  } else {
    text += std::get_if<state::ImageRecord>(record) != nullptr ? " of an image" : " of a sub-buffer";
  }
  const state::KernelRecord* kernel = nullptr;
  for (const std::size_t use : uses_.at(root)) {
    const auto* executed = use < read ? std::get_if<model::Executed>(&steps_[use]) : nullptr;
    if (const auto* launch = executed != nullptr ? std::get_if<state::Launch>(&executed->operation) : nullptr)
      kernel = std::get_if<state::KernelRecord>(record_of(launch->kernel));
  }
  return kernel != nullptr ? fmt::format("{}, after kernel '{}'", text, kernel->name) : text;
}

}  // namespace bulkhead::recovery
