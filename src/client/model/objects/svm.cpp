#include "client/model/objects/svm.h"
#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "base/drivers/traits.h"
#include "base/os/fd.h"
#include "base/os/forked_view.h"
#include "base/os/mapping.h"
#include "base/state/fields.h"
#include "client/model/base/handle.h"
#include "client/model/objects/compartment.h"
#include "client/model/objects/memory.h"
#include "client/supervisor/connection.h"
#include "client/supervisor/fault.h"
#include "client/supervisor/staging.h"
#include "protocol/wire/notices.h"
#include "protocol/wire/requests.h"

namespace bulkhead::model {

void* SvmHeap::allocate(cl_svm_mem_flags flags, std::size_t size, cl_uint alignment) {
  if ((flags & (CL_MEM_SVM_FINE_GRAIN_BUFFER | CL_MEM_SVM_ATOMICS)) != 0) throw Error(CL_INVALID_VALUE);
  return allocate(flags, size, alignment, Usm());
}

void* SvmHeap::allocate(const Usm& usm) { return allocate(CL_MEM_READ_WRITE, usm.size, 0, usm); }

// Room for shared pages must neither hide a size that the driver would refuse, nor be refused itself.
bool SvmHeap::fits_device(std::size_t size) const {
  const auto most =
      wire::value_in<cl_ulong>(compartment_.devices().front()->answers(), CL_DEVICE_MAX_MEM_ALLOC_SIZE);
  return size != 0 && size <= most && most - size >= 2 * os::page_size();
}

void* SvmHeap::allocate(cl_svm_mem_flags flags, std::size_t size, cl_uint alignment, const Usm& usm) {
  constexpr int kMostAttempts = 12;
  // Each takes some of the 65,530 mappings that Linux allows a process by default.
  constexpr std::size_t kMostSharedSvm = 16384;
  const bool is_shared = usm.type == CL_MEM_TYPE_HOST_INTEL || usm.type == CL_MEM_TYPE_SHARED_INTEL ||
                         (usm.type == CL_MEM_TYPE_UNKNOWN_INTEL && blocks_.size() < kMostSharedSvm &&
                          compartment_.profile().has(drivers::kUsesHostMemory) && fits_device(size));
  const os::Fd file = is_shared ? os::create_shared_memory("bulkhead-usm", os::whole_pages(size)) : os::Fd();
  for (int attempt = 0; attempt < kMostAttempts; ++attempt) {
    // If an address is taken here, a larger request moves the driver on to another part of its space.
    const std::size_t asked = attempt == 0 ? size : std::max(size, std::size_t{128} << (10 + attempt));
    Block block{.id = supervisor::new_id(), .size = size, .usm = usm};
    const std::uintptr_t address =
        make_in_worker({block.id, flags, asked, alignment, size, is_shared, usm.alignment}, file);
    compartment_.binding().tie_for_svm();
    if (is_shared ? share_in_client(address, block, file) : reserve_in_client(address, block)) {
      blocks_.emplace(address, std::move(block));
      return reinterpret_cast<void*>(address);
    }
    unusable_.push_back(block.id);
  }
  throw Error(CL_OUT_OF_HOST_MEMORY);
}

std::uintptr_t SvmHeap::make_in_worker(const wire::MakeSvm& request, const os::Fd& shared_file) {
  if (!request.is_shared)
    return wire::from_bytes<std::uintptr_t>(supervisor::value_of<state::Bytes>(compartment_.call(request)));
  // With the lock held throughout, so that no other descriptor comes between this one and its request.
  supervisor::Connection& connection = compartment_.connection();
  try {
    connection.pass_descriptor(shared_file);
    return wire::from_bytes<std::uintptr_t>(supervisor::value_of<state::Bytes>(connection.call(request)));
  } catch (const supervisor::WorkerFailed&) {
    compartment_.call(
        wire::Ping{});  // It returns once the context has been recovered, and throws if it is lost.
    return make_in_worker(request, shared_file);
  }
}

bool SvmHeap::share_in_client(std::uintptr_t address, Block& block, const os::Fd& file) {
  std::optional<os::Mapping> pages =
      os::Mapping::anonymous_at(reinterpret_cast<void*>(address), os::whole_pages(block.size));
  if (!pages) return false;
  os::overlay(pages->data(), pages->size(), file);
  for (const auto kind : {os::ForkedView::Kind::kReadOnly, os::ForkedView::Kind::kCopy})
    block.forked_views.emplace_back(kind, pages->data(), pages->size());
  block.client_pages.push_back(std::make_shared<os::Mapping>(std::move(*pages)));
  return true;
}

bool SvmHeap::reserve_in_client(std::uintptr_t address, Block& block) {
  const std::size_t page = os::page_size();
  const std::uintptr_t first = address / page * page;
  const std::uintptr_t last = (address + block.size - 1) / page * page;
  const auto claim = [&](std::uintptr_t start, std::size_t bytes) {
    std::optional<os::Mapping> mapping = os::Mapping::anonymous_at(reinterpret_cast<void*>(start), bytes);
    return mapping ? std::make_shared<os::Mapping>(std::move(*mapping)) : nullptr;
  };
  for (const std::uintptr_t edge : {first, last}) {
    std::shared_ptr<os::Mapping> shared = edge_pages_[edge].lock();
    if (!shared) edge_pages_[edge] = shared = claim(edge, page);
    block.client_pages.push_back(std::move(shared));
  }
  if (last > first + page) block.client_pages.push_back(claim(first + page, last - first - page));
  return std::find(block.client_pages.begin(), block.client_pages.end(), nullptr) == block.client_pages.end();
}

void SvmHeap::release(state::Id id) {
  if (supervisor::Connection* connection = compartment_.binding().connection())
    connection->post(wire::Release{id});
}

void SvmHeap::free(void* address) {
  const auto block = blocks_.find(reinterpret_cast<std::uintptr_t>(address));
  if (block == blocks_.end())
    throw Misuse(CL_INVALID_VALUE, "the pointer is not a live SVM allocation of this context");
  const std::size_t page = os::page_size();
  const std::array edges{block->first / page * page, (block->first + block->second.size - 1) / page * page};
  const char* const first = static_cast<const char*>(address);
  windows_.erase(windows_.lower_bound(first), windows_.lower_bound(first + block->second.size));
  release(block->second.id);
  blocks_.erase(block);
  for (const std::uintptr_t edge : edges) {
    if (edge_pages_[edge].expired()) edge_pages_.erase(edge);
  }
}

void SvmHeap::free_all() {
  while (!blocks_.empty()) free(reinterpret_cast<void*>(blocks_.begin()->first));
  for (const state::Id id : unusable_) release(id);
}

state::Id SvmHeap::block_at(const void* address) const {
  return holds(address) ? std::prev(blocks_.upper_bound(reinterpret_cast<std::uintptr_t>(address)))->second.id
                        : state::Id::kNone;
}

SvmHeap::Usm SvmHeap::usm_at(const void* address) const {
  if (!holds(address)) return {};
  const auto& [start, block] = *std::prev(blocks_.upper_bound(reinterpret_cast<std::uintptr_t>(address)));
  Usm usm = block.usm;
  if (usm.size != 0) usm.start = reinterpret_cast<void*>(start);
  return usm;
}

bool SvmHeap::is_shared(const void* address) const {
  return holds(address) && !std::prev(blocks_.upper_bound(reinterpret_cast<std::uintptr_t>(address)))
                                ->second.forked_views.empty();
}

std::vector<std::uint64_t> SvmHeap::usm_addresses() const {
  std::vector<std::uint64_t> addresses;
  for (const auto& [start, block] : blocks_) {
    if (block.usm.type != CL_MEM_TYPE_UNKNOWN_INTEL) addresses.push_back(start);
  }
  return addresses;
}

std::size_t SvmHeap::room_after(const void* address) const {
  const auto at = reinterpret_cast<std::uintptr_t>(address);
  const auto after = blocks_.upper_bound(at);
  if (after == blocks_.begin()) return 0;
  const auto& [start, block] = *std::prev(after);
  return at - start < block.size ? block.size - (at - start) : 0;
}

}  // namespace bulkhead::model
