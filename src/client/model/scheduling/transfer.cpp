#include "client/model/scheduling/transfer.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "base/drivers/profile.h"
#include "base/drivers/traits.h"
#include "base/os/parallel_copy.h"
#include "base/os/toggles.h"
#include "base/state/blob.h"
#include "base/state/byte_ranges.h"
#include "base/state/fields.h"
#include "client/model/base/demands.h"
#include "client/model/base/digest.h"
#include "client/model/base/transfer_box.h"
#include "client/model/objects/compartment.h"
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
// A smaller part of a write is recorded afterwards, beside the device's work. For larger ones the host is the
// slower side, and it gains more from reading the source once.
constexpr std::size_t kSmallestPartCopiedTwice = std::size_t{4} << 20;
// Only the last part's hash adds to the time of a direct read.
constexpr std::size_t kDirectPartsWanted = 16;

// `packed` is where the range's first byte goes.
void pack(const TransferBox& box, const HostRows& host, state::ByteRange range, char* packed) {
  host.share_out_runs(box, range, [&](const char* first, state::ByteRange run) {
    os::bulk_copy(packed + (run.start - range.start), first, run.size);
  });
}

void unpack(const TransferBox& box, const HostRows& host, state::ByteRange range, const char* packed,
            bool only_changes) {
  host.share_out_runs(box, range, [&](char* first, state::ByteRange run) {
    const char* const from = packed + (run.start - range.start);
    only_changes ? os::copy_changes(first, from, run.size) : os::bulk_copy(first, from, run.size);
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
  pack(what_.box, what_.host, {0, bytes()}, copy->data());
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
  if (what_.memory && is_heavy()) what_.memory->note_heavy_transfer();
  route_ = choose_route(profile, connection);
  if (route_ == Route::kMapping && moves_bytes() && what_.memory->compartment().shares_host_memory())
    recorder.note_map_in_place(bytes());
  const bool is_journalled = moves_bytes() && recorder.is_recording();
  if (is_journalled && !to_host() && !recorded_) {
    const bool is_first = writes_whole_buffer() && !what_.memory->root().has_own_contents();
    recorded_ = recorder.blob_for_write(
        bytes(), is_first ? Recorder::Lifetime::kOfBuffer : Recorder::Lifetime::kOfLog);
  }
  hashes_parts_ = is_journalled && to_host() && what_.memory && is_heavy();
}

void Transfer::stop() {
  parts_.clear();
  region_.reset();
  hash_.reset();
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
  if (action.is_last) phase_ = has_unrecorded() ? Phase::kRecording : Phase::kAllSent;
  if (phase_ == Phase::kRecording) action.is_last = false;
  if (action.kind == ActionKind::kDone) phase_ = Phase::kDone;
  return action;
}

Transfer::Action Transfer::choose_next(supervisor::Connection& connection) {
  const TransferBox& box = what_.box;
  if (host_work_ == HostWork::kCopy) return ask_to_copy(copy_part_, copy_packed_);
  if (phase_ == Phase::kRecording && has_unrecorded()) {
    host_work_ = HostWork::kRecord;
    return {.kind = ActionKind::kCopy, .bytes = bytes() - recorded_bytes_};
  }
  if (phase_ == Phase::kRecording) {
    phase_ = Phase::kAllSent;
    return {ActionKind::kMarkSent};
  }
  switch (route_) {
    case Route::kNothing:
      return only(wire::Marker{});
    case Route::kMapping:
      if (what_.purpose == Purpose::kUnmap) return only(wire::Unmap{box.device.object, box.device.origin[0]});
      return only(wire::Map{box.device.object, what_.map_flags, box.device.origin[0], box.bytes()});
    case Route::kDirect:
      if (hashes_parts_) break;
      return only(box.copy_of(whole_of(box), region_->place_of(what_.host.first)));
    case Route::kInPlace:
      return next_in_place();
    case Route::kStaged:
      break;
  }
  return next_in_parts(connection);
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
  if (!take_copied()) return ask_to_copy({0, bytes()}, what_.memory->storage() + offset);
  ++sent_;
  return {ActionKind::kSend, wire::Unmap{box.device.object, offset}, true};
}

// A read into new memory spends most of its time on page faults, which the host can take while the device
// works.
bool Transfer::should_fault_in() const {
  constexpr std::size_t kSmallestBytes = std::size_t{4} << 20;
  const bool has_touched_none = host_work_ == HostWork::kNoneYet || host_work_ == HostWork::kFaultIn;
  return to_host() && route_ == Route::kStaged && has_touched_none && bytes() >= kSmallestBytes &&
         what_.host.is_packed(what_.box) && !(what_.memory && uses_host_pointer_of(what_.memory->root())) &&
         os::is_on("fault-in") && os::is_mostly_absent(what_.host.first, bytes());
}

Transfer::Action Transfer::next_in_parts(supervisor::Connection& connection) {
  const TransferBox& box = what_.box;
  const bool is_staged = route_ == Route::kStaged;
  const auto address_of = [&](const SentPart& sent) {
    return is_staged ? sent.block.data() : what_.host.first + sent.part.start;
  };
  for (; ended_ > 0; --ended_) {
    if (to_host() && !take_copied())
      return ask_to_copy(parts_.front().part.range(), address_of(parts_.front()));
    parts_.pop_front();
  }
  if (!take_copied()) {
    const bool is_full = is_staged && parts_.size() == kPartsInFlight;
    if ((is_full || is_all_sent()) && should_fault_in()) {
      host_work_ = HostWork::kFaultIn;
      return {.kind = ActionKind::kCopy, .bytes = box.bytes()};
    }
    if (sent_ != 0 && next_byte_ == box.bytes())
      return {parts_.empty() ? ActionKind::kDone : ActionKind::kWaitForWorker};
    if (is_full) return {ActionKind::kWaitForWorker};
    const TransferBox::Part part = box.part_at(
        next_byte_,
        supervisor::Staging::block_size_for(bytes(), is_staged ? kPartsWanted : kDirectPartsWanted));
    std::optional<supervisor::Staging::Block> block =
        is_staged ? connection.memory().staging().take(part.bytes) : supervisor::Staging::Block();
    if (!block) return {parts_.empty() ? ActionKind::kWaitForStaging : ActionKind::kWaitForWorker};
    parts_.push_back({part, std::move(*block)});
    if (!to_host()) return ask_to_copy(part.range(), address_of(parts_.back()));
  }
  const SentPart& sent = parts_.back();
  ++sent_;
  next_byte_ += sent.part.bytes;
  const wire::Place place = is_staged ? sent.block.place() : region_->place_of(address_of(sent));
  return {ActionKind::kSend, box.copy_of(sent.part, place), next_byte_ == box.bytes()};
}

Transfer::Action Transfer::ask_to_copy(state::ByteRange part, char* packed) {
  if (hashes_parts_ && !hash_) {
    hashed_ranges_ = what_.memory->written_parts_of(what_.box);
    hash_.emplace(hashed_ranges_);
  }
  host_work_ = HostWork::kCopy;
  copy_part_ = part;
  copy_packed_ = packed;
  return {.kind = ActionKind::kCopy, .bytes = part.size};
}

bool Transfer::records_with_copy() const {
  return has_unrecorded() && copy_part_.start == recorded_bytes_ &&
         copy_part_.size >= kSmallestPartCopiedTwice;
}

void Transfer::copy() {
  if (host_work_ == HostWork::kFaultIn) return os::parallel_fault_in(what_.host.first, bytes());
  if (host_work_ == HostWork::kRecord) return record_rest();
  if (to_host()) return deliver();
  if (records_with_copy()) return copy_and_record();
  // After a recovery, a later command may have changed the source.
  const bool is_recorded = recorded_ && !has_unrecorded();
  pack(what_.box, is_recorded ? HostRows::packed(recorded_->data(), what_.box) : what_.host, copy_part_,
       copy_packed_);
}

void Transfer::deliver() {
  const std::string_view packed(copy_packed_, copy_part_.size);
  // A driver that works in place would not write a host pointer's memory here, so the program may have made
  // it read-only. Only the bytes that differ are stored.
  const bool is_host_pointer = what_.memory && uses_host_pointer_of(what_.memory->root());
  if (route_ != Route::kDirect) {
    if (hash_ && !is_host_pointer && what_.host.is_packed(what_.box))
      return hash_->copy_and_add(what_.host.first + copy_part_.start, packed);
    const auto write = [&] { unpack(what_.box, what_.host, copy_part_, copy_packed_, is_host_pointer); };
    if (is_host_pointer && what_.purpose == Purpose::kMap) {
      is_delivered_ = what_.memory->root().while_host_pointer_holds(write);
    } else {
      write();
    }
  }
  if (hash_) hash_->add(packed);
}

void Transfer::copy_and_record() const {
  if (recorded_bytes_ == 0) os::parallel_populate(recorded_->data(), bytes());
  what_.host.share_out_runs(what_.box, copy_part_, [this](const char* first, state::ByteRange run) {
    os::streaming_copy(copy_packed_ + (run.start - copy_part_.start), first, run.size);
    os::streaming_copy(recorded_->data() + run.start, first, run.size);
  });
}

void Transfer::record_rest() const {
  const state::ByteRange rest{recorded_bytes_, bytes() - recorded_bytes_};
  os::parallel_populate(recorded_->data() + rest.start, rest.size);
  what_.host.share_out_runs(what_.box, rest, [this](const char* first, state::ByteRange run) {
    os::streaming_copy(recorded_->data() + run.start, first, run.size);
  });
}

void Transfer::copied() {
  const HostWork done = std::exchange(host_work_, HostWork::kNone);
  if (done == HostWork::kRecord) recorded_bytes_ = bytes();
  if (done != HostWork::kCopy) return;
  if (records_with_copy()) recorded_bytes_ += copy_part_.size;
  host_work_ = HostWork::kCopied;
}

Digest::Access Transfer::access() const {
  if (what_.purpose == Purpose::kCopy) return Digest::Access::kRead;
  return what_.map_flags == CL_MAP_READ ? Digest::Access::kMapForReading : Digest::Access::kMapForWriting;
}

void Transfer::finish_recording(Recorder& recorder) {
  if (!to_host() || !moves_bytes() || !is_delivered_ || !what_.memory || !recorder.is_recording()) return;
  const TransferBox& box = what_.box;
  std::vector<state::ByteRange> ranges = what_.memory->written_parts_of(box);
  if (ranges.empty()) return;
  // The end of an earlier write on another queue may have been reported after the first part's.
  const std::uint64_t value =
      hash_ && ranges == hashed_ranges_ ? hash_->value() : hash_of(box, what_.host, ranges);
  digest_ = {std::move(ranges), value, access()};
  if (access() != Digest::Access::kMapForWriting) recorded_ = recorder.blob_for_read(bytes());
  if (recorded_) pack(box, what_.host, {0, bytes()}, recorded_->data());
}

bool Transfer::writes_whole_buffer() const {
  return !to_host() && what_.box.is_linear() && what_.memory && bytes() == what_.memory->root().size();
}

std::optional<Step> Transfer::as_step(state::Id queue) const {
  if (!recorded_ && !digest_) return std::nullopt;
  // A write that is under way has not recorded all of its data. Nothing may change its source yet, so the
  // rest can be taken from there.
  if (has_unrecorded()) record_rest();
  return RecordedTransfer{queue, what_.box, recorded_, digest_};
}

}  // namespace bulkhead::model
