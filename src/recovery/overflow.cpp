#include "recovery/overflow.h"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <set>
#include <stdexcept>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <variant>
#include <vector>

#include "model/objects/executable.h"
#include "model/replay/replayer.h"
#include "model/replay/step.h"
#include "model/runtime/runtime.h"
#include "model/scheduling/command.h"
#include "os/mutex.h"
#include "os/thread.h"
#include "recovery/capture.h"
#include "recovery/journal.h"
#include "recovery/scratch_replay.h"
#include "report/report.h"
#include "settings/settings.h"
#include "state/fields.h"
#include "state/recipe.h"
#include "state/records.h"
#include "supervisor/admission.h"
#include "supervisor/connection.h"
#include "supervisor/staging.h"
#include "wire/hash.h"
#include "wire/notices.h"
#include "wire/requests.h"

namespace bulkhead::recovery {
namespace {

class ReportedOverflows {
 public:
  bool is_new(const model::KernelEntry& kernel, const std::vector<cl_uint>& arguments) {
    const os::MutexLock lock(mutex_);
    return seen_.emplace(wire::hash(kernel.executable().recipe().text), kernel.name(), arguments).second;
  }

 private:
  os::Mutex mutex_;
  std::set<std::tuple<std::uint64_t, std::string, std::vector<cl_uint>>> seen_ GUARDED_BY(mutex_);
};

// Empty unless the driver knows them all.
std::vector<std::string> ask_names(supervisor::Connection& connection, state::Id kernel,
                                   const std::vector<cl_uint>& arguments) {
  std::vector<std::string> names;
  for (const cl_uint index : arguments) {
    const wire::Reply reply = connection.call(wire::Query{.topic = wire::Query::Topic::kArgument,
                                                          .object = kernel,
                                                          .name = CL_KERNEL_ARG_NAME,
                                                          .number = index});
    const auto* name = std::get_if<state::Bytes>(&reply.value);
    if (reply.status != CL_SUCCESS || name == nullptr || name->size() < 2) return {};
    names.push_back(name->substr(0, name->find('\0')));
  }
  return names;
}

state::Recipe with_argument_names(state::Recipe recipe) {
  recipe.id = supervisor::new_id();
  if (recipe.record.basis == state::BuildRecord::Basis::kBinary) recipe.record = {};
  for (state::Recipe& input : recipe.inputs) input = with_argument_names(std::move(input));
  for (state::BuildStep& step : recipe.steps) {
    if (step.action == state::BuildStep::Action::kLink) continue;
    step.options += " -cl-kernel-arg-info";
    step.has_options = true;
  }
  return recipe;
}

// Drivers keep names only if asked to. Asking in every build would change what the program sees, so a second
// build asks now.
std::vector<std::string> argument_names(supervisor::Connection& connection, const model::KernelEntry& kernel,
                                        const std::vector<cl_uint>& arguments) {
  std::vector<std::string> names = ask_names(connection, kernel.id(), arguments);
  if (!names.empty()) return names;
  const state::Recipe recipe = with_argument_names(kernel.executable().recipe());
  const state::Id twin = supervisor::new_id();
  connection.call(state::ProgramRecord{recipe}, settings::current().build_timeout);
  if (connection.call(state::KernelRecord{twin, recipe.id, kernel.name()}).status == CL_SUCCESS)
    names = ask_names(connection, twin, arguments);
  connection.post(wire::Release{twin});
  connection.post(wire::Release{recipe.id});
  return names;
}

std::string reach_of(std::size_t bytes, std::string_view where) {
  return fmt::format("{} {} byte{} {}", bytes < wire::kGuardZoneBytes ? "up to" : "at least", bytes,
                     bytes == 1 ? "" : "s", where);
}

report::Report describe_overflow(const wire::Overflowed& overflow, const std::string& kernel,
                                 const std::vector<std::string>& names) {
  std::vector<std::string> reaches;
  if (overflow.bytes_before != 0) reaches.push_back(reach_of(overflow.bytes_before, "before the start"));
  if (overflow.bytes_after != 0) reaches.push_back(reach_of(overflow.bytes_after, "past the end"));
  const std::string argument = names.empty()
                                   ? fmt::format("argument {}", fmt::join(overflow.arguments, " or "))
                                   : fmt::format("'{}'", fmt::join(names, "' or '"));
  return {.kind = report::Kind::kOverflow,
          .what = fmt::format("a launch wrote {} of {}, a buffer of {} bytes", fmt::join(reaches, " and "),
                              argument, overflow.buffer_size),
          .outcome = "the program goes on; this kernel and argument are reported only once",
          .kernel = kernel,
          .argument = fmt::to_string(fmt::join(names, ", ")),
          .bytes_before = overflow.bytes_before,
          .bytes_after = overflow.bytes_after};
}

// One check may stand for several launches of a kernel. Run one at a time, each has a check of its own.
const model::Command& first_to_overflow(model::Runtime& runtime, const Journal& journal,
                                        const wire::Overflowed& overflow) {
  const std::shared_ptr<supervisor::Connection> connection = replay_beside(runtime, journal);
  model::Replayer replayer(
      *connection, settings::current().timeout.value_or(2 * journal.age() + std::chrono::seconds(10)));
  const auto is_the_same = [&](const wire::Overflowed& other) {
    return other.kernel == overflow.kernel && other.arguments == overflow.arguments;
  };
  for (const model::Command* command : runtime.scheduler().graph().in_flight()) {
    if (const std::optional<model::Step> step = command->as_step()) replayer.play(*step);
    replayer.wait();
    if (command->desc().kernel && std::ranges::any_of(connection->overflows(), is_the_same)) return *command;
  }
  throw std::runtime_error("the overflow did not repeat on replay");
}

}  // namespace

void report_overflow(model::Runtime& runtime, const Journal& journal, const wire::Overflowed& overflow) {
  std::vector<model::Command*> launches = runtime.scheduler().graph().in_flight();
  std::erase_if(launches, [&](const model::Command* command) {
    return !command->desc().kernel || command->desc().kernel->id() != overflow.kernel;
  });
  if (launches.empty()) return;  // It is from a replay.
  const model::KernelEntry& kernel = *launches.front()->desc().kernel;
  if (!os::per_process<ReportedOverflows>().is_new(kernel, overflow.arguments)) return;

  report::Report report = describe_overflow(
      overflow, kernel.name(), argument_names(*runtime.binding().connection(), kernel, overflow.arguments));
  // Only a capsule calls `find`, and its replay may fail. Launches from one place need neither.
  const auto stack_of = [](const model::Command* launch) { return launch->desc().stack; };
  if (std::ranges::adjacent_find(launches, std::not_equal_to(), stack_of) == launches.end())
    report.stack = launches.front()->desc().stack.frames();
  const auto find = [&]() -> const model::Command& {
    const model::Command& guilty =
        launches.size() == 1 ? *launches.front() : first_to_overflow(runtime, journal, overflow);
    report.stack = guilty.desc().stack.frames();
    return guilty;
  };
  capture_launch(
      runtime, find, [&] { return replay_beside(runtime, journal); }, report);
  runtime.report(std::move(report));
}

}  // namespace bulkhead::recovery
