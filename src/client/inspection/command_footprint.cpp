#include "client/inspection/command_footprint.h"

#include <algorithm>
#include <cstddef>
#include <optional>
#include <variant>

#include "base/state/fields.h"
#include "base/state/launch.h"
#include "base/state/strided_range.h"
#include "client/inspection/footprint.h"
#include "client/model/base/ref.h"
#include "client/model/objects/context.h"
#include "client/model/objects/memory.h"
#include "client/model/objects/queue.h"
#include "client/model/scheduling/command.h"
#include "client/model/scheduling/transfer.h"
#include "protocol/wire/operations.h"

namespace bulkhead::inspection {
namespace {

using Access = Footprint::Access;

Access access_to_all(const model::Memory& memory, bool is_write) {
  return {memory.root().id(), state::StridedRange::of(memory.range_in_root()), is_write};
}

// `memory` is null for SVM. An image's extent is in pixels.
Access access_to_box(const model::Context& context, const model::Memory* memory, const wire::Place& place,
                     const state::Size3& extent, bool is_write) {
  if (memory == nullptr)
    return {context.svm().block_at(reinterpret_cast<const void*>(place.origin[0])),
            wire::range_of(place, extent), is_write};
  if (const std::optional<model::ImageLayout>& image = memory->description().image) {
    if (memory->description().parent) return access_to_all(*memory, is_write);
    return {memory->id(),
            wire::range_of({{}, place.origin, image->extent[0], image->extent[0] * image->extent[1]}, extent),
            is_write};
  }
  state::StridedRange range = wire::range_of(place, extent);
  range.start += memory->description().offset;
  return {memory->root().id(), range, is_write};
}

void add_launch(const model::Context& context, const model::CommandDesc& desc, Footprint& footprint) {
  const auto& launch = std::get<state::Launch>(desc.operation);
  footprint.launch = {launch, desc.kernel->shared_record(), desc.kernel->executable().shared_record()};
  for (cl_uint index = 0; index < launch.arguments.size(); ++index) {
    const state::Argument& argument = launch.arguments[index];
    const auto* address = reinterpret_cast<const void*>(argument.number);
    const auto memory = std::ranges::find_if(
        desc.writes, [&](const model::Ref<model::Memory>& each) { return each->id() == argument.object; });
    if (argument.form == state::Argument::Form::kSvm && context.svm().holds(address)) {
      footprint.accesses.push_back(
          {context.svm().block_at(address),
           state::StridedRange::of({argument.number, context.svm().room_after(address)}), false, index});
    } else if (memory != desc.writes.end() && (*memory)->type() != CL_MEM_OBJECT_PIPE) {
      footprint.accesses
          .emplace_back(access_to_all(**memory, ((*memory)->description().flags & CL_MEM_WRITE_ONLY) != 0))
          .argument = index;
    }
  }
}

void add_transfer(const model::Context& context, const model::Transfer& transfer, Footprint& footprint) {
  using enum model::Transfer::Description::Purpose;
  const model::Transfer::Description& what = transfer.description();
  const bool is_copy = what.purpose == kCopy;
  footprint.accesses.push_back(access_to_box(context, what.memory.get(), what.box.device, what.box.extent,
                                             is_copy ? !transfer.to_host() : what.map_flags != CL_MAP_READ));
  if (is_copy) {
    footprint.accesses.push_back({Footprint::kHostSpace, host_rows_of(transfer), transfer.to_host()});
  } else {
    footprint.mapping = what.purpose == kMap ? Footprint::Mapping::kMap : Footprint::Mapping::kUnmap;
  }
}

void add_copy(const model::Context& context, const wire::Copy& copy, const model::Memory* from,
              const model::Memory* to, Footprint& footprint) {
  // A buffer holds an image's pixels packed.
  const auto extent_in = [&](const model::Memory* memory, const model::Memory* other) {
    if (memory == nullptr || other == nullptr || memory->description().image || !other->description().image)
      return copy.extent;
    return state::Size3{copy.extent[0] * copy.extent[1] * copy.extent[2] * other->shape().element, 1, 1};
  };
  footprint.accesses = {access_to_box(context, from, copy.from, extent_in(from, to), false),
                        access_to_box(context, to, copy.to, extent_in(to, from), true)};
}

}  // namespace

state::StridedRange host_rows_of(const model::Transfer& transfer) {
  const auto& [first, row_pitch, slice_pitch] = transfer.description().host;
  const model::TransferBox& box = transfer.box();
  return {reinterpret_cast<std::size_t>(first),
          {box.row_bytes(), box.extent[1], box.extent[2]},
          row_pitch,
          slice_pitch};
}

Footprint footprint_of(const model::Queue& queue, const model::CommandDesc& desc) {
  const model::Context& context = queue.context();
  const model::Memory* const read = desc.reads.empty() ? nullptr : desc.reads.front().get();
  const model::Memory* const written = desc.writes.empty() ? nullptr : desc.writes.front().get();
  Footprint footprint{desc.call, desc.stack, queue.id()};
  if (desc.kernel) {
    add_launch(context, desc, footprint);
  } else if (desc.transfer) {
    add_transfer(context, *desc.transfer, footprint);
  } else if (const auto* copy = std::get_if<wire::Copy>(&desc.operation)) {
    add_copy(context, *copy, read, written, footprint);
  } else if (const auto* fill = std::get_if<wire::Fill>(&desc.operation)) {
    footprint.accesses = {access_to_box(context, written, fill->to, fill->extent, true)};
  }
  return footprint;
}

}  // namespace bulkhead::inspection
