#include "model/replay/replayer.h"

#include "os/parallel_copy.h"
#include "settings/settings.h"
#include "wire/hash.h"

namespace bulkhead::model {
namespace {

constexpr int kMostOutstanding = 256;
constexpr std::size_t kReplayPartBytes = supervisor::Staging::kLargestBlock;

}  // namespace

void Replayer::restore(const state::Context& context) {
  for (const state::Object& object : context.objects) {
    play(Created{object.record});
    if (object.contents) write({state::Id::kNone, box_of(object, false), object.contents});
  }
}

void Replayer::play(const Steps& steps) {
  for (const Step& step : steps) play(step);
}

void Replayer::play(const Step& step) {
  if (const auto* command = std::get_if<Executed>(&step)) return enqueue(command->queue, command->operation);
  if (const auto* created = std::get_if<Created>(&step)) {
    wait();
    return make(*created->record);
  }
  if (const auto* released = std::get_if<Released>(&step)) {
    wait();
    return connection_.post(wire::Release{released->id});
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

void Replayer::make(const state::Record& record) {
  const wire::Request request = wire::request_for(record);
  const bool is_build = std::holds_alternative<state::ProgramRecord>(record);
  const wire::Reply reply =
      is_build ? connection_.call(request, settings::current().build_timeout) : connection_.call(request);
  const auto* facts = std::get_if<wire::ProgramFacts>(&reply.value);
  if (facts != nullptr && !facts->unrepeatable.empty())
    throw Diverged("it cannot be replayed, because " + facts->unrepeatable);
  // The program may have made a build that failed, and it is right for that to fail again. If a build that
  // had
  // succeeded fails now, the creation of its kernels will report it.
  if (facts == nullptr || !facts->exists) supervisor::require_success(reply);
}

void Replayer::enqueue(state::Id queue, wire::Operation operation) {
  if (queue == state::Id::kNone) {
    if (own_queue_ == state::Id::kNone) {
      const state::Id id = supervisor::new_id();
      make(state::QueueRecord{id});
      own_queue_ = id;
    }
    queue = own_queue_;
  }
  if (queue != busy_queue_ || outstanding_ == kMostOutstanding) wait();
  wire::Enqueue command{connection_.new_ticket(), queue, last_, {}, true, false, std::move(operation)};
  if (last_ != wire::Ticket::kNone) command.waits.push_back(last_);  // The queue may be out of order.
  last_ = command.ticket;
  busy_queue_ = queue;
  ++outstanding_;
  connection_.post(std::move(command));
}

void Replayer::wait() {
  auto& completions = connection_.completions();
  for (; outstanding_ > 0; --outstanding_) {
    connection_.await([&] { return !completions.empty(); },
                      timeout_ ? timeout_ : supervisor::Connection::timeout_for_calls(),
                      {timeout_ ? supervisor::cause::kTimeout : supervisor::cause::kSilent});
    const cl_int status = completions.front().status;
    completions.pop_front();
    if (status == CL_COMPLETE) continue;
    // Whoever has the connection next must not meet the completions still to come.
    if (outstanding_ > 1) connection_.fail({supervisor::cause::kPoisoned, status});
    outstanding_ = 0;
    throw Error(status, "a command failed with " + std::to_string(status));
  }
  last_ = wire::Ticket::kNone;
}

void Replayer::finish() {
  wait();
  if (own_queue_ != state::Id::kNone)
    connection_.post(wire::Release{std::exchange(own_queue_, state::Id::kNone)});
}

supervisor::Staging::Block Replayer::block_for(const TransferBox::Part& part) {
  std::optional<supervisor::Staging::Block> block = connection_.memory().staging().take(part.bytes);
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
                    state::Id queue) {
  for (std::size_t start = 0; start < box.bytes();) {
    const TransferBox::Part part = box.part_at(start, kReplayPartBytes);
    const supervisor::Staging::Block block = block_for(part);
    enqueue(queue, box.copy_of(part, block.place()));
    wait();
    use({block.data(), part.bytes});
    start += part.bytes;
  }
}

}  // namespace bulkhead::model
