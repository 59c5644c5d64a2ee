#include "worker/checks/checked_queue.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>
#include "base/drivers/traits.h"
#include "base/execution/launch.h"
#include "base/report/finding.h"
#include "base/report/report.h"
#include "base/state/fields.h"
#include "base/state/launch.h"
#include "protocol/checks/analysis.h"
#include "protocol/checks/fault_log.h"
#include "protocol/checks/findings.h"
#include "protocol/checks/prover.h"
#include "protocol/wire/fields.h"
#include "protocol/wire/notices.h"
#include "worker/build/checked_program.h"
#include "worker/checks/guard_queue.h"
#include "worker/checks/history.h"
#include "worker/checks/shadow_steps.h"
#include "worker/driver/driver.h"
#include "worker/driver/notice_sender.h"
#include "worker/driver/real_context.h"
#include "worker/objects/issue.h"
#include "worker/objects/objects.h"
#include "worker/objects/real_kernel.h"

namespace bulkhead::worker {
namespace {

using checks::FaultLog;
using Form = CheckedProgram::Form;

constexpr std::size_t kWordsPerPin = 256;

cl_uint bits_of(const RealContext& context, cl_sampler sampler) {
  const auto answer = [&](cl_uint name) {
    return wire::from_bytes<cl_uint>(ask(context.cl().clGetSamplerInfo, sampler, name).value);
  };
  return (answer(CL_SAMPLER_NORMALIZED_COORDS) != 0 ? checks::kNormalized : 0) |
         (answer(CL_SAMPLER_FILTER_MODE) == CL_FILTER_LINEAR ? checks::kLinear : 0) |
         ((answer(CL_SAMPLER_ADDRESSING_MODE) - CL_ADDRESS_NONE) * 2 & checks::kAddressing);
}

// Whether the kernel may do what the buffer's flags forbid.
bool may_defy(const wire::Parameter& parameter, cl_mem_flags flags) {
  return std::ranges::any_of(parameter.uses, [flags](const wire::MemoryUse& use) {
    return (flags & (use.is_write ? CL_MEM_READ_ONLY : CL_MEM_WRITE_ONLY)) != 0;
  });
}

bool is_proved_safe(CheckedProgram& program, const checks::Kernel& kernel, const state::Launch& launch,
                    const std::vector<Target>& targets) {
  if (!program.analysis().outline.kernels.contains(kernel.name) || program.analysis().has_variables ||
      !kernel.unchecked.empty() || !launch.global)
    return false;
  checks::KnownLaunch known{launch.range(launch.offset), launch.range(launch.global),
                            launch.range(launch.local)};
  for (std::size_t index = 0; index < targets.size(); ++index) {
    if (may_defy(kernel.parameters[index], targets[index].flags)) return false;
    known.arguments.emplace_back(kernel.parameters[index].is_pointer
                                     ? targets[index].size - targets[index].before
                                     : wire::from_bytes<std::uint64_t>(launch.arguments[index].bytes));
  }
  return program.choices().is_proved_safe(program.analysis().outline, kernel.name, std::move(known));
}

}  // namespace

CheckedQueue::CheckedQueue(RealContext& context, cl_command_queue queue, bool in_order)
    : context_(context),
      in_order_(in_order),
      history_(context, queue),
      words_(context, sizeof(FaultLog::places_used), kWordsPerPin),
      logs_(context, sizeof(FaultLog), 1) {
  check(api(queue).clRetainCommandQueue(queue));
  queue_.reset(queue);
}

// A log cannot be cleared, since earlier launches may still be writing it.
void CheckedQueue::join(Look look) {
  if (!log_ || (look.number != look_.number && log_->places_seen != 0)) {
    close_round();
    log_ = std::make_shared<Log>(
        Log{create(context_.cl().clCreateBuffer, context_.handle(), CL_MEM_READ_WRITE | CL_MEM_COPY_HOST_PTR,
                   sizeof(FaultLog), std::make_unique<FaultLog>().get())});
    svm_.clear();
  }
  look_ = look;
}

void CheckedQueue::order() {
  if (!in_order_) check(context_.cl().clEnqueueBarrierWithWaitList(queue_.get(), 0, nullptr, nullptr));
}

// A fill takes its pattern at the call, so nothing has to outlive this.
void CheckedQueue::update_svm(std::vector<FaultLog::Range> allocations) {
  if (allocations == svm_) return;
  if (allocations.size() > FaultLog::kSvmAllocations)
    context_.coverage().lapsed(fmt::format("with over {} SVM allocations, any address passes for one of them",
                                           FaultLog::kSvmAllocations));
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
    check(context_.cl().clEnqueueFillBuffer(queue_.get(), log_->memory.get(), &after[i], kSize,
                                            offsetof(FaultLog, svm) + i * kSize, kSize, 0, nullptr, nullptr));
  }
  order();
  svm_ = std::move(allocations);
}

