#include "client/verification/taping.h"

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <memory>
#include <optional>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "base/os/clock.h"
#include "base/os/parallel_copy.h"
#include "base/settings/settings.h"
#include "base/state/behaviour.h"
#include "base/state/blob.h"
#include "base/state/context.h"
#include "base/state/fields.h"
#include "base/state/records.h"
#include "client/model/base/ref.h"
#include "client/model/objects/executable.h"
#include "client/model/objects/memory.h"
#include "client/model/objects/snapshot.h"
#include "client/model/replay/replayer.h"
#include "client/model/replay/step.h"
#include "client/model/runtime/runtime.h"
#include "client/model/scheduling/command.h"
#include "client/model/scheduling/recorder.h"
#include "client/model/scheduling/scheduler.h"
#include "client/supervisor/connection.h"
#include "client/supervisor/staging.h"
#include "client/verification/ledger.h"
#include "client/verification/tape.h"
#include "client/verification/twin.h"
#include "protocol/wire/checksum.h"
#include "protocol/wire/operations.h"
#include "protocol/wire/requests.h"

namespace bulkhead::verification {
namespace {

bool has_reference() { return !settings::current().verify_on.empty(); }

// Calls `visit(memory, writes)`. One that is several arguments may come more than once.
template <typename Visitor>
void for_each_use(const model::CommandDesc& desc, const Visitor& visit) {
  for (const model::Ref<model::Memory>& memory : desc.writes) visit(*memory, desc.may_write(*memory));
  for (const model::Ref<model::Memory>& memory : desc.reads) visit(*memory, false);
}

state::Id line_of(const model::Command& command) {
  return command.queue().is_in_order() ? command.queue().id() : state::Id::kNone;
}

// Whether a twin must play it.
bool changes_state(const model::Step& step) {
  if (const auto* transfer = std::get_if<model::RecordedTransfer>(&step)) return !transfer->box.to_host;
  const auto* executed = std::get_if<model::Executed>(&step);
  return executed == nullptr || !std::holds_alternative<wire::Migrate>(executed->operation);
}

}  // namespace

const std::shared_ptr<const TapedKernel>& Taping::kernel_of(const model::KernelEntry& entry) {
  std::shared_ptr<const TapedKernel>& known = kernels_[entry.id()];
  if (known && known->has_source) return known;
  const state::KernelBehaviour* const behaviour = std::get<state::KernelRecord>(entry.record()).behaviour();
  if (known && behaviour == nullptr) return known;
  return known = std::make_shared<const TapedKernel>(TapedKernel{
             entry.name(), behaviour != nullptr, behaviour != nullptr && behaviour->may_vary, entry.facts(),
             Ledger::instance().reputation_of(entry.executable().source_hash(), entry.name())});
}

bool Taping::copies_outputs(const model::Command& command) {
  return command.desc().kernel &&
         (has_reference() || (trusts_ && kernel_of(*command.desc().kernel)->reputation->varies));
}

bool Taping::conflicts(const model::Command& command) const {
  bool any = false;
  for_each_use(command.desc(), [&](const model::Memory& memory, bool writes) {
    const auto use = uses_.find(memory.root().id());
    any |= use != uses_.end() && (writes || use->second.writes) &&
           (use->second.queue == state::Id::kNone || use->second.queue != line_of(command));
  });
  return any;
}

bool Taping::needs_quiet(const model::Command& command) {
  if (runtime_.scheduler().dispatcher().is_quiet()) {
    if (!uses_.empty()) uses_.clear();
    return false;
  }
  return alone_ != nullptr || conflicts(command) ||
         (copies_outputs(command) && !runtime_.scheduler().graph().is_serial());
}

std::optional<wire::TakeChecksums> Taping::starting(const model::Command& command, bool is_chosen) {
  const model::CommandDesc& desc = command.desc();
  wire::TakeChecksums outputs{static_cast<std::uint64_t>(command.id())};
  for_each_use(desc, [&](const model::Memory& memory, bool writes) {
    Use& use = uses_.try_emplace(memory.root().id(), Use{line_of(command)}).first->second;
    use = {use.queue == line_of(command) ? use.queue : state::Id::kNone, use.writes || writes};
    if (desc.kernel && writes &&
        std::ranges::count(outputs.sources, memory.id(), &wire::TakeChecksums::Source::object) == 0)
      outputs.sources.push_back(
          {memory.id(), memory.description().image ? std::optional(memory.shape().extent) : std::nullopt,
           memory.shape().bytes()});
  });
  if (!desc.kernel || !is_chosen) return std::nullopt;
  // An audit's thread may have changed the kernel's reputation since needs_quiet().
  const model::Scheduler& scheduler = runtime_.scheduler();
  if (copies_outputs(command) && (scheduler.graph().is_serial() || scheduler.graph().in_flight().size() == 1))
    alone_ = &command;
  in_flight_[&command] = {std::make_unique<TapedLaunch>(TapedLaunch{.kernel = kernel_of(*desc.kernel),
                                                                    .number = desc.number,
                                                                    .stack = desc.stack,
                                                                    .device = command.queue().device(),
                                                                    .outputs = outputs}),
                          os::Clock::now()};
  if (outputs.sources.empty() || has_reference() || !trusts_) return std::nullopt;
  return outputs;
}

void Taping::recorded(const model::Step& step) {
  if (const auto* released = std::get_if<model::Released>(&step)) {
    kernels_.erase(released->id);
    copied_.erase(released->id);
  }
  if (changes_state(step)) tape_.entries.push_back({step});
}

bool Taping::ended(const model::Command& command, bool has_run) {
  const bool was_alone = alone_ == &command;
  if (was_alone) alone_ = nullptr;
  auto started = in_flight_.extract(&command);
  const bool has_step = has_run && command.desc().kernel && !tape_.entries.empty() &&
                        model::launch_in(tape_.entries.back().step) != nullptr &&
                        !tape_.entries.back().launch;
  if (!has_step) return false;
  if (!started) {
    tape_.entries.pop_back();
    return false;
  }
  TapedLaunch& launch = *(tape_.entries.back().launch = std::move(started.mapped().launch));
  launch.took = os::Clock::now() - started.mapped().start;
  if (trusts_ && !has_reference()) uncollected_.push_back(&launch);
  if (was_alone) copy_outputs(command, launch);
  return true;
}

void Taping::collect() {
  if (uncollected_.empty()) return;
  auto all =
      supervisor::value_of<wire::Checksums>(runtime_.binding().connection()->call(wire::CollectChecksums{}));
  for (TapedLaunch* launch : std::exchange(uncollected_, {})) {
    launch->first = {.sums = std::move(all[launch->outputs.key]), .is_own = true};
    if (launch->first->sums.size() != launch->outputs.sources.size())
      throw model::Diverged("the driver refused to take checksums");
  }
}

void Taping::copy_outputs(const model::Command& command, TapedLaunch& launch) {
  collect();
  model::Replayer replayer(*runtime_.binding().connection());
  std::vector<Contents> copies;
  for (const wire::TakeChecksums::Source& output : launch.outputs.sources) {
    const model::Memory& memory =
        **std::ranges::find(command.desc().writes, output.object, &model::Memory::id);
    const wire::Checksum sum = launch.first ? launch.first->sums.at(copies.size()) : wire::Checksum();
    auto& [last_sum, contents] = copied_[output.object];
    if (!launch.first || !contents || sum != last_sum) {
      contents = read_whole(replayer, {memory.shared_record(), memory.shape()}, command.queue().id());
      last_sum = sum;
      copied_bytes_ += output.bytes;
    }
    copies.push_back(contents);
  }
  launch.copies = std::move(copies);
}

std::shared_ptr<const state::Context> save_context(model::Runtime& runtime) {
  return std::make_shared<const state::Context>(model::snapshot(
      runtime, [&](std::size_t bytes) { return runtime.policy().blob_for_suspension(bytes); },
      [](std::size_t /*bytes*/) {}));
}

void Taping::forget_worker() {
  in_flight_.clear();
  uncollected_.clear();
  uses_.clear();
  copied_.clear();
  alone_ = nullptr;
}

}  // namespace bulkhead::verification
