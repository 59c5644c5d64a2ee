#include "client/inspection/sync_check.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/report/kind.h"
#include "base/report/report.h"
#include "base/settings/settings.h"
#include "base/state/fields.h"
#include "base/state/records.h"
#include "base/state/strided_range.h"
#include "client/inspection/command_footprint.h"
#include "client/inspection/footprint.h"
#include "client/inspection/happens_before.h"
#include "client/inspection/hazards.h"
#include "client/inspection/kernel_parameters.h"
#include "client/model/base/ref.h"
#include "client/model/objects/memory.h"
#include "client/model/objects/queue.h"
#include "client/model/runtime/runtime.h"
#include "client/model/scheduling/command.h"
#include "client/model/scheduling/event.h"
#include "client/model/scheduling/observer.h"
#include "protocol/wire/notices.h"

namespace bulkhead::inspection {
namespace {

// Past this many, no source is watched until the program has waited for the latest.
constexpr std::size_t kMostDestinations = 1024;

HappensBefore::Role role_of(cl_command_type type) {
  using enum HappensBefore::Role;
  if (type == CL_COMMAND_BARRIER) return kBarrier;
  return type == CL_COMMAND_MARKER ? kMarker : kWork;
}

std::shared_ptr<HappensBefore::Node> node_of(model::Event& event) {
  if (!event.mark() && event.type() == CL_COMMAND_USER && !event.is_finished())
    event.mark() = HappensBefore::new_user_event();
  return std::static_pointer_cast<HappensBefore::Node>(event.mark());
}

}  // namespace

SyncCheck::SyncCheck(model::Runtime& runtime, KernelParameters& parameters)
    : runtime_(runtime),
      parameters_(parameters),
      order_([this](const std::shared_ptr<const Footprint>& command, const VectorClock& clock,
                    ChainPosition position) { history_.add(command, clock, position, order_, suspects_); }) {}

// The command takes its place first, since other threads may enqueue while this one waits.
model::Observer::Enqueued SyncCheck::enqueueing(model::Queue& queue, const model::CommandDesc& desc) {
  const auto footprint = std::make_shared<Footprint>(footprint_of(queue, desc));
  const std::vector<cl_uint> unwritten = unwritten_arguments(*footprint, desc);
  HappensBefore::Nodes waits;
  for (const model::Ref<model::Event>& event : desc.waits) waits.push_back(node_of(*event));
  const auto node = order_.add_command(queue.id(), queue.is_in_order(), role_of(desc.type), std::move(waits),
                                       footprint->accesses.empty() ? nullptr : footprint);
  if (desc.transfer && runtime_.checks().sync) follow_host_memory(footprint, desc, node);
  return [=, this, is_blocking = desc.blocking](model::Command* command) {
    footprint->is_void = command == nullptr;
    if (command == nullptr) return;
    command->mark() = node;
    if (is_blocking) note_seen(node);
    judge_suspects();
    mention_unwritten(*footprint, unwritten);
  };
}

// A source may rightly change through another command, or while a user event holds its write back.
void SyncCheck::follow_host_memory(const std::shared_ptr<const Footprint>& footprint,
                                   const model::CommandDesc& desc,
                                   const std::shared_ptr<HappensBefore::Node>& node) {
  const state::StridedRange rows = host_rows_of(*desc.transfer);
  std::erase_if(destinations_, [this](const Destination& each) {
    return each.command->is_placed() && order_.polled().covers(each.command->position());
  });
  if (desc.transfer->to_host() || footprint->mapping == Footprint::Mapping::kUnmap) {
    publish(sources_.verify_overlapping(rows));
    if (!desc.transfer->to_host()) return;
    destinations_.push_back({rows, node});
    if (destinations_.size() > kMostDestinations)
      destinations_ = {{state::StridedRange::of({0, SIZE_MAX}), node}};
  } else if (!desc.blocking && node->is_placed() &&
             std::ranges::none_of(destinations_,
                                  [&](const Destination& each) { return each.range.overlaps(rows); })) {
    sources_.watch(footprint, node->position(), rows);
  }
}

void SyncCheck::set_user_event(model::Event& event, cl_int status) {
  if (const auto node = node_of(event); node && !node->is_placed())
    order_.set_user_event(*node, status == CL_COMPLETE);
  judge_suspects();
}

void SyncCheck::note_seen(const model::Event::Mark& mark) {
  if (!mark) return;
  order_.note_host_saw(*static_cast<const HappensBefore::Node*>(mark.get()));
  note_polled(mark);
}

void SyncCheck::note_polled(const model::Event::Mark& mark) {
  if (!mark) return;
  order_.note_host_polled(*static_cast<const HappensBefore::Node*>(mark.get()));
  publish(sources_.verify_seen(order_.polled()));
}

void SyncCheck::start_over() {
  order_.note_all_ended();
  history_ = {};
  sources_ = {};
  destinations_.clear();
}

void SyncCheck::forget(state::Id object) {
  order_.forget_queue(object);
  history_.forget(object);
  excused_.erase(object);
}

Parameters SyncCheck::parameters_of(const Footprint& command) {
  if (!command.launch) return std::make_shared<const std::vector<wire::Parameter>>();
  return parameters_.of(*command.launch->kernel, *command.launch->program);
}

void SyncCheck::judge_suspects() {
  const bool reports = runtime_.checks().sync;
  for (const AccessHistory::Suspect& suspect : std::exchange(suspects_, {})) {
    const Footprint& later = *suspect.later.command;
    const Footprint& earlier = *suspect.earlier.command;
    // Guard zones order only launches.
    if (later.is_void || earlier.is_void ||
        (!reports && (!later.launch || !earlier.launch || suspect.is_polled)))
      continue;
    if (later.launch && earlier.launch && later.launch->kernel == earlier.launch->kernel &&
        excused_.contains(later.launch->launch.kernel))
      continue;
    const auto of_later = parameters_of(later);
    std::optional<report::Report> hazard = new_hazard(suspect, *of_later, *parameters_of(earlier));
    if (hazard && reports) {
      runtime_.report(std::move(*hazard));
    } else if (hazard && !report::is_suppressed(*hazard)) {
      report::say(hazard->what + "; guard zones can hide that, and --check=sync reports it");
    }
  }
}

void SyncCheck::publish(const std::vector<WriteSources::Violation>& violations) {
  for (const WriteSources::Violation& violation : violations) {
    if (std::optional<report::Report> hazard = new_hazard(violation)) runtime_.report(std::move(*hazard));
  }
}

std::vector<cl_uint> SyncCheck::unwritten_arguments(const Footprint& footprint,
                                                    const model::CommandDesc& desc) const {
  std::vector<cl_uint> arguments;
  const settings::Checks& check = runtime_.checks();
  if (!check.guard_zones || check.init) return arguments;
  for (const Footprint::Access& access : footprint.accesses) {
    const auto is_unwritten = [&](const model::Ref<model::Memory>& memory) {
      return memory->root().id() == access.space && memory->type() == CL_MEM_OBJECT_BUFFER &&
             !memory->root().has_own_contents();
    };
    if (access.argument && !history_.has_accesses(access.space) &&
        std::ranges::any_of(desc.writes, is_unwritten))
      arguments.push_back(*access.argument);
  }
  return arguments;
}

void SyncCheck::mention_unwritten(const Footprint& launch, const std::vector<cl_uint>& arguments) {
  if (arguments.empty() || !launch.launch) return;
  const auto parameters = parameters_of(launch);
  const std::string& kernel = std::get<state::KernelRecord>(*launch.launch->kernel).name;
  for (const cl_uint index : arguments) {
    if (index >= parameters->size() || parameters->at(index).uses.empty() ||
        parameters->at(index).uses.front().is_write)
      continue;
    if (report::is_suppressed({.kind = report::Kind::kUninitialized, .kernel = kernel})) return;
    const std::string line = fmt::format(
        "kernel '{}' may read '{}' before anything has written it; --check fills new buffers with zeros, and "
        "--check=init reports such reads",
        kernel, parameters->at(index).name);
    report::say_once(line, line);
  }
}

}  // namespace bulkhead::inspection
