#include "worker/objects/guarded_buffer.h"
#include <atomic>
#include <cstddef>
#include <cstdint>
#include "base/state/fields.h"
#include "protocol/wire/requests.h"
#include "worker/driver/driver.h"

namespace bulkhead::worker {
namespace {

constexpr cl_mem_flags kKernelAccess = CL_MEM_READ_WRITE | CL_MEM_WRITE_ONLY | CL_MEM_READ_ONLY;

}  // namespace

bool GuardedBuffer::suits(const wire::MakeBuffer& request) {
  const bool is_svm = request.storage && request.storage->object == state::Id::kNone;
  const bool has_properties = request.properties.size() > 1;
  const bool is_plain =
      request.flags == 0 || request.flags == CL_MEM_READ_WRITE || request.flags == CL_MEM_WRITE_ONLY;
  return is_plain && !is_svm && !has_properties && request.size != 0 &&
         request.size < allocation_for(request.size);
}

std::uint64_t GuardedBuffer::next_serial() {
  static std::atomic<std::uint64_t> last{0};
  return ++last;
}

Real<cl_mem> GuardedBuffer::view() const { return view(flags, 0, size); }

Real<cl_mem> GuardedBuffer::view(cl_mem_flags view_flags, std::size_t origin, std::size_t view_size) const {
  if (origin > size || view_size > size - origin) throw DriverError(CL_INVALID_VALUE);
  if ((view_flags & kKernelAccess) == 0) view_flags |= flags;
  if (flags == CL_MEM_WRITE_ONLY && (view_flags & kKernelAccess) != flags)
    throw DriverError(CL_INVALID_VALUE);
  const cl_buffer_region range{kZone + origin, view_size};
  return create(api(allocation.get()).clCreateSubBuffer, allocation.get(), view_flags,
                CL_BUFFER_CREATE_TYPE_REGION, &range);
}

void GuardedBuffer::make_resident(cl_command_queue queue, bool in_order) {
  if (is_resident || armed) return;
  cl_mem whole = allocation.get();
  // Not as undefined content, which could discard what another queue writes meanwhile.
  check(api(queue).clEnqueueMigrateMemObjects(queue, 1, &whole, 0, 0, nullptr, nullptr));
  if (!in_order) check(api(queue).clEnqueueBarrierWithWaitList(queue, 0, nullptr, nullptr));
  is_resident = true;
}

}  // namespace bulkhead::worker
