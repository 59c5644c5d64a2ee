#include "worker/builder.h"

#include <algorithm>
#include <cstddef>
#include <exception>
#include <memory>
#include <optional>
#include <stdexcept>
#include <thread>
#include <utility>

#include "checks/analysis.h"
#include "drivers/profile.h"
#include "drivers/traits.h"
#include "os/mutex.h"
#include "os/text.h"
#include "settings/settings.h"
#include "state/fields.h"
#include "state/recipe.h"
#include "wire/channel.h"
#include "wire/fields.h"
#include "wire/notices.h"
#include "worker/binary_sources.h"
#include "worker/build_environment.h"
#include "worker/build_inputs.h"
#include "worker/checked_program.h"
#include "worker/crash_note.h"
#include "worker/driver.h"
#include "worker/notice_sender.h"
#include "worker/program_maker.h"
#include "worker/program_variables.h"
#include "worker/real_context.h"
#include "worker/real_program.h"
#include "worker/source_analyser.h"

namespace bulkhead::worker {
namespace {

using RecordBasis = state::BuildRecord::Basis;

constexpr const char* kMayHaveVariables =
    "a program may have program-scope variables (building it with -cl-std=CL1.2 rules them out)";
constexpr const char* kHasUnknownInputs = "not all that a program's build read is known";

bool is_for_all_devices(const state::Recipe& recipe, const RealContext& context) {
  return std::ranges::all_of(recipe.steps, [&](const state::BuildStep& step) {
    return step.devices.empty() || step.devices.size() == context.devices().size();
  });
}

}  // namespace

Builder::Builder(const RealContext& context, NoticeSender& notices, wire::CrashNote& crash)
    : context_(context),
      notices_(notices),
      crash_(crash),
      identity_{wire::kProtocol, context.compiler_identity().value_or("")},
      cache_(context),
      maker_(context, [this](state::Id id) { return find(id); }),
      analyser_(context, identity_) {
  for (cl_device_id device : context.devices()) {
    for (const cl_device_info name : {CL_DEVICE_NAME, CL_DEVICE_VENDOR, CL_DEVICE_VERSION, CL_DRIVER_VERSION,
                                      CL_DEVICE_EXTENSIONS, CL_DEVICE_IP_VERSION_INTEL}) {
      identity_.push_back(ask(api(device).clGetDeviceInfo, device, name).value);
    }
  }
}

Builder::~Builder() { join(); }

void Builder::join() {
  os::MutexLock lock(mutex_);
  thread_ended_.wait(lock, [this]() REQUIRES(mutex_) { return threads_ == 0; });
}

void Builder::start(wire::CallId call, const state::Recipe& recipe) {
  BuildInputs inputs(recipe, identity_);
  if (may_print(recipe, inputs) || !recipe.record.headers.empty()) notices_.expect_output();
  // The key stands for the files on disk now, which an earlier build need not have seen.
  const RecordBasis basis = recipe.record.basis;
  const bool is_as_on_disk =
      basis == RecordBasis::kUnbuilt || (basis != RecordBasis::kBinary && basis != RecordBasis::kUnsaved &&
                                         inputs.headers == recipe.record.headers);
  if (!is_as_on_disk || !is_for_all_devices(recipe, context_)) inputs.key.reset();
  if (const std::optional<MadeProgram> made = inputs.key ? cache_.kept(*inputs.key) : std::nullopt)
    return finish(call, recipe, *made);

  const os::MutexLock lock(mutex_);
  std::thread([this, call, recipe, inputs] {
    run(call, recipe, inputs);
    const os::MutexLock relock(mutex_);
    --threads_;
    thread_ended_.notify_all();
  }).detach();
  ++threads_;
  ++unanswered_;
}

void Builder::run(wire::CallId call, const state::Recipe& recipe, BuildInputs inputs) {
  MadeProgram made;
  try {
    const BuildInProgress in_progress(crash_, call);
    made = build(recipe, inputs);
    if (settings::current().check.bounds && made.status == CL_SUCCESS && !recipe.steps.empty())
      add_checks(recipe, made);
  } catch (const DriverError& error) {
    made.status = error.status();
    made.facts.unrepeatable = error.what();
  } catch (const std::exception& error) {
    made.status = CL_OUT_OF_HOST_MEMORY;
    made.facts.unrepeatable = error.what();
  }
  made.facts.alters_worker |= inputs.has_changed_variables;
  const bool is_cacheable = inputs.key && made.status == CL_SUCCESS && made.facts.unrepeatable.empty();
  if (is_cacheable && recipe.record.basis == RecordBasis::kUnbuilt && !made.facts.alters_worker)
    cache_.keep(*inputs.key, made);
  {
    const os::MutexLock lock(mutex_);
    --unanswered_;
  }
  finish(call, recipe, made);
  try {
    if (is_cacheable && !made.program->was_loaded()) cache_.store(*inputs.key, made.program);
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the next run only builds it again.
  }
}

void Builder::add_checks(const state::Recipe& recipe, MadeProgram& made) {
  if (!made.program->is_executable(context_)) return;
  const state::Bytes names = made.program->kernel_names(context_).value;
  if (std::ranges::any_of(os::split(names.substr(0, names.find('\0')), ';'), is_chosen_for_checks))
    made.program->set_checked(with_checks(recipe));
}

std::shared_ptr<const CheckedProgram> Builder::with_checks(const state::Recipe& recipe) {
  return build_with_checks(recipe, analyser_, context_, [this](const state::Recipe& checked) {
    BuildInputs inputs(checked, identity_);
    if (!is_for_all_devices(checked, context_)) inputs.key.reset();
    MadeProgram made{inputs.key ? cache_.load(*inputs.key, checked.steps.front()) : nullptr};
    if (made.program) return made;
    made = maker_.make(checked);
    if (inputs.key && made.status == CL_SUCCESS) cache_.store(*inputs.key, made.program);
    return made;
  });
}

checks::Analysis Builder::facts_of(const state::Recipe& recipe, checks::Wanted wanted) try {
  return analyser_.analyse(compilations_of(recipe), wanted);
} catch (const std::runtime_error& error) {
  return {.error = error.what()};
}

state::Bytes Builder::binary(state::Id id, std::size_t device) {
  state::Bytes bytes = program(id)->binaries().at(device);
  const os::MutexLock lock(mutex_);
  if (!bytes.empty()) remember_source(bytes, recipes_.at(id));
  return bytes;
}

void Builder::finish(wire::CallId call, const state::Recipe& recipe, const MadeProgram& made) {
  wire::ProgramFacts facts = made.facts;
  facts.exists = made.program != nullptr;
  if (facts.exists) {
    const os::MutexLock lock(mutex_);
    programs_[recipe.id] = made.program;
    state::Recipe& kept = recipes_[recipe.id] = recipe;
    if (recipe.record.basis == RecordBasis::kUnbuilt) kept.record.headers = facts.record.headers;
  }
  notices_.send(wire::Reply{call, made.status, std::move(facts)});
}

MadeProgram Builder::build(const state::Recipe& recipe, BuildInputs& inputs) {
  MadeProgram made{inputs.key ? cache_.load(*inputs.key, recipe.steps.front()) : nullptr};
  if (!made.program) made = maker_.make(recipe);
  if (made.status != CL_SUCCESS || recipe.steps.empty()) return made;

  // Another build may have changed the driver's variables meanwhile, or the program a header.
  const bool may_have_changed = inputs.has_includes || !changed_driver_variables().empty();
  if (may_have_changed && !made.program->was_loaded()) {
    const BuildInputs afterwards(recipe, identity_);
    inputs.lacks_only_includes &= afterwards.lacks_only_includes && afterwards.headers == inputs.headers;
    inputs.known &= afterwards.known && afterwards.headers == inputs.headers;
    if (!inputs.known) inputs.key.reset();
  }
  if (recipe.record.basis == RecordBasis::kUnbuilt) {
    judge_first_build(recipe, inputs, made);
  } else {
    judge_repeat(recipe, made);
  }
  return made;
}

void Builder::judge_first_build(const state::Recipe& recipe, BuildInputs& inputs, MadeProgram& made) {
  const RealProgram& program = *made.program;
  wire::ProgramFacts& facts = made.facts;
  const bool is_executable = program.is_executable(context_);
  const bool binary_is_cheap = !context_.profile().has(drivers::kCompilesEveryKernelForBinary) ||
                               !is_executable || program.was_loaded() ||
                               recipe.origin == state::Recipe::Origin::kBinaries;
  if (!inputs.known && !binary_is_cheap && settings::current().recover == settings::Recover::kAuto)
    ask_clang_for_inputs(recipe, inputs);
  const bool can_rebuild =
      inputs.known && (inputs.can_be_relocated || inputs.headers.empty() || !binary_is_cheap);
  const bool takes_binary =
      !can_rebuild && (binary_is_cheap || settings::current().recover == settings::Recover::kAlways);

  bool is_stateless = !is_executable || build_rules_out_variables(recipe, program, context_);
  if (!is_stateless && (binary_is_cheap || takes_binary)) {
    is_stateless = has_no_variables(recipe, program);
    if (!is_stateless) facts.unrepeatable = kMayHaveVariables;
  }
  static_assert(drivers::is_assumed_everywhere(drivers::kKeepsVariablesOfReleasedPrograms));
  facts.alters_worker = !is_stateless;
  if (!facts.unrepeatable.empty()) return;

  if (takes_binary) return record_binary(program, facts);
  const RecordBasis from_source = is_stateless ? RecordBasis::kSource : RecordBasis::kSourceIfStateless;
  facts.record = {can_rebuild ? from_source : RecordBasis::kUnsaved,
                  std::move(inputs.headers),
                  {},
                  inputs.can_be_relocated};
}

// A scan cannot follow an #include through a macro. Clang can, but it takes longer.
void Builder::ask_clang_for_inputs(const state::Recipe& recipe, BuildInputs& inputs) {
  if (!inputs.lacks_only_includes) return;
  const checks::Analysis analysis = facts_of(recipe, checks::Wanted::kFiles);
  if (analysis.has_all_files) inputs.add_files(analysis.files, analysis.names_a_file_in_full);
}

// The binary shows what the driver has really made, but few drivers' binaries can be read.
bool Builder::has_no_variables(const state::Recipe& recipe, const RealProgram& program) {
  return binaries_rule_out_variables(program, context_) ||
         (changed_driver_variables().empty() && !facts_of(recipe).has_variables);
}

void Builder::judge_repeat(const state::Recipe& recipe, MadeProgram& made) {
  const RecordBasis basis = recipe.record.basis;
  if (basis == RecordBasis::kUnsaved) {
    made.facts.unrepeatable = std::string(kHasUnknownInputs) + " (--recover always saves its binary)";
  } else if (basis == RecordBasis::kSourceIfStateless && !has_no_variables(recipe, *made.program)) {
    made.facts.unrepeatable = kMayHaveVariables;
  }
}

void Builder::record_binary(const RealProgram& program, wire::ProgramFacts& facts) const {
  facts.record = {RecordBasis::kBinary, {}, program.save(context_)};
  if (facts.record.binary.empty())
    facts.unrepeatable = std::string(kHasUnknownInputs) + ", and its binary cannot be saved";
}

wire::ProgramFacts Builder::save(const state::Recipe& recipe) {
  const std::shared_ptr<RealProgram> saved = program(recipe.id);
  wire::ProgramFacts facts{.exists = true};
  if (build_rules_out_variables(recipe, *saved, context_) || has_no_variables(recipe, *saved)) {
    record_binary(*saved, facts);
  } else {
    facts.unrepeatable = kMayHaveVariables;
  }
  return facts;
}

std::shared_ptr<RealProgram> Builder::find(state::Id id) {
  const os::MutexLock lock(mutex_);
  const auto found = programs_.find(id);
  return found != programs_.end() ? found->second : nullptr;
}

std::shared_ptr<RealProgram> Builder::program(state::Id id) {
  std::shared_ptr<RealProgram> found = find(id);
  if (!found) throw DriverError(CL_INVALID_PROGRAM);
  return found;
}

void Builder::release(state::Id id) {
  const os::MutexLock lock(mutex_);
  programs_.erase(id);
  recipes_.erase(id);
}

void Builder::release_all() {
  const os::MutexLock lock(mutex_);
  programs_.clear();
  recipes_.clear();
}

bool Builder::is_busy() {
  const os::MutexLock lock(mutex_);
  return unanswered_ != 0;
}

}  // namespace bulkhead::worker
