#include "client/verification/twin.h"

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <exception>
#include <map>
#include <memory>
#include <ranges>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "base/compiler/options.h"
#include "base/os/available_memory.h"
#include "base/os/clock.h"
#include "base/os/parallel_copy.h"
#include "base/settings/settings.h"
#include "base/state/blob.h"
#include "base/state/context.h"
#include "base/state/fields.h"
#include "base/state/launch.h"
#include "base/state/recipe.h"
#include "base/state/records.h"
#include "client/model/base/handle.h"
#include "client/model/replay/replayer.h"
#include "client/model/replay/step.h"
#include "client/supervisor/admission.h"
#include "client/supervisor/connection.h"
#include "client/supervisor/pool.h"
#include "client/supervisor/worker.h"
#include "client/verification/ledger.h"
#include "client/verification/tape.h"
#include "protocol/wire/checksum.h"
#include "protocol/wire/notices.h"
#include "protocol/wire/operations.h"
#include "protocol/wire/requests.h"

namespace bulkhead::verification {
namespace {

using state::Id;

// Verifying must never get the job killed for memory, so it leaves as much as it takes.
void require_host_memory(std::size_t bytes) {
  constexpr std::size_t kSmallestWorthAsking = std::size_t{8} << 20;
  if (bytes >= kSmallestWorthAsking && 2 * bytes > os::available_memory())
    throw std::runtime_error("the job has no memory for a second copy of its data");
}

// Such an object must go before memory is made again under its old id. A real kernel keeps its arguments.
bool refers_to_memory(const state::Object& object) {
  return object.parent() != Id::kNone || object.as<state::KernelRecord>() != nullptr;
}

// The object without which this one cannot be made.
Id needed_by(const state::Object& object) {
  const auto* kernel = object.as<state::KernelRecord>();
  return kernel != nullptr ? kernel->program : object.parent();
}

}  // namespace

Contents read_whole(model::Replayer& replayer, const state::Object& memory, Id queue) {
  require_host_memory(memory.shape.bytes());
  const auto blob = std::make_shared<state::Blob>(memory.shape.bytes());
  char* next = blob->data();
  replayer.read(
      model::box_of(memory, true),
      [&](std::string_view part) {
        os::parallel_copy(next, part.data(), part.size());
        next += part.size();
      },
      queue);
  return blob;
}

supervisor::Connection& Twin::connection() {
  if (connection_) return *connection_;
  // A reference that another job holds is not waited for, unless --wait says so.
  connection_ = supervisor::Pool::instance().acquire(
      venue_.key, venue_.is_reference ? supervisor::Need::kNew : supervisor::Need::kReplay);
  connection_->redirect_output([](const wire::Printed& /*repeated*/) {});
  if (venue_.is_for_checks) connection_->keep_coverage();
  replayer_.emplace(*connection_, timeout_).batch_launches();
  return *connection_;
}

model::Replayer& Twin::replayer() {
  connection();
  return replayer_.value();
}

void Twin::set_timeout(os::Clock::duration timeout) {
  timeout_ = timeout;
  if (replayer_) replayer_->set_timeout(timeout);
}

void Twin::adapt(state::Recipe& recipe) const {
  if (!venue_.is_reference) return;
  const bool is_binary = recipe.origin == state::Recipe::Origin::kBinaries;
  if (is_binary && (venue_.is_other_driver || recipe.binaries.size() > 1))
    throw model::Diverged("a binary does not run on the reference");
  recipe.devices.resize(is_binary ? 1 : 0);
  std::ranges::fill(recipe.devices, 0);
  if (recipe.record.basis != state::BuildRecord::Basis::kSource) recipe.record = {};
  for (state::BuildStep& step : recipe.steps) {
    step.devices.clear();
    if (venue_.is_other_driver) step.options = compiler::without_vendor_options(step.options);
  }
  for (state::Recipe& input : recipe.inputs) adapt(input);
}

std::vector<wire::Parameter> Twin::parameters_of(const state::Launch& launch) {
  const auto& kernel = *slots_.at(launch.kernel).object.as<state::KernelRecord>();
  state::Recipe recipe = slots_.at(kernel.program).object.as<state::ProgramRecord>()->recipe;
  adapt(recipe);
  const wire::Reply reply = connection().call(wire::ExamineKernel{std::move(recipe), kernel.name});
  const auto* facts = std::get_if<wire::SourceFacts>(&reply.value);
  return facts != nullptr && facts->parameters.size() == launch.arguments.size()
             ? facts->parameters
             : std::vector<wire::Parameter>();
}

Twin::Slot& Twin::root_of(Id memory) {
  Slot& slot = slots_.at(memory);
  return slot.object.parent() == Id::kNone ? slot : root_of(slot.object.parent());
}

void Twin::note_written(Id memory) {
  Slot& root = root_of(memory);
  root.presence = Presence::kChanged;
  root.object.contents.reset();
}

void Twin::start_from(const state::Context& context) {
  std::map<Id, Slot> next;
  for (const state::Object& object : context.objects) next.emplace(object.id(), Slot{object});
  for (auto& [id, slot] : slots_ | std::views::reverse) {
    const auto kept = next.find(id);
    const Contents wanted = kept != next.end() ? kept->second.object.contents : nullptr;
    const bool has_them = slot.presence == Presence::kSaved && slot.object.contents == wanted;
    // Only a new object is sure to hold zeros.
    if (kept == next.end() || refers_to_memory(slot.object) || (!has_them && !wanted)) {
      release(slot);
    } else if (slot.presence != Presence::kAbsent) {
      kept->second.presence = has_them ? Presence::kSaved : Presence::kStale;
    }
  }
  slots_ = std::move(next);
}

void Twin::release(Slot& slot) {
  if (slot.presence == Presence::kAbsent) return;
  replayer().wait();
  connection_->post(wire::Release{.id = slot.object.id(), .is_unused = true});
  lose_contents(slot);
}

void Twin::lose_contents(Slot& slot) {
  if (std::exchange(slot.presence, Presence::kAbsent) == Presence::kChanged)
    slot.spoilt_because = "their inputs were lost with a worker";
}

void Twin::need(Id id, Id queue) {
  if (id == Id::kNone) return;
  make(id);
  Slot& root = root_of(id);
  if (root.presence != Presence::kStale) return;
  replayer().play(model::RecordedTransfer{queue, model::box_of(root.object, false), root.object.contents});
  root.presence = Presence::kSaved;
}

void Twin::make(Id id) {
  if (id == Id::kNone) return;
  Slot& slot = slots_.at(id);
  if (!slot.spoilt_because.empty()) throw model::Diverged(slot.spoilt_because);
  make(needed_by(slot.object));
  if (slot.presence != Presence::kAbsent) return;
  const state::Object& object = slot.object;
  if (venue_.shares_host_memory && object.has_own_memory()) require_host_memory(object.shape.bytes());
  // A restore leaves zeros out, which saves memory. But to the checks they would be unwritten bytes.
  const bool is_sparse = object.contents && object.contents->filled() != nullptr && !venue_.is_for_checks;
  if (const auto* program = object.as<state::ProgramRecord>(); program != nullptr && venue_.is_reference) {
    state::ProgramRecord adapted = *program;
    adapt(adapted.recipe);
    replayer().make(adapted);
  } else if (is_sparse) {
    replayer().restore({{object}});
  } else {
    replayer().make(*object.record, object.contents ? model::Replayer::Contents::kToFollow
                                                    : model::Replayer::Contents::kZeros);
  }
  slot.presence = object.contents && !is_sparse ? Presence::kStale : Presence::kSaved;
}

void Twin::make_objects_of(const model::Executed& executed) {
  const auto& launch = std::get<state::Launch>(executed.operation);
  queue_for(executed.queue);
  if (has(launch.kernel)) make(launch.kernel);
  for (const state::Argument& argument : launch.arguments) {
    if (has(argument.object)) make(argument.object);
  }
}

Id Twin::queue_for(Id queue) {
  if (venue_.is_reference || !slots_.contains(queue)) return Id::kNone;
  make(queue);
  return queue;
}

void Twin::play(const model::Step& step) {
  if (const auto* created = std::get_if<model::Created>(&step)) {
    slots_.emplace(state::id_of(*created->record),
                   Slot{{created->record, state::shape_of(*created->record)}});
    return;
  }
  if (const auto* released = std::get_if<model::Released>(&step)) {
    if (auto slot = slots_.extract(released->id)) release(slot.mapped());
    return;
  }
  model::Step own = step;
  auto* const write = std::get_if<model::RecordedTransfer>(&own);
  auto* const executed = std::get_if<model::Executed>(&own);
  // The last is the one that is written.
  const std::vector<Id> objects =
      write != nullptr ? std::vector{write->box.device.object} : wire::objects_moved_by(executed->operation);
  if (write != nullptr && write->box.is_linear() &&
      write->box.bytes() == slots_.at(objects.back()).object.shape.bytes())
    return this->write(objects.back(), write->data);
  try {
    Id& queue = write != nullptr ? write->queue : executed->queue;
    queue = queue_for(queue);
    for (const Id object : objects) need(object, queue);
    note_written(objects.back());
    replayer().play(own);
    if (venue_.is_reference) replayer().wait();
  } catch (const std::runtime_error& error) {
    spoil(objects.back(), reason_for(error));
    throw;
  }
}

void Twin::launch(const model::Executed& executed, const wire::TakeChecksums& outputs) {
  const auto& launch = std::get<state::Launch>(executed.operation);
  make_objects_of(executed);
  const Id queue = queue_for(executed.queue);
  for (const state::Argument& argument : launch.arguments) need(argument.object, queue);
  for (const wire::TakeChecksums::Source& output : outputs.sources) note_written(output.object);
  replayer().play(model::Executed{queue, launch});
  if (venue_.is_reference) return replayer().wait();
  if (!outputs.sources.empty()) replayer().play(model::Executed{queue, outputs});
}

wire::Checksums Twin::collect() {
  replayer().wait();
  if (!venue_.is_for_checks) connection_->findings().clear();
  connection_->driver_messages().clear();
  connection_->verdicts().clear();
  return supervisor::value_of<wire::Checksums>(connection_->call(wire::CollectChecksums{}, timeout_));
}

Contents Twin::read(Id memory) {
  need(memory);
  Slot& slot = slots_.at(memory);
  if (slot.object.has_own_memory() && saved(slot).contents) return slot.object.contents;
  return read_whole(replayer(), slot.object);
}

void Twin::write(Id memory, Contents contents) {
  Slot& slot = slots_.at(memory);
  if (slot.object.has_own_memory()) {
    if (slot.object.contents == contents && slot.spoilt_because.empty()) return;
    slot = {{slot.object.record, slot.object.shape, std::move(contents)},
            slot.presence == Presence::kAbsent ? Presence::kAbsent : Presence::kStale};
    return;
  }
  need(memory);
  note_written(memory);
  replayer().play(model::RecordedTransfer{Id::kNone, model::box_of(slot.object, false), std::move(contents)});
}

void Twin::spoil(Id memory, const std::string& because) { root_of(memory).spoilt_because = because; }

const state::Object& Twin::saved(Slot& slot) {
  if (!slot.spoilt_because.empty()) throw model::Diverged(slot.spoilt_because);
  if (slot.presence != Presence::kChanged) return slot.object;
  slot.object.contents = read_whole(replayer(), slot.object);
  slot.presence = Presence::kSaved;
  return slot.object;
}

state::Context Twin::save() {
  state::Context context;
  for (auto& [id, slot] : slots_) context.objects.push_back(saved(slot));
  return context;
}

void Twin::add_inputs(Id id, std::map<Id, state::Object>& inputs) {
  if (id == Id::kNone) return;
  add_inputs(needed_by(inputs.emplace(id, saved(slots_.at(id))).first->second), inputs);
}

state::Context Twin::save_inputs_of(const state::Launch& launch) {
  std::map<Id, state::Object> inputs;
  add_inputs(launch.kernel, inputs);
  for (const state::Argument& argument : launch.arguments) add_inputs(argument.object, inputs);
  state::Context context;
  for (auto& [id, object] : inputs) context.objects.push_back(std::move(object));
  return context;
}

void Twin::release_memory() {
  for (auto& [id, slot] : slots_ | std::views::reverse) {
    if (slot.object.has_own_memory() || refers_to_memory(slot.object)) release(slot);
    slot.object.contents.reset();
  }
}

void Twin::leave_worker() {
  constexpr std::chrono::seconds kTimeToLeave{2};
  if (!connection_) return;
  for (auto& [id, slot] : slots_) lose_contents(slot);
  const std::weak_ptr<supervisor::Worker> worker = connection_->worker().weak_from_this();
  const std::shared_ptr<supervisor::Worker::Exit> exit = connection_->worker().exit();
  replayer_.reset();
  connection_.reset();
  if (worker.expired()) exit->await(kTimeToLeave);  // It may serve other contexts, and stay.
}

void Twin::retire() noexcept {
  try {
    if (connection_ && !connection_->fault()) {
      collect();
      replayer_.reset();
      supervisor::Pool::instance().recycle(std::move(connection_), venue_.key);
    }
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): only a warm worker is lost.
  }
  replayer_.reset();
  connection_.reset();
  slots_.clear();
}

void Twin::complete() {
  for (const Id id : slots_ | std::views::keys) need(id);
  collect();
}

std::shared_ptr<supervisor::Connection> Twin::hand_over() {
  replayer().finish();
  for (auto& [id, slot] : slots_) lose_contents(slot);
  replayer_.reset();
  return std::move(connection_);
}

}  // namespace bulkhead::verification