Target CheckedQueue::target_of(const state::Argument& argument, const wire::Parameter& parameter,
                               Objects& objects) const {
  using enum state::Argument::Form;
  if (parameter.is_local) return {.size = argument.form == kNoValue ? argument.number : 0};
  if (argument.form == kMemory && argument.object != state::Id::kNone) {
    const RealMemory& memory = objects.real_memory(argument.object);
    Target target{.allocation = static_cast<std::uint64_t>(memory.root != state::Id::kNone ? memory.root
                                                                                           : argument.object),
                  .offset = memory.offset,
                  .handle = memory.handle.get()};
    check(context_.cl().clGetMemObjectInfo(target.handle, CL_MEM_SIZE, sizeof target.size, &target.size,
                                           nullptr));
    // With no check on, this launch is here to find why it crashed, and flags crash nothing.
    if (context_.checks().guard_zones)
      check(context_.cl().clGetMemObjectInfo(target.handle, CL_MEM_FLAGS, sizeof target.flags, &target.flags,
                                             nullptr));
    return target;
  }
  const auto after = std::ranges::upper_bound(svm_, argument.number, {}, &FaultLog::Range::start);
  if (argument.form != kSvm || after == svm_.begin() ||
      argument.number - (after - 1)->start > (after - 1)->size)
    return {};
  return {.allocation = (after - 1)->start,
          .before = argument.number - (after - 1)->start,
          .size = (after - 1)->size};
}

// As checks::Kernel lists them, less the thorough form's.
std::vector<state::Bytes> CheckedQueue::hidden_arguments(wire::Ticket ticket, const state::Launch& launch,
                                                         const std::vector<Target>& targets,
                                                         ShadowSteps& shadows, Objects& objects) const {
  const RealKernel& plain = objects.kernel(launch.kernel);
  const std::vector<wire::Parameter>& parameters = plain.facts()->parameters;
  std::vector<state::Bytes> hidden{
      wire::to_bytes(log_->memory.get()), wire::to_bytes(static_cast<cl_uint>(ticket)), {}, {}};
  cl_ulong unreadable = 0;
  cl_ulong unwritable = 0;
  cl_ulong bit = 1;
  for (std::size_t index = 0; index < targets.size(); ++index) {
    const wire::Parameter& parameter = parameters[index];
    const state::Argument& argument = launch.arguments[index];
    if (parameter.type == "sampler_t")
      hidden.push_back(wire::to_bytes(bits_of(context_, objects.sampler(argument.object))));
    if (!parameter.is_pointer) continue;
    unreadable |= (targets[index].flags & CL_MEM_WRITE_ONLY) != 0 ? bit : 0;
    unwritable |= (targets[index].flags & CL_MEM_READ_ONLY) != 0 ? bit : 0;
    bit <<= 1U;
    hidden.insert(hidden.end(), {wire::to_bytes(targets[index].before), wire::to_bytes(targets[index].size)});
    if (!plain.checks()->analysis().observed.init) continue;
    const ShadowSteps::Arguments shadow = shadows.before_checked_launch(argument, parameter);
    hidden.insert(hidden.end(), {wire::to_bytes(shadow.bits), wire::to_bytes(shadow.offset)});
  }
  hidden[2] = wire::to_bytes(unreadable);
  hidden[3] = wire::to_bytes(unwritable);
  return hidden;
}

