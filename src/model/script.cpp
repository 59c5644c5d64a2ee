#include "model/script.h"

#include "model/compartment.h"
#include "model/memory.h"
#include "os/parallel_copy.h"
#include "settings/settings.h"
#include "wire/hash.h"

namespace bulkhead::model {
namespace {

constexpr int kMostOutstanding = 256;
constexpr std::size_t kReplayPartBytes = supervisor::Staging::kLargestBlock;

}  // namespace

void Replayer::play(const Script& script) {
  for (const Step& step : script) play(step);
}

void Replayer::play(const Step& step) {
  if (const auto* request = std::get_if<wire::Request>(&step)) {
    if (const auto* command = std::get_if<wire::Enqueue>(request))
      return enqueue(command->queue, command->operation);
    wait();
    return std::holds_alternative<wire::Release>(*request) ? link_.post(*request) : make(*request);
  }
  const auto& recorded = std::get<RecordedTransfer>(step);
  if (!recorded.box.to_host) return write(recorded);
  if (!recorded.digest) return;
  RangeHash hash(recorded.digest->ranges);
  read(
      recorded.box, [&](std::string_view bytes) { hash.add(bytes); }, recorded.queue);
  if (hash.value() != recorded.digest->hash)
    throw Diverged("replay gave other data than the program had already read");
}

void Replayer::make(const wire::Request& request) {
  const bool is_build = std::holds_alternative<wire::MakeProgram>(request);
  const wire::Reply reply =
      is_build ? link_.call(request, settings::current().build_timeout) : link_.call(request);
  const auto* facts = std::get_if<wire::ProgramFacts>(&reply.value);
  if (facts != nullptr && !facts->unrepeatable.empty())
    throw Diverged("it cannot be replayed, because " + facts->unrepeatable);
  // A build that failed the first time fails again, which is right. If one fails that had succeeded, making
  // its kernels will fail.
  if (facts == nullptr || !facts->exists) supervisor::require_success(reply);
}

void Replayer::enqueue(wire::Id queue, wire::Operation operation) {
  if (queue == wire::Id::kNone) {
    if (own_queue_ == wire::Id::kNone) {
      const wire::Id id = supervisor::new_id();
      make(wire::MakeQueue{id});
      own_queue_ = id;
    }
    queue = own_queue_;
  }
  if (queue != busy_queue_ || outstanding_ == kMostOutstanding) wait();
  wire::Enqueue command{link_.new_ticket(), queue, last_, {}, true, false, std::move(operation)};
  if (last_ != wire::Ticket::kNone) command.waits.push_back(last_);  // The queue may be out of order.
  last_ = command.ticket;
  busy_queue_ = queue;
  ++outstanding_;
  link_.post(std::move(command));
}

void Replayer::wait() {
  auto& completions = link_.completions();
  for (; outstanding_ > 0; --outstanding_) {
    link_.await([&] { return !completions.empty(); },
                timeout_ ? timeout_ : supervisor::Link::timeout_for_calls(),
                {timeout_ ? supervisor::cause::kTimeout : supervisor::cause::kSilent});
    const cl_int status = completions.front().status;
    completions.pop_front();
    if (status == CL_COMPLETE) continue;
    // Whoever has the link next must not meet the completions still to come.
    if (outstanding_ > 1) link_.fail({supervisor::cause::kPoisoned, status});
    outstanding_ = 0;
    throw Error(status, "a command failed with " + std::to_string(status));
  }
  last_ = wire::Ticket::kNone;
}

void Replayer::finish() {
  wait();
  if (own_queue_ != wire::Id::kNone) link_.post(wire::Release{std::exchange(own_queue_, wire::Id::kNone)});
}

supervisor::Staging::Block Replayer::block_for(const TransferBox::Part& part) {
  std::optional<supervisor::Staging::Block> block = link_.staging().take(part.bytes);
  if (!block) throw Error(CL_OUT_OF_HOST_MEMORY, "no staging memory is free");
  return std::move(*block);
}

void Replayer::write(const RecordedTransfer& recorded) {
  const TransferBox& box = recorded.box;
  for (std::size_t start = 0; start < box.bytes();) {
    const TransferBox::Part part = box.part_at(start, kReplayPartBytes);
    const supervisor::Staging::Block block = block_for(part);
    os::parallel_copy(block.data(), recorded.data->data() + start, part.bytes);
    enqueue(recorded.queue, box.copy_of(part, block.place()));
    wait();
    start += part.bytes;
  }
}

void Replayer::read(const TransferBox& box, const std::function<void(std::string_view)>& use,
                    wire::Id queue) {
  for (std::size_t start = 0; start < box.bytes();) {
    const TransferBox::Part part = box.part_at(start, kReplayPartBytes);
    const supervisor::Staging::Block block = block_for(part);
    enqueue(queue, box.copy_of(part, block.place()));
    wait();
    use({block.data(), part.bytes});
    start += part.bytes;
  }
}

Script snapshot(Compartment& compartment, const BlobMaker& new_blob) {
  Script script;
  Replayer replayer(*compartment.link_if_live());
  for (Resource* resource : compartment.resources()) {
    script.emplace_back(resource->creation());
    auto* memory = dynamic_cast<Memory*>(resource);
    if (memory == nullptr || !memory->has_own_contents()) continue;
    std::shared_ptr<const Blob> contents = memory->saved_contents();
    if (!contents) {
      const std::shared_ptr<Blob> fresh = new_blob(memory->whole(true).bytes());
      if (!fresh) throw std::bad_alloc();
      char* next = fresh->data();
      replayer.read(memory->whole(true), [&](std::string_view bytes) {
        os::parallel_copy(std::exchange(next, next + bytes.size()), bytes.data(), bytes.size());
      });
      contents = fresh;
      memory->note_saved(contents);
    }
    script.emplace_back(RecordedTransfer{wire::Id::kNone, memory->whole(false), contents});
  }
  replayer.finish();
  return script;
}

}  // namespace bulkhead::model
