#include "client/model/replay/replayer.h"

#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include "base/os/parallel_copy.h"
#include "base/settings/settings.h"
#include "base/state/blob.h"
#include "base/state/byte_ranges.h"
#include "base/state/context.h"
#include "base/state/fields.h"
#include "base/state/records.h"
#include "client/model/base/demands.h"
#include "client/model/base/digest.h"
#include "client/model/base/transfer_box.h"
#include "client/model/replay/step.h"
#include "client/supervisor/connection.h"
#include "client/supervisor/fault.h"
#include "client/supervisor/staging.h"
#include "protocol/wire/fields.h"
#include "protocol/wire/notices.h"
#include "protocol/wire/operations.h"
#include "protocol/wire/requests.h"

namespace bulkhead::model {
namespace {

constexpr std::size_t kMostOutstanding = 256;
constexpr std::size_t kReplayPartsInFlight = 4;
// Smaller writes are limited only by kMostOutstanding, since they take little staging memory.
constexpr std::size_t kSmallestLimitedWrite = std::size_t{256} << 10;

// Parts overlap the host's copy with the device's.
std::size_t part_bytes_for(const TransferBox& box) {
  return supervisor::Staging::block_size_for(box.bytes(), 2 * kReplayPartsInFlight);
}

}  // namespace

void Replayer::restore(const state::Context& context, const std::function<void(std::size_t)>& between_parts) {
  for (const state::Object& object : context.objects) {
    const bool may_skip_zeros =
        std::holds_alternative<state::BufferRecord>(*object.record) && !demands().every_write;
    const auto* const filled = object.contents && may_skip_zeros ? object.contents->filled() : nullptr;
    make(*object.record, object.contents && filled == nullptr ? Contents::kToFollow : Contents::kZeros);
    if (filled == nullptr) {
      if (object.contents) write({state::Id::kNone, box_of(object, false), object.contents}, between_parts);
      continue;
    }
    std::size_t skipped = object.contents->size();
    for (const auto& [start, size] : *filled) {
      const std::shared_ptr<char> bytes(object.contents, object.contents->data() + start);
      write({state::Id::kNone, TransferBox::of_buffer(false, state::id_of(*object.record), start, size),
             std::make_shared<state::Blob>(bytes, size)},
            between_parts);
      skipped -= size;
    }
    if (between_parts) between_parts(skipped);
  }
}

void Replayer::play(const Step& step) {
  if (const auto* command = std::get_if<Executed>(&step)) return enqueue(command->queue, command->operation);
  if (const auto* created = std::get_if<Created>(&step)) return make(*created->record);
  if (const auto* released = std::get_if<Released>(&step)) {
    wait();
    return connection_.post(wire::Release{released->id});
  }
  const auto& recorded = std::get<RecordedTransfer>(step);
  if (!recorded.box.to_host) write(recorded);
}

void Replayer::make(const state::Record& record, Contents contents) {
  wait();
  const wire::Request request = wire::request_for(record, contents == Contents::kZeros);
  const bool is_build = std::holds_alternative<state::ProgramRecord>(record);
  const wire::Reply reply =
      is_build ? connection_.call(request, settings::current().build_timeout) : connection_.call(request);
  const auto* facts = std::get_if<wire::ProgramFacts>(&reply.value);
  if (facts != nullptr && !facts->unrepeatable.empty())
    throw Diverged("it cannot be replayed, because " + facts->unrepeatable);
  // The program may have made a build that failed, and it is right for that to fail again. If a build that
  // had succeeded fails now, the creation of its kernels will report it.
  if (facts == nullptr || !facts->exists) supervisor::require_success(reply);
}

void Replayer::enqueue(state::Id queue, wire::Operation operation, Block block) {
  if (queue == state::Id::kNone) {
    if (own_queue_ == state::Id::kNone) {
      const state::Id id = supervisor::new_id();
      make(state::QueueRecord{id});
      own_queue_ = id;
    }
    queue = own_queue_;
  }
  if (queue != busy_queue_) wait();
  if (outstanding_.size() == kMostOutstanding) wait_for_oldest();
  const bool is_watched = !batches_launches_ || std::holds_alternative<wire::Copy>(operation);
  wire::Enqueue command{connection_.new_ticket(), queue, last_, {}, is_watched, false, std::move(operation)};
  if (last_ != wire::Ticket::kNone) command.waits.push_back(last_);  // The queue may be out of order.
  last_ = command.ticket;
  busy_queue_ = queue;
  outstanding_.emplace_back(last_, std::move(block));
  connection_.post(std::move(command));
}

void Replayer::wait_for_oldest() {
  auto& completions = connection_.completions();
  connection_.await([&] { return !completions.empty(); },
                    timeout_ ? timeout_ : supervisor::Connection::timeout_for_calls(),
                    {timeout_ ? supervisor::cause::kTimeout : supervisor::cause::kSilent});
  const cl_int status = completions.front().status;
  do {
    outstanding_.pop_front();
  } while (!outstanding_.empty() && outstanding_.front().first <= completions.front().ticket);
  completions.pop_front();
  if (outstanding_.empty()) last_ = wire::Ticket::kNone;
  if (status == CL_COMPLETE) return;
  // Whoever has the connection next must not meet the completions still to come.
  if (!outstanding_.empty()) connection_.fail({supervisor::cause::kPoisoned, status});
  outstanding_.clear();
  throw Error(status, "a command failed with " + std::to_string(status));
}

void Replayer::wait() {
  while (!outstanding_.empty()) wait_for_oldest();
}

void Replayer::finish() {
  wait();
  if (own_queue_ != state::Id::kNone)
    connection_.post(wire::Release{std::exchange(own_queue_, state::Id::kNone)});
}

Replayer::Block Replayer::block_for(const TransferBox::Part& part) {
  while (true) {
    if (std::optional<Block> block = connection_.memory().staging().take(part.bytes))
      return std::move(*block);
    if (outstanding_.empty()) throw Error(CL_OUT_OF_HOST_MEMORY, "no staging memory is free");
    wait_for_oldest();
  }
}

void Replayer::write(const RecordedTransfer& recorded,
                     const std::function<void(std::size_t)>& between_parts) {
  const TransferBox& box = recorded.box;
  for (std::size_t start = 0; start < box.bytes();) {
    const TransferBox::Part part = box.part_at(start, part_bytes_for(box));
    while (part.bytes >= kSmallestLimitedWrite && outstanding_.size() >= kReplayPartsInFlight)
      wait_for_oldest();
    Block block = block_for(part);
    os::parallel_copy(block.data(), recorded.data->data() + start, part.bytes);
    const wire::Copy copy = box.copy_of(part, block.place());
    enqueue(recorded.queue, copy, std::move(block));
    if (between_parts) between_parts(part.bytes);
    start += part.bytes;
  }
}

void Replayer::read(const TransferBox& box, const std::function<void(std::string_view)>& use,
                    state::Id queue) {
  std::deque<std::pair<Block, std::size_t>> parts;
  try {
    for (std::size_t start = 0; start < box.bytes() || !parts.empty(); parts.pop_front()) {
      while (start < box.bytes() && parts.size() < kReplayPartsInFlight) {
        const TransferBox::Part part = box.part_at(start, part_bytes_for(box));
        enqueue(queue, box.copy_of(part, parts.emplace_back(block_for(part), part.bytes).first.place()));
        start += part.bytes;
      }
      while (outstanding_.size() >= parts.size()) wait_for_oldest();
      use({parts.front().first.data(), parts.front().second});
    }
  } catch (...) {
    if (!connection_.fault()) wait();  // The connection may be used again.
    throw;
  }
}

std::uint64_t Replayer::hash(const TransferBox& box, std::span<const state::ByteRange> ranges,
                             state::Id queue) {
  RangeHash sum(ranges);
  read(
      box, [&](std::string_view bytes) { sum.add(bytes); }, queue);
  return sum.value();
}

}  // namespace bulkhead::model
