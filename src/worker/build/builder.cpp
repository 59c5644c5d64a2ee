#include "worker/build/builder.h"

#include <algorithm>
#include <cstddef>
#include <ctime>
#include <exception>
#include <future>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "base/cache/key.h"
#include "base/drivers/profile.h"
#include "base/drivers/traits.h"
#include "base/os/mutex.h"
#include "base/os/privilege.h"
#include "base/os/text.h"
#include "base/settings/settings.h"
#include "base/state/fields.h"
#include "base/state/recipe.h"
#include "protocol/checks/analysis.h"
#include "protocol/wire/channel.h"
#include "protocol/wire/fields.h"
#include "protocol/wire/notices.h"
#include "worker/build/binary_sources.h"
#include "worker/build/build_environment.h"
#include "worker/build/build_inputs.h"
#include "worker/build/checked_program.h"
#include "worker/build/program_maker.h"
#include "worker/build/program_variables.h"
#include "worker/build/real_program.h"
#include "worker/build/source_analyser.h"
#include "worker/driver/crash_note.h"
#include "worker/driver/driver.h"
#include "worker/driver/notice_sender.h"
#include "worker/driver/real_context.h"

namespace bulkhead::worker {
namespace {

using RecordBasis = state::BuildRecord::Basis;

constexpr const char* kHasUnknownInputs = "not all that a program's build read is known";

bool has_changed_variables(const state::Recipe& recipe) {
  return !changed_driver_variables().empty() ||
         std::ranges::any_of(recipe.steps, [](const state::BuildStep& step) {
           return driver_variables_of(step) != initial_driver_variables();
         });
}

// Whether the record has all that the recipe's steps read.
bool has_all_inputs(const state::Recipe& recipe) {
  const std::vector<state::Inputs>& inputs = recipe.record.inputs;
  return !has_changed_variables(recipe) && std::ranges::all_of(inputs, &state::Inputs::is_complete) &&
         (recipe.origin != state::Recipe::Origin::kSource || inputs.size() == recipe.steps.size());
}

timespec time_of_day() {
  timespec now{};
  clock_gettime(CLOCK_REALTIME, &now);
  return now;
}

bool is_for_all_devices(const state::Recipe& recipe, const RealContext& context) {
  return std::ranges::all_of(recipe.steps, [&](const state::BuildStep& step) {
    return step.devices.empty() || step.devices.size() == context.devices().size();
  });
}

// Tells the client that a launch waits for a build, for as long as it lasts.
class Announcement {
 public:
  explicit Announcement(NoticeSender& notices) : notices_(notices) { notices_.send(wire::Building{true}); }
  Announcement(const Announcement&) = delete;
  Announcement& operator=(const Announcement&) = delete;
  ~Announcement() { notices_.send(wire::Building{false}); }

