#include "worker/checks/guard_queue.h"

#include <algorithm>
#include <cstddef>
#include <iterator>
#include <optional>
#include <span>
#include <utility>
#include <vector>
#include "base/state/fields.h"
#include "protocol/wire/notices.h"
#include "worker/checks/guard_kernel.h"
#include "worker/checks/guard_schedule.h"
#include "worker/driver/driver.h"
#include "worker/driver/notice_sender.h"
#include "worker/driver/real_context.h"
#include "worker/objects/guarded_buffer.h"

namespace bulkhead::worker {
namespace {

// A round closes before it has more checks than this. No kernel takes as many buffers.
constexpr std::size_t kSlotsPerRound = 1024;
// Looking through more suspects for each launch would cost more than checking them.
constexpr std::size_t kMostSuspects = 160;
constexpr std::size_t kMostSharedWriters = 256;
constexpr std::size_t kBlocksPerPin = 16;

// An overrun that goes through its own zone enters the next buffer's zone from the far end.
bool is_neighbour(const wire::Overflowed& buffer, const std::vector<wire::Overflowed>& all) {
  return buffer.bytes_before == wire::kGuardZoneBytes &&
         std::ranges::any_of(all, [&](const wire::Overflowed& other) {
           return (other.kernel == buffer.kernel || !other.candidates.empty()) &&
                  other.bytes_after == wire::kGuardZoneBytes && other.bytes_before == 0;
         });
}

}  // namespace

GuardQueue::GuardQueue(RealContext& context, GuardKernel& kernel, GuardSchedule& schedule,
                       cl_command_queue queue, bool in_order)
    : context_(context),
      kernel_(kernel),
      schedule_(schedule),
      in_order_(in_order),
      pinned_(context, kSlotsPerRound * sizeof(GuardDamage), kBlocksPerPin) {
  check(api(queue).clRetainCommandQueue(queue));
  queue_.reset(queue);
  // The second half takes the meaningless results of arming.
  results_ = create(context.cl().clCreateBuffer, context.handle(), CL_MEM_READ_WRITE,
                    2 * kSlotsPerRound * sizeof(GuardDamage), nullptr);
  // Pinning waits for the device, which must not happen after a launch that may hang it.
  pinned_.give_back(pinned_.take());
}

void GuardQueue::prepare(state::Id kernel, std::span<const GuardedUse> uses) {
  const auto would_blur = [&](const GuardedUse& use) {
    return std::ranges::any_of(suspects_, [&](const Suspect& suspect) {
      return suspect.use.buffer == use.buffer &&
             (suspect.kernel != kernel || suspect.use.arguments != use.arguments ||
              suspect.shared_findings != use.buffer->shared_findings);
    });
  };
  if (open_ && open_->slots.size() + suspects_.size() + uses.size() > kSlotsPerRound) close_round();
  if (suspects_.size() >= kMostSuspects ||
      (!schedule_.shares_checks() && std::ranges::any_of(uses, would_blur)))
    check_suspects();

  std::vector<GuardedBuffer*> unarmed;
  for (const GuardedUse& use : uses) {
    if (!use.buffer->armed) unarmed.push_back(use.buffer);
  }
  if (!unarmed.empty()) enqueue_check(unarmed, kSlotsPerRound, GuardKernel::Repair::kAll);
  for (GuardedBuffer* buffer : unarmed) buffer->armed = true;
}

void GuardQueue::record(state::Id kernel, std::span<const GuardedUse> uses) {
  if (!open_) open_ = Round{};
  for (const GuardedUse& use : uses) {
    const auto is_known = [&](const Suspect& suspect) { return suspect.use.buffer == use.buffer; };
    if (std::ranges::none_of(suspects_, is_known))
      suspects_.push_back({use, use.buffer->shared_from_this(), kernel, use.buffer->shared_findings});
    std::vector<wire::Overflowed::Writer>& writers = use.buffer->shared_writers;
    const auto is_this = [&](const wire::Overflowed::Writer& writer) {
      return writer.kernel == kernel && writer.arguments == use.arguments;
    };
    if ((!schedule_.shares_checks() && writers.empty()) || std::ranges::any_of(writers, is_this)) continue;
    if (writers.size() == kMostSharedWriters) writers.erase(writers.begin());
    writers.push_back({kernel, use.arguments});
  }
}

void GuardQueue::follow(GuardQueue& other) {
  const cl_icd_dispatch& cl = context_.cl();
  other.check_suspects();
  cl_event checked = nullptr;
  check(cl.clEnqueueMarkerWithWaitList(other.queue_.get(), 0, nullptr, &checked));
  const Real<cl_event> owned(checked);
  check(cl.clFlush(other.queue_.get()));
  check(cl.clEnqueueBarrierWithWaitList(queue_.get(), 1, &checked, nullptr));
}

void GuardQueue::check_suspects() {
  if (suspects_.empty()) return;
  std::vector<GuardedBuffer*> buffers;
  buffers.reserve(suspects_.size());
  for (const Suspect& suspect : suspects_) buffers.push_back(suspect.use.buffer);
  enqueue_check(buffers, open_->slots.size(), GuardKernel::Repair::kUnlessShared);
  ++open_->checks;
  std::ranges::move(suspects_, std::back_inserter(open_->slots));
  suspects_.clear();
}

void GuardQueue::enqueue_check(std::span<GuardedBuffer* const> buffers, std::size_t first_slot,
                               GuardKernel::Repair repair) {
  const auto order = [this] {
    if (!in_order_) check(context_.cl().clEnqueueBarrierWithWaitList(queue_.get(), 0, nullptr, nullptr));
  };
  order();
  kernel_.enqueue(queue_.get(), buffers, results_.get(), first_slot, repair);
  order();
}

CheckDone GuardQueue::check_done() const {
  if (open_) return open_->done;
  return closed_.empty() ? nullptr : closed_.back().done;
}

void GuardQueue::close_round() {
  if (!open_) return;
  check_suspects();
  const cl_icd_dispatch& cl = context_.cl();
  open_->results = static_cast<GuardDamage*>(pinned_.take());
  cl_event read = nullptr;
  check(cl.clEnqueueReadBuffer(queue_.get(), results_.get(), CL_FALSE, 0,
                               open_->slots.size() * sizeof(GuardDamage), open_->results, 0, nullptr, &read));
  open_->read.reset(read);
  closed_.push_back(*std::exchange(open_, std::nullopt));
  check(cl.clFlush(queue_.get()));
}

std::vector<wire::Overflowed> GuardQueue::findings_of(const Round& round) {
  std::vector<wire::Overflowed> found;
  for (std::size_t slot = 0; slot < round.slots.size(); ++slot) {
    const auto [before, after] = round.results[slot];
    const auto& [use, kept, kernel, shared_findings] = round.slots[slot];
    GuardedBuffer& buffer = *use.buffer;
    buffer.is_seen_armed = true;
    if ((before == 0 && after == 0) || shared_findings != buffer.shared_findings) continue;
    wire::Overflowed& finding =
        found.emplace_back(wire::Overflowed{kernel, use.arguments, buffer.size, before, after});
    if (buffer.shared_writers.empty()) continue;
    finding.candidates = std::exchange(buffer.shared_writers, {});
    finding.candidates.push_back({kernel, use.arguments});  // It may be from before checks were shared.
    ++buffer.shared_findings;
    buffer.armed = false;
  }
  return found;
}

void GuardQueue::collect(NoticeSender& notices) {
  for (; !closed_.empty(); closed_.pop_front()) {
    Round& round = closed_.front();
    const cl_int status = status_of(round.read.get());
    if (status > CL_COMPLETE) return;
    // A failed read follows a failed launch, which the tracker looks into.
    const auto found = status == CL_COMPLETE ? findings_of(round) : std::vector<wire::Overflowed>();
    found.empty() ? schedule_.note_clean_checks(round.checks) : schedule_.note_damage();
    for (const wire::Overflowed& notice : found) {
      if (!is_neighbour(notice, found)) notices.send(notice);
    }
    pinned_.give_back(round.results);
    *round.done = true;
  }
}

void GuardQueue::abandon_round() {
  for (const Suspect& suspect : suspects_)
    suspect.use.buffer->armed = false;  // Or the next kernel takes the blame.
  suspects_.clear();
  if (open_ && open_->results != nullptr) pinned_.give_back(open_->results);
  if (open_) *open_->done = true;
  open_.reset();
}

}  // namespace bulkhead::worker
