#include "client/model/scheduling/transfer.h"

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <ratio>
#include <string_view>
#include <utility>
#include <vector>

#include "base/drivers/profile.h"
#include "base/drivers/traits.h"
#include "base/os/clock.h"
#include "base/os/parallel_copy.h"
#include "base/os/toggles.h"
#include "base/state/blob.h"
#include "base/state/byte_ranges.h"
#include "base/state/fields.h"
#include "client/model/base/demands.h"
#include "client/model/base/digest.h"
#include "client/model/base/transfer_box.h"
#include "client/model/objects/memory.h"
#include "client/model/replay/step.h"
#include "client/model/scheduling/recorder.h"
#include "client/supervisor/connection.h"
#include "client/supervisor/staging.h"
#include "protocol/wire/operations.h"

namespace bulkhead::model {
namespace {

using Purpose = Transfer::Description::Purpose;
using ActionKind = Transfer::Action::Kind;

constexpr std::size_t kHeavyBytes = std::size_t{256} << 10;
constexpr std::size_t kPartsInFlight = 4;
// With more parts, the host's copy overlaps the device's better, but each part costs a submission.
constexpr std::size_t kPartsWanted = 8;
// Smaller transfers are not timed, because journalling them costs next to nothing beside the command itself.
constexpr std::size_t kSmallestTimedBytes = std::size_t{64} << 10;
// The time that a bare GPU driver takes to move a byte of pageable memory. Staging is faster, so the journal
// may spend the difference without slowing the program.
constexpr std::chrono::duration<double, std::nano> kBareTimePerByte{0.12};

void pack(const TransferBox& box, const HostRows& host, const TransferBox::Part& part, char* packed) {
  host.for_each_run(box, part, [&](const char* run, std::size_t bytes) {
    os::parallel_copy(std::exchange(packed, packed + bytes), run, bytes);
  });
}

void unpack(const TransferBox& box, const HostRows& host, const TransferBox::Part& part, const char* packed,
            bool only_changes) {
  host.for_each_run(box, part, [&](char* run, std::size_t bytes) {
    const char* const from = std::exchange(packed, packed + bytes);
    only_changes ? os::parallel_update(run, from, bytes) : os::parallel_copy(run, from, bytes);
  });
}

TransferBox::Part whole_of(const TransferBox& box) { return box.part_at(0, box.bytes()); }

}  // namespace

bool Transfer::moves_bytes() const {
  if (what_.is_moot) return false;
  if (what_.purpose == Purpose::kMap) return (what_.map_flags & CL_MAP_WRITE_INVALIDATE_REGION) == 0;
  return what_.purpose == Purpose::kCopy || what_.map_flags != CL_MAP_READ;
}

std::string_view Transfer::host_range() const {
  if (!moves_bytes() || what_.box.bytes() == 0) return {};
  return {what_.host.first, what_.host.span(what_.box)};
}

std::string_view Transfer::range_to_wait_for() const {
  if (what_.purpose != Purpose::kUnmap || what_.is_moot) return host_range();
  return {what_.host.first, what_.host.span(what_.box)};
}

bool Transfer::uses_host_pointer_of(const Memory& root) const {
  return !host_range().empty() && root.holds_on_host(what_.host.first);
}

bool Transfer::must_take_source_at_once(const drivers::Profile& profile, bool waits_for_user_event) const {
  constexpr std::size_t kSmallWriteBytes = std::size_t{64} << 10;
  if (to_host() || !moves_bytes() || !what_.memory) return false;
  // Drivers that work in place read nothing at an unmap, so programs free the memory straight afterwards.
  if (what_.purpose == Purpose::kUnmap) return uses_host_pointer_of(what_.memory->root());
  if (demands().early_sources) return !waits_for_user_event;
  return profile.has(drivers::kTakesSmallWritesAtOnce) && bytes() <= kSmallWriteBytes &&
         !waits_for_user_event;
}

void Transfer::copy_source() {
  auto copy = std::make_unique<state::Blob>(bytes());
  pack(what_.box, what_.host, whole_of(what_.box), copy->data());
  what_.host = HostRows::packed(copy->data(), what_.box);
  source_copy_ = std::move(copy);
}

bool Transfer::is_heavy() const { return what_.box.bytes() > kHeavyBytes; }

Transfer::Route Transfer::choose_route(const drivers::Profile& profile, supervisor::Connection& connection) {
  const TransferBox& box = what_.box;
  const char* storage = box.is_linear() ? what_.memory->storage() : nullptr;
  if (what_.purpose != Purpose::kCopy && storage != nullptr &&
      storage + box.device.origin[0] == what_.host.first) {
    return Route::kMapping;
  }
  if (!moves_bytes()) return Route::kNothing;
  if (what_.host.is_packed(box)) region_ = connection.memory().region_holding(what_.host.first, box.bytes());
  if (region_) return Route::kDirect;
  if (storage != nullptr && profile.has(drivers::kUsesHostMemory) && is_heavy()) {
    region_ = connection.memory().region_holding(storage, box.bytes());
    return Route::kInPlace;
  }
  return Route::kStaged;
}

void Transfer::start(const drivers::Profile& profile, Recorder& recorder,
                     supervisor::Connection& connection) {
  stop();
  const TransferBox& box = what_.box;
  if (!to_host() && moves_bytes() && !recorded_ && recorder.admits(box.bytes()))
    recorded_ = recorder.blob_for_write(box.bytes());
  if (what_.memory && is_heavy()) what_.memory->note_heavy_transfer();
  route_ = choose_route(profile, connection);
  part_limit_ = supervisor::Staging::block_size_for(box.bytes(), kPartsWanted);
}

void Transfer::stop() {
  parts_.clear();
  region_.reset();
  sent_ = ended_ = next_byte_ = 0;
  phase_ = Phase::kSending;
  host_work_ = HostWork::kNoneYet;
}

Transfer::Action Transfer::only(wire::Operation operation) {
  if (sent_ != 0) return {ended_ == 0 ? ActionKind::kWaitForWorker : ActionKind::kDone};
  ++sent_;
  return {ActionKind::kSend, std::move(operation), true};
}

Transfer::Action Transfer::next(supervisor::Connection& connection) {
  Action action = choose_next(connection);
  if (action.is_last) phase_ = Phase::kAllSent;
  if (action.kind == ActionKind::kDone) phase_ = Phase::kDone;
  return action;
}

Transfer::Action Transfer::choose_next(supervisor::Connection& connection) {
  const TransferBox& box = what_.box;
  if (host_work_ == HostWork::kCopy) return ask_to_copy(copy_part_, copy_packed_);
  // A write's data is recorded first, because once the write is sent, later commands may change its source.
  if (is_recording() && route_ != Route::kStaged) return ask_to_copy(whole_of(box), nullptr);
  switch (route_) {
    case Route::kNothing:
      return only(wire::Marker{});
    case Route::kMapping:
      if (what_.purpose == Purpose::kUnmap) return only(wire::Unmap{box.device.object, box.device.origin[0]});
      return only(wire::Map{box.device.object, what_.map_flags, box.device.origin[0], box.bytes()});
    case Route::kDirect:
      return only(box.copy_of(whole_of(box), region_->place_of(what_.host.first)));
    case Route::kInPlace:
      return next_in_place();
    case Route::kStaged:
      break;
  }
  return next_staged(connection);
}

bool Transfer::take_copied() {
  if (host_work_ != HostWork::kCopied) return false;
  host_work_ = HostWork::kNone;
  return true;
}

Transfer::Action Transfer::next_in_place() {
  const TransferBox& box = what_.box;
  const std::size_t offset = box.device.origin[0];
  if (sent_ == 0) {
    ++sent_;
    const cl_map_flags access = to_host() ? CL_MAP_READ : CL_MAP_WRITE_INVALIDATE_REGION;
    return {ActionKind::kSend, wire::Map{box.device.object, access, offset, box.bytes()}};
  }
  if (ended_ < sent_) return {ActionKind::kWaitForWorker};
  if (sent_ == 2) return {ActionKind::kDone};
  if (!take_copied()) return ask_to_copy(whole_of(box), what_.memory->storage() + offset);
  ++sent_;
  return {ActionKind::kSend, wire::Unmap{box.device.object, offset}, true};
}

// A read into new memory spends most of its time on page faults, which the host can take while the device
// works.
bool Transfer::should_fault_in() const {
  constexpr std::size_t kSmallestBytes = std::size_t{4} << 20;
  const bool has_touched_none = host_work_ == HostWork::kNoneYet || host_work_ == HostWork::kFaultIn;
  return to_host() && has_touched_none && bytes() >= kSmallestBytes && what_.host.is_packed(what_.box) &&
         !(what_.memory && uses_host_pointer_of(what_.memory->root())) && os::is_on("fault-in") &&
         os::is_mostly_absent(what_.host.first, bytes());
}

Transfer::Action Transfer::next_staged(supervisor::Connection& connection) {
  const TransferBox& box = what_.box;
  for (; ended_ > 0; --ended_) {
    if (to_host() && !take_copied()) return ask_to_copy(parts_.front().part, parts_.front().block.data());
    parts_.pop_front();
  }
  if (!take_copied()) {
    if ((parts_.size() == kPartsInFlight || is_all_sent()) && should_fault_in()) {
      host_work_ = HostWork::kFaultIn;
      return {.kind = ActionKind::kCopy, .bytes = box.bytes()};
    }
    if (sent_ != 0 && next_byte_ == box.bytes())
      return {parts_.empty() ? ActionKind::kDone : ActionKind::kWaitForWorker};
    if (parts_.size() == kPartsInFlight) return {ActionKind::kWaitForWorker};
    const TransferBox::Part part = box.part_at(next_byte_, part_limit_);
    std::optional<supervisor::Staging::Block> block = connection.memory().staging().take(part.bytes);
    if (!block) return {parts_.empty() ? ActionKind::kWaitForStaging : ActionKind::kWaitForWorker};
    parts_.push_back({part, std::move(*block)});
    if (!to_host()) return ask_to_copy(part, parts_.back().block.data());
  }
  const StagedPart& staged = parts_.back();
  ++sent_;
  next_byte_ += staged.part.bytes;
  return {ActionKind::kSend, box.copy_of(staged.part, staged.block.place()), next_byte_ == box.bytes()};
}

Transfer::Action Transfer::ask_to_copy(const TransferBox::Part& part, char* packed) {
  host_work_ = HostWork::kCopy;
  copy_part_ = part;
  copy_packed_ = packed;
  return {.kind = ActionKind::kCopy, .bytes = part.bytes};
}

void Transfer::copy() {
  if (host_work_ == HostWork::kFaultIn) return os::parallel_fault_in(what_.host.first, bytes());
  const bool is_timed = copy_part_.bytes >= kSmallestTimedBytes;
  const os::Clock::time_point start = is_timed ? os::Clock::now() : os::Clock::time_point();
  const bool records = is_recording() && copy_part_.start + copy_part_.bytes > recorded_bytes_;
  if (to_host()) {
    deliver();
  } else if (records) {
    copy_and_record();
  } else {
    pack(what_.box, recorded_ ? HostRows::packed(recorded_->data(), what_.box) : what_.host, copy_part_,
         copy_packed_);
  }
  if (!is_timed) return;
  const os::Clock::duration time = os::Clock::now() - start;
  host_time_ += time;
  if (records) journal_time_ += copy_packed_ == nullptr ? time : time / 2;
}

void Transfer::deliver() {
  // A driver that works in place would not write a host pointer's memory here, so the program may have made
  // it read-only. Only the bytes that differ are stored.
  const bool is_host_pointer = what_.memory && uses_host_pointer_of(what_.memory->root());
  const auto write = [&] { unpack(what_.box, what_.host, copy_part_, copy_packed_, is_host_pointer); };
  if (!is_host_pointer || what_.purpose != Purpose::kMap) return write();
  is_delivered_ = what_.memory->root().while_host_pointer_holds(write);
}

void Transfer::copy_and_record() const {
  char* record = recorded_->data() + copy_part_.start;
  if (copy_packed_ == nullptr) return pack(what_.box, what_.host, copy_part_, record);
  if (recorded_bytes_ == 0) os::parallel_populate(record, bytes());
  char* packed = copy_packed_;
  what_.host.for_each_run(what_.box, copy_part_, [&](const char* run, std::size_t size) {
    os::parallel_copy_twice(std::exchange(packed, packed + size), std::exchange(record, record + size), run,
                            size);
  });
}

void Transfer::copied() {
  if (std::exchange(host_work_, HostWork::kNone) == HostWork::kFaultIn) return;
  if (is_recording()) recorded_bytes_ = std::max(recorded_bytes_, copy_part_.start + copy_part_.bytes);
  if (copy_packed_ != nullptr) host_work_ = HostWork::kCopied;
}

void Transfer::record_read(Recorder& recorder) {
  const TransferBox& box = what_.box;
  std::vector<state::ByteRange> ranges = what_.memory->written_parts_of(box);
  if (ranges.empty() || !recorder.admits(bytes())) return;
  const bool is_timed = bytes() >= kSmallestTimedBytes;
  const os::Clock::time_point start = is_timed ? os::Clock::now() : os::Clock::time_point();
  const std::uint64_t value = hash_of(box, what_.host, ranges);
  digest_ = {std::move(ranges), value, access()};
  if (access() != Digest::Access::kMapForWriting) recorded_ = recorder.blob_for_read(bytes());
  if (recorded_) pack(box, what_.host, whole_of(box), recorded_->data());
  if (is_timed) journal_time_ = os::Clock::now() - start;
  host_time_ += journal_time_;
}

Digest::Access Transfer::access() const {
  if (what_.purpose == Purpose::kCopy) return Digest::Access::kRead;
  return what_.map_flags == CL_MAP_READ ? Digest::Access::kMapForReading : Digest::Access::kMapForWriting;
}

void Transfer::finish_recording(const drivers::Profile& profile, Recorder& recorder) {
  if (to_host() && moves_bytes() && is_delivered_ && what_.memory && recorder.admits(0))
    record_read(recorder);
  if (journal_time_ == os::Clock::duration::zero()) return;
  const bool outruns_driver = route_ == Route::kStaged && !profile.has(drivers::kUsesHostMemory);
  if (!outruns_driver) return recorder.charge(bytes(), journal_time_);
  const auto bare_time = std::chrono::duration_cast<os::Clock::duration>(kBareTimePerByte * bytes());
  recorder.charge_staged(bytes(), std::min(host_time_ - bare_time, journal_time_));
}

std::shared_ptr<const state::Blob> Transfer::whole_contents() const {
  const bool covers_root =
      !to_host() && what_.box.is_linear() && what_.memory && bytes() == what_.memory->root().size();
  return covers_root ? recorded_ : nullptr;
}

std::optional<Step> Transfer::as_step(state::Id queue) const {
  if (!recorded_ && !digest_) return std::nullopt;
  // A write that is under way has not recorded all of its data. Nothing may change its source yet, so the
  // rest can be taken from there.
  if (is_recording()) {
    const TransferBox& box = what_.box;
    for (TransferBox::Part part{.start = recorded_bytes_}; part.start + part.bytes < bytes();) {
      part = box.part_at(part.start + part.bytes, bytes());
      pack(box, what_.host, part, recorded_->data() + part.start);
    }
  }
  return RecordedTransfer{queue, what_.box, recorded_, digest_};
}

}  // namespace bulkhead::model