 private:
  NoticeSender& notices_;
};

}  // namespace

Builder::Builder(const RealContext& context, NoticeSender& notices, wire::CrashNote& crash)
    : context_(context),
      notices_(notices),
      crash_(crash),
      identity_{wire::kProtocol, context.compiler_identity().value_or("")},
      cache_(context),
      analyser_(context, identity_),
      maker_(context, analyser_, [this](state::Id id) { return find(id); }),
      judge_(context, analyser_, notices) {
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
  lock.unlock();
  judge_.stop();
}

std::optional<std::vector<state::Inputs>> Builder::recall_inputs(const state::Recipe& recipe) {
  std::vector<state::Inputs> all;
  for (const state::BuildStep& step : recipe.steps) {
    std::optional<state::Inputs> inputs = analyser_.recall_inputs(recipe.text, step);
    if (!inputs) return std::nullopt;
    all.push_back(std::move(*inputs));
  }
  return all;
}

std::vector<state::Inputs> Builder::find_inputs(const state::Recipe& recipe) {
  return find_inputs(recipe, time_of_day());
}

std::vector<state::Inputs> Builder::find_inputs(const state::Recipe& recipe, const timespec& build_start) {
  std::vector<state::Inputs> all;
  all.reserve(recipe.steps.size());
  for (const state::BuildStep& step : recipe.steps)
    all.push_back(analyser_.find_inputs(recipe.text, step, build_start));
  return all;
}

// The key stands for the inputs in the record, whatever is on disk now.
std::optional<cache::Key> Builder::key_for(const state::Recipe& recipe) const {
  const state::BuildRecord& record = recipe.record;
  if (settings::current().no_cache || recipe.origin != state::Recipe::Origin::kSource ||
      recipe.steps.size() != 1 || recipe.steps.front().action != state::BuildStep::Action::kBuild ||
      !is_for_all_devices(recipe, context_) || !has_all_inputs(recipe) ||
      !record.inputs.front().all_are_found || record.basis == RecordBasis::kBinary ||
      record.basis == RecordBasis::kUnsaved)
    return std::nullopt;
  return with_inputs(key_of_step(recipe.text, recipe.steps.front(), identity_), record.inputs.front());
}

void Builder::start(wire::CallId call, state::Recipe recipe) {
  state::BuildRecord& record = recipe.record;
  const auto recall = [&] {
    if (record.basis == RecordBasis::kUnbuilt && recipe.origin == state::Recipe::Origin::kSource)
      record.inputs = recall_inputs(recipe).value_or(std::vector<state::Inputs>());
  };
  recall();
  const std::optional<cache::Key> key = key_for(recipe);
  if (const std::optional<MadeProgram> made = key ? cache_.kept(*key) : std::nullopt) {
    record.basis = RecordBasis::kSource;
    record.is_stateless = true;
    return finish(call, recipe, *made);
  }

  // A kept program shows the program nothing new, and is given in less time than this takes.
  os::follow_programs_privilege();
  // Files that it could read a moment ago may be closed to it now.
  if (std::ranges::any_of(record.inputs, [](const state::Inputs& each) { return !each.files.empty(); }))
    recall();
  const os::MutexLock lock(mutex_);
  std::thread([this, call, recipe = std::move(recipe)]() mutable {
    run(call, std::move(recipe));
    const os::MutexLock relock(mutex_);
    --threads_;
    thread_ended_.notify_all();
  }).detach();
  ++threads_;
  ++unanswered_;
}

void Builder::run(wire::CallId call, state::Recipe recipe) {
  const bool is_first = recipe.record.basis == RecordBasis::kUnbuilt;
  MadeProgram made;
  judge_.begin_build();
  try {
    const BuildInProgress in_progress(crash_, call);
    made = is_first ? build_first(recipe) : load_or_make(recipe);
    if (!is_first && recipe.record.basis == RecordBasis::kUnsaved)
      made.facts.unrepeatable = kHasUnknownInputs;
    if (context_.checks().bounds && made.status == CL_SUCCESS && !recipe.steps.empty())
      add_checks(recipe, made);
  } catch (const DriverError& error) {
    made.status = error.status();
    made.facts.unrepeatable = error.what();
  } catch (const std::exception& error) {
    made.status = CL_OUT_OF_HOST_MEMORY;
    made.facts.unrepeatable = error.what();
  }
  judge_.end_build();
  made.facts.alters_worker |= has_changed_variables(recipe);
  // A repeated build may have been of Clang's text, whose log differs.
  const std::optional<cache::Key> key =
      is_first && made.status == CL_SUCCESS ? key_for(recipe) : std::nullopt;
  if (key && !made.facts.alters_worker) cache_.keep(*key, made);
  {
    const os::MutexLock lock(mutex_);
    --unanswered_;
  }
  finish(call, recipe, made);
  try {
    if (key && !made.program->was_loaded()) cache_.store(*key, made.program);
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the next run only builds it again.
  }
}

MadeProgram Builder::load_or_make(const state::Recipe& recipe) {
  const std::optional<cache::Key> key = key_for(recipe);
  const MadeProgram loaded{key ? cache_.load(*key, recipe.steps.front()) : nullptr};
  return loaded.program ? loaded : maker_.make(recipe);
}

// Fills in the recipe's record.
MadeProgram Builder::build_first(state::Recipe& recipe) {
  std::vector<state::Inputs>& inputs = recipe.record.inputs;
  // Clang's preprocessor runs beside the driver's compiler, which takes longer.
  std::future<std::vector<state::Inputs>> found;
  if (recipe.origin == state::Recipe::Origin::kSource && inputs.size() != recipe.steps.size())
    found = std::async(std::launch::async, [&, start = time_of_day()] { return find_inputs(recipe, start); });
  MadeProgram made = load_or_make(recipe);
  if (found.valid()) inputs = found.get();
  if (made.status != CL_SUCCESS || recipe.steps.empty()) return made;

  if (!made.program->was_loaded() && !are_current(inputs)) inputs.front().is_complete = false;
  complete_record(recipe, made);
  return made;
}

void Builder::complete_record(state::Recipe& recipe, MadeProgram& made) {
  const RealProgram& program = *made.program;
  state::BuildRecord& record = recipe.record;
  const bool is_executable = program.is_executable(context_);
  const bool binary_is_cheap = !context_.profile().has(drivers::kCompilesEveryKernelForBinary) ||
                               !is_executable || program.was_loaded() ||
                               recipe.origin == state::Recipe::Origin::kBinaries;
  record.is_stateless = !is_executable || build_rules_out_variables(recipe, program, context_) ||
                        judge_.recalls_no_variables(recipe) ||
                        (binary_is_cheap && binaries_rule_out_variables(program, context_));
  static_assert(drivers::is_assumed_everywhere(drivers::kKeepsVariablesOfReleasedPrograms));
  made.facts.alters_worker = !record.is_stateless;

  bool can_rebuild = has_all_inputs(recipe);
  for (std::size_t step = 0; step < record.inputs.size(); ++step) {
    const state::Inputs& inputs = record.inputs[step];
    can_rebuild &= (inputs.files.empty() && inputs.date.empty()) ||
                   (inputs.can_be_expanded && analyser_.are_devices_alike(recipe.steps[step]));
  }
  record.basis = can_rebuild ? RecordBasis::kSource : RecordBasis::kUnsaved;
  if (can_rebuild || (!binary_is_cheap && settings::current().recover != settings::Recover::kAlways)) return;
  record.basis = RecordBasis::kBinary;
  record.binary = program.save(context_);
  if (record.binary.empty())
    made.facts.unrepeatable = std::string(kHasUnknownInputs) + ", and its binary cannot be saved";
}

wire::Verdict Builder::judge(const state::Recipe& recipe, bool wants_binary) {
  std::shared_ptr<RealProgram> program = find(recipe.id);
  // Its binary may show that it has no variables. An unsaved one would not be the same.
  if (!program && !recipe.record.is_stateless && recipe.record.basis != RecordBasis::kUnsaved)
    program = load_or_make(recipe).program;
  return judge_.judge_now(recipe, program.get(), wants_binary);
}

void Builder::add_checks(const state::Recipe& recipe, MadeProgram& made) {
  if (!made.program->is_executable(context_)) return;
  const state::Bytes names = made.program->kernel_names(context_).value;
  if (std::ranges::any_of(os::split(names.substr(0, names.find('\0')), ';'), is_chosen_for_checks))
    made.program->set_checked(with_checks(recipe));
}

std::shared_ptr<CheckedProgram> Builder::with_checks(const state::Recipe& recipe) {
  return std::make_shared<CheckedProgram>(recipe, analyser_, context_, [this](state::Recipe checked) {
    const DriverCallInProgress call(true);
    const Announcement announcement(notices_);
    // Its source has been preprocessed, so it reads no file.
    checked.record.inputs.assign(checked.steps.size(), {.is_complete = true});
    const std::optional<cache::Key> key = key_for(checked);
    const MadeProgram made = load_or_make(checked);
    if (key && made.status == CL_SUCCESS && !made.program->was_loaded()) cache_.store(*key, made.program);
    return made;
  });
}

checks::Analysis Builder::facts_of(const state::Recipe& recipe) try {
  return analyser_.analyse(compilations_of(recipe), checks::Wanted::kKernels);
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
  facts.record = recipe.record;
  if (facts.exists) {
    const os::MutexLock lock(mutex_);
    programs_[recipe.id] = made.program;
    recipes_[recipe.id] = recipe;
  }
  if (recipe.origin == state::Recipe::Origin::kBuiltIn) notices_.expect_output();
  if (made.status == CL_SUCCESS && !recipe.steps.empty() && made.program->is_executable(context_)) {
    facts.verdict = judge_.open_case(recipe, made.program);
    facts.is_verdict_to_come = !facts.verdict;
  }
  notices_.send(wire::Reply{call, made.status, std::move(facts)});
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
  judge_.drop_cases();
  const os::MutexLock lock(mutex_);
  programs_.clear();
  recipes_.clear();
}

bool Builder::is_busy() {
  const os::MutexLock lock(mutex_);
  return unanswered_ != 0;
}

}  // namespace bulkhead::worker
