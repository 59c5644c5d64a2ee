#pragma once

#include <cstddef>
#include <memory>

#include "base/os/fd.h"
#include "protocol/wire/requests.h"
#include "worker/driver/driver.h"

namespace bulkhead::worker {

// Owns one of the driver's SVM allocations, and the shared memory that may be mapped over it.
class SvmBlock {
 public:
  // With MakeSvm::is_shared, its pages show `shared_file`. Only a CPU's kernels would see that.
  SvmBlock(cl_context context, const wire::MakeSvm& request, const os::Fd& shared_file);

  void* start() const { return start_; }
  // What the program asked for.
  std::size_t size() const { return size_; }

 private:
  // Gives the allocation back to the driver.
  struct Free {
    cl_context context;
    void operator()(void* address) const { api(context).clSVMFree(context, address); }
  };
  // Puts private pages back in place of the shared ones.
  struct Unshare {
    std::size_t size;
    void operator()(void* address) const;
  };

  std::unique_ptr<void, Free> allocation_;
  std::unique_ptr<void, Unshare> shared_pages_;
  void* start_ = nullptr;
  std::size_t size_;
};

}  // namespace bulkhead::worker
