#include "client/model/scheduling/mirror.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <cstddef>
#include <cstring>
#include <functional>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string_view>
#include <utility>
#include <vector>

#include "base/drivers/fills.h"
#include "base/drivers/traits.h"
#include "base/os/mapping.h"
#include "base/os/own_memory.h"
#include "base/os/parallel_copy.h"
#include "base/os/thread_team.h"
#include "base/state/blob.h"
#include "base/state/byte_ranges.h"
#include "client/model/base/demands.h"
#include "client/model/base/digest.h"
#include "client/model/base/transfer_box.h"
#include "client/model/objects/compartment.h"
#include "client/model/objects/memory.h"
#include "client/model/replay/step.h"
#include "protocol/wire/operations.h"

namespace bulkhead::model {
namespace {

using state::ByteRange;

// Changes are found, and sent, in pieces of this size.
constexpr std::size_t kMirrorPiece = std::size_t{32} << 10;
// A larger one may be mostly zeros, which then take no memory.
constexpr std::size_t kLargestSentWhole = std::size_t{32} << 20;

bool is_any_readable(const char* first, std::size_t size) {
  // Only an unreadable byte follows what stands in for it.
  const std::array<char, 2> stand_ins{0, 1};
  std::array<char, 2> bytes{};
  for (std::size_t i = 0; i < bytes.size(); ++i)
    os::CarefulAccess().read(&bytes.at(i), first, &stand_ins.at(i), 1);
  return bytes != stand_ins ||
         std::ranges::any_of(os::mapped_areas(first, size), &os::MappedArea::is_readable);
}

// It starts as zeros.
std::shared_ptr<char> new_base(std::size_t size) {
  // Linux copies many times more slowly to a place that is just after its source's within a page.
  if (size > kMirrorPiece) return os::Mapping::for_bulk_data(size).into_pointer();
  const auto bytes = std::make_shared<std::vector<char>>(size);
  return {bytes, bytes->data()};
}

}  // namespace

Mirror::Mirror(Memory* root, const TransferBox& box, HostRows host)
    : root_(root), box_(box), host_(host), base_(new_base(box.bytes())) {}

ByteRange Mirror::packed_part(ByteRange range) const {
  if (!box_.is_linear()) return {0, box_.bytes()};
  const std::size_t first = box_.device.origin[0];
  const std::size_t start = std::max(range.start, first);
  const std::size_t end = std::min(range.end(), first + box_.bytes());
  return start < end ? ByteRange{start - first, end - start} : ByteRange{};
}

// Only a whole image is ever asked for.
TransferBox Mirror::box_of(ByteRange packed) const {
  if (packed.size == box_.bytes()) return box_;
  TransferBox part = box_;
  part.device.origin[0] += packed.start;
  part.extent[0] = packed.size;
  return part;
}

char* Mirror::storage_of(const Memory& root) {
  const bool is_direct = !demands().every_write &&
                         (root.is_rehoused() || root.compartment().profile().has(drivers::kUsesHostMemory));
  return is_direct ? root.storage() : nullptr;
}

char* Mirror::storage() const {
  char* const bytes = box_.is_linear() ? storage_of(*root_) : nullptr;
  return bytes != nullptr ? bytes + box_.device.origin[0] : nullptr;
}

void Mirror::require_host() const {
  if (!is_any_readable(host_.first, host_.span(box_)))
    throw std::runtime_error("a command used a buffer whose CL_MEM_USE_HOST_PTR memory has been freed");
}

// Memory that has been freed counts as changed, and cannot be taken.
std::vector<ByteRange> Mirror::find_host_changes(ByteRange packed, bool takes_them) const {
  std::atomic<bool> met_gap{false};
  std::vector<char> is_changed((packed.size + kMirrorPiece - 1) / kMirrorPiece);
  os::share_out(packed.size, [&](std::size_t start, std::size_t size) {
    os::CarefulAccess access;
    std::array<char, kMirrorPiece> bytes;  // NOLINT(cppcoreguidelines-pro-type-member-init)
    host_.for_each_run(box_, {packed.start + start, size}, kMirrorPiece,
                       [&](const char* host, ByteRange run) {
                         char* const base = base_.get() + run.start;
                         access.read(bytes.data(), host, base, run.size);
                         if (std::memcmp(bytes.data(), base, run.size) == 0) return;
                         is_changed[(run.start - packed.start) / kMirrorPiece] = 1;
                         if (takes_them) std::memcpy(base, bytes.data(), run.size);
                       });
    if (access.may_have_met_gap()) met_gap = true;
  });
  if (met_gap && takes_them) require_host();
  if (met_gap && !takes_them && !is_any_readable(host_.first, host_.span(box_))) return {packed};
  std::vector<ByteRange> changes;
  for (std::size_t piece = 0; piece < is_changed.size(); ++piece) {
    if (is_changed[piece] == 0) continue;
    if (root_ != nullptr && !box_.is_linear()) return {packed};
    const std::size_t start = packed.start + piece * kMirrorPiece;
    if (changes.empty() || changes.back().end() != start) changes.push_back({start, 0});
    changes.back().size += std::min(kMirrorPiece, packed.end() - start);
  }
  return changes;
}

bool Mirror::host_has_changes(ByteRange range) const {
  return !find_host_changes(packed_part(range), false).empty();
}

// For a base that holds another's bytes. What cannot be read counts as zeros.
void Mirror::take_all() {
  static constexpr std::array<char, kMirrorPiece> kZeros{};
  os::share_out(box_.bytes(), [&](std::size_t start, std::size_t size) {
    os::CarefulAccess access;
    host_.for_each_run(box_, {start, size}, kMirrorPiece, [&](const char* host, ByteRange run) {
      access.read(base_.get() + run.start, host, kZeros.data(), run.size);
    });
  });
}

void Mirror::prime(Device& device, bool device_is_base) {
  const ByteRange all{0, box_.bytes()};
  require_host();
  if (all.size <= kLargestSentWhole && !device_is_base) {
    take_all();
    return send({all}, {}, device);
  }
  state::ByteRanges right_on_device;
  for (const ByteRange& part : device_is_base ? root_->written_parts_of(box_) : std::vector<ByteRange>()) {
    right_on_device.add(part);
    read(part, device, [&](std::size_t start, std::string_view bytes) {
      os::parallel_copy(base_.get() + start, bytes.data(), bytes.size());
    });
  }
  const std::vector<ByteRange> changes = find_host_changes(all, true);
  if (root_ != nullptr && !box_.is_linear())
    return send(right_on_device.empty() ? std::vector{all} : changes, {}, device);
  // Where the host has not changed the base, and that did not come from the device, it is still zero.
  std::vector<ByteRange> zeros;
  auto change = changes.begin();
  for (const ByteRange& gap : right_on_device.gaps_within(all)) {
    for (std::size_t at = gap.start; at < gap.end();) {
      while (change != changes.end() && change->end() <= at) ++change;
      const std::size_t next = change == changes.end() ? gap.end() : std::min(change->start, gap.end());
      if (next > at) zeros.push_back({at, next - at});
      at = change == changes.end() ? gap.end() : change->end();
    }
  }
  send(changes, zeros, device);
}

void Mirror::push(ByteRange range, Device& device) {
  send(find_host_changes(packed_part(range), true), {}, device);
}

Step Mirror::write_step(ByteRange packed, Device& device) const {
  const std::shared_ptr<char> bytes(base_, base_.get() + packed.start);
  RecordedTransfer write{device.queue, box_of(packed).reversed(),
                         std::make_shared<state::Blob>(bytes, packed.size)};
  if (!device.recorder.is_recording()) return write;
  const bool is_whole = box_.is_linear() && packed.size == root_->size();
  if (const auto copy = device.recorder.blob_for_write(
          packed.size, is_whole ? Recorder::Lifetime::kOfBuffer : Recorder::Lifetime::kOfLog)) {
    os::parallel_populate(copy->data(), packed.size);
    os::parallel_copy(copy->data(), bytes.get(), packed.size);
    device.recorder.record(RecordedTransfer{device.queue, write.box, copy});
    if (is_whole) root_->note_saved(copy);
  }
  return write;
}

// The base has changed already, so all is journalled before the worker gets a chance to fail.
void Mirror::send(const std::vector<ByteRange>& changes, const std::vector<ByteRange>& zeros,
                  Device& device) {
  const auto note_written = [&](ByteRange packed) {
    if (root_ == nullptr) return;
    root_->note_written(box_.is_linear()
                            ? std::optional(ByteRange{box_.device.origin[0] + packed.start, packed.size})
                            : std::nullopt);
  };
  std::vector<Step> steps;
  for (const ByteRange& packed : zeros) {
    note_written(packed);
    const auto type = static_cast<cl_command_type>(root_ ? CL_COMMAND_FILL_BUFFER : CL_COMMAND_SVM_MEMFILL);
    for (std::size_t at = packed.start; at < packed.end(); at += drivers::kMostFillRepeats) {
      const ByteRange part{at, std::min(packed.end() - at, drivers::kMostFillRepeats)};
      const wire::Fill fill{type, box_of(part).device, {part.size, 1, 1}, state::Bytes(1, '\0')};
      device.recorder.record(Step(steps.emplace_back(Executed{device.queue, fill})));
    }
  }
  for (const ByteRange& packed : changes) {
    note_written(packed);
    steps.push_back(write_step(packed, device));
  }
  if (char* const bytes = storage()) {
    for (const ByteRange& packed : zeros) os::zero_shared(bytes + packed.start, packed.size);
    for (const ByteRange& packed : changes)
      os::parallel_copy(bytes + packed.start, base_.get() + packed.start, packed.size);
    return;
  }
  for (const Step& step : steps) device.replayer.play(step);
  device.replayer.wait();
}

void Mirror::read(ByteRange packed, Device& device,
                  const std::function<void(std::size_t, std::string_view)>& use) const {
  if (const char* const bytes = storage()) {
    // Nothing has written the rest, so the base has its zeros.
    for (const auto& [start, size] : root_->present_in({bytes + packed.start, packed.size}))
      use(packed.start + start, {bytes + packed.start + start, size});
    return;
  }
  std::size_t next = packed.start;
  device.replayer.read(
      box_of(packed), [&](std::string_view bytes) { use(std::exchange(next, next + bytes.size()), bytes); },
      device.queue);
}

void Mirror::merge(std::size_t start, std::string_view bytes) {
  std::atomic<bool> is_refused{false};
  os::share_out(bytes.size(), [&](std::size_t share, std::size_t size) {
    os::CarefulAccess access;
    host_.for_each_run(box_, {start + share, size}, kMirrorPiece, [&](char* host, ByteRange run) {
      char* const base = base_.get() + run.start;
      const char* const now = bytes.data() + (run.start - start);
      if (std::memcmp(base, now, run.size) == 0) return;
      if (!access.write_changes(host, base, now, run.size)) is_refused = true;
      std::memcpy(base, now, run.size);
    });
  });
  if (is_refused)
    throw std::runtime_error("a command wrote to a buffer whose host memory is read-only, or has been freed");
}

void Mirror::pull(ByteRange range, Device& device) {
  const ByteRange packed = packed_part(range);
  if (packed.size == 0) return;
  read(packed, device, [this](std::size_t start, std::string_view bytes) { merge(start, bytes); });
  if (!device.recorder.is_recording()) return;
  // The program may look at any of it, so a replay must come to the same.
  Digest digest{{{0, packed.size}}};
  digest.hash =
      hash_of(box_of(packed), HostRows::packed(base_.get() + packed.start, box_of(packed)), digest.ranges);
  const std::shared_ptr<state::Blob> copy = device.recorder.blob_for_read(packed.size);
  if (copy) os::parallel_copy(copy->data(), base_.get() + packed.start, packed.size);
  device.recorder.record(RecordedTransfer{device.queue, box_of(packed), copy, std::move(digest)});
}

}  // namespace bulkhead::model