cl_int CheckedQueue::enqueue(RealKernel& form, const state::Launch& launch,
                             const std::vector<state::Bytes>& hidden, const Slot& slot,
                             Objects& objects) const {
  const auto attempt = [&] {
    cl_kernel kernel = form.for_launch(launch, objects);
    auto index = static_cast<cl_uint>(launch.arguments.size());
    for (const state::Bytes& value : hidden)
      check(context_.cl().clSetKernelArg(kernel, index++, value.size(), value.data()));
    return execution::enqueue_launch(kernel, launch, slot);
  };
  const cl_int status = attempt();
  if (status != CL_INVALID_KERNEL_ARGS) return status;
  form.renew();  // The driver may hold released arguments against it.
  return attempt();
}

cl_int CheckedQueue::enqueue_thorough(const state::Launch& launch, const std::vector<Target>& targets,
                                      std::vector<state::Bytes> hidden, const Slot& slot,
                                      Objects& objects) try {
  RealKernel& plain = objects.kernel(launch.kernel);
  order();
  const Real<cl_mem> plan = history_.begin(plain.checks()->analysis(), *plain.facts(), launch, targets);
  order();
  hidden.insert(hidden.end(), {wire::to_bytes(plan.get()), wire::to_bytes(history_.words())});
  check(enqueue(*plain.in_form(Form::kThorough), launch, hidden, slot, objects));
  return CL_SUCCESS;
} catch (const DriverError& error) {
  history_.release();  // It may be what leaves no room for the program's own buffers.
  return error.status();
}

cl_int CheckedQueue::enqueue_fast(Form wanted, const state::Launch& launch, std::vector<state::Bytes> hidden,
                                  const Slot& slot, Objects& objects) const {
  RealKernel& plain = objects.kernel(launch.kernel);
  const checks::Analysis& analysis = plain.checks()->analysis();
  const auto enqueue_in = [&](Form form) {
    RealKernel* kernel = plain.in_form(form);
    return kernel != nullptr ? enqueue(*kernel, launch, hidden, slot, objects) : CL_BUILD_PROGRAM_FAILURE;
  };
  // With no history, the thorough form does as the fast one. All launches that share variables must use one
  // build, and a long kernel's fast form would take too long to build.
  if ((analysis.has_variables || (plain.facts()->is_long && wanted != Form::kLean)) &&
      analysis.observed.needs_thorough_form() && plain.in_form(Form::kThorough) != nullptr) {
    hidden.insert(hidden.end(), 2, wire::to_bytes(cl_mem{}));
    return enqueue_in(Form::kThorough);
  }
  const cl_int status = enqueue_in(wanted);
  const bool lacks_registers = context_.profile().has(drivers::kSpendsRegistersFreely) &&
                               (status == CL_OUT_OF_RESOURCES || status == CL_INVALID_WORK_GROUP_SIZE);
  if (lacks_registers && !analysis.has_variables) return enqueue_in(Form::kFrugal);
  return status != CL_SUCCESS && wanted == Form::kLean ? enqueue_in(Form::kFast) : status;
}

