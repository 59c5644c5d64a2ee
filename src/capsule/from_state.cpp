#include <algorithm>
#include <cstddef>
#include <map>
#include <optional>
#include <utility>
#include <variant>
#include <vector>

#include "base/state/context.h"
#include "base/state/fields.h"
#include "base/state/launch.h"
#include "base/state/records.h"
#include "capsule/capsule.h"
#include "capsule/omission.h"
#include "capsule/state.h"

namespace bulkhead::capsule {
namespace {

class LaunchBuilder {
 public:
  LaunchBuilder(const state::Context& context, const state::Launch& launch,
                const std::vector<bool>& takes_buffer);

  LaunchOutline take() && { return {std::move(launch_), std::move(sources_)}; }

 private:
  const state::Object& object(state::Id id) const;
  Access access_of(const state::Object& memory) const;
  Argument describe(const state::Argument& argument, bool is_buffer);
  BufferView view_of_buffer(const state::Object& memory);
  ImageView view_of_image(const state::Object& memory);

  const state::Context& context_;
  Launch launch_;
  std::map<MemoryIndex, state::Object> sources_;
  std::map<const state::Object*, std::size_t> buffers_;  // To their indexes in launch_.
  std::map<const state::Object*, std::size_t> images_;
};

LaunchBuilder::LaunchBuilder(const state::Context& context, const state::Launch& launch,
                             const std::vector<bool>& takes_buffer)
    : context_(context) {
  const auto range = [&](const std::optional<state::Size3>& sizes) {
    return sizes ? Range(sizes->begin(), sizes->begin() + std::min(launch.dimensions, 3U)) : Range();
  };
  launch_ = {std::get<state::KernelRecord>(*object(launch.kernel).record).name, range(launch.global),
             range(launch.local), range(launch.offset)};
  for (std::size_t index = 0; index < launch.arguments.size(); ++index)
    launch_.arguments.push_back(describe(launch.arguments[index], takes_buffer.at(index)));
}

const state::Object& LaunchBuilder::object(state::Id id) const {
  const state::Object* found = context_.find(id);
  if (found == nullptr) throw Error("one of its arguments has gone");
  return *found;
}

Access LaunchBuilder::access_of(const state::Object& memory) const {
  cl_mem_flags flags = 0;
  state::Id parent = state::Id::kNone;
  std::visit(
      [&](const auto& record) {
        if constexpr (requires { record.flags; }) flags = record.flags;
        if constexpr (requires { record.parent; }) parent = record.parent;
      },
      *memory.record);
  if ((flags & CL_MEM_READ_ONLY) != 0) return Access::kReadOnly;
  if ((flags & CL_MEM_WRITE_ONLY) != 0) return Access::kWriteOnly;
  return parent != state::Id::kNone && (flags & CL_MEM_READ_WRITE) == 0 ? access_of(object(parent))
                                                                        : Access::kReadWrite;
}

Argument LaunchBuilder::describe(const state::Argument& argument, bool is_buffer) {
  using Given = state::Argument::Form;
  if (argument.form == Given::kBytes) return Value{argument.bytes};
  if (argument.form == Given::kNoValue && !is_buffer) return LocalMemory{argument.number};
  if (argument.form == Given::kSampler) {
    const auto& sampler = std::get<state::SamplerRecord>(*object(argument.object).record);
    return Sampler{sampler.normalized != CL_FALSE, sampler.addressing, sampler.filter};
  }
  if (argument.form != Given::kMemory && argument.form != Given::kNoValue)
    throw Error("the kernel takes an SVM pointer or a queue");
  if (argument.object == state::Id::kNone) return NullBuffer{};
  const state::Object& memory = object(argument.object);
  if (std::holds_alternative<state::ImageRecord>(*memory.record)) return view_of_image(memory);
  return view_of_buffer(memory);
}

BufferView LaunchBuilder::view_of_buffer(const state::Object& memory) {
  if (const auto* part = std::get_if<state::SubBufferRecord>(memory.record.get()))
    return {view_of_buffer(object(part->parent)).buffer,
            SubBuffer{part->origin, part->size, access_of(memory)}};
  if (!std::holds_alternative<state::BufferRecord>(*memory.record))
    throw Error("the kernel takes a pipe, or an image made from an image");
  const auto [entry, is_new] = buffers_.try_emplace(&memory, launch_.buffers.size());
  if (is_new) {
    sources_[{MemoryIndex::Kind::kBuffer, entry->second}] = memory;
    launch_.buffers.push_back({.access = access_of(memory), .omitted_size = memory.shape.bytes()});
  }
  return {entry->second};
}

ImageView LaunchBuilder::view_of_image(const state::Object& memory) {
  const auto [entry, is_new] = images_.try_emplace(&memory, launch_.images.size());
  if (!is_new) return {entry->second};
  const auto& record = std::get<state::ImageRecord>(*memory.record);
  const state::Size3& extent = memory.shape.extent;
  Image image{access_of(memory), record.type, record.order, record.channel_type,
              extent[0],         extent[1],   extent[2]};
  if (image.type == CL_MEM_OBJECT_IMAGE1D_ARRAY) std::swap(image.layers, image.height);
  if (image.type == CL_MEM_OBJECT_IMAGE2D_ARRAY) std::swap(image.layers, image.depth);
  if (record.parent != state::Id::kNone) {
    image.store = view_of_buffer(object(record.parent));
    image.row_pitch = record.row_pitch;
  } else {
    sources_[{MemoryIndex::Kind::kImage, entry->second}] = memory;
    image.omitted = true;
  }
  launch_.images.push_back(std::move(image));
  return {entry->second};
}

}  // namespace

LaunchOutline outline_of(const state::Context& context, const state::Launch& launch,
                         const std::vector<bool>& takes_buffer) {
  return LaunchBuilder(context, launch, takes_buffer).take();
}

}  // namespace bulkhead::capsule
