#include "client/model/objects/parameters.h"

#include <optional>
#include <string>
#include <utility>

#include "base/report/report.h"
#include "base/state/behaviour.h"
#include "base/state/fields.h"
#include "base/state/launch.h"
#include "base/state/recipe.h"
#include "client/model/base/handle.h"
#include "client/model/base/ref.h"
#include "client/model/binding/pending_calls.h"
#include "client/model/objects/compartment.h"
#include "client/model/objects/executable.h"
#include "client/model/objects/memory.h"
#include "client/model/objects/object.h"
#include "client/model/objects/queue.h"
#include "client/supervisor/staging.h"
#include "protocol/wire/fields.h"
#include "protocol/wire/notices.h"
#include "protocol/wire/requests.h"

namespace bulkhead::model {
namespace {

// The driver shows which parameters are pointers, so a buffer is never meant for one of the others. Nor is a
// queue of the host's.
bool can_be_meant(const Handle& given, const Compartment& compartment) {
  const auto* object = given.is_owned_by(&compartment) ? static_cast<const Object*>(given.object()) : nullptr;
  if (const auto* memory = dynamic_cast<const Memory*>(object)) return memory->type() != CL_MEM_OBJECT_BUFFER;
  const auto* queue = dynamic_cast<const Queue*>(object);
  return queue == nullptr || queue->has(CL_QUEUE_ON_DEVICE);
}

std::optional<bool> ask_clang(KernelEntry& kernel, cl_uint index) {
  const state::KernelBehaviour* behaviour = kernel.await_behaviour();
  if (behaviour == nullptr || index >= behaviour->parameters.size()) return std::nullopt;
  return behaviour->parameters[index].kind != state::ParameterBehaviour::Kind::kNumber;
}

// Zero is a good number, and no image, sampler or queue.
bool refuses_zero(KernelEntry& kernel, cl_uint index) {
  const state::Argument zero{state::Argument::Form::kBytes, {}, 0, wire::to_bytes(cl_mem{})};
  return kernel.compartment().call(wire::TryArgument{kernel.id(), index, zero}).status != CL_SUCCESS;
}

// Null if the build fails.
Ref<KernelEntry> kernel_from(Compartment& compartment, state::Recipe recipe, const std::string& name) try {
  const Executable::Outcome built = Executable::create(compartment, std::move(recipe));
  return built.status == CL_SUCCESS ? KernelEntry::create(*built.executable, name) : Ref<KernelEntry>();
} catch (const CompilerFault&) {
  return {};
}

std::optional<bool> ask_second_build(KernelEntry& kernel, cl_uint index) {
  using Described = wire::KernelFacts::Parameter;
  const Ref<KernelEntry> twin =
      kernel_from(kernel.compartment(), with_argument_info(kernel.executable().recipe()), kernel.name());
  const Described described = twin ? twin->facts().parameters.at(index) : Described::kUnknown;
  if (described == Described::kUnknown) return std::nullopt;
  return described != Described::kNumber;
}

bool driver_checks_objects(Compartment& compartment) {
  const Ref<KernelEntry> sample = kernel_from(
      compartment,
      {.text = "kernel void take(read_only image2d_t image, sampler_t sampler) {}", .steps = {{}}}, "take");
  return sample && refuses_zero(*sample, 0) && refuses_zero(*sample, 1);
}

bool ask_driver(KernelEntry& kernel, cl_uint index) {
  if (refuses_zero(kernel, index)) return true;
  if (const std::optional<bool> answer = ask_second_build(kernel, index)) return *answer;
  if (driver_checks_objects(kernel.compartment())) return false;
  const std::string argument = "argument " + std::to_string(index) + " of the kernel " + kernel.name();
  report::say_once(argument, argument +
                                 " equals a handle, and is taken for that object: neither the driver nor a "
                                 "source says whether it is a number");
  return true;
}

}  // namespace

bool takes_object(KernelEntry& kernel, cl_uint index, const Handle& given) {
  const Kind kind = given.kind();
  if (kind != Kind::kMemory && kind != Kind::kSampler && kind != Kind::kQueue) return false;
  if (const auto known = kernel.object_parameters().find(index); known != kernel.object_parameters().end())
    return known->second;
  std::optional<bool> answer = ask_clang(kernel, index);
  if (!answer && !can_be_meant(given, kernel.compartment())) return false;
  if (!answer) answer = ask_driver(kernel, index);
  return kernel.object_parameters()[index] = *answer;
}

state::Recipe with_argument_info(state::Recipe recipe) {
  recipe.id = supervisor::new_id();
  if (recipe.record.basis == state::BuildRecord::Basis::kBinary) recipe.record = {};
  for (state::Recipe& input : recipe.inputs) input = with_argument_info(std::move(input));
  for (state::BuildStep& step : recipe.steps) {
    if (step.action == state::BuildStep::Action::kLink) continue;
    step.options += " -cl-kernel-arg-info";
    step.has_options = true;
  }
  return recipe;
}

}  // namespace bulkhead::model
