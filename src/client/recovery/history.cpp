#include "client/recovery/history.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstddef>
#include <string>
#include <variant>

#include "base/report/report.h"
#include "base/state/context.h"
#include "base/state/fields.h"
#include "base/state/launch.h"
#include "base/state/records.h"
#include "client/model/base/digest.h"
#include "client/model/replay/step.h"

namespace bulkhead::recovery {

HistoryIndex::HistoryIndex(History history) : steps_(history.steps) {
  for (const state::Object& object : history.checkpoint.objects)
    records_.emplace(state::id_of(*object.record), object.record.get());
  for (const model::Step& step : steps_) {
    if (const auto* created = std::get_if<model::Created>(&step))
      records_.emplace(state::id_of(*created->record), created->record.get());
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

std::string HistoryIndex::describe_kernel(const state::Launch& launch) const {
  const auto* kernel = std::get_if<state::KernelRecord>(record_of(launch.kernel));
  return kernel != nullptr ? "kernel '" + kernel->name + "'" : "a kernel";
}

std::string HistoryIndex::describe_memory(state::Id object) const {
  const state::Record* record = record_of(object);
  if (const auto* buffer = std::get_if<state::BufferRecord>(record))
    return "a buffer of " + report::counted(buffer->size, "byte");
  return std::get_if<state::ImageRecord>(record) != nullptr ? "an image" : "a sub-buffer";
}

std::string HistoryIndex::describe_step(std::size_t step) const {
  if (const state::Launch* launch = model::launch_in(steps_[step]))
    return "the output of " + describe_kernel(*launch);
  const auto& read = std::get<model::RecordedTransfer>(steps_[step]);
  const bool is_map = read.digest && read.digest->access != model::Digest::Access::kRead;
  std::string text =
      fmt::format("a {} of {}", is_map ? "map" : "read", report::counted(read.box.bytes(), "byte"));
  if (read.box.is_linear()) text += fmt::format(" at offset {}", read.box.device.origin[0]);
  text += " of " + describe_memory(read.box.device.object);
  const state::Id root = root_of(read.box.device.object);
  const auto is_root = [&](const state::Argument& argument) { return root_of(argument.object) == root; };
  while (step-- > 0) {
    const state::Launch* launch = model::launch_in(steps_[step]);
    if (launch != nullptr && std::ranges::any_of(launch->arguments, is_root))
      return text + ", after " + describe_kernel(*launch);
  }
  return text;
}

}  // namespace bulkhead::recovery
