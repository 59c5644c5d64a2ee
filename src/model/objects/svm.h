#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <vector>

#include "model/objects/memory.h"
#include "model/objects/object.h"
#include "os/mapping.h"
#include "state/fields.h"

namespace bulkhead::model {

// A context's coarse-grained shared virtual memory. Pointers stored in it must mean the same to the program
// and to kernels, so each block has a shadow here at the address that the driver chose in the worker. Map and
// unmap copy between the two.
class SvmHeap {
 public:
  explicit SvmHeap(Compartment& compartment) : compartment_(compartment) {}

  void* allocate(cl_svm_mem_flags flags, std::size_t size, cl_uint alignment);
  // Throws Misuse unless `address` came from allocate().
  void free(void* address);
  void free_all();

  bool holds(const void* address) const { return room_after(address) != 0; }
  bool is_allocation(const void* address) const {
    return blocks_.contains(reinterpret_cast<std::uintptr_t>(address));
  }
  // The bytes from `address` to the end of its block; zero if it is in none.
  std::size_t room_after(const void* address) const;
  // The block that holds `address`, if any.
  state::Id block_at(const void* address) const;
  std::vector<Memory::Window>& windows() { return windows_; }

 private:
  struct Block {
    state::Id id;
    std::size_t size;
    std::vector<std::shared_ptr<os::Mapping>> client_pages;  // Small blocks share pages.
  };

  bool reserve_in_client(std::uintptr_t address, Block& block);
  void release(state::Id id);

  Compartment& compartment_;
  std::map<std::uintptr_t, Block> blocks_;
  std::map<std::uintptr_t, std::weak_ptr<os::Mapping>> edge_pages_;
  std::vector<state::Id> unusable_;  // Kept, so that the driver does not offer their addresses again.
  std::vector<Memory::Window> windows_;
};

}  // namespace bulkhead::model
