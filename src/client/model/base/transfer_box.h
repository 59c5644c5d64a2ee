#pragma once

#include <algorithm>
#include <cstddef>
#include <functional>
#include "base/os/thread_team.h"
#include "base/state/byte_ranges.h"
#include "base/state/fields.h"
#include "protocol/wire/operations.h"

namespace bulkhead::model {

// The device's side of a read or write: a box of elements, which the host sees packed. It can be cut into
// parts of any size.
struct TransferBox {
  // A smaller box, whose bytes are contiguous when packed.
  struct Part {
    state::Size3 offset{};
    state::Size3 extent{};
    std::size_t start = 0;  // In the packed bytes.
    std::size_t bytes = 0;

    state::ByteRange range() const { return {start, bytes}; }
  };

  cl_command_type type = 0;  // The call that moves it.
  bool to_host = false;
  wire::Place device;
  state::Size3 extent{};
  std::size_t element = 1;

  static TransferBox of_buffer(bool to_host, state::Id buffer, std::size_t offset, std::size_t size) {
    return {static_cast<cl_command_type>(to_host ? CL_COMMAND_READ_BUFFER : CL_COMMAND_WRITE_BUFFER),
            to_host,
            {buffer, {offset}},
            {size, 1, 1}};
  }
  static TransferBox of_image(bool to_host, state::Id image, state::Size3 origin, state::Size3 region,
                              std::size_t pixel) {
    return {static_cast<cl_command_type>(to_host ? CL_COMMAND_READ_IMAGE : CL_COMMAND_WRITE_IMAGE),
            to_host,
            {image, origin},
            region,
            pixel};
  }
  static TransferBox of_svm(bool to_host, const void* address, std::size_t size) {
    return {CL_COMMAND_SVM_MEMCPY,
            to_host,
            {state::Id::kNone, {reinterpret_cast<std::size_t>(address)}},
            {size, 1, 1}};
  }

  std::size_t row_bytes() const { return extent[0] * element; }
  std::size_t bytes() const { return row_bytes() * extent[1] * extent[2]; }
  // Whether it is one run of a buffer's bytes.
  bool is_linear() const { return type == CL_COMMAND_READ_BUFFER || type == CL_COMMAND_WRITE_BUFFER; }

  // The same box, the other way.
  TransferBox reversed() const;
  // The largest part that begins at packed byte `start` and has at most `limit` bytes.
  Part part_at(std::size_t start, std::size_t limit) const;
  wire::Copy copy_of(const Part& part, const wire::Place& host) const;
};

// The host's side of a read or write: where the rows of a box lie in the program's memory.
struct HostRows {
  char* first = nullptr;
  std::size_t row_pitch = 0;
  std::size_t slice_pitch = 0;

  static HostRows packed(void* first, const TransferBox& box) {
    return {static_cast<char*>(first), box.row_bytes(), box.row_bytes() * box.extent[1]};
  }

  bool is_packed(const TransferBox& box) const {
    return (box.extent[1] == 1 || row_pitch == box.row_bytes()) &&
           (box.extent[2] == 1 || slice_pitch == box.row_bytes() * box.extent[1]);
  }

  // From the first byte to the last.
  std::size_t span(const TransferBox& box) const {
    return (box.extent[2] - 1) * slice_pitch + (box.extent[1] - 1) * row_pitch + box.row_bytes();
  }

  // Calls `use(address, run)` for each contiguous run of a range of the packed bytes, in order. No run
  // crosses from one `piece` of the range to the next.
  template <typename Use>
  void for_each_run(const TransferBox& box, state::ByteRange packed, std::size_t piece,
                    const Use& use) const {
    const std::size_t row = is_packed(box) ? box.bytes() : box.row_bytes();
    for (std::size_t at = packed.start, size = 0; at < packed.end(); at += size) {
      size = std::min({packed.end() - at, row - at % row, piece - (at - packed.start) % piece});
      const std::size_t rows = at / row;
      use(first + rows / box.extent[1] * slice_pitch + rows % box.extent[1] * row_pitch + at % row,
          state::ByteRange{at, size});
    }
  }

  // The same in any order, on several cores when that pays. Each run fits in a core's cache.
  template <typename Use>
  void share_out_runs(const TransferBox& box, state::ByteRange packed, const Use& use) const {
    const auto share = [&](std::size_t start, std::size_t size) {
      for_each_run(box, {packed.start + start, size}, os::kSmallestShare, use);
    };
    os::share_out(packed.size, std::cref(share));
  }
};

}  // namespace bulkhead::model
