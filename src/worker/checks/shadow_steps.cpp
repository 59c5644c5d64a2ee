#include "worker/checks/shadow_steps.h"

#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>
#include <variant>

#include "base/report/report.h"
#include "base/state/byte_ranges.h"
#include "base/state/fields.h"
#include "base/state/launch.h"
#include "base/state/strided_range.h"
#include "protocol/checks/analysis.h"
#include "protocol/checks/shadow.h"
#include "protocol/wire/fields.h"
#include "protocol/wire/notices.h"
#include "protocol/wire/operations.h"
#include "protocol/wire/requests.h"
#include "worker/checks/readbacks.h"
#include "worker/driver/driver.h"
#include "worker/driver/notice_sender.h"
#include "worker/objects/objects.h"
#include "worker/objects/shadow.h"
#include "worker/objects/wipes.h"

namespace bulkhead::worker {
namespace {

using checks::shadow::covering;
using checks::shadow::kWord;

// With more rows, a rectangle counts as written from its first byte to its last.
constexpr std::size_t kMostRowsMarked = 256;

}  // namespace

void ShadowSteps::give_up_on(Shadow& shadow, cl_int status) {
  shadow.give_up();
  context_.coverage().lapsed("the driver refused the record of a buffer's written bytes (" +
                             report::status_name(status) + ')');
}

RealMemory* ShadowSteps::incomplete(state::Id object) {
  RealMemory* const memory = objects_.find_memory(object);
  return memory != nullptr && memory->shadow && !memory->shadow->is_written({0, memory->shadow->size})
             ? memory
             : nullptr;
}

void ShadowSteps::wait_for(Real<cl_event> event) {
  waits_.push_back(event.get());
  events_.push_back(std::move(event));
}

void ShadowSteps::make_bits(Shadow& shadow) {
  const cl_icd_dispatch& cl = context_.cl();
  // Kernels change single bits with atomics of a whole word.
  const std::size_t size = covering({0, covering({0, shadow.size}).size}).size * kWord;
  shadow.bits = create(cl.clCreateBuffer, context_.handle(), CL_MEM_READ_WRITE, size, nullptr);
  const auto fill = [&](std::uint8_t value, state::ByteRange part) {
    shadow.ready = fill_with_byte(context_.service_queue(), shadow.bits.get(), part, value);
  };
  fill(checks::shadow::kUnwritten, {0, size});
  for (const state::ByteRange& written : shadow.known.within({0, shadow.size})) fill(0, covering(written));
  check(cl.clFlush(context_.service_queue()));
}

bool ShadowSteps::prepare(Shadow& shadow) try {
  if (!shadow.bits) make_bits(shadow);
  if (shadow.ready && status_of(shadow.ready.get()) == CL_COMPLETE) shadow.ready.reset();
  if (!shadow.ready) return true;
  check(context_.cl().clRetainEvent(shadow.ready.get()));
  wait_for(Real<cl_event>(shadow.ready.get()));
  return true;
} catch (const DriverError& error) {
  give_up_on(shadow, error.status());
  return false;
}

void ShadowSteps::mark(Shadow& shadow, state::ByteRange range) {
  if (shadow.is_written(range)) return;
  shadow.known.add(range);
  const std::size_t runs = shadow.known.within({0, shadow.size}).size();
  shadow.may_have_padding |= runs > 1;
  if (shadow.is_written({0, shadow.size})) shadow.bits.reset();
  if (!shadow.bits || !prepare(shadow)) return;
  constexpr std::uint8_t kWritten = 0;
  try {
    wait_for(fill_with_byte(slot_.queue, shadow.bits.get(), covering(range), kWritten, waits_));
  } catch (const DriverError& error) {
    give_up_on(shadow, error.status());
  }
}

void ShadowSteps::mark(state::Id object, const wire::Place& place, const state::Size3& extent) {
  const RealMemory* const memory = incomplete(object);
  if (memory == nullptr) return;
  state::StridedRange range = wire::range_of(place, extent);
  range.start += memory->offset;
  if (!range.has_gaps() || range.rows() > kMostRowsMarked || memory->shadow->bits)
    return mark(*memory->shadow, range.span());
  for (std::size_t row = 0; row < range.rows(); ++row) mark(*memory->shadow, range.row(row));
}

// What was unwritten in the source is so in the target too, unless that has been written before.
void ShadowSteps::copy(const wire::Copy& copy) {
  const RealMemory* const from = incomplete(copy.from.object);
  const RealMemory* const to = incomplete(copy.to.object);
  if (from == nullptr || to == nullptr) return mark(copy.to.object, copy.to, copy.extent);
  const state::ByteRange source{from->offset + copy.from.origin[0], copy.extent[0]};
  const state::ByteRange target{to->offset + copy.to.origin[0], copy.extent[0]};
  if (from->shadow->is_written(source) || (source.start | target.start | source.size) % kWord != 0 ||
      !prepare(*from->shadow) || !prepare(*to->shadow))
    return mark(*to->shadow, target);
  to->shadow->may_have_padding |= from->shadow->may_have_padding;
  to->shadow->element_size = from->shadow->element_size;
  cl_event copied = nullptr;
  const cl_int status =
      context_.cl().clEnqueueCopyBuffer(slot_.queue, from->shadow->bits.get(), to->shadow->bits.get(),
                                        source.start / kWord, target.start / kWord, source.size / kWord,
                                        static_cast<cl_uint>(waits_.size()), data_or_null(waits_), &copied);
  status == CL_SUCCESS ? wait_for(Real<cl_event>(copied)) : give_up_on(*to->shadow, status);
}

void ShadowSteps::before_transfer(const wire::Operation& operation) {
  if (const auto* fill = std::get_if<wire::Fill>(&operation)) mark(fill->to.object, fill->to, fill->extent);
  if (const auto* map = std::get_if<wire::Map>(&operation); map != nullptr && map->flags != CL_MAP_READ)
    mark(map->buffer, {map->buffer, {map->offset}}, {map->size, 1, 1});
  const auto* moved = std::get_if<wire::Copy>(&operation);
  if (moved == nullptr) return;
  if (moved->type == CL_COMMAND_COPY_BUFFER) return copy(*moved);
  if (moved->type != CL_COMMAND_COPY_IMAGE_TO_BUFFER) return mark(moved->to.object, moved->to, moved->extent);
  const auto pixel = wire::from_bytes<std::size_t>(
      ask(context_.cl().clGetImageInfo, objects_.memory(moved->from.object), CL_IMAGE_ELEMENT_SIZE).value);
  mark(moved->to.object, moved->to, {pixel * moved->extent[0] * moved->extent[1] * moved->extent[2], 1, 1});
}

void ShadowSteps::before_host_read(wire::Ticket ticket, const wire::HostRead& read, Readbacks& readbacks) {
  const RealMemory* const memory = incomplete(read.buffer);
  if (memory == nullptr) return;
  Shadow& shadow = *memory->shadow;
  const state::ByteRange range{memory->offset + read.start, read.size};
  if (shadow.is_written(range) || !prepare(shadow)) return;
  const auto judge = [=, offset = memory->offset, element = shadow.element_size](
                         std::span<const std::uint8_t> part, NoticeSender& notices) {
    if (const auto gap = checks::shadow::first_gap(part, range, element))
      notices.send(wire::UnwrittenRead{ticket, gap->start - offset, gap->size});
  };
  try {
    wait_for(readbacks.start(shadow.bits.get(), covering(range), waits_, judge));
  } catch (const DriverError& error) {
    give_up_on(shadow, error.status());
  }
  // Whatever it finds, it would find again.
  shadow.known.add(range);
  if (shadow.is_written({0, shadow.size})) shadow.bits.reset();
}

ShadowSteps::Arguments ShadowSteps::before_checked_launch(const state::Argument& argument,
                                                          const wire::Parameter& parameter) {
  const RealMemory* const memory = incomplete(argument.object);
  if (memory == nullptr) return {};
  Shadow& shadow = *memory->shadow;
  if (parameter.has_unseen_writes) {
    shadow.give_up();
    assumed_written_ = parameter.name;
  }
  if (parameter.has_unseen_writes || parameter.uses.empty() || !prepare(shadow)) return {};
  const Arguments arguments{shadow.bits.get(),
                            memory->offset | (shadow.may_have_padding ? checks::shadow::kMayHavePadding : 0)};
  // A later argument may give up on the same buffer.
  check(context_.cl().clRetainMemObject(arguments.bits));
  in_use_.emplace_back(arguments.bits);
  used_.push_back(memory->shadow);
  if (parameter.may_be_written()) {
    shadow.may_have_padding = true;
    shadow.element_size = parameter.element_size;
  }
  return arguments;
}

void ShadowSteps::after_unchecked_launch(const state::Launch& launch, const checks::Kernel* facts) {
  for (std::size_t index = 0; index < launch.arguments.size(); ++index) {
    const RealMemory* const memory = incomplete(launch.arguments[index].object);
    if (memory != nullptr &&
        (facts == nullptr || index >= facts->parameters.size() || facts->parameters[index].may_be_written()))
      memory->shadow->give_up();
  }
}

}  // namespace bulkhead::worker
