#include "frontend/collective_calls.h"

#include <fmt/format.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>

#include "frontend/access.h"
#include "frontend/body_writer.h"
#include "frontend/bounds.h"
#include "frontend/collectives.h"
#include "frontend/conditions.h"
#include "frontend/observers.h"
#include "frontend/program_facts.h"
#include "frontend/syntax.h"
#include "protocol/checks/analysis.h"

namespace bulkhead::frontend {
namespace {

using Role = checks::Site::Role;

std::size_t site_of_call(const clang::CallExpr& call, Role role, const FunctionScope& scope) {
  return site_at(call, role, scope, callee_name(call));
}

// The first two arguments of __bh_meet.
std::string sites_of_meeting(const clang::CallExpr& call, const FunctionScope& scope) {
  return fmt::format("{}, {}", site_of_call(call, Role::kCollective, scope),
                     site_of_call(call, Role::kArguments, scope));
}

// The history lies in global memory, so in the thorough form every barrier orders that too.
std::optional<std::string> checked_barrier(const clang::CallExpr& call, bool meets, BodyWriter& writer) {
  const FunctionScope& scope = writer.scope();
  if (!meets && !scope.tables.is_thorough()) return std::nullopt;
  std::string steps;
  const std::string flags = writer.evaluate(call.getArg(0), steps, "uint");
  const std::string pass = scope.tables.is_thorough() ? fmt::format("__bh_pass({})", flags) : "(void)0";
  steps += meets ? fmt::format("if (__bh_meet({}, {})) {}; ", sites_of_meeting(call, scope), flags, pass)
                 : pass + "; barrier(__bh_all_fences); ";
  // It may also order images, or have a wider scope.
  const std::optional<std::int64_t> constant = constant_value(call.getArg(0), scope.unit.context());
  return fmt::format(
      "({{ {}{}; }})", steps,
      constant > 3 || (constant && call.getNumArgs() > 1) ? writer.text_within(call) : "(void)0");
}

// All work-items must still make the call, so a bad one copies no elements.
std::string checked_copy(const clang::CallExpr& call, bool meets, BodyWriter& writer) {
  const FunctionScope& scope = writer.scope();
  std::string steps;
  const std::array pointers{writer.evaluate(call.getArg(0), steps), writer.evaluate(call.getArg(1), steps)};
  const std::string count = writer.evaluate(call.getArg(2), steps, "size_t");
  const bool is_strided = call.getNumArgs() == 5;
  const std::string stride = is_strided ? writer.evaluate(call.getArg(3), steps, "size_t") : "1";
  const std::string event = writer.evaluate(call.getArg(call.getNumArgs() - 1), steps, "event_t");
  if (meets)
    steps += fmt::format(
        "__bh_meet({}, __bh_mix(__bh_mix(__bh_mix(__bh_mix((size_t){}, (size_t){}), {}), {}), {})); {} = "
        "__bh_issue({}, {}, {}); ",
        sites_of_meeting(call, scope), pointers[0], pointers[1], count, stride, event, event,
        site_of_call(call, Role::kUnwaited, scope), site_of_call(call, Role::kEvent, scope), event);
  // What it brings in is not seen, so it may have a NaN.
  if (scope.tables.observed().nan && memory_of(call.getArg(0)->getType()->getPointeeType()) == "local")
    steps += "__bh_own(loaded)(__bh, 1); ";
  std::string condition = fmt::format("{}{} != 0", meets ? "!__bh->idle && " : "", count);
  std::string observers;
  for (unsigned side = 0; side < pointers.size(); ++side) {
    const Access access = access_through(call.getArg(side), side == 0, scope.unit.context());
    const std::string step = memory_of(access.root_type()) == "local" ? "1" : stride;
    const EvaluatedAccess evaluated{
        access,
        call.getArg(side),
        pointers.at(side),
        {},
        fmt::format("((((ulong){} - 1) * {} + 1) * {})", count, step, access.width)};
    condition += " && " + condition_for(evaluated, scope);
    observers += permit(evaluated, scope);
    if (!scope.tables.is_thorough()) continue;
    const Bounds bounds = bounds_of(access, scope);
    observers +=
        fmt::format("__bh_own(copy)(__bh, {}, {}, {}, {}, {}, {}, {}); ",
                    site_of(evaluated, Role::kRace, scope), scope.program.hand_overs.how(access, call),
                    bounds.object, offset_of(evaluated, bounds), access.width, step, count);
  }
  steps += fmt::format("if ({}) {{ {}}} else {} = 0; ", condition, observers, count);
  const std::string copy = fmt::format("{}({}, {}, {}, {}{})", callee_name(call), pointers[0], pointers[1],
                                       count, is_strided ? stride + ", " : "", meets ? "0" : event);
  return meets ? fmt::format("({{ {}__bh_event __bh_copied = {}; wait_group_events(1, &__bh_copied); {}; }})",
                             steps, copy, event)
               : fmt::format("({{ {}{}; }})", steps, copy);
}

std::string checked_wait(const clang::CallExpr& call, BodyWriter& writer) {
  const FunctionScope& scope = writer.scope();
  std::string steps;
  const std::string count = writer.evaluate(call.getArg(0), steps, "int");
  const std::string list = writer.evaluate(call.getArg(1), steps);
  const Access access = access_through(call.getArg(1), false, scope.unit.context());
  return fmt::format(
      "({{ {0}if (!(!__bh->idle && {1} > 0 && {2})) {1} = 0; __bh_wait({3}, {4}, {1}, {5}); }})", steps,
      count,
      condition_for({access, call.getArg(1), list, {}, fmt::format("((ulong){} * {})", count, access.width)},
                    scope),
      sites_of_meeting(call, scope), site_of_call(call, Role::kEvent, scope), list);
}

std::optional<std::string> with_checks(const clang::CallExpr& call, BodyWriter& writer) {
  const FunctionScope& scope = writer.scope();
  const std::string name = callee_name(call);
  const bool meets =
      scope.tables.observed().race && scope.program.collectives.needs_meeting(call, scope.function);
  if (is_barrier(name)) return checked_barrier(call, meets, writer);
  scope.tables.needs().has_copies |= !name.starts_with("work_group_");
  if (is_group_copy(call)) return checked_copy(call, meets, writer);
  if (!meets) return std::nullopt;
  if (name == "wait_group_events") return checked_wait(call, writer);
  return fmt::format("({{ __bh_meet({}, 0); {}; }})", sites_of_meeting(call, scope),
                     writer.text_within(call));
}

}  // namespace

std::optional<std::string> checked_collective(const clang::CallExpr& call, BodyWriter& writer) {
  std::optional<std::string> checked = with_checks(call, writer);
  if (!writer.scope().tables.observed().nan) return checked;
  return fmt::format("({{ __bh_share_nan(); {}; }})", checked ? *checked : writer.text_within(call));
}

}  // namespace bulkhead::frontend
