#include "model/transfer.h"

#include <algorithm>
#include <bit>

#include "model/compartment.h"
#include "os/parallel_copy.h"
#include "wire/hash.h"

namespace bulkhead::model {
namespace {

using Purpose = Transfer::Description::Purpose;
using MoveKind = Transfer::Move::Kind;

constexpr std::size_t kHeavyBytes = std::size_t{256} << 10;
constexpr std::size_t kLoadsInFlight = 4;
// More parts overlap the two copies better, and each costs a submission.
constexpr std::size_t kPartsWanted = 8;

void pack(const Haul& haul, const HostRows& host, const Haul::Part& part, char* packed) {
  host.for_each_run(haul, part, [&](const char* run, std::size_t bytes) {
    os::parallel_copy(std::exchange(packed, packed + bytes), run, bytes);
  });
}

void unpack(const Haul& haul, const HostRows& host, const Haul::Part& part, const char* packed,
            bool only_changes) {
  host.for_each_run(haul, part, [&](char* run, std::size_t bytes) {
    (only_changes ? os::parallel_update : os::parallel_copy)(run, std::exchange(packed, packed + bytes),
                                                             bytes);
  });
}

Haul::Part whole_of(const Haul& haul) { return haul.part_at(0, haul.bytes()); }

}  // namespace

bool Transfer::moves_bytes() const {
  if (what_.purpose == Purpose::kMap) return (what_.map_flags & CL_MAP_WRITE_INVALIDATE_REGION) == 0;
  return what_.purpose == Purpose::kCopy || what_.map_flags != CL_MAP_READ;
}

std::string_view Transfer::host_range() const {
  if (!moves_bytes() || what_.haul.bytes() == 0) return {};
  return {what_.host.first, what_.host.span(what_.haul)};
}

std::string_view Transfer::range_to_wait_for() const {
  if (what_.purpose != Purpose::kUnmap) return host_range();
  return {what_.host.first, what_.host.span(what_.haul)};
}

bool Transfer::uses_host_pointer_of(const Memory& root) const {
  const std::string_view range = host_range();
  const auto offset = reinterpret_cast<std::uintptr_t>(range.data()) -
                      reinterpret_cast<std::uintptr_t>(root.description().host_pointer);
  return !range.empty() && root.description().host_pointer != nullptr && offset < root.size();
}

bool Transfer::must_take_source_at_once(const drivers::Profile& profile, bool waits_for_user_event) const {
  constexpr std::size_t kSmallWriteBytes = std::size_t{64} << 10;
  if (to_host() || !moves_bytes() || !what_.memory) return false;
  // A CPU driver reads nothing at an unmap, so programs free the memory straight afterwards.
  if (what_.purpose == Purpose::kUnmap) return uses_host_pointer_of(what_.memory->root());
  return profile.has(drivers::Trait::kTakesSmallWritesAtOnce) && bytes() <= kSmallWriteBytes &&
         !waits_for_user_event;
}

void Transfer::copy_source() {
  auto copy = std::make_unique<Blob>(bytes());
  pack(what_.haul, what_.host, whole_of(what_.haul), copy->data());
  what_.host = HostRows::packed(copy->data(), what_.haul);
  source_copy_ = std::move(copy);
}

bool Transfer::is_heavy() const { return what_.haul.bytes() > kHeavyBytes; }

Transfer::Route Transfer::choose_route(const Compartment& home, const supervisor::Link& link) {
  const Haul& haul = what_.haul;
  const char* storage = haul.is_linear() ? what_.memory->storage() : nullptr;
  if (what_.purpose != Purpose::kCopy && storage != nullptr &&
      storage + haul.device.origin[0] == what_.host.first) {
    return Route::kMapping;
  }
  if (!moves_bytes()) return Route::kNothing;
  if (what_.host.is_packed(haul)) region_ = link.region_holding(what_.host.first, haul.bytes());
  if (region_) return Route::kDirect;
  if (storage != nullptr && home.runs_on_host() && is_heavy()) {
    region_ = link.region_holding(storage, haul.bytes());
    return Route::kInPlace;
  }
  return Route::kStaged;
}

void Transfer::start(Compartment& home, supervisor::Link& link) {
  stop();
  const Haul& haul = what_.haul;
  if (!to_host() && moves_bytes() && !recorded_ && home.guardian().admits(haul.bytes(), false)) {
    recorded_ = home.guardian().new_blob(haul.bytes());
    if (recorded_) pack(haul, what_.host, whole_of(haul), recorded_->data());
  }
  route_ = choose_route(home, link);
  part_limit_ =
      std::clamp(std::bit_ceil(haul.bytes() / kPartsWanted), kHeavyBytes, supervisor::Staging::kLargestBlock);
}

void Transfer::stop() {
  loads_.clear();
  region_.reset();
  sent_ = ended_ = next_byte_ = 0;
  filling_ = copied_ = false;
}

Transfer::Move Transfer::only(wire::Operation operation) {
  if (sent_ != 0) return {ended_ == 0 ? MoveKind::kWaitForWorker : MoveKind::kDone};
  ++sent_;
  return {MoveKind::kSend, std::move(operation), true};
}

Transfer::Move Transfer::next(supervisor::Link& link) {
  const Haul& haul = what_.haul;
  switch (route_) {
    case Route::kNothing:
      return only(wire::Marker{});
    case Route::kMapping:
      if (what_.purpose == Purpose::kUnmap)
        return only(wire::Unmap{haul.device.object, haul.device.origin[0]});
      return only(wire::Map{haul.device.object, what_.map_flags, haul.device.origin[0], haul.bytes()});
    case Route::kDirect:
      return only(haul.copy_of(whole_of(haul), region_->place_of(what_.host.first)));
    case Route::kInPlace:
      return next_in_place();
    case Route::kStaged:
      break;
  }
  return next_staged(link);
}

Transfer::Move Transfer::next_in_place() {
  const Haul& haul = what_.haul;
  const std::size_t offset = haul.device.origin[0];
  if (sent_ == 0) {
    ++sent_;
    const cl_map_flags access = to_host() ? CL_MAP_READ : CL_MAP_WRITE_INVALIDATE_REGION;
    return {MoveKind::kSend, wire::Map{haul.device.object, access, offset, haul.bytes()}};
  }
  if (ended_ < sent_) return {MoveKind::kWaitForWorker};
  if (sent_ == 2) return {MoveKind::kDone};
  if (!copied_) return ask_to_copy(whole_of(haul), what_.memory->storage() + offset);
  ++sent_;
  return {MoveKind::kSend, wire::Unmap{haul.device.object, offset}, true};
}

Transfer::Move Transfer::next_staged(supervisor::Link& link) {
  const Haul& haul = what_.haul;
  for (; ended_ > 0; --ended_) {
    if (to_host() && !std::exchange(copied_, false))
      return ask_to_copy(loads_.front().part, loads_.front().block.data());
    loads_.pop_front();
  }
  if (!filling_) {
    if (sent_ != 0 && next_byte_ == haul.bytes())
      return {loads_.empty() ? MoveKind::kDone : MoveKind::kWaitForWorker};
    if (loads_.size() == kLoadsInFlight) return {MoveKind::kWaitForWorker};
    const Haul::Part part = haul.part_at(next_byte_, part_limit_);
    std::optional<supervisor::Staging::Block> block = link.staging().take(part.bytes);
    if (!block) return {loads_.empty() ? MoveKind::kWaitForStaging : MoveKind::kWaitForWorker};
    loads_.push_back({part, std::move(*block)});
    filling_ = true;
  }
  const Load& load = loads_.back();
  if (!to_host() && !std::exchange(copied_, false)) return ask_to_copy(load.part, load.block.data());
  filling_ = false;
  ++sent_;
  next_byte_ += load.part.bytes;
  return {MoveKind::kSend, haul.copy_of(load.part, load.block.place()), next_byte_ == haul.bytes()};
}

Transfer::Move Transfer::ask_to_copy(const Haul::Part& part, char* packed) {
  copy_part_ = part;
  copy_packed_ = packed;
  return {.kind = MoveKind::kCopy, .bytes = part.bytes};
}

void Transfer::copy() const {
  const Haul& haul = what_.haul;
  // A CPU driver would not write a host pointer's memory here, and so it may be read-only.
  if (to_host())
    return unpack(haul, what_.host, copy_part_, copy_packed_,
                  what_.memory && uses_host_pointer_of(what_.memory->root()));
  pack(haul, recorded_ ? HostRows::packed(recorded_->data(), haul) : what_.host, copy_part_, copy_packed_);
}

void Transfer::copied() { copied_ = true; }

void Transfer::witness(Guardian& guardian) {
  const Haul& haul = what_.haul;
  if (!to_host() || !moves_bytes() || !what_.is_reproducible || !what_.memory || !guardian.admits(0, true))
    return;
  std::vector<ByteRange> ranges = what_.memory->written_parts_of(haul);
  std::size_t bytes_to_hash = 0;
  for (const ByteRange& range : ranges) bytes_to_hash += range.size;
  if (ranges.empty() || !guardian.admits(bytes_to_hash, true)) return;
  RangeHash hash(ranges);
  what_.host.for_each_run(haul, whole_of(haul), [&](const char* run, std::size_t bytes) {
    hash.add({run, bytes});
  });
  const std::uint64_t value = hash.value();
  digest_ = {std::move(ranges), value};
}

std::optional<Step> Transfer::as_step(wire::Id queue) const {
  if (!recorded_ && !digest_) return std::nullopt;
  return Shipment{queue, what_.haul, recorded_, digest_};
}

}  // namespace bulkhead::model
