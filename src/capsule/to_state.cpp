#include <algorithm>
#include <cstddef>
#include <memory>
#include <optional>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "base/state/blob.h"
#include "base/state/context.h"
#include "base/state/fields.h"
#include "base/state/launch.h"
#include "base/state/records.h"
#include "capsule/capsule.h"
#include "capsule/state.h"

namespace bulkhead::capsule {
namespace {

cl_mem_flags flags_for(Access access) {
  if (access == Access::kReadWrite) return CL_MEM_READ_WRITE;
  return access == Access::kReadOnly ? CL_MEM_READ_ONLY : CL_MEM_WRITE_ONLY;
}

std::optional<state::Size3> sizes_of(const Range& range) {
  if (range.empty()) return std::nullopt;
  state::Size3 sizes{};
  std::ranges::copy(range, sizes.begin());
  return sizes;
}

class StateBuilder {
 public:
  explicit StateBuilder(const Launch& launch) {
    for (const Buffer& buffer : launch.buffers) {
      const std::size_t size = size_of(buffer);
      buffers_.push_back(add(state::BufferRecord{.flags = flags_for(buffer.access), .size = size},
                             {{size, 1, 1}}, buffer.contents));
    }
    for (const Image& image : launch.images) images_.push_back(add_image(image));
    result_.launch = {.dimensions = static_cast<cl_uint>(launch.global.size()),
                      .offset = sizes_of(launch.offset),
                      .global = sizes_of(launch.global),
                      .local = sizes_of(launch.local)};
    for (const Argument& argument : launch.arguments) result_.launch.arguments.push_back(convert(argument));
  }

  LaunchState take() && { return std::move(result_); }

 private:
  template <typename Record>
  state::Id add(Record record, state::Shape shape = {}, std::string_view contents = {}) {
    record.id = state::Id{result_.context.objects.size() + 1};
    state::Object& object =
        result_.context.objects.emplace_back(state::Object{std::make_shared<state::Record>(record), shape});
    // The blob is const, and owns nothing.
    const std::shared_ptr<char> bytes(std::shared_ptr<void>(), const_cast<char*>(contents.data()));
    if (!contents.empty()) object.contents = std::make_shared<const state::Blob>(bytes, contents.size());
    return record.id;
  }

  state::Id add_view(const BufferView& view) {
    if (!view.part) return buffers_[view.buffer];
    return add(state::SubBufferRecord{
        {}, buffers_[view.buffer], flags_for(view.part->access), view.part->offset, view.part->size});
  }

  state::Id add_image(const Image& image) {
    const state::ImageRecord record{.parent = image.store ? add_view(*image.store) : state::Id::kNone,
                                    .flags = flags_for(image.access),
                                    .order = image.channel_order,
                                    .channel_type = image.channel_type,
                                    .type = image.type,
                                    .size = {image.width, image.height, image.depth},
                                    .layers = image.layers,
                                    .row_pitch = image.row_pitch};
    return add(record, shape_of(image), image.contents);
  }

  state::Argument convert(const Argument& argument) {
    using Result = state::Argument;
    return std::visit(
        Overloaded{
            [](const Value& value) { return Result{.form = Result::Form::kBytes, .bytes = value.bytes}; },
            [](const LocalMemory& local) {
              return Result{.form = Result::Form::kNoValue, .number = local.size};
            },
            [](const NullBuffer&) { return Result{Result::Form::kMemory}; },
            [&](const BufferView& view) {
              return Result{Result::Form::kMemory, add_view(view)};
            },
            [&](const ImageView& view) {
              return Result{Result::Form::kMemory, images_[view.image]};
            },
            [&](const Sampler& sampler) {
              return Result{
                  Result::Form::kSampler,
                  add(state::SamplerRecord{{}, sampler.normalized, sampler.addressing, sampler.filter})};
            }},
        argument);
  }

  LaunchState result_;
  std::vector<state::Id> buffers_;
  std::vector<state::Id> images_;
};

}  // namespace

state::Shape shape_of(const Image& image) {
  state::Shape shape{{image.width, image.height, image.depth},
                     pixel_size(image.channel_order, image.channel_type)};
  shape.extent.at(image.type == CL_MEM_OBJECT_IMAGE1D_ARRAY ? 1 : 2) *= image.layers;
  return shape;
}

LaunchState to_state(const Launch& launch) { return StateBuilder(launch).take(); }

}  // namespace bulkhead::capsule
