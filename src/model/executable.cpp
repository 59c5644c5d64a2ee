#include "model/executable.h"

#include <algorithm>

#include "model/compartment.h"
#include "settings/settings.h"
#include "wire/hash.h"

namespace bulkhead::model {
namespace {

// Empty for a question that is not worth remembering, or whose answer depends on more.
std::optional<std::uint64_t> key_of(const wire::Query& query) {
  if (query.topic == wire::Query::Topic::kBinary || !query.arguments.empty()) return std::nullopt;
  return wire::Fingerprint()
      .add(query.topic)
      .add(query.object)
      .add(query.name)
      .add(query.device.value_or(~0U))
      .add(query.number)
      .add(wire::hash(query.input))
      .value();
}

}  // namespace

Executable::Outcome Executable::create(Compartment& compartment, wire::Recipe recipe) {
  Ref<Executable> executable(new Executable(compartment));
  recipe.id = executable->id();
  if (!recipe.steps.empty()) compartment.prepare_for_build();
  wire::Request request = wire::MakeProgram{std::move(recipe)};
  wire::Reply reply = compartment.call(request);
  auto* facts = std::get_if<wire::ProgramFacts>(&reply.value);
  if (facts == nullptr) return {{}, reply.status != CL_SUCCESS ? reply.status : CL_OUT_OF_RESOURCES};
  if (!facts->exists) return {{}, reply.status, facts->binary_statuses};
  if (!facts->unrepeatable.empty()) compartment.tie_to_worker(facts->unrepeatable);
  if (facts->alters_worker) compartment.keep_worker_from_reuse();
  std::get<wire::MakeProgram>(request).recipe.record = std::move(facts->record);
  executable->add_to_list(std::move(request));
  return {executable, reply.status, facts->binary_statuses};
}

void Executable::save() {
  if (!recipe().record.needs_saving()) return;
  auto facts = supervisor::value_of<wire::ProgramFacts>(
      compartment().link_if_live()->call(wire::SaveProgram{recipe()}, settings::current().build_timeout));
  if (!facts.unrepeatable.empty()) return compartment().tie_to_worker(facts.unrepeatable);
  std::get<wire::MakeProgram>(mutable_creation()).recipe.record = std::move(facts.record);
}

wire::Answer Executable::ask(const wire::Query& query, const Resource* kernel) {
  const std::optional<std::uint64_t> key = key_of(query);
  if (const auto known = key ? answers_.find(*key) : answers_.end(); known != answers_.end())
    return known->second;
  std::optional<wire::Reply> reply;
  try {
    reply = compartment().call(query);
  } catch (const Error&) {
    if (!compartment().is_lost()) throw;
    reply = ask_another_worker(query, kernel);
  }
  wire::Answer answer{reply->status};
  if (answer.status == CL_SUCCESS) answer.value = supervisor::value_of<wire::Bytes>(std::move(*reply));
  if (key && answer.status == CL_SUCCESS) answers_[*key] = answer;
  return answer;
}

wire::Reply Executable::ask_another_worker(const wire::Query& query, const Resource* kernel) {
  std::shared_ptr<supervisor::Link> link = compartment().acquire_link(supervisor::Need::kExistingContext);
  link->call(creation(), settings::current().build_timeout);
  if (kernel != nullptr) supervisor::require_success(link->call(kernel->creation()));
  wire::Reply reply = link->call(query);
  supervisor::Pool::instance().recycle(std::move(link), compartment().key());
  return reply;
}

Ref<KernelEntry> KernelEntry::create(Executable& executable, const std::string& name) {
  Ref<KernelEntry> entry(new KernelEntry(executable));
  entry->facts_ = supervisor::value_of<wire::KernelFacts>(
      entry->create_in_worker(wire::MakeKernel{entry->id(), executable.id(), name}));
  entry->accepted_.resize(entry->facts_.parameters.size());
  return entry;
}

void KernelEntry::try_argument(cl_uint index, const wire::Argument& argument, std::uint64_t shape) {
  constexpr std::size_t kMostRemembered = 32;
  std::vector<std::uint64_t>& shapes = accepted_.at(index);
  if (std::find(shapes.begin(), shapes.end(), shape) != shapes.end()) return;
  supervisor::require_success(compartment().call(wire::TryArgument{id(), index, argument}));
  if (shapes.size() >= kMostRemembered) shapes.erase(shapes.begin());
  shapes.push_back(shape);
}

}  // namespace bulkhead::model
