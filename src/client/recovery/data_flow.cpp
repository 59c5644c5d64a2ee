#include "client/recovery/data_flow.h"

#include <algorithm>
#include <cstddef>
#include <iterator>
#include <optional>
#include <set>
#include <utility>
#include <variant>
#include <vector>

#include "base/state/behaviour.h"
#include "base/state/byte_ranges.h"
#include "base/state/context.h"
#include "base/state/fields.h"
#include "base/state/launch.h"
#include "base/state/records.h"
#include "base/state/strided_range.h"
#include "client/model/replay/step.h"
#include "client/recovery/history.h"
#include "protocol/wire/operations.h"

namespace bulkhead::recovery {
namespace {

// Every launch looks at all the pieces of its buffers, so a buffer with this many is not cleaned in further
// parts.
constexpr std::size_t kMostPieces = 1024;

// The piece that holds that byte, or else the next.
template <typename Pieces>
auto piece_from(Pieces& pieces, std::size_t position) {
  const auto next = pieces.upper_bound(position);
  return next != pieces.begin() && std::prev(next)->second.end > position ? std::prev(next) : next;
}

}  // namespace

DataFlow::DataFlow(History history, const HistoryIndex& index, const Differences& differences)
    : index_(index), differences_(differences) {
  for (const state::Object& object : history.checkpoint.objects) {
    if (!object.contents) follow_creation(*object.record);
  }
  for (std::size_t position = 0; position < history.steps.size(); ++position) {
    const model::Step& step = history.steps[position];
    if (const auto* created = std::get_if<model::Created>(&step)) follow_creation(*created->record);
    if (const auto* released = std::get_if<model::Released>(&step)) memory_.erase(released->id);
    if (const auto* command = std::get_if<model::Executed>(&step))
      follow_command(command->operation, position);
    if (const auto* transfer = std::get_if<model::RecordedTransfer>(&step))
      follow_transfer(*transfer, position);
  }
}

DataFlow::Span DataFlow::span_of(state::Id object) const {
  const state::Record* record = index_.record_of(object);
  if (const auto* buffer = std::get_if<state::BufferRecord>(record)) return {object, {0, buffer->size}, true};
  if (const auto* part = std::get_if<state::SubBufferRecord>(record))
    return {part->parent, {part->origin, part->size}, true};
  const auto* image = std::get_if<state::ImageRecord>(record);
  if (image == nullptr || image->parent == state::Id::kNone) return {object, {0, 1}, image != nullptr};
  Span within = span_of(image->parent);
  within.is_exact = false;
  return within;
}

DataFlow::Span DataFlow::span_of(const wire::Place& place, state::Size3 extent) const {
  for (std::size_t& length : extent) length = std::max<std::size_t>(length, 1);
  Span span = span_of(place.object);
  if (const auto* image = std::get_if<state::ImageRecord>(index_.record_of(place.object))) {
    span.is_exact = span.is_exact && extent == image->extent();
  } else if (span.is_exact) {
    const state::StridedRange rows = wire::range_of(place, extent);
    span = {span.root, {span.range.start + rows.start, rows.span().size}, !rows.has_gaps()};
  }
  return span;
}

DataFlow::NodeId DataFlow::add(Node node) {
  const NodeId id = nodes_.size();
  std::ranges::sort(node.inputs);
  node.inputs.erase(std::ranges::unique(node.inputs).begin(), node.inputs.end());
  node.follows_variation = node.may_vary;
  for (const NodeId input : node.inputs) {
    nodes_[input].outputs.push_back(id);
    node.follows_variation |= nodes_[input].follows_variation;
  }
  nodes_.push_back(std::move(node));
  return id;
}

void DataFlow::add_sources(const Span& span, std::vector<NodeId>& sources) {
  const Pieces& pieces = memory_[span.root];
  for (auto piece = piece_from(pieces, span.range.start);
       piece != pieces.end() && piece->first < span.range.end(); ++piece) {
    if (sources.empty() || sources.back() != piece->second.source) sources.push_back(piece->second.source);
  }
}

void DataFlow::assign(const Span& span, std::optional<NodeId> source) {
  Pieces& pieces = memory_[span.root];
  const auto split_at = [&](std::size_t position) {
    const auto piece = piece_from(pieces, position);
    if (piece == pieces.end() || piece->first >= position) return piece;
    return pieces.emplace(position, Piece{std::exchange(piece->second.end, position), piece->second.source})
        .first;
  };
  const auto first = split_at(span.range.start);
  pieces.erase(first, split_at(span.range.end()));
  if (source) pieces.emplace(span.range.start, Piece{span.range.end(), *source});
}

void DataFlow::write(const Span& span, std::optional<NodeId> source) {
  const bool is_crowded = memory_[span.root].size() >= kMostPieces && span.range != span_of(span.root).range;
  if (span.is_exact && (source || !is_crowded)) return assign(span, source);
  if (!source) return;
  Node mixed{.inputs = {*source}};
  add_sources(span, mixed.inputs);
  assign(span, mixed.inputs.size() == 1 ? *source : add(std::move(mixed)));
}

void DataFlow::follow_creation(const state::Record& record) {
  const Span all = span_of(state::id_of(record));
  if (all.is_exact && all.root == state::id_of(record)) assign(all, add({.is_new_memory = true}));
}

void DataFlow::follow_command(const wire::Operation& operation, std::size_t step) {
  if (const auto* launch = std::get_if<state::Launch>(&operation)) return follow_launch(*launch, step);
  if (const auto* fill = std::get_if<wire::Fill>(&operation))
    return write(span_of(fill->to, fill->extent), std::nullopt);
  const auto* copy = std::get_if<wire::Copy>(&operation);
  if (copy == nullptr) return;
  // The extent is in pixels, whose size only the driver knows.
  const Span from = copy->type == CL_COMMAND_COPY_BUFFER_TO_IMAGE ? span_of(copy->from.object)
                                                                  : span_of(copy->from, copy->extent);
  Span to = span_of(copy->to, copy->extent);
  if (copy->type == CL_COMMAND_COPY_IMAGE_TO_BUFFER) to = {to.root, span_of(copy->to.object).range, false};
  Node node{.step = step};
  add_sources(from, node.inputs);
  write(to, node.inputs.empty() ? std::nullopt : std::optional(add(std::move(node))));
}

void DataFlow::follow_launch(const state::Launch& launch, std::size_t step) {
  const auto* kernel = std::get_if<state::KernelRecord>(index_.record_of(launch.kernel));
  const state::KernelBehaviour worst;
  const state::KernelBehaviour* known = kernel != nullptr ? kernel->behaviour() : nullptr;
  const state::KernelBehaviour& behaviour = known != nullptr ? *known : worst;
  Node node{.step = step, .kernel = kernel, .is_seen = behaviour.may_print, .may_vary = behaviour.may_vary};
  std::vector<Span> written;
  for (std::size_t index = 0; index < launch.arguments.size(); ++index) {
    const state::Argument& argument = launch.arguments[index];
    if (argument.form != state::Argument::Form::kMemory || argument.object == state::Id::kNone) continue;
    const state::ParameterBehaviour parameter =
        index < behaviour.parameters.size() ? behaviour.parameters[index] : state::ParameterBehaviour();
    const Span span = span_of(argument.object);
    if (parameter.may_be_read) add_sources(span, node.inputs);
    if (parameter.may_be_written) written.push_back({span.root, span.range, false});
  }
  const NodeId id = add(std::move(node));
  for (const Span& span : written) write(span, id);
  // Without a source of variation, what differs in a line is an address.
  if (differences_.output && behaviour.may_print && nodes_[id].follows_variation) differing_.push_back(id);
}

void DataFlow::follow_transfer(const model::RecordedTransfer& transfer, std::size_t step) {
  const Span span = span_of(transfer.box.device, transfer.box.extent);
  if (!transfer.box.to_host) return write(span, std::nullopt);
  if (!transfer.digest) return;
  Node node{.step = step, .is_seen = true};
  add_sources(span, node.inputs);
  const NodeId id = add(std::move(node));
  if (const auto differed = differences_.reads.find(step); differed != differences_.reads.end()) {
    differing_.push_back(id);
    if (differed->second == Differences::Read::kPutBack) write(span, std::nullopt);
  } else if (!transfer.box.is_linear()) {
    write(span, std::nullopt);
  } else {
    for (const state::ByteRange& compared : transfer.digest->ranges)
      write({span.root, {span.range.start + compared.start, compared.size}, span.is_exact}, std::nullopt);
  }
}

// The cause is then a race or uninitialised memory, which could be anywhere on the way.
void DataFlow::suspect_all_that_leads_to(NodeId read) {
  for (std::vector<NodeId> next{read}; !next.empty();) {
    Node& node = nodes_[next.back()];
    next.pop_back();
    if (!std::exchange(node.is_suspect, true))
      next.insert(next.end(), node.inputs.begin(), node.inputs.end());
  }
}

void DataFlow::pin(NodeId seen) {
  std::vector<NodeId> to_pin{seen};
  std::vector<NodeId> to_taint;
  while (!to_pin.empty() || !to_taint.empty()) {
    const bool pins = !to_pin.empty();
    std::vector<NodeId>& next = pins ? to_pin : to_taint;
    const NodeId id = next.back();
    next.pop_back();
    Node& node = nodes_[id];
    if (pins && !std::exchange(node.is_pinned, true)) {
      to_pin.insert(to_pin.end(), node.inputs.begin(), node.inputs.end());
      if (node.may_vary) to_taint.push_back(id);
    } else if (!pins && !node.tainted_by) {
      node.tainted_by = nodes_[seen].step;
      to_taint.insert(to_taint.end(), node.outputs.begin(), node.outputs.end());
      if (node.is_seen) to_pin.push_back(id);
    }
  }
}

std::optional<DataFlow::Doubt> DataFlow::find_doubt() {
  for (const NodeId id : differing_) {
    if (nodes_[id].follows_variation) continue;
    if (nodes_[id].inputs.empty()) return Doubt{nodes_[id].step};
    suspect_all_that_leads_to(id);
  }
  std::set<const state::KernelRecord*> suspects;  // One that has varied once may do so in any launch.
  for (const Node& node : nodes_) {
    if (node.is_suspect && node.kernel != nullptr) suspects.insert(node.kernel);
  }
  for (Node& node : nodes_)
    node.may_vary |= suspects.contains(node.kernel) || (node.is_suspect && node.is_new_memory);
  for (const NodeId id : differing_) pin(id);
  for (const auto& [root, pieces] : memory_) {
    for (const auto& [start, piece] : pieces) {
      if (const std::optional<std::size_t> read = nodes_[piece.source].tainted_by) return Doubt{*read, root};
    }
  }
  return std::nullopt;
}

}  // namespace bulkhead::recovery
