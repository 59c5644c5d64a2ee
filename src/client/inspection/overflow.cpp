#include "client/inspection/overflow.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <functional>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "base/report/finding.h"
#include "base/report/kind.h"
#include "base/report/repeats.h"
#include "base/report/report.h"
#include "base/settings/settings.h"
#include "base/state/fields.h"
#include "base/state/recipe.h"
#include "base/state/records.h"
#include "client/inspection/launch_facts.h"
#include "client/model/objects/executable.h"
#include "client/model/objects/parameters.h"
#include "client/model/runtime/rerun.h"
#include "client/model/runtime/runtime.h"
#include "client/model/scheduling/command.h"
#include "client/supervisor/connection.h"
#include "client/supervisor/staging.h"
#include "protocol/checks/hints.h"
#include "protocol/wire/notices.h"
#include "protocol/wire/requests.h"

namespace bulkhead::inspection {
namespace {

bool is_new(const model::KernelEntry& kernel, const std::vector<cl_uint>& arguments) {
  return is_news_of(kernel, fmt::format("overflow {}", fmt::join(arguments, " ")));
}

bool must_be_undone(model::Runtime& runtime, const wire::Overflowed& overflow) {
  return settings::current().on_fault == settings::OnFault::kSkip && overflow.may_have_passed_zone() &&
         runtime.policy().obstacle_to_replay().empty();
}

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

// Drivers keep names only if asked to. Asking in every build would change what the program sees, so a second
// build asks now.
std::vector<std::string> argument_names(supervisor::Connection& connection, const model::KernelEntry& kernel,
                                        const std::vector<cl_uint>& arguments) {
  std::vector<std::string> names = ask_names(connection, kernel.id(), arguments);
  if (!names.empty()) return names;
  const state::Recipe recipe = model::with_argument_info(kernel.executable().recipe());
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

std::string reaches_of(const wire::Overflowed& overflow) {
  std::vector<std::string> reaches;
  if (overflow.bytes_before != 0) reaches.push_back(reach_of(overflow.bytes_before, "before the start"));
  if (overflow.bytes_after != 0) reaches.push_back(reach_of(overflow.bytes_after, "past the end"));
  return fmt::to_string(fmt::join(reaches, " and "));
}

report::Report describe_overflow(const wire::Overflowed& overflow, const std::string& kernel,
                                 const std::vector<std::string>& names) {
  const std::string argument = names.empty()
                                   ? fmt::format("argument {}", fmt::join(overflow.arguments, " or "))
                                   : fmt::format("'{}'", fmt::join(names, "' or '"));
  return {.kind = report::Kind::kOverflow,
          .what = fmt::format("a launch wrote {} of {}, a buffer of {} bytes", reaches_of(overflow), argument,
                              overflow.buffer_size),
          .outcome = "the program goes on; this kernel and argument are reported only once",
          .kernel = kernel,
          .argument = fmt::to_string(fmt::join(names, ", ")),
          .bytes_before = overflow.bytes_before,
          .bytes_after = overflow.bytes_after};
}

// What the kernel's launches in flight do when they are run again, one at a time.
struct Culprits {
  struct Overrun {
    const model::Command* launch = nullptr;
    cl_uint argument = 0;
    report::Finding access;
  };

  const model::Command* first_to_overflow = nullptr;  // By guard zones, for a kernel that cannot be checked.
  std::vector<Overrun> overruns;                      // By bounds checks.
  bool clears_the_kernel = false;
  std::vector<wire::Parameter> parameters;
};

Culprits find_culprits(model::Runtime& runtime, const model::KernelEntry& kernel,
                       const wire::Overflowed& overflow) {
  model::Rerun rerun(runtime);
  rerun.run_to(*rerun.commands().front());
  supervisor::Connection& scratch = rerun.connection();
  const wire::SourceFacts source = examine(scratch, kernel, kernel.id());
  const auto is_the_same = [&](const wire::Finding& finding) {
    const auto* other = std::get_if<wire::Overflowed>(&finding);
    return other != nullptr && other->kernel == overflow.kernel && other->arguments == overflow.arguments;
  };
  Culprits found{.clears_the_kernel = source.unchecked_because.empty() && source.has_only_checked_accesses,
                 .parameters = source.parameters};
  for (const model::Command* command : rerun.commands()) {
    rerun.run_alone(*command);
    if (command->desc().kernel.get() != &kernel) continue;
    if (std::ranges::any_of(scratch.findings(), is_the_same)) return {command};
    for (const report::Finding& access : take_bad_accesses(scratch)) {
      const auto parameter =
          std::ranges::find(source.parameters, access.one.argument, &wire::Parameter::name);
      found.clears_the_kernel = false;
      if (!access.one.is_write() || access.memory != "global" || parameter == source.parameters.end())
        continue;
      const auto index = static_cast<cl_uint>(parameter - source.parameters.begin());
      if (std::ranges::count(overflow.arguments, index) != 0)
        return {.overruns = {{command, index, access}}, .parameters = source.parameters};
      found.overruns.push_back({command, index, access});
    }
  }
  return found;
}

// For a buffer whose own zones were jumped over, or have not been heard of yet.
wire::Overflowed overflow_of(const Culprits::Overrun& overrun) {
  const report::Finding& access = overrun.access;
  const auto index = static_cast<std::uint64_t>(access.index.value_or(0));
  return {.arguments = {overrun.argument},
          .buffer_size = access.object_size,
          .bytes_before = access.index.value_or(0) < 0 ? (0 - index) * access.element_size : 0,
          .bytes_after =
              access.index.value_or(0) < 0 ? 0 : (index + 1) * access.element_size - access.object_size};
}

// Run alone, a launch shares its guard check with no other.
std::vector<wire::Overflowed> replay_one_at_a_time(model::Runtime& runtime) {
  model::Rerun rerun(runtime);
  for (const model::Command* command : rerun.commands()) rerun.run_alone(*command);
  std::vector<wire::Overflowed> found;
  for (const wire::Finding& finding : rerun.connection().findings()) {
    if (const auto* overflow = std::get_if<wire::Overflowed>(&finding)) found.push_back(*overflow);
  }
  return found;
}

}  // namespace

std::vector<wire::Overflowed> overflows_behind(model::Runtime& runtime, const wire::Overflowed& shared) {
  std::vector<wire::Overflowed::Writer> suspects;
  std::set<std::string> names;
  for (const model::Command* command : runtime.scheduler().graph().in_flight()) {
    const model::KernelEntry* kernel = command->desc().kernel.get();
    for (const wire::Overflowed::Writer& writer : shared.candidates) {
      if (kernel == nullptr || writer.kernel != kernel->id() || std::ranges::count(suspects, writer) != 0)
        continue;
      suspects.push_back(writer);
      names.insert(kernel->name());
    }
  }
  if (suspects.empty()) return {};
  if (suspects.size() == 1)
    return {{suspects[0].kernel, suspects[0].arguments, shared.buffer_size, shared.bytes_before,
             shared.bytes_after}};

  std::vector<wire::Overflowed> found;
  std::string obstacle = "it did not repeat on replay";
  try {
    found = replay_one_at_a_time(runtime);
  } catch (const std::exception& error) {
    obstacle = error.what();
  }
  if (std::ranges::count(found, shared.buffer_size, &wire::Overflowed::buffer_size) != 0) return found;
  runtime.report(
      {.kind = report::Kind::kOverflow,
       .what =
           fmt::format("a launch wrote {} of a buffer of {} bytes", reaches_of(shared), shared.buffer_size),
       .outcome = "the program goes on; if it happens again, a report names the kernel and argument",
       .advice =
           "the launch is not known: " + obstacle + "; with --recover off, each launch is checked alone",
       .candidates = {names.begin(), names.end()},
       .bytes_before = shared.bytes_before,
       .bytes_after = shared.bytes_after});
  return found;
}

std::optional<BlamedOverflow> blame_overflow(model::Runtime& runtime, const wire::Overflowed& overflow) {
  std::vector<model::Command*> launches = runtime.scheduler().graph().in_flight();
  std::erase_if(launches, [&](const model::Command* command) {
    return !command->desc().kernel || command->desc().kernel->id() != overflow.kernel;
  });
  if (launches.empty()) return std::nullopt;  // It is from a replay.
  const model::KernelEntry& kernel = *launches.front()->desc().kernel;
  const bool undoes = must_be_undone(runtime, overflow);
  if (!undoes && !is_new(kernel, overflow.arguments)) return std::nullopt;
  const bool is_first_overflow = report::is_first_time("overflow");

  BlamedOverflow blamed{describe_overflow(
      overflow, kernel.name(), argument_names(*runtime.binding().connection(), kernel, overflow.arguments))};
  // The recovery finds the line.
  if (undoes && launches.size() == 1) return BlamedOverflow{blamed.report, launches.front(), true};
  Culprits found;
  std::string obstacle = "the overflow did not repeat on replay";
  try {
    found = find_culprits(runtime, kernel, overflow);
  } catch (const std::exception& error) {
    obstacle = error.what();
  }
  blamed.launch = launches.size() == 1 ? launches.front() : found.first_to_overflow;
  if (!found.overruns.empty()) {
    const Culprits::Overrun& overrun = found.overruns.front();
    if (std::ranges::count(overflow.arguments, overrun.argument) == 0) {
      if (!undoes && !is_new(kernel, {overrun.argument})) return std::nullopt;
      blamed.report = describe_overflow(overflow_of(overrun), kernel.name(), {overrun.access.one.argument});
    }
    blamed.report.finding = overrun.access;
    blamed.launch = overrun.launch;
    blamed.report.launch = LaunchRecord(overrun.launch->desc()).describe(found.parameters);
    blamed.report.hint = checks::hint_for(overrun.access, *blamed.report.launch);
  } else if (found.clears_the_kernel) {
    if (!is_first_overflow && !undoes) return std::nullopt;
    blamed.report.hint =
        "Run again with bounds checks, this kernel is clean. An earlier one may have overrun another buffer; "
        "--check=bounds finds it.";
  }

  // If no replay has told which launch it was, all of them are undone.
  if (undoes)
    return BlamedOverflow{blamed.report, blamed.launch != nullptr ? blamed.launch : launches.front(), true};

  const auto stack_of = [](const model::Command* launch) { return launch->desc().stack; };
  const bool are_from_one_place =
      std::ranges::adjacent_find(launches, std::not_equal_to(), stack_of) == launches.end();
  if (blamed.launch != nullptr || are_from_one_place)
    blamed.report.stack = stack_of(blamed.launch != nullptr ? blamed.launch : launches.front()).frames();
  if (blamed.launch == nullptr && !settings::current().no_capsules)
    blamed.report.advice = "no capsule was saved: " + obstacle;
  return blamed;
}

}  // namespace bulkhead::inspection
