#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <unordered_map>
#include <vector>

#include "base/state/byte_ranges.h"
#include "base/state/fields.h"
#include "protocol/wire/operations.h"
#include "worker/driver/driver.h"

namespace bulkhead::worker {

// For a range of any size, which a single fill may not be. Throws the driver's refusal.
Real<cl_event> fill_with_byte(cl_command_queue queue, cl_mem buffer, state::ByteRange range,
                              std::uint8_t value = 0, std::vector<cl_event> waits = {});

// Zeroes the buffers and images that must start as zeros. Each is wiped at its first use, on the queue of
// that use, so it takes memory only when and where the driver would have given it some.
class Wipes {
 public:
  void add_buffer(state::Id id, cl_mem buffer, std::size_t size) { add(id, {buffer, size}); }
  void add_image(state::Id id, cl_mem image, const state::Size3& extent) { add(id, {image, 0, extent}); }
  // For an object that is made from another.
  void add_part(state::Id id, state::Id parent);
  void remove(state::Id id) { wipes_.erase(id); }

  // Starts the wipes that the operation needs, and adds the unfinished ones to `waits`. Returns the status
  // that the operation must fail with, if any.
  cl_int start(const wire::Operation& operation, cl_command_queue queue, std::vector<cl_event>& waits) {
    return wipes_.empty() ? CL_SUCCESS : start_all(operation, queue, waits);
  }

 private:
  struct Wipe {
    cl_mem memory = nullptr;
    std::size_t size = 0;
    std::optional<state::Size3> image_extent;
    Real<cl_event> event;  // Once it has started.
  };

  void add(state::Id id, Wipe wipe);
  cl_int start_all(const wire::Operation& operation, cl_command_queue queue, std::vector<cl_event>& waits);
  void start_one(state::Id id, cl_command_queue queue, std::vector<cl_event>& waits);

  std::unordered_map<state::Id, std::shared_ptr<Wipe>> wipes_;  // A part shares its parent's.
};

}  // namespace bulkhead::worker