cl_int CheckedQueue::launch(wire::Ticket ticket, const state::Launch& launch, ShadowSteps& shadows,
                            Objects& objects) {
  RealKernel& plain = objects.kernel(launch.kernel);
  CheckedProgram& program = *plain.checks();
  const checks::Kernel& facts = *plain.facts();
  if (facts.parameters.size() != launch.arguments.size()) return CL_INVALID_KERNEL_ARGS;
  update_svm(objects.svm_allocations());
  std::vector<Target> targets;
  for (std::size_t index = 0; index < launch.arguments.size(); ++index)
    targets.push_back(target_of(launch.arguments[index], facts.parameters[index], objects));
  const auto is_safe = [&] {
    return context_.checks().guard_zones && is_proved_safe(program, facts, launch, targets);
  };
  const checks::Observed& observed = program.analysis().observed;
  if (!observed.any() && is_safe()) return issue(launch, shadows.slot(), objects);

  std::vector<state::Bytes> hidden = hidden_arguments(ticket, launch, targets, shadows, objects);
  std::optional<cl_int> status;
  const bool needs_warps = facts.warps == checks::Kernel::Warps::kRuleOutThoroughForm;
  if (observed.needs_thorough_form() && !needs_warps &&
      program.choices().is_due_for_thorough_form(facts.name, launch, look_.fresh_starts) &&
      plain.in_form(Form::kThorough) != nullptr)
    status = enqueue_thorough(launch, targets, hidden, shadows.slot(), objects);
  std::string why_not_thorough = needs_warps
                                     ? "that would split the warps that it may count on; check it on a CPU"
                                     : plain.error_of(Form::kThorough);
  if (status && status != CL_SUCCESS)
    why_not_thorough = "the driver refused a launch with those checks (" + report::status_name(*status) + ')';
  if (status != CL_SUCCESS) {
    const bool is_lean = observed.any() && shadows.used().empty() && is_safe();
    status =
        enqueue_fast(is_lean ? Form::kLean : Form::kFast, launch, std::move(hidden), shadows.slot(), objects);
  }
  if (status != CL_SUCCESS) return *status;
  if (!why_not_thorough.empty())
    context_.coverage().partly_checked(
        facts.name, "races and unset values were not looked for, because " + why_not_thorough);
  if (!open_) open_ = Round{log_};
  open_->launches.push_back(
      {ticket,
       plain.checks(),
       &facts,
       {launch.range(launch.offset), launch.range(launch.global), launch.range(launch.local)}});
  return CL_SUCCESS;
}

CheckDone CheckedQueue::check_done() const {
  if (open_) return open_->done;
  return closed_.empty() ? nullptr : closed_.back().done;
}

void CheckedQueue::start_reading(Round& round, std::size_t bytes, PinnedBlocks& blocks) {
  order();
  round.result = blocks.take();
  cl_event read = nullptr;
  const cl_int status = context_.cl().clEnqueueReadBuffer(queue_.get(), round.log->memory.get(), CL_FALSE, 0,
                                                          bytes, round.result, 0, nullptr, &read);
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
      if (status == CL_COMPLETE) report(*static_cast<const FaultLog*>(round.result), *round.log, notices);
      logs_.give_back(round.result);
    } else {
      const bool has_news =
          status == CL_COMPLETE && *static_cast<const std::uint32_t*>(round.result) > round.log->places_seen;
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
  if (!open_) history_.release_if_large();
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

void CheckedQueue::report(const FaultLog& log, Log& known, NoticeSender& notices) {
  known.places_seen = log.places_used;
  if (known.places_seen >= FaultLog::kPlaces)
    context_.coverage().lapsed(
        fmt::format("a queue records findings at only {} places; mend those first", FaultLog::kPlaces));
  std::map<wire::Ticket, wire::AccessesFailed> by_launch;
  for (std::size_t place = 0; place < FaultLog::kPlaces; ++place) {
    if (log.places.at(place).key == 0 || known.reported[place]) continue;
    known.reported.set(place);
    // With no check on, this launch is here to find why it crashed.
    const FaultLog::Record& record =
        context_.checks().guard_zones ? log.nearest(place) : log.most_harmful(place);
    const Launched* launched = find(record.launch);
    if (launched == nullptr) continue;
    const checks::Analysis& analysis = launched->program->analysis();
    if (const std::string gap = checks::gap_in(record, analysis); !gap.empty())
      context_.coverage().partly_checked(launched->kernel->name, "no check covers " + gap);
    std::optional<report::Finding> access = checks::interpret(record, analysis, launched->shape);
    if (!access) continue;
    access->count = log.places.at(place).count;
    access->reach_bits = static_cast<int>(log.places.at(place).most_reach);
    by_launch
        .try_emplace(launched->ticket, wire::AccessesFailed{launched->ticket, launched->kernel->parameters})
        .first->second.accesses.push_back(std::move(*access));
  }
  for (auto& [ticket, notice] : by_launch) {
    notice.accesses =
        checks::causes_among(std::move(notice.accesses), find(static_cast<cl_uint>(ticket))->shape);
    notices.send(std::move(notice));
  }
}

}  // namespace bulkhead::worker
