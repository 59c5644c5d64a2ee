#include "worker/builder.h"

#include <unistd.h>

#include <algorithm>
#include <thread>

#include "cache/store.h"
#include "worker/crash_note.h"
#include "worker/program_traits.h"
#include "worker/working_directory.h"

namespace bulkhead::worker {
namespace {

using Origin = wire::Recipe::Origin;
using Action = wire::BuildStep::Action;

constexpr std::size_t kMostKeptPrograms = 32;

const char* options_of(const wire::BuildStep& step) {
  return step.has_options ? step.options.c_str() : nullptr;
}

bool is_for_all_devices(const wire::BuildStep& step, const RealContext& context) {
  return step.devices.empty() || step.devices.size() == context.devices().size();
}

}  // namespace

Builder::Builder(const RealContext& context, Postbox& postbox, wire::CrashNote& crash)
    : context_(context), postbox_(postbox), crash_(crash), identity_{wire::kProtocol} {
  for (cl_device_id device : context.devices()) {
    for (const cl_device_info name :
         {CL_DEVICE_NAME, CL_DEVICE_VENDOR, CL_DEVICE_VERSION, CL_DRIVER_VERSION}) {
      identity_.push_back(ask(api(device).clGetDeviceInfo, device, name).value);
    }
  }
}

Builder::~Builder() {
  std::unique_lock lock(mutex_);
  build_ended_.wait(lock, [this] { return running_ == 0; });
}

std::optional<cache::Key> Builder::key_of(const wire::Recipe& recipe) const {
  static const cache::DriverVariables variables(environ);
  if (recipe.origin != Origin::kSource || recipe.steps.size() != 1 || !recipe.frozen.empty() ||
      settings::current().no_cache) {
    return std::nullopt;
  }
  const wire::BuildStep& step = recipe.steps.front();
  if (step.action != Action::kBuild || !is_for_all_devices(step, context_)) return std::nullopt;
  std::vector<std::string> identity = identity_;
  identity.emplace_back(step.has_options ? "options" : "no options");
  return cache::key_for({recipe.text, step.options, step.directory, identity}, variables);
}

std::optional<Builder::Made> Builder::kept(const cache::Key& key) {
  const std::lock_guard lock(mutex_);
  const auto found =
      std::find_if(kept_.begin(), kept_.end(), [&](const auto& each) { return each.first == key; });
  if (found == kept_.end()) return std::nullopt;
  kept_.splice(kept_.begin(), kept_, found);
  return found->second;
}

void Builder::start(wire::CallId call, const wire::Recipe& recipe) {
  if (may_print(recipe)) postbox_.expect_output();
  const std::optional<cache::Key> key = key_of(recipe);
  if (const std::optional<Made> made = key ? kept(*key) : std::nullopt) return finish(call, recipe.id, *made);
  const std::lock_guard lock(mutex_);
  std::thread([this, call, recipe, key] {
    Made made;
    try {
      const BuildInProgress in_progress(crash_, call);
      made = make_or_load(recipe, key);
    } catch (const Refusal& refusal) {
      made.status = refusal.status();
    } catch (const std::bad_alloc&) {
      made.status = CL_OUT_OF_HOST_MEMORY;
    }
    finish(call, recipe.id, made);
    made.program.reset();
    const std::lock_guard relock(mutex_);
    --running_;
    build_ended_.notify_all();
  }).detach();
  ++running_;
}

void Builder::finish(wire::CallId call, wire::Id id, const Made& made) {
  wire::ProgramFacts facts = made.facts;
  facts.exists = made.program != nullptr;
  if (facts.exists) {
    const std::lock_guard lock(mutex_);
    programs_[id] = made.program;
  }
  postbox_.send(wire::Reply{call, made.status, std::move(facts)});
}

Builder::Made Builder::make_or_load(const wire::Recipe& recipe, const std::optional<cache::Key>& key) {
  const cache::Store store(settings::current());
  Made made;
  wire::Bytes frozen;
  if (const std::optional<cache::Entry> entry = key ? store.load(*key) : std::nullopt) {
    made.program = RealProgram::thaw(entry->binary, context_, recipe.steps.front());
    if (made.program) {
      frozen = entry->binary;
    } else {
      store.remove(*key);
    }
  }
  const bool loaded = made.program != nullptr;
  if (!loaded) made = make(recipe);
  if (made.status != CL_SUCCESS || recipe.steps.empty() || !recipe.frozen.empty()) return made;

  if (has_variables(*made.program, recipe, context_)) {
    made.facts.unrepeatable = "a program has global variables";
    return made;
  }
  const bool reads_files = may_read_files(recipe);
  if (!loaded && (key || reads_files)) frozen = made.program->freeze(context_);
  if (reads_files) {
    made.facts.frozen = frozen;
    if (frozen.empty()) made.facts.unrepeatable = "a program includes files, and its binary cannot be saved";
  }
  if (key && key == key_of(recipe)) {
    if (!loaded && !frozen.empty()) store.store(*key, {.binary = frozen});
    const std::lock_guard lock(mutex_);
    kept_.emplace_front(*key, made);
    if (kept_.size() > kMostKeptPrograms) kept_.pop_back();
  }
  return made;
}

Builder::Made Builder::make(const wire::Recipe& recipe) {
  Made made;
  if (!recipe.frozen.empty()) {
    made.program = RealProgram::thaw(recipe.frozen, context_, recipe.steps.back());
    if (!made.program) made.status = CL_INVALID_BINARY;
    return made;
  }
  if (recipe.origin == Origin::kLink) {
    made = link(recipe);
  } else {
    try {
      made.program = std::make_shared<RealProgram>(origin_of(recipe, made.facts.binary_statuses));
    } catch (const Refusal& refusal) {
      made.status = refusal.status();
    }
  }
  for (const wire::BuildStep& step : recipe.steps) {
    if (made.program && step.action != Action::kLink) made.status = run(step, made.program->handle());
  }
  return made;
}

Real<cl_program> Builder::origin_of(const wire::Recipe& recipe, std::vector<cl_int>& binary_statuses) const {
  const cl_icd_dispatch& cl = context_.cl();
  const std::vector<cl_device_id> devices = context_.devices(recipe.devices);
  const auto device_count = static_cast<cl_uint>(devices.size());
  if (recipe.origin == Origin::kSource) return from_source(context_, recipe.text);
  if (recipe.origin == Origin::kBuiltIn) {
    return create(cl.clCreateProgramWithBuiltInKernels, context_.handle(), device_count, devices.data(),
                  recipe.text.c_str());
  }
  if (recipe.origin == Origin::kBinaries)
    return from_binaries(context_, devices, recipe.binaries, binary_statuses);
  auto made = create(cl.clCreateProgramWithIL, context_.handle(), recipe.text.data(), recipe.text.size());
  for (const auto& [id, value] : recipe.constants) {
    check(required(cl.clSetProgramSpecializationConstant)(made.get(), id, value.size(), value.data()));
  }
  return made;
}

Builder::Made Builder::link(const wire::Recipe& recipe) {
  std::vector<std::shared_ptr<RealProgram>> inputs;
  std::vector<cl_program> handles;
  for (const wire::Recipe& input : recipe.inputs) {
    std::unique_lock lock(mutex_);
    const auto found = programs_.find(input.id);
    std::shared_ptr<RealProgram> existing = found != programs_.end() ? found->second : nullptr;
    lock.unlock();
    inputs.push_back(existing ? existing : make(input).program);
    if (!inputs.back()) throw Refusal(CL_INVALID_PROGRAM);
    handles.push_back(inputs.back()->handle());
  }
  const wire::BuildStep& step = recipe.steps.at(0);
  const std::vector<cl_device_id> devices = context_.devices(step.devices);
  const WorkingDirectory directory(step.directory);
  Made made;
  cl_program linked = required(context_.cl().clLinkProgram)(
      context_.handle(), static_cast<cl_uint>(devices.size()), data_or_null(devices), options_of(step),
      static_cast<cl_uint>(handles.size()), handles.data(), nullptr, nullptr, &made.status);
  if (linked != nullptr) made.program = std::make_shared<RealProgram>(Real<cl_program>(linked));
  return made;
}

cl_int Builder::run(const wire::BuildStep& step, cl_program program) const {
  const std::vector<cl_device_id> devices = context_.devices(step.devices);
  const auto device_count = static_cast<cl_uint>(devices.size());
  const WorkingDirectory directory(step.directory);
  if (step.action == Action::kBuild) {
    return context_.cl().clBuildProgram(program, device_count, data_or_null(devices), options_of(step),
                                        nullptr, nullptr);
  }
  std::vector<Real<cl_program>> headers;
  std::vector<cl_program> handles;
  std::vector<const char*> names;
  for (const wire::Header& header : step.headers) {
    handles.push_back(headers.emplace_back(from_source(context_, header.source)).get());
    names.push_back(header.name.c_str());
  }
  return required(context_.cl().clCompileProgram)(
      program, device_count, data_or_null(devices), options_of(step), static_cast<cl_uint>(handles.size()),
      data_or_null(handles), names.empty() ? nullptr : names.data(), nullptr, nullptr);
}

std::shared_ptr<RealProgram> Builder::program(wire::Id id) {
  const std::lock_guard lock(mutex_);
  const auto found = programs_.find(id);
  if (found == programs_.end()) throw Refusal(CL_INVALID_PROGRAM);
  return found->second;
}

void Builder::release(wire::Id id) {
  const std::lock_guard lock(mutex_);
  programs_.erase(id);
}

void Builder::release_all() {
  const std::lock_guard lock(mutex_);
  programs_.clear();
}

bool Builder::is_busy() {
  const std::lock_guard lock(mutex_);
  return running_ != 0;
}

}  // namespace bulkhead::worker
