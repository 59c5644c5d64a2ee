#pragma once

#include <cstddef>
#include "base/state/fields.h"
#include "client/icd/entry.h"
#include "client/model/objects/context.h"
#include "client/model/objects/device.h"
#include "client/model/objects/memory.h"
#include "client/model/objects/queue.h"
#include "client/model/scheduling/command.h"
#include "client/model/scheduling/transfer.h"

namespace bulkhead::icd {

// Holds what all clEnqueue* calls share (a locked queue, a wait list and perhaps an event), and submits the
// call's command with them.
class Submission {
 public:
  Submission(cl_command_queue queue, cl_uint wait_count, const cl_event* waits, cl_event* event)
      : queue_(queue), wait_count_(wait_count), waits_(waits), event_(event) {}

  model::Queue& queue() const { return *queue_; }
  model::Context& context() const { return queue_->context(); }
  const model::Device& device() const { return *context().devices()[queue_->device()]; }

  template <typename T>
  Ref<T> resolve(const void* handle) const {
    return &queue_.resolve<T>(handle);
  }
  Ref<model::Memory> buffer(cl_mem handle) const;
  Ref<model::Memory> image(cl_mem handle) const;

  void submit(model::CommandDesc&& desc) const;
  // An operation on the device alone, which the driver validates the first time that it is given exactly so.
  void submit_validated(model::CommandDesc&& desc) const;
  // A read, write, map or unmap whose bounds have been checked.
  void submit(cl_command_type type, model::Transfer::Description transfer, cl_bool blocking) const;

  void* map(cl_command_type type, model::Memory::Windows& windows, Ref<model::Memory> memory,
            model::Memory::Window window, cl_bool blocking) const;
  void unmap(cl_command_type type, model::Memory::Windows& windows, Ref<model::Memory> memory,
             const void* address) const;

 private:
  Locked<model::Queue> queue_;
  cl_uint wait_count_;
  const cl_event* waits_;
  cl_event* event_;
};

template <auto kCommand, typename... Own>
auto with_submission(cl_command_queue queue, Own... own, cl_uint wait_count, const cl_event* waits,
                     cl_event* event) {
  return kCommand(Submission(queue, wait_count, waits, event), own...);
}

template <typename Result, typename... Own, Result (*kCommand)(const Submission&, Own...)>
inline constexpr Result (*kWithAllParameters<kCommand>)(cl_command_queue, Own..., cl_uint, const cl_event*,
                                                        cl_event*) = with_submission<kCommand, Own...>;

// CL_INVALID_OPERATION if the object's flags keep the host from that.
void require_host_access(const model::Memory& memory, bool reads, bool writes);
void require_mappable(const model::Memory& memory, cl_map_flags flags);
void require_map_flags(cl_map_flags flags);

// Whether [offset, offset + size) lies within `limit`, without overflow.
inline bool fits(std::size_t offset, std::size_t size, std::size_t limit) {
  return offset <= limit && size <= limit - offset;
}

// CL_INVALID_VALUE unless those bytes lie within the buffer. The error gives the numbers.
void require_within(std::size_t offset, std::size_t size, const model::Memory& buffer);

// CL_INVALID_VALUE for null.
state::Size3 triple(const std::size_t* values);

}  // namespace bulkhead::icd
