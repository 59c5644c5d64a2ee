#pragma once

#include <CL/cl_ext.h>

#include <cstddef>
#include <cstdint>
#include <list>
#include <map>
#include <memory>
#include <vector>

#include "base/os/fd.h"
#include "base/os/forked_view.h"
#include "base/os/mapping.h"
#include "base/state/fields.h"
#include "client/model/base/handle.h"
#include "client/model/objects/memory.h"
#include "client/model/objects/object.h"
#include "protocol/wire/requests.h"

namespace bulkhead::model {

// Allocates and tracks a context's coarse-grained shared virtual memory (SVM). Pointers stored in it must
// mean the same to the program and to kernels, so each block has a shadow here at the address that the driver
// chose in the worker. On a CPU both processes' pages show one file in memory. Elsewhere, map and unmap copy
// between the two.
//
// Intel's unified shared memory (USM) is made of such blocks, so it needs only core calls of a driver. A
// device allocation is one that is never mapped. A host or shared one always shows a file.
class SvmHeap {
 public:
  explicit SvmHeap(Compartment& compartment) : compartment_(compartment) {}

  // What clGetMemAllocInfoINTEL says of a block. SVM itself has the type "unknown".
  struct Usm {
    cl_uint type = CL_MEM_TYPE_UNKNOWN_INTEL;
    Handle* device = nullptr;
    cl_bitfield flags = 0;
    void* start = nullptr;
    std::size_t size = 0;
    cl_uint alignment = 0;
  };

  void* allocate(cl_svm_mem_flags flags, std::size_t size, cl_uint alignment);
  // It is aligned for the largest type, at least.
  void* allocate(const Usm& usm);
  // Throws Misuse unless `address` came from allocate().
  void free(void* address);
  void free_all();

  bool is_empty() const { return blocks_.empty(); }
  bool holds(const void* address) const { return room_after(address) != 0; }
  bool is_allocation(const void* address) const {
    return blocks_.contains(reinterpret_cast<std::uintptr_t>(address));
  }
  // The bytes from `address` to the end of its block; zero if it is in none.
  std::size_t room_after(const void* address) const;
  // The block that holds `address`, if any.
  state::Id block_at(const void* address) const;
  Usm usm_at(const void* address) const;
  bool is_usm(const void* address) const { return usm_at(address).type != CL_MEM_TYPE_UNKNOWN_INTEL; }
  // Whether the program and the driver have the same pages there.
  bool is_shared(const void* address) const;
  // The start of every USM block.
  std::vector<std::uint64_t> usm_addresses() const;
  Memory::Windows& windows() { return windows_; }

 private:
  struct Block {
    state::Id id;
    std::size_t size;
    std::vector<std::shared_ptr<os::Mapping>> client_pages;  // Small blocks share pages.
    Usm usm;
    std::list<os::ForkedView> forked_views;
  };

  void* allocate(cl_svm_mem_flags flags, std::size_t size, cl_uint alignment, const Usm& usm);
  bool fits_device(std::size_t size) const;
  std::uintptr_t make_in_worker(const wire::MakeSvm& request, const os::Fd& shared_file);
  bool reserve_in_client(std::uintptr_t address, Block& block);
  static bool share_in_client(std::uintptr_t address, Block& block, const os::Fd& file);
  void release(state::Id id);

  Compartment& compartment_;
  std::map<std::uintptr_t, Block> blocks_;
  std::map<std::uintptr_t, std::weak_ptr<os::Mapping>> edge_pages_;
  std::vector<state::Id> unusable_;  // Kept, so that the driver does not offer their addresses again.
  Memory::Windows windows_;
};

}  // namespace bulkhead::model
