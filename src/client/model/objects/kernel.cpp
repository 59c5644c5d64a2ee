#include "client/model/objects/kernel.h"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstring>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/drivers/profile.h"
#include "base/drivers/traits.h"
#include "base/state/fields.h"
#include "base/state/launch.h"
#include "base/state/recipe.h"
#include "client/model/base/handle.h"
#include "client/model/base/ref.h"
#include "client/model/objects/context.h"
#include "client/model/objects/device.h"
#include "client/model/objects/executable.h"
#include "client/model/objects/memory.h"
#include "client/model/objects/object.h"
#include "client/model/objects/parameters.h"
#include "client/model/objects/program.h"
#include "client/model/objects/queue.h"
#include "protocol/wire/hash.h"
#include "protocol/wire/notices.h"
#include "protocol/wire/requests.h"

namespace bulkhead::model {
namespace {

using Form = state::Argument::Form;
using Parameter = wire::KernelFacts::Parameter;

// No device takes this much as one argument, and copying it could run off the caller's memory.
constexpr std::size_t kLargestArgument = std::size_t{1} << 20;

// What the eight bytes of an argument are meant as, if a handle at all.
std::optional<Kind> kind_of_handle(KernelEntry& kernel, cl_uint index, const void* address) {
  switch (kernel.facts().parameters[index]) {
    case Parameter::kMemory:
    case Parameter::kImage:
      return Kind::kMemory;
    case Parameter::kSampler:
      return Kind::kSampler;
    case Parameter::kQueue:
      return Kind::kQueue;
    case Parameter::kUnknown:
      if (const Handle* handle = Handle::at(address);
          handle != nullptr && takes_object(kernel, index, *handle))
        return handle->kind();
      break;
    case Parameter::kLocal:
    case Parameter::kNumber:
      break;
  }
  return std::nullopt;
}

static_assert(drivers::is_assumed_everywhere(drivers::kAbortsOnUnbuiltDevice));
bool is_built_for(const state::Recipe& recipe, state::DeviceIndex device) {
  const auto covers = [&](const auto& each) {
    return each.devices.empty() || std::ranges::find(each.devices, device) != each.devices.end();
  };
  return covers(recipe) && (recipe.steps.empty() || std::ranges::any_of(recipe.steps, covers));
}

// Limits on sizes are powers of two, or one less, so sizes of one bit width are all valid or all not.
void add_ranges(wire::Fingerprint& shape, const state::Launch& launch, bool requires_group_size) {
  constexpr std::size_t kAlwaysFewEnough = 65535;
  shape.add(launch.dimensions).add(launch.global.has_value()).add(launch.local.has_value());
  for (std::size_t axis = 0; launch.global && axis < std::min<std::size_t>(launch.dimensions, 3); ++axis) {
    const std::size_t global = launch.global->at(axis);
    const std::size_t offset = launch.offset ? launch.offset->at(axis) : 0;
    shape.add(std::bit_width(global)).add(std::bit_width(offset)).add(std::bit_width(global + offset));
    if (launch.local) {
      const std::size_t local = launch.local->at(axis);
      shape.add(local);
      if (local != 0) shape.add(global % local == 0).add(std::bit_width((global + local - 1) / local));
    } else if (requires_group_size || global > (axis == 0 ? std::size_t{INT32_MAX} : kAlwaysFewEnough)) {
      shape.add(global);  // Whether the driver finds a group size that fits depends on the factors.
    }
  }
}

}  // namespace

Kernel::Kernel(Program& program, Ref<KernelEntry> entry)
    : Object(program.compartment()),
      program_(&program),
      entry_(std::move(entry)),
      arguments_(entry_->facts().parameters.size()),
      bound_(arguments_.size()) {
  program_->attach_kernel();
}

Kernel::~Kernel() { program_->detach_kernel(); }

Ref<Kernel> Kernel::clone() const {
  Ref<Kernel> copy = make<Kernel>(*program_, entry_);
  copy->arguments_ = arguments_;
  copy->bound_ = bound_;
  copy->svm_pointers_ = svm_pointers_;
  copy->usm_pointers_ = usm_pointers_;
  copy->has_indirect_access_ = has_indirect_access_;
  return copy;
}

Parameter Kernel::parameter(cl_uint index) const {
  if (index >= arguments_.size()) throw Error(CL_INVALID_ARG_INDEX);
  return entry_->facts().parameters[index];
}

void Kernel::accept(cl_uint index, state::Argument argument, BoundArgument target) {
  if (arguments_[index].form == Form::kUnset || target.shape != bound_[index].shape) {
    entry_->try_argument(index, argument, target.shape);
  }
  arguments_[index] = std::move(argument);
  bound_[index] = target;
}

void Kernel::set_argument(cl_uint index, std::size_t size, const void* value) {
  const Parameter expected = parameter(index);
  wire::Fingerprint shape;
  shape.add(size);
  if (value == nullptr)
    return accept(index, {Form::kNoValue, {}, size}, {nullptr, shape.add(Form::kNoValue).value()});
  if (size > kLargestArgument) throw Error(CL_INVALID_ARG_SIZE);

  void* address = nullptr;
  if (size == sizeof address) std::memcpy(&address, value, size);
  const std::optional<Kind> kind =
      size == sizeof address ? kind_of_handle(*entry_, index, address) : std::nullopt;
  if (!kind) {
    return accept(index, {Form::kBytes, {}, 0, {static_cast<const char*>(value), size}},
                  {nullptr, shape.add(Form::kBytes).value()});
  }
  if (expected == Parameter::kMemory && address == nullptr) {
    return accept(index, {Form::kMemory}, {nullptr, shape.add(Form::kMemory).value()});
  }
  Handle& handle = Handle::require(address, *kind);
  if (!handle.is_owned_by(&compartment())) {
    throw Misuse(invalid_code(*kind), std::string("the ") + name_of(*kind) + " belongs to another context");
  }
  const Ref<Object> object(static_cast<Object*>(handle.object()));
  Form form = kind == Kind::kSampler ? Form::kSampler : Form::kQueue;
  if (kind == Kind::kMemory) {
    form = Form::kMemory;
    const auto& memory = static_cast<const Memory&>(*object);
    if (expected == Parameter::kImage && !memory.description().image) {
      throw Misuse(CL_INVALID_MEM_OBJECT, "a " + memory.type_name() + " was given as an image");
    }
    shape.add(memory.type()).add(memory.description().flags).add(memory.root().description().flags);
  }
  accept(index, {form, object->id()}, {&handle, shape.add(form).value()});
}

void Kernel::set_svm_argument(cl_uint index, const void* address) {
  parameter(index);
  if (address != nullptr && !context().svm().holds(address)) {
    throw Misuse(CL_INVALID_ARG_VALUE, "the pointer is not in a live SVM allocation of this context");
  }
  set_usm_argument(index, address);
}

void Kernel::set_usm_argument(cl_uint index, const void* address) {
  parameter(index);
  accept(index, {Form::kSvm, {}, reinterpret_cast<std::uint64_t>(address)},
         {nullptr, wire::Fingerprint().add(Form::kSvm).value()});
}

std::optional<cl_uint> Kernel::first_unset_argument() const {
  const auto unset = std::ranges::find(arguments_, Form::kUnset, &state::Argument::form);
  if (unset == arguments_.end()) return std::nullopt;
  return unset - arguments_.begin();
}

Object& Kernel::bound_object(cl_uint index) const {
  const Handle& handle = *bound_[index].handle.get();
  auto* object = handle.is_owned_by(&compartment()) ? static_cast<Object*>(handle.object()) : nullptr;
  if (object != nullptr && object->id() == arguments_[index].object) return *object;
  const Kind kind = arguments_[index].form == Form::kMemory ? Kind::kMemory : Kind::kSampler;
  throw Misuse(invalid_code(kind), "argument " + std::to_string(index) + " of the kernel " + entry_->name() +
                                       " was released and destroyed after it was set");
}

BoundLaunch Kernel::bind(state::Launch&& launch, const Queue& queue) const {
  if (!is_built_for(entry_->executable().recipe(), queue.device()))
    throw Error(CL_INVALID_PROGRAM_EXECUTABLE);
  BoundLaunch bound{.kernel = entry_};
  wire::Fingerprint shape;
  shape.add(entry_->id()).add(queue.device());
  add_ranges(shape, launch, entry_->facts().requires_group_size);
  bound.memories.reserve(arguments_.size());
  for (cl_uint index = 0; index < arguments_.size(); ++index) {
    if (arguments_[index].form == Form::kUnset) throw Error(CL_INVALID_KERNEL_ARGS);
    shape.add(bound_[index].shape);
    if (bound_[index].handle.get() == nullptr) continue;
    Object& object = bound_object(index);
    if (arguments_[index].form != Form::kMemory) {
      bound.others.emplace_back(&object);
      continue;
    }
    // Drivers let kernels write even to what is marked read-only.
    auto& memory = static_cast<Memory&>(object);
    bound.memories.emplace_back(&memory);
    if (memory.description().image) shape.add(memory.id());
    if (const std::size_t offset = memory.description().offset; offset != 0)
      shape.add(std::countr_zero(offset));
  }
  launch.kernel = entry_->id();
  launch.arguments = arguments_;
  launch.svm_pointers = svm_pointers_;
  // A CPU's kernels reach all memory without being told of it.
  if ((has_indirect_access_ || !usm_pointers_.empty()) &&
      !compartment().profile().has(drivers::kUsesHostMemory)) {
    const std::vector<std::uint64_t> usm =
        has_indirect_access_ ? context().svm().usm_addresses() : usm_pointers_;
    launch.svm_pointers.insert(launch.svm_pointers.end(), usm.begin(), usm.end());
  }
  bound.launch = std::move(launch);
  bound.shape = shape.value();
  return bound;
}

state::Bytes Kernel::ask(wire::Query query) const {
  query.object = entry_->id();
  if (query.topic == wire::Query::Topic::kWorkGroup && query.name == CL_KERNEL_LOCAL_MEM_SIZE) {
    query.arguments.resize(arguments_.size());
    for (cl_uint index = 0; index < arguments_.size(); ++index) {
      if (arguments_[index].form == Form::kNoValue) query.arguments[index] = arguments_[index];
    }
  }
  return value_of(entry_->executable().ask(query, entry_.get()));
}

}  // namespace bulkhead::model
