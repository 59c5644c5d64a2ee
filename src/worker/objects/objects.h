#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <unordered_map>
#include <utility>
#include <vector>

#include "base/drivers/profile.h"
#include "base/execution/launch.h"
#include "base/os/fd.h"
#include "base/os/mapping.h"
#include "base/state/fields.h"
#include "base/state/records.h"
#include "protocol/checks/fault_log.h"
#include "protocol/wire/notices.h"
#include "protocol/wire/operations.h"
#include "protocol/wire/requests.h"
#include "protocol/wire/spare_offers.h"
#include "worker/build/real_program.h"
#include "worker/driver/driver.h"
#include "worker/driver/real_context.h"
#include "worker/objects/checksums.h"
#include "worker/objects/copy_locks.h"
#include "worker/objects/device_copy.h"
#include "worker/objects/guarded_buffer.h"
#include "worker/objects/real_kernel.h"
#include "worker/objects/shadow.h"
#include "worker/objects/spare_buffers.h"
#include "worker/objects/svm_block.h"
#include "worker/objects/wipes.h"

namespace bulkhead::worker {

// Holds the real objects of one type, by the client's ids.
template <typename T>
class Table {
 public:
  T& at(state::Id id) {
    const auto found = entries_.find(id);
    if (found == entries_.end())
      throw DriverError(CL_OUT_OF_RESOURCES, "the worker does not have this object");
    return found->second;
  }
  T* find(state::Id id) {
    const auto found = entries_.find(id);
    return found == entries_.end() ? nullptr : &found->second;
  }
  T& add(state::Id id, T value) { return entries_.emplace(id, std::move(value)).first->second; }
  bool remove(state::Id id) { return entries_.erase(id) != 0; }
  template <typename Visitor>
  void for_each(const Visitor& visit) const {
    for (const auto& [id, value] : entries_) visit(value);
  }
  template <typename Visitor>
  void for_each(const Visitor& visit) {
    for (auto& [id, value] : entries_) visit(value);
  }
  void clear() { entries_.clear(); }

 private:
  std::unordered_map<state::Id, T> entries_;
};

class CheckedQueue;
class Readbacks;

// One of the driver's queues, with the state of the checks that run on it.
struct RealQueue {
  Real<cl_command_queue> handle;
  bool in_order = true;
  std::shared_ptr<GuardQueue> guard_queue;
  std::shared_ptr<CheckedQueue> checked_queue;
  std::shared_ptr<Readbacks> readbacks;
};

// One of the driver's memory objects, with what checks and reuse need to know of it.
struct RealMemory {
  Real<cl_mem> handle;
  char* storage = nullptr;  // Where it lives, if that is in a shared region.
  std::shared_ptr<GuardedBuffer> guarded;
  bool is_part = false;
  state::Id root = state::Id::kNone;  // The buffer that it is, or is a sub-buffer of,
  std::size_t offset = 0;             // and where it starts there.
  std::shared_ptr<Shadow> shadow;
  std::optional<state::BufferRecord> reusable_as;  // For a plain buffer from which nothing else was made.
  bool has_fresh_pages = false;
};

// Makes and owns a session's real memory objects, samplers, queues and kernels, and finds them by id. Only
// the session's thread uses it.
class Objects final : public execution::Handles {
 public:
  Objects(RealContext& context, wire::SpareOffers& offers) : context_(context), spares_(context, offers) {}

  void attach(const wire::AttachRegion& request, const os::Fd& file);
  void make(state::QueueRecord request);
  void make(const wire::MakeBuffer& request);
  void make(const state::SubBufferRecord& request);
  void make(const wire::MakeImage& request);
  void make(const state::PipeRecord& request);
  void make(const state::SamplerRecord& request);
  void* make(const wire::MakeSvm& request, const os::Fd& shared_file);
  wire::KernelFacts make(const state::KernelRecord& request, std::shared_ptr<RealProgram> program);

  void make(const wire::CopyOnDevice& request);
  void drop_copy() { copy_.reset(); }
  bool release(const wire::Release& request);
  void release_all_but_regions();
  void release_all();
  // After a refusal: says whether memory was freed that may let a second try succeed.
  bool make_room(cl_int error);
  // Whether a buffer or image has been released since this was last asked. The driver may not have freed it
  // yet.
  bool take_news_of_release() { return std::exchange(has_released_memory_, false); }
  // Returns the status of `attempt`, which is made again if device copies or spares may have been in its way.
  template <typename Attempt>
  cl_int with_room(const Attempt& attempt) {
    if (copy_) {
      context_.mute(true);
      const cl_int status = attempt();
      context_.mute(false);
      if (status == CL_SUCCESS) return status;
      drop_copy();
    }
    const cl_int status = attempt();
    if (status != CL_MEM_OBJECT_ALLOCATION_FAILURE) return status;
    const bool had_spares = spares_.clear();
    const std::optional<CopyLock> others_held_back = CopyLock::await_others();
    return had_spares || others_held_back ? attempt() : status;
  }
  const drivers::Profile& profile() const { return context_.profile(); }
  SpareBuffers& spares() { return spares_; }
  Wipes& wipes() { return wipes_; }
  ChecksumTaker& checksums() { return checksums_; }

  RealQueue& queue(state::Id id) { return queues_.at(id); }
  RealMemory& real_memory(state::Id id) { return memories_.at(id); }
  RealMemory* find_memory(state::Id id) { return memories_.find(id); }
  cl_mem memory(state::Id id) override { return memories_.at(id).handle.get(); }
  cl_command_queue device_queue(state::Id id) override { return queues_.at(id).handle.get(); }
  cl_sampler sampler(state::Id id) override { return samplers_.at(id).get(); }
  RealKernel& kernel(state::Id id) { return kernels_.at(id); }
  // In the order of their addresses.
  std::vector<checks::FaultLog::Range> svm_allocations() const;
  // Rises whenever SVM is freed, after which an address may stand for another allocation.
  std::uint64_t svm_generation() const { return svm_generation_; }
  // The host or SVM address that a place stands for.
  char* address(const wire::Place& place);

 private:
  // The worker's mapping of memory that the client shares with it.
  struct Region {
    std::shared_ptr<os::Mapping> mapping;
    char* data = nullptr;  // The mapping may have a margin on each side, for slack or guard zones.
    Real<cl_mem> pin;

    std::shared_ptr<char> memory(std::size_t lead = 0) const { return {mapping, data - lead}; }
  };
  bool can_afford_pin(std::size_t size);
  Real<cl_mem> buffer_in(const std::shared_ptr<char>& memory, cl_mem_flags flags, std::size_t size);
  bool try_to_make_guarded(const wire::MakeBuffer& request);
  void make_unguarded(const wire::MakeBuffer& request);
  bool drop_shadows();
  bool release_memory(const wire::Release& request);

  RealContext& context_;
  SpareBuffers spares_;
  Table<Region> regions_;
  Table<SvmBlock> svm_;
  std::uint64_t svm_generation_ = 0;
  Table<RealMemory> memories_;
  Wipes wipes_;
  Table<Real<cl_sampler>> samplers_;
  Table<RealKernel> kernels_;
  Table<RealQueue> queues_;
  ChecksumTaker checksums_{context_};
  bool has_released_memory_ = false;
  Real<cl_command_queue> copy_queue_;
  std::unique_ptr<DeviceCopy> copy_;  // Last, since it uses regions.
};

}  // namespace bulkhead::worker
