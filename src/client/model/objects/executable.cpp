#include "client/model/objects/executable.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>
#include <variant>
#include <vector>

#include "base/os/clock.h"
#include "base/os/toggles.h"
#include "base/report/build_progress.h"
#include "base/report/host_stack.h"
#include "base/report/totals.h"
#include "base/settings/settings.h"
#include "base/state/behaviour.h"
#include "base/state/fields.h"
#include "base/state/launch.h"
#include "base/state/recipe.h"
#include "base/state/records.h"
#include "client/model/base/handle.h"
#include "client/model/base/ref.h"
#include "client/model/objects/compartment.h"
#include "client/model/objects/device.h"
#include "client/model/objects/object.h"
#include "client/model/objects/verdicts.h"
#include "client/supervisor/connection.h"
#include "protocol/wire/fields.h"
#include "protocol/wire/hash.h"
#include "protocol/wire/notices.h"
#include "protocol/wire/requests.h"

namespace bulkhead::model {
namespace {

std::uint64_t hash_of(const state::Recipe& recipe) {
  std::uint64_t sum = wire::hash(recipe.text);
  for (const state::Bytes& binary : recipe.binaries) sum = wire::hash(binary, sum);
  for (const state::Recipe& input : recipe.inputs) sum = wire::hash(wire::to_bytes(hash_of(input)), sum);
  for (const state::BuildStep& step : recipe.steps) sum = wire::hash(step.options, sum);
  return sum;
}

}  // namespace

std::uint64_t Executable::source_hash() const {
  if (!source_hash_) source_hash_ = hash_of(recipe());
  return *source_hash_;
}

Executable::Outcome Executable::create(Compartment& compartment, state::Recipe recipe) {
  Ref<Executable> executable(new Executable(compartment));
  recipe.id = executable->id();
  std::optional<report::BuildProgress> progress;
  if (!recipe.steps.empty()) {
    compartment.prepare_for_build();
    progress.emplace();
  }
  wire::Request request = state::ProgramRecord{std::move(recipe)};
  const os::Clock::time_point start = os::Clock::now();
  wire::Reply reply = compartment.call(request);
  auto& program = std::get<state::ProgramRecord>(request);
  if (progress && report::is_summing())
    report::count_build(hash_of(program.recipe), os::Clock::now() - start, report::CallerStack::current());
  auto* facts = std::get_if<wire::ProgramFacts>(&reply.value);
  if (facts == nullptr) return {{}, reply.status != CL_SUCCESS ? reply.status : CL_OUT_OF_RESOURCES};
  if (!facts->exists) return {{}, reply.status, facts->binary_statuses};
  if (!facts->unrepeatable.empty()) compartment.binding().tie_to_worker(facts->unrepeatable);
  if (facts->alters_worker) compartment.binding().keep_worker_from_reuse();
  program.recipe.record = std::move(facts->record);
  executable->add_to_list(std::move(program));
  if (facts->verdict || facts->is_verdict_to_come)
    compartment.verdicts().add(*executable, std::move(facts->verdict));
  if (supervisor::Connection* live = compartment.binding().connection())
    compartment.verdicts().take_in(*live, true);
  return {executable, reply.status, facts->binary_statuses};
}

Executable::~Executable() { compartment().verdicts().remove(id()); }

void Executable::adopt_binary(state::Bytes binary) {
  state::ProgramRecord saved{recipe()};
  saved.recipe.record.basis = state::BuildRecord::Basis::kBinary;
  saved.recipe.record.binary = std::move(binary);
  replace_record(std::move(saved));
}

wire::Answer Executable::ask(const wire::Query& query, const Resource* kernel) {
  std::optional<wire::Reply> reply;
  try {
    reply = compartment().call(query);
  } catch (const Error&) {
    if (!compartment().is_lost()) throw;
    reply = ask_another_worker(query, kernel);
  }
  wire::Answer answer{reply->status};
  if (answer.status == CL_SUCCESS) answer.value = supervisor::value_of<state::Bytes>(std::move(*reply));
  return answer;
}

const std::vector<state::Bytes>& Executable::binaries() {
  if (binaries_) return *binaries_;
  const state::Bytes sizes = value_of(ask({wire::Query::Topic::kProgram, id(), CL_PROGRAM_BINARY_SIZES}));
  std::vector<state::Bytes> fetched(sizes.size() / sizeof(std::size_t));
  for (std::size_t i = 0; i < fetched.size(); ++i) {
    if (wire::from_bytes<std::size_t>(sizes.substr(i * sizeof(std::size_t))) != 0)
      fetched[i] = value_of(ask({.topic = wire::Query::Topic::kBinary, .object = id(), .number = i}));
  }
  if (!binaries_) binaries_ = std::move(fetched);  // Another thread may have fetched them meanwhile.
  return *binaries_;
}

wire::Reply Executable::ask_another_worker(const wire::Query& query, const Resource* kernel) {
  wire::Reply reply;
  compartment().with_scratch_connection([&](supervisor::Connection& scratch) {
    scratch.call(wire::request_for(record()), settings::current().build_timeout);
    if (kernel != nullptr) supervisor::require_success(scratch.call(wire::request_for(kernel->record())));
    reply = scratch.call(query);
  });
  return reply;
}

Ref<KernelEntry> KernelEntry::create(Executable& executable, const std::string& name) {
  Ref<KernelEntry> entry(new KernelEntry(executable));
  Verdicts& verdicts = executable.compartment().verdicts();
  entry->facts_ = supervisor::value_of<wire::KernelFacts>(entry->create_in_worker(
      state::KernelRecord{entry->id(), executable.id(), name, verdicts.behaviour_of(executable.id())}));
  verdicts.note_kernel(executable.id(), name);
  entry->accepted_.resize(entry->facts_.parameters.size());
  return entry;
}

const state::KernelBehaviour* KernelEntry::await_behaviour() {
  if (compartment().verdicts().is_awaited(executable_->id()))
    compartment().verdicts().accept(
        supervisor::value_of<wire::Verdict>(compartment().call(wire::JudgeProgram{executable_->recipe()})));
  return std::get<state::KernelRecord>(record()).behaviour();
}

void KernelEntry::try_argument(cl_uint index, const state::Argument& argument, std::uint64_t shape) {
  constexpr std::size_t kMostRemembered = 32;
  std::vector<std::uint64_t>& shapes = accepted_.at(index);
  if (std::find(shapes.begin(), shapes.end(), shape) != shapes.end() && os::is_on("known-shapes")) return;
  supervisor::require_success(compartment().call(wire::TryArgument{id(), index, argument}));
  if (shapes.size() >= kMostRemembered) shapes.erase(shapes.begin());
  shapes.push_back(shape);
}

}  // namespace bulkhead::model
