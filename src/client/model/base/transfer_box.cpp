#include "client/model/base/transfer_box.h"

#include <algorithm>
#include <cstddef>
#include "protocol/wire/operations.h"

namespace bulkhead::model {

TransferBox TransferBox::reversed() const {
  if (type == CL_COMMAND_SVM_MEMCPY) return {type, !to_host, device, extent};
  if (type == CL_COMMAND_READ_BUFFER_RECT) return {CL_COMMAND_WRITE_BUFFER_RECT, false, device, extent};
  if (type == CL_COMMAND_WRITE_BUFFER_RECT) return {CL_COMMAND_READ_BUFFER_RECT, true, device, extent};
  if (type == CL_COMMAND_READ_IMAGE || type == CL_COMMAND_WRITE_IMAGE) {
    return of_image(!to_host, device.object, device.origin, extent, element);
  }
  return of_buffer(!to_host, device.object, device.origin[0], extent[0]);
}

TransferBox::Part TransferBox::part_at(std::size_t start, std::size_t limit) const {
  if (start == 0 && bytes() <= limit) return {{}, extent, 0, bytes()};
  const std::size_t row = row_bytes();
  const std::size_t slice = row * extent[1];
  Part part{{start % row / element, start % slice / row, start / slice}, {extent[0], extent[1], 1}, start};
  if (start % slice == 0 && slice <= limit) {
    part.extent[2] = std::min(limit / slice, extent[2] - part.offset[2]);
  } else if (start % row == 0 && row <= limit) {
    part.extent[1] = std::min(limit / row, extent[1] - part.offset[1]);
  } else {
    part.extent = {std::min(limit / element, extent[0] - part.offset[0]), 1, 1};
  }
  part.bytes = part.extent[0] * element * part.extent[1] * part.extent[2];
  return part;
}

wire::Copy TransferBox::copy_of(const Part& part, const wire::Place& host) const {
  wire::Place there = device;
  for (std::size_t axis = 0; axis < there.origin.size(); ++axis)
    there.origin.at(axis) += part.offset.at(axis);
  return to_host ? wire::Copy{type, there, host, part.extent} : wire::Copy{type, host, there, part.extent};
}

}  // namespace bulkhead::model
