#include "worker/objects/svm_block.h"

#include <algorithm>
#include <cstddef>
#include <memory>

#include "base/os/fd.h"
#include "base/os/mapping.h"
#include "protocol/wire/requests.h"
#include "worker/driver/driver.h"

namespace bulkhead::worker {

SvmBlock::SvmBlock(cl_context context, const wire::MakeSvm& request, const os::Fd& shared_file)
    : allocation_(nullptr, {context}), shared_pages_(nullptr, {0}), size_(request.usable_size) {
  // Shared pages must lie wholly inside the allocation, clear of the heap's own records.
  const auto boundary = std::max<std::size_t>(request.own_alignment, request.is_shared ? os::page_size() : 1);
  std::size_t room = (request.is_shared ? os::whole_pages(request.size) : request.size) + boundary - 1;
  allocation_.reset(required(api(context).clSVMAlloc)(context, request.flags, room, request.alignment));
  if (!allocation_) throw DriverError(CL_INVALID_VALUE);
  start_ = allocation_.get();
  std::align(boundary, size_, start_, room);
  if (!request.is_shared) return;
  const std::size_t bytes = os::whole_pages(size_);
  os::overlay(start_, bytes, shared_file);
  shared_pages_ = {start_, Unshare{bytes}};
}

void SvmBlock::Unshare::operator()(void* address) const { os::overlay(address, size, os::Fd()); }

}  // namespace bulkhead::worker
