#include "client/recovery/background_checkpoint.h"

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <exception>
#include <future>
#include <memory>
#include <optional>
#include <stdexcept>
#include <unordered_map>
#include <utility>

#include "base/os/clock.h"
#include "base/os/thread.h"
#include "base/os/thread_team.h"
#include "base/report/trace.h"
#include "base/state/context.h"
#include "base/state/fields.h"
#include "base/state/records.h"
#include "client/model/base/blob_filler.h"
#include "client/model/objects/memory.h"
#include "client/model/objects/object.h"
#include "client/model/objects/snapshot.h"
#include "client/recovery/blob_store.h"
#include "client/supervisor/connection.h"
#include "client/supervisor/fault.h"
#include "client/supervisor/staging.h"
#include "protocol/wire/requests.h"

namespace bulkhead::recovery {
namespace {

constexpr std::size_t kRingBlocks = 4;
constexpr std::size_t kStreamAlignment = 256;

// Pinning a new block takes about half a millisecond for each mebibyte, during the pause. So large blocks are
// used only if they exist, or if the stream is so long that the pause is too.
std::size_t block_size_for(std::size_t stream_bytes, const supervisor::Staging& staging) {
  constexpr std::size_t kStreamPerNewBlock = 512;
  const auto size_for = [&](std::size_t parts) {
    return supervisor::Staging::block_size_for(stream_bytes, parts);
  };
  std::size_t size = size_for(kRingBlocks);
  while (size > size_for(kStreamPerNewBlock) && staging.spares(size) < kRingBlocks) size /= 2;
  return size;
}

supervisor::Staging::Block take_block(supervisor::Connection& connection, std::size_t bytes) {
  std::optional<supervisor::Staging::Block> block = connection.memory().staging().take(bytes);
  if (!block) throw std::bad_alloc();
  return std::move(*block);
}

}  // namespace

BackgroundCheckpoint::BackgroundCheckpoint(model::Runtime& runtime, BlobStore& store)
    : runtime_(runtime), connection_(*runtime.binding().connection()), store_(store) {
  wire::CopyOnDevice request = list_objects();
  make_ring(request);
  supervisor::require_success(connection_.call(request));
  try {
    const auto done = std::make_shared<std::promise<void>>();
    thread_done_ = done->get_future();
    os::start_thread("bulkhead-drain", [this, done] {
      drain();
      done->set_value();
    });
  } catch (...) {
    drop_copy();
    throw;
  }
}

BackgroundCheckpoint::~BackgroundCheckpoint() {
  is_cancelled_ = true;
  ring_->for_client.wake_sleepers();
  thread_done_.wait();
  drop_copy();
}

wire::CopyOnDevice BackgroundCheckpoint::list_objects() {
  context_ = model::describe(runtime_);
  wire::CopyOnDevice request;
  std::size_t position = 0;
  std::size_t next_index = 0;
  for (const model::Resource* resource : runtime_.resources()) {
    const std::size_t index = next_index++;
    const auto* memory = dynamic_cast<const model::Memory*>(resource);
    if (memory == nullptr || !memory->has_own_contents()) continue;
    state::Object& object = context_.objects[index];
    object.contents = memory->saved_contents();
    if (object.contents) continue;
    unsaved_.push_back({index, position, memory->version()});
    request.sources.push_back(
        {memory->id(), memory->description().image ? std::optional(object.shape.extent) : std::nullopt,
         position, object.shape.bytes()});
    position += (object.shape.bytes() + kStreamAlignment - 1) / kStreamAlignment * kStreamAlignment;
  }
  if (unsaved_.empty()) throw std::runtime_error("nothing has changed");
  block_bytes_ = block_size_for(position, connection_.memory().staging());
  return request;
}

void BackgroundCheckpoint::make_ring(wire::CopyOnDevice& request) {
  ring_memory_ = take_block(connection_, sizeof(wire::DrainRing));
  ring_ = new (ring_memory_.data()) wire::DrainRing;
  request.ring = ring_memory_.place();
  request.block_bytes = block_bytes_;
  while (blocks_.size() < kRingBlocks)
    request.blocks.push_back(blocks_.emplace_back(take_block(connection_, block_bytes_)).place());
}

void BackgroundCheckpoint::drop_copy() noexcept try {
  if (!connection_.fault()) connection_.call(wire::DropCopy{});
} catch (const supervisor::WorkerFailed&) {  // NOLINT(bugprone-empty-catch): the connection has the fault.
} catch (const std::exception&) {
  connection_.worker().kill();  // Or it might write blocks that transfers use next.
}

void BackgroundCheckpoint::cancel() {
  is_cancelled_ = true;
  ring_->for_client.wake_sleepers();
  if (!has_ended_) return;
  is_whole_ = false;
  context_ = {};
}

bool BackgroundCheckpoint::await_chunk(std::size_t chunk) {
  if (ring_->emptied != chunk) {
    ring_->emptied = chunk;
    ring_->for_worker.ring();
  }
  const auto is_settled = [&] { return ring_->filled > chunk || ring_->ended != 0 || is_cancelled_; };
  while (!is_settled()) ring_->for_client.sleep_unless(is_settled, std::chrono::milliseconds(100));
  gave_way_ = ring_->filled <= chunk && !is_cancelled_;
  return !gave_way_ && !is_cancelled_;
}

bool BackgroundCheckpoint::save(const Unsaved& unsaved) {
  state::Object& object = context_.objects[unsaved.index];
  model::BlobFiller filler(store_.allocate(object.shape.bytes()), os::Team::kBackground);
  while (filler.done() < object.shape.bytes()) {
    const std::size_t chunk = (unsaved.position + filler.done()) / block_bytes_;
    const std::size_t offset = (unsaved.position + filler.done()) % block_bytes_;
    if (!await_chunk(chunk)) return false;
    filler.append({blocks_[chunk % kRingBlocks].data() + offset,
                   std::min(object.shape.bytes() - filler.done(), block_bytes_ - offset)});
  }
  object.contents = std::move(filler).finish();
  return true;
}

void BackgroundCheckpoint::drain() noexcept {
  const os::Clock::time_point start = os::Clock::now();
  try {
    const report::Span span("bulkhead", "drain",
                            unsaved_.back().position + context_.objects[unsaved_.back().index].shape.bytes());
    is_whole_ = std::ranges::all_of(unsaved_, [this](const Unsaved& unsaved) { return save(unsaved); });
  } catch (const std::exception&) {
    is_whole_ = false;
  }
  if (!is_whole_) context_ = {};
  drain_time_ = os::Clock::now() - start;
  has_ended_ = true;
  connection_.wake_service_thread();
}

std::shared_ptr<const state::Context> BackgroundCheckpoint::take_result() {
  if (!is_whole_ || is_cancelled_) return nullptr;
  std::unordered_map<state::Id, const Unsaved*> saved;
  for (const Unsaved& each : unsaved_)
    saved.emplace(state::id_of(*context_.objects[each.index].record), &each);
  for (model::Resource* resource : runtime_.resources()) {
    const auto found = saved.find(resource->id());
    if (found == saved.end()) continue;
    auto& memory = static_cast<model::Memory&>(*resource);
    if (memory.version() == found->second->version)
      memory.note_saved(context_.objects[found->second->index].contents);
  }
  is_whole_ = false;
  return std::make_shared<const state::Context>(std::move(context_));
}

}  // namespace bulkhead::recovery
