#include "worker/checks/checked_queue.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <tuple>
#include <utility>
#include <vector>
#include "base/execution/launch.h"
#include "base/report/finding.h"
#include "base/state/fields.h"
#include "base/state/launch.h"
#include "protocol/checks/analysis.h"
#include "protocol/checks/fault_log.h"
#include "protocol/wire/fields.h"
#include "protocol/wire/notices.h"
#include "worker/checks/guard_queue.h"
#include "worker/checks/race_sample.h"
#include "worker/checks/readbacks.h"
#include "worker/checks/shadow_steps.h"
#include "worker/driver/driver.h"
#include "worker/driver/notice_sender.h"
#include "worker/driver/real_context.h"
#include "worker/objects/objects.h"
#include "worker/objects/real_kernel.h"

namespace bulkhead::worker {
namespace {

using checks::FaultLog;

constexpr std::size_t kWordsPerPin = 256;

}  // namespace

CheckedQueue::CheckedQueue(RealContext& context, cl_command_queue queue, bool in_order)
    : context_(context),
      in_order_(in_order),
      words_(context, sizeof(FaultLog::places_used), kWordsPerPin),
      logs_(context, sizeof(FaultLog), 1) {
  check(api(queue).clRetainCommandQueue(queue));
  queue_.reset(queue);
  log_ = create(context.cl().clCreateBuffer, context.handle(), CL_MEM_READ_WRITE | CL_MEM_COPY_HOST_PTR,
                sizeof(FaultLog), std::make_unique<FaultLog>().get());
}

void CheckedQueue::order() {
  if (!in_order_) check(context_.cl().clEnqueueBarrierWithWaitList(queue_.get(), 0, nullptr, nullptr));
}

// A fill takes its pattern at the call, so nothing has to outlive this.
void CheckedQueue::update_svm(std::vector<FaultLog::Range> allocations) {
  if (allocations == svm_) return;
  const auto table = [](std::vector<FaultLog::Range> ranges) {
    if (ranges.size() > FaultLog::kSvmAllocations) ranges = {{1, UINT64_MAX - 1}};
    ranges.push_back({});
    return ranges;
  };
  const std::vector<FaultLog::Range> before = table(svm_);
  const std::vector<FaultLog::Range> after = table(allocations);
  static_assert(offsetof(FaultLog, svm) % sizeof(FaultLog::Range) == 0);
  order();
  for (std::size_t i = 0; i < after.size(); ++i) {
    if (i < before.size() && before[i] == after[i]) continue;
    constexpr std::size_t kSize = sizeof(FaultLog::Range);
    check(context_.cl().clEnqueueFillBuffer(queue_.get(), log_.get(), &after[i], kSize,
                                            offsetof(FaultLog, svm) + i * kSize, kSize, 0, nullptr, nullptr));
  }
  order();
  svm_ = std::move(allocations);
}

std::array<cl_ulong, 2> CheckedQueue::bounds_of(const state::Argument& argument, Objects& objects) const {
  using Form = state::Argument::Form;
  std::size_t before = 0;
  std::size_t size = argument.form == Form::kNoValue ? argument.number : 0;
  if (argument.form == Form::kMemory && argument.object != state::Id::kNone)
    check(context_.cl().clGetMemObjectInfo(objects.memory(argument.object), CL_MEM_SIZE, sizeof size, &size,
                                           nullptr));
  if (const auto after = std::ranges::upper_bound(svm_, argument.number, {}, &FaultLog::Range::start);
      argument.form == Form::kSvm && after != svm_.begin() &&
      argument.number - (after - 1)->start <= (after - 1)->size) {
    before = argument.number - (after - 1)->start;
    size = (after - 1)->size;
  }
  return {before, size};
}

std::optional<RaceSample> CheckedQueue::begin_sample(const state::Launch& launch, const Readbacks& readbacks,
                                                     Objects& objects) try {
  if (objects.kernel(launch.kernel).samples() == RaceSample::kLaunchesOfEachKernel ||
      readbacks.pending() >= RaceSample::kMostInFlight)
    return std::nullopt;
  RaceSample sample(context_, queue_.get(), launch, objects);
  order();
  return sample;
} catch (const DriverError&) {
  return std::nullopt;  // A later launch is sampled in its place.
}

cl_int CheckedQueue::launch(wire::Ticket ticket, const state::Launch& launch, ShadowSteps& shadows,
                            Readbacks& readbacks, Objects& objects) {
  RealKernel& plain = objects.kernel(launch.kernel);
  const checks::Kernel& facts = *plain.checks()->analysis.kernel(plain.name());
  const checks::Observed& observed = plain.checks()->analysis.observed;
  if (facts.parameters.size() != launch.arguments.size()) return CL_INVALID_KERNEL_ARGS;
  update_svm(objects.svm_allocations());
  std::vector<state::Bytes> hidden{wire::to_bytes(log_.get()), wire::to_bytes(static_cast<cl_uint>(ticket))};
  for (std::size_t index = 0; index < launch.arguments.size(); ++index) {
    const wire::Parameter& parameter = facts.parameters[index];
    if (!parameter.is_pointer) continue;
    // A null buffer may be given as no value.
    const bool is_null =
        launch.arguments[index].form == state::Argument::Form::kNoValue && !parameter.is_local;
    for (const cl_ulong value : bounds_of(is_null ? state::Argument() : launch.arguments[index], objects))
      hidden.push_back(wire::to_bytes(value));
    if (!observed.init) continue;
    const ShadowSteps::Arguments shadow = shadows.before_checked_launch(launch.arguments[index], parameter);
    hidden.insert(hidden.end(), {wire::to_bytes(shadow.bits), wire::to_bytes(shadow.offset)});
  }
  std::optional<RaceSample> sample = observed.race ? begin_sample(launch, readbacks, objects) : std::nullopt;
  if (observed.race)
    hidden.insert(hidden.end(), {wire::to_bytes(sample ? sample->trace() : nullptr),
                                 wire::to_bytes(sample ? sample->untraced() : 0)});
  const auto attempt = [&] {
    cl_kernel kernel = plain.checked()->for_launch(launch, objects);
    auto index = static_cast<cl_uint>(launch.arguments.size());
    for (const state::Bytes& value : hidden)
      check(context_.cl().clSetKernelArg(kernel, index++, value.size(), value.data()));
    return execution::enqueue_launch(kernel, launch, shadows.slot());
  };
  cl_int status = attempt();
  if (status == CL_INVALID_KERNEL_ARGS) {
    plain.checked()->renew();  // The driver may hold released arguments against it.
    status = attempt();
  }
  if (status != CL_SUCCESS) return status;
  if (!open_) open_ = Round{};
  open_->launches.push_back({ticket, plain.checks(), &facts, launch.dimensions});
  try {
    if (sample) {
      order();
      std::move(*sample).judge(ticket, readbacks);
      plain.count_sample();
    }
  } catch (const DriverError&) {  // NOLINT(bugprone-empty-catch): a later launch is sampled.
  }
  return status;
}

CheckDone CheckedQueue::check_done() const {
  if (open_) return open_->done;
  return closed_.empty() ? nullptr : closed_.back().done;
}

void CheckedQueue::start_reading(Round& round, std::size_t bytes, PinnedBlocks& blocks) {
  order();
  round.result = blocks.take();
  cl_event read = nullptr;
  const cl_int status = context_.cl().clEnqueueReadBuffer(queue_.get(), log_.get(), CL_FALSE, 0, bytes,
                                                          round.result, 0, nullptr, &read);
  if (status != CL_SUCCESS) blocks.give_back(std::exchange(round.result, nullptr));
  check(status);
  round.read.reset(read);
  context_.cl().clFlush(queue_.get());
}

void CheckedQueue::close_round() {
  if (!open_) return;
  start_reading(*open_, sizeof(FaultLog::places_used), words_);
  closed_.push_back(*std::exchange(open_, std::nullopt));
}

void CheckedQueue::abandon_round() {
  if (open_) *open_->done = true;
  open_.reset();
}

void CheckedQueue::collect(NoticeSender& notices) {
  for (; !closed_.empty(); closed_.pop_front()) {
    Round& round = closed_.front();
    // A failed read follows a failed launch, which the tracker looks into.
    const cl_int status = status_of(round.read.get());
    if (status > CL_COMPLETE) return;
    if (round.reads_whole_log) {
      if (status == CL_COMPLETE) report(*static_cast<const FaultLog*>(round.result), notices);
      logs_.give_back(round.result);
    } else {
      const bool has_news =
          status == CL_COMPLETE && *static_cast<const std::uint32_t*>(round.result) > places_seen_;
      words_.give_back(round.result);
      try {
        round.reads_whole_log = has_news;
        if (has_news) {
          start_reading(round, offsetof(FaultLog, svm), logs_);
          return order();
        }
      } catch (const DriverError&) {  // NOLINT(bugprone-empty-catch): the context is broken, or the next
                                      // round tries again.
      }
    }
    *round.done = true;
  }
}

const CheckedQueue::Launched* CheckedQueue::find(std::uint64_t number) const {
  const auto find_in = [number](const Round& round) -> const Launched* {
    const auto found = std::ranges::find(
        round.launches, number, [](const Launched& each) { return static_cast<cl_uint>(each.ticket); });
    return found != round.launches.end() ? &*found : nullptr;
  };
  for (const Round& round : closed_) {
    if (const Launched* launched = find_in(round)) return launched;
  }
  return open_ ? find_in(*open_) : nullptr;
}

void CheckedQueue::report(const FaultLog& log, NoticeSender& notices) {
  places_seen_ = log.places_used;
  std::map<wire::Ticket, wire::AccessesFailed> by_launch;
  for (std::size_t place = 0; place < FaultLog::kPlaces; ++place) {
    if (log.places.at(place).key == 0 || reported_[place]) continue;
    reported_.set(place);
    // Without guard zones, this launch is here to find why it crashed.
    const FaultLog::Record& record =
        context_.has_guard_zones() ? log.nearest(place) : log.most_harmful(place);
    const Launched* launched = find(record.launch);
    if (launched == nullptr) continue;
    std::optional<report::Finding> access =
        checks::interpret(record, launched->program->analysis, std::min(launched->dimensions, 3U));
    if (!access) continue;
    access->count = log.places.at(place).count;
    by_launch
        .try_emplace(launched->ticket, wire::AccessesFailed{launched->ticket, launched->kernel->parameters})
        .first->second.accesses.push_back(std::move(*access));
  }
  for (auto& [ticket, notice] : by_launch) {
    std::ranges::sort(notice.accesses, {}, [](const report::Finding& access) {
      return std::tie(access.one.place.file, access.one.place.line, access.one.place.column);
    });
    notices.send(std::move(notice));
  }
}

}  // namespace bulkhead::worker
