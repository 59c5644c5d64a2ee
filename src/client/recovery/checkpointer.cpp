#include "client/recovery/checkpointer.h"

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <exception>
#include <memory>
#include <optional>
#include <utility>

#include "base/drivers/traits.h"
#include "base/os/clock.h"
#include "base/report/trace.h"
#include "base/state/context.h"
#include "client/model/objects/memory.h"
#include "client/model/objects/object.h"
#include "client/model/objects/snapshot.h"
#include "client/recovery/background_checkpoint.h"
#include "client/recovery/blob_memory.h"
#include "client/recovery/blob_store.h"
#include "client/recovery/checkpoint_schedule.h"
#include "client/supervisor/fault.h"
#include "protocol/wire/notices.h"

namespace bulkhead::recovery {
namespace {

using Method = CheckpointWork::Method;

constexpr double kCheckpointShareOnAccelerator = 0.03;
constexpr double kCheckpointShareOnCpu = 0.08;
// Less is read in the time that it takes to start the threads.
constexpr std::size_t kSmallestDeviceCopy = std::size_t{2} << 20;
constexpr double kFullestDeviceWithCopy = 0.85;

// A failed attempt has cost its pause for nothing.
constexpr int kRestPerFailedPause = 100;

}  // namespace

Checkpointer::Checkpointer(model::Runtime& runtime, BlobStore& store)
    : runtime_(runtime),
      store_(store),
      schedule_(runtime.profile().has(drivers::kUsesHostCores) ? kCheckpointShareOnCpu
                                                               : kCheckpointShareOnAccelerator) {}

CheckpointWork Checkpointer::survey() const {
  CheckpointWork work{.objects = runtime_.resources().size()};
  for (const model::Resource* resource : runtime_.resources()) {
    const auto* memory = dynamic_cast<const model::Memory*>(resource);
    if (memory == nullptr) continue;
    work.all_bytes += memory->bytes();
    if (!memory->has_unsaved_contents()) continue;
    ++work.unsaved_objects;
    work.unsaved_bytes += memory->size();
  }
  return work;
}

bool Checkpointer::plan(CheckpointWork& work, os::Clock::time_point now) const {
  if (now < next_attempt_) return false;
  const BlobStore::Room room = store_.room_for(work.unsaved_bytes);
  work.is_to_disk = room == BlobStore::Room::kOnDisk;
  const auto& device = runtime_.devices().front()->answers();
  const auto capacity = wire::value_in<cl_ulong>(device, CL_DEVICE_GLOBAL_MEM_SIZE);
  // On an integrated GPU a copy would take the job's own memory, which no budget counts.
  const bool has_own_memory = !runtime_.shares_host_memory();
  // With several devices, a copy could move the program's objects from one to another.
  const bool copies = has_own_memory && runtime_.devices().size() == 1 &&
                      work.unsaved_bytes >= kSmallestDeviceCopy && now >= next_device_copy_ &&
                      static_cast<double>(work.all_bytes + work.unsaved_bytes) <=
                          kFullestDeviceWithCopy * static_cast<double>(capacity);
  work.method = copies ? Method::kInBackground : Method::kInPlace;
  return room != BlobStore::Room::kNone;
}

std::optional<Checkpointer::Outcome> Checkpointer::begin(const CheckpointWork& work) {
  const report::Span span("bulkhead", "checkpoint", work.unsaved_bytes);
  const os::Clock::time_point start = os::Clock::now();
  work_ = work;
  std::shared_ptr<const state::Context> context;
  if (work.method == Method::kInPlace) {
    context = take_in_place();
  } else if (!begin_in_background()) {
    return Outcome{nullptr, os::Clock::now() - start};  // The next plan is for one in place.
  }
  pause_ = os::Clock::now() - start;
  if (background_) return std::nullopt;
  return conclude(std::move(context), {});
}

bool Checkpointer::begin_in_background() try {
  background_ = std::make_unique<BackgroundCheckpoint>(runtime_, store_);
  return true;
} catch (const supervisor::WorkerFailed&) {
  throw;
} catch (const std::exception&) {
  put_off_device_copies();
  return false;
}

// The rest doubles, so that in the end a device that never has room gets a checkpoint in place.
void Checkpointer::put_off_device_copies() {
  next_device_copy_ = os::Clock::now() + rest_from_device_copies_;
  rest_from_device_copies_ =
      std::min<os::Clock::duration>(2 * rest_from_device_copies_, std::chrono::hours(1));
}

std::shared_ptr<const state::Context> Checkpointer::take_in_place() try {
  // The journal cannot be given back while this holds the context's lock.
  const auto stop_if_critical = [](std::size_t /*bytes*/) {
    if (BlobMemory::instance().is_critical()) throw std::bad_alloc();
  };
  return std::make_shared<const state::Context>(model::snapshot(
      runtime_, [this](std::size_t bytes) { return store_.allocate(bytes); }, stop_if_critical));
} catch (const supervisor::WorkerFailed&) {
  throw;
} catch (const std::exception&) {
  return nullptr;
}

Checkpointer::Outcome Checkpointer::end() {
  const report::Span span("bulkhead", "checkpoint");
  const os::Clock::time_point start = os::Clock::now();
  std::shared_ptr<const state::Context> context = background_->take_result();
  const os::Clock::duration drain = background_->drain_time();
  if (background_->gave_way()) put_off_device_copies();
  background_.reset();
  pause_ += os::Clock::now() - start;
  return conclude(std::move(context), drain);
}

Checkpointer::Outcome Checkpointer::conclude(std::shared_ptr<const state::Context> context,
                                             os::Clock::duration drain) {
  if (context) {
    pause_ = schedule_.note(work_, {pause_, drain});
    if (work_.method == Method::kInBackground) rest_from_device_copies_ = kFirstRest;
  } else {
    next_attempt_ = os::Clock::now() + std::max<os::Clock::duration>(CheckpointSchedule::kShortestInterval,
                                                                     pause_ * kRestPerFailedPause);
  }
  return {std::move(context), pause_};
}

void Checkpointer::cancel() {
  if (background_) background_->cancel();
}

}  // namespace bulkhead::recovery
