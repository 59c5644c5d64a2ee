#pragma once

#include <CL/cl.h>

#include <cstddef>
#include <cstdint>
#include <deque>
#include <map>
#include <span>
#include <vector>

#include "base/execution/launch.h"
#include "protocol/wire/checksum.h"
#include "protocol/wire/operations.h"
#include "worker/driver/driver.h"
#include "worker/driver/real_context.h"

namespace bulkhead::worker {

// Takes checksums of buffers and images on the device, in a queue's order. The sums stay on the device until
// the client asks, so a launch pays for one more small launch and for no transfer.
class ChecksumTaker {
 public:
  explicit ChecksumTaker(RealContext& context) : context_(context) {}

  // Returns the driver's status.
  cl_int enqueue(const wire::TakeChecksums& request, const execution::Slot& slot,
                 execution::Handles& objects);
  // Call it while nothing is in flight. Throws the driver's refusal.
  wire::Checksums collect();
  void forget() {
    devices_.clear();
    taken_.clear();
  }

 private:
  // A buffer of sums. The kernel adds to them, so they need no zeroing: a checksum is what has been added.
  struct Page {
    Real<cl_mem> buffer;
    std::vector<cl_uint4> sums;  // As they were last read.
    std::vector<cl_uint4> sums_before;
    cl_uint used = 0;
  };
  // What the queues of one device share.
  struct OnDevice {
    std::deque<Page> pages;
    std::size_t page = 0;  // The first that has room.
    std::size_t compute_units = 1;
    std::size_t group_size = 1;
    Real<cl_mem> pixels;  // An image is copied here first.
    std::size_t pixel_bytes = 0;
    Real<cl_event> pixels_used;
  };
  // Where the sums of one request's sources lie.
  struct Taken {
    std::uint64_t key = 0;
    Page* page = nullptr;
    cl_uint first = 0;
    std::size_t count = 0;
  };
  struct Buffer {
    cl_mem handle = nullptr;
    std::size_t bytes = 0;
  };

  void take(const wire::TakeChecksums& request, const execution::Slot& slot, execution::Handles& objects);
  OnDevice& device_of(cl_command_queue queue);
  Page& page_for(OnDevice& device, std::size_t count);
  Real<cl_event> copy_pixels(OnDevice& device, cl_mem image, const wire::TakeChecksums::Source& source,
                             cl_command_queue queue, std::vector<cl_event> waits);
  void launch(const OnDevice& device, Page& page, std::span<const Buffer> buffers,
              const execution::Slot& slot);

  RealContext& context_;
  Real<cl_kernel> kernel_;
  bool is_refused_ = false;  // The driver cannot build the kernel.
  std::map<cl_device_id, OnDevice> devices_;
  std::vector<Taken> taken_;
};

}  // namespace bulkhead::worker
