#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <utility>

#include "base/state/fields.h"
#include "client/icd/entry.h"
#include "client/icd/submission.h"
#include "client/model/base/transfer_box.h"
#include "client/model/objects/memory.h"
#include "client/model/scheduling/command.h"
#include "protocol/wire/operations.h"

namespace bulkhead::icd {
namespace {

using model::HostRows;
using model::Memory;
using model::TransferBox;

constexpr std::size_t kLargestPattern = 128;

// Serves both reads and writes, which differ only in direction. A write never changes its source, so casting
// `const` away is safe.
template <bool kToHost>
void move_linear(const Submission& call, cl_mem handle, cl_bool blocking, std::size_t offset,
                 std::size_t size, const void* host) {
  const Ref<Memory> buffer = call.buffer(handle);
  require_host_access(*buffer, kToHost, !kToHost);
  require(host != nullptr, CL_INVALID_VALUE);
  require_within(offset, size, *buffer);
  const TransferBox box = TransferBox::of_buffer(kToHost, buffer->id(), offset, size);
  call.submit(box.type, {box, HostRows::packed(const_cast<void*>(host), box), buffer}, blocking);
}

// Fills in the default pitches, and returns the offset of the byte after the box.
std::size_t lay_out(wire::Place& place, const state::Size3& extent) {
  require(extent[0] != 0 && extent[1] != 0 && extent[2] != 0, CL_INVALID_VALUE);
  __extension__ using Wide = unsigned __int128;
  if (place.row_pitch == 0) place.row_pitch = extent[0];
  const Wide slice = Wide{place.row_pitch} * extent[1];
  if (place.slice_pitch == 0) place.slice_pitch = static_cast<std::size_t>(slice);
  require(place.row_pitch >= extent[0] && place.slice_pitch >= slice, CL_INVALID_VALUE);
  const Wide end = (Wide{place.origin[2]} + extent[2] - 1) * place.slice_pitch +
                   (Wide{place.origin[1]} + extent[1] - 1) * place.row_pitch + place.origin[0] + extent[0];
  require(end <= SIZE_MAX, CL_INVALID_VALUE);
  return static_cast<std::size_t>(end);
}

void lay_out_within(wire::Place& place, const state::Size3& extent, const Memory& buffer) {
  const std::size_t end = lay_out(place, extent);
  const std::size_t start =
      place.origin[2] * place.slice_pitch + place.origin[1] * place.row_pitch + place.origin[0];
  require_within(start, end - start, buffer);
}

template <bool kToHost>
void move_rectangle(const Submission& call, cl_mem handle, cl_bool blocking, const std::size_t* buffer_origin,
                    const std::size_t* host_origin, const std::size_t* region, std::size_t buffer_row_pitch,
                    std::size_t buffer_slice_pitch, std::size_t host_row_pitch, std::size_t host_slice_pitch,
                    const void* pointer) {
  const Ref<Memory> buffer = call.buffer(handle);
  require_host_access(*buffer, kToHost, !kToHost);
  TransferBox box{kToHost ? CL_COMMAND_READ_BUFFER_RECT : CL_COMMAND_WRITE_BUFFER_RECT,
                  kToHost,
                  {buffer->id(), triple(buffer_origin), buffer_row_pitch, buffer_slice_pitch},
                  triple(region)};
  require(pointer != nullptr, CL_INVALID_VALUE);
  lay_out_within(box.device, box.extent, *buffer);
  wire::Place host{{}, triple(host_origin), host_row_pitch, host_slice_pitch};
  lay_out(host, box.extent);
  require(host.slice_pitch % host.row_pitch == 0 && box.device.slice_pitch % box.device.row_pitch == 0,
          CL_INVALID_VALUE);
  char* first = static_cast<char*>(const_cast<void*>(pointer)) + host.origin[2] * host.slice_pitch +
                host.origin[1] * host.row_pitch + host.origin[0];
  call.submit(box.type, {box, {first, host.row_pitch, host.slice_pitch}, buffer}, blocking);
}

void copy_buffer(const Submission& call, cl_mem source, cl_mem target, std::size_t source_offset,
                 std::size_t target_offset, std::size_t size) {
  const Ref<Memory> from = call.buffer(source);
  const Ref<Memory> to = call.buffer(target);
  require_within(source_offset, size, *from);
  require_within(target_offset, size, *to);
  const auto [low, high] =
      std::minmax({from->description().offset + source_offset, to->description().offset + target_offset});
  require(&from->root() != &to->root() || high - low >= size, CL_MEM_COPY_OVERLAP);
  model::CommandDesc desc{.type = CL_COMMAND_COPY_BUFFER,
                          .operation = wire::Copy{CL_COMMAND_COPY_BUFFER,
                                                  {from->id(), {source_offset}},
                                                  {to->id(), {target_offset}},
                                                  {size, 1, 1}},
                          .writes = {to},
                          .reads = {from}};
  const bool plain = size != 0 && !from->description().parent && !to->description().parent;
  plain ? call.submit(std::move(desc)) : call.submit_validated(std::move(desc));
}

void copy_rectangle(const Submission& call, cl_mem source, cl_mem target, const std::size_t* source_origin,
                    const std::size_t* target_origin, const std::size_t* region, std::size_t source_row_pitch,
                    std::size_t source_slice_pitch, std::size_t target_row_pitch,
                    std::size_t target_slice_pitch) {
  const Ref<Memory> from = call.buffer(source);
  const Ref<Memory> to = call.buffer(target);
  const wire::Copy copy{CL_COMMAND_COPY_BUFFER_RECT,
                        {from->id(), triple(source_origin), source_row_pitch, source_slice_pitch},
                        {to->id(), triple(target_origin), target_row_pitch, target_slice_pitch},
                        triple(region)};
  wire::Copy laid_out = copy;
  lay_out_within(laid_out.from, copy.extent, *from);
  lay_out_within(laid_out.to, copy.extent, *to);
  call.submit_validated({.type = copy.type, .operation = copy, .writes = {to}, .reads = {from}});
}

void fill_buffer(const Submission& call, cl_mem handle, const void* pattern, std::size_t pattern_size,
                 std::size_t offset, std::size_t size) {
  const Ref<Memory> buffer = call.buffer(handle);
  require(pattern != nullptr && std::has_single_bit(pattern_size) && pattern_size <= kLargestPattern &&
              (offset | size) % pattern_size == 0,
          CL_INVALID_VALUE);
  require_within(offset, size, *buffer);
  model::CommandDesc desc{.type = CL_COMMAND_FILL_BUFFER,
                          .operation = wire::Fill{CL_COMMAND_FILL_BUFFER,
                                                  {buffer->id(), {offset}},
                                                  {size, 1, 1},
                                                  {static_cast<const char*>(pattern), pattern_size}},
                          .writes = {buffer}};
  const bool plain = size != 0 && !buffer->description().parent;
  plain ? call.submit(std::move(desc)) : call.submit_validated(std::move(desc));
}

void* map_buffer(const Submission& call, cl_mem handle, cl_bool blocking, cl_map_flags flags,
                 std::size_t offset, std::size_t size) {
  const Ref<Memory> buffer = call.buffer(handle);
  require(size != 0, CL_INVALID_VALUE);
  require_within(offset, size, *buffer);
  require_mappable(*buffer, flags);
  const TransferBox box = TransferBox::of_buffer(true, buffer->id(), offset, size);
  return call.map(CL_COMMAND_MAP_BUFFER, buffer->windows(), buffer,
                  {box, HostRows::packed(buffer->view(size) + offset, box), flags}, blocking);
}

}  // namespace

void add_buffer_commands(cl_icd_dispatch& table) {
  BULKHEAD_ENTRY(table, clEnqueueReadBuffer, move_linear<true>);
  BULKHEAD_ENTRY(table, clEnqueueWriteBuffer, move_linear<false>);
  BULKHEAD_ENTRY(table, clEnqueueReadBufferRect, move_rectangle<true>);
  BULKHEAD_ENTRY(table, clEnqueueWriteBufferRect, move_rectangle<false>);
  BULKHEAD_ENTRY(table, clEnqueueCopyBuffer, copy_buffer);
  BULKHEAD_ENTRY(table, clEnqueueCopyBufferRect, copy_rectangle);
  BULKHEAD_ENTRY(table, clEnqueueFillBuffer, fill_buffer);
  BULKHEAD_ENTRY(table, clEnqueueMapBuffer, map_buffer);
}

}  // namespace bulkhead::icd
