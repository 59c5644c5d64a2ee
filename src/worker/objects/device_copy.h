#pragma once

#include <atomic>
#include <cstddef>
#include <thread>
#include <vector>

#include "protocol/wire/drain_ring.h"
#include "protocol/wire/requests.h"
#include "worker/driver/driver.h"
#include "worker/driver/real_context.h"
#include "worker/objects/copy_locks.h"

namespace bulkhead::worker {

class Objects;

// Copies memory objects on the device for a checkpoint, and drains the copy to the client on a thread of its
// own.
class DeviceCopy {
 public:
  // Returns once the copy is made. Throws DriverError if it cannot be.
  DeviceCopy(const wire::CopyOnDevice& request, RealContext& context, Objects& objects,
             cl_command_queue queue);
  DeviceCopy(const DeviceCopy&) = delete;
  DeviceCopy& operator=(const DeviceCopy&) = delete;
  ~DeviceCopy();

 private:
  // A buffer that holds a run of whole objects.
  struct Slab {
    std::size_t position = 0;  // In the stream.
    std::size_t bytes = 0;
    Real<cl_mem> buffer;

    std::size_t end() const { return position + bytes; }
  };

  void copy(const wire::CopyOnDevice& request, RealContext& context, Objects& objects);
  void drain();
  Real<cl_event> start_reading(std::size_t chunk);

  CopyLock lock_;
  cl_command_queue queue_;
  wire::DrainRing& ring_;
  std::vector<char*> blocks_;
  std::size_t block_bytes_;
  std::vector<Slab> slabs_;
  std::atomic<bool> stopping_{false};
  std::thread thread_;
};

}  // namespace bulkhead::worker
