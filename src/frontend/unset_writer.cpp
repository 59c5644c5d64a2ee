#include "frontend/unset_writer.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "frontend/access.h"
#include "frontend/body_writer.h"
#include "frontend/bounds.h"
#include "frontend/conditions.h"
#include "frontend/definitions.h"
#include "frontend/prelude.h"
#include "frontend/program_facts.h"
#include "frontend/syntax.h"
#include "frontend/unset_values.h"
#include "protocol/checks/analysis.h"

namespace bulkhead::frontend {
namespace {

using Role = checks::Site::Role;
using Tracking = UnsetValues::Tracking;

// For a variable that is followed whole, a load or a call.
std::string held_origin(const void* owner, const FunctionScope& scope) {
  return scope.hidden.named(owner, "uint {} = 0");
}
std::string held_truth(const clang::Expr* condition, const FunctionScope& scope) {
  return scope.hidden.named(condition, "int {} = 0");
}

std::string or_set(const std::string& origin) { return origin.empty() ? "0u" : origin; }
std::string either(const std::string& one, const std::string& other) {
  if (one.empty() || other.empty() || one == other) return one.empty() ? other : one;
  return fmt::format("__bh_own(either)({}, {})", one, other);
}
// For values that can make up for each other, as a mask does for the bits that it clears.
std::string both(const std::string& one, const std::string& other) {
  return one.empty() || other.empty() ? "" : fmt::format("({} != 0 ? {} : 0u)", one, other);
}

// The bits of a mask's one word, if they are known without running the access.
std::optional<std::uint64_t> fixed_bits(const Access& access, const FunctionScope& scope) {
  if (!access.is_proved() || !is_private(*access.variable) ||
      size_of(access.root_type(), scope.unit.context()) > 64)
    return std::nullopt;
  std::uint64_t offset = access.fixed_offset;
  for (const Access::Index& index : access.indexes) offset += index.constant.value_or(0) * index.stride;
  return (~std::uint64_t{0} >> (64 - access.width) & ~access.skipped_bytes) << offset;
}

// A built-in function of a vector, such as dot(), needs all of its lanes.
std::string origin_of_any_lane(const clang::Expr* argument, const FunctionScope& scope) {
  const clang::VarDecl* variable = variable_named_by(argument);
  const auto* vector = variable != nullptr ? variable->getType()->getAs<clang::VectorType>() : nullptr;
  if (vector == nullptr || scope.program.unset.tracking_of(variable) != Tracking::kBytes) return "";
  const std::uint64_t lane = size_of(vector->getElementType(), scope.unit.context());
  const std::uint64_t bytes = std::min<std::uint64_t>(vector->getNumElements() * lane, 64);
  return fmt::format("__bh_own(unset_read)(__bh, ({}[0] & {}ul) != 0, {}, {}, 0)",
                     scope.hidden.of_object(*variable).unset, ~std::uint64_t{0} >> (64 - bytes),
                     site_at(*argument, Role::kUnsetRead, scope), scope.tables.object(*variable));
}

std::string origin_of_arguments(const clang::CallExpr& call, const FunctionScope& scope) {
  const std::string name = callee_name(call);
  const auto argument = [&](unsigned index) { return origin_of(call.getArg(index), scope); };
  if ((name == "select" || name == "bitselect") && call.getNumArgs() == 3)
    return either(argument(2), both(argument(0), argument(1)));
  const bool may_ignore_lanes =
      std::ranges::any_of(std::array{"convert_", "cross", "shuffle", "image", "vstore"},
                          [&](const char* part) { return name.find(part) != std::string::npos; });
  std::string origin;
  for (unsigned index = 0; index < call.getNumArgs(); ++index)
    origin = either(origin, either(argument(index),
                                   may_ignore_lanes ? "" : origin_of_any_lane(call.getArg(index), scope)));
  return origin;
}

std::string origin_of_operands(const clang::Expr& value, const FunctionScope& scope) {
  if (const auto* call = llvm::dyn_cast<clang::CallExpr>(&value)) return origin_of_arguments(*call, scope);
  std::vector<std::string> origins;
  for (const clang::Expr* operand : UnsetValues::operands_of(value))
    origins.push_back(origin_of(operand, scope));
  const auto* binary = llvm::dyn_cast<clang::BinaryOperator>(&value);
  if (const clang::Expr* condition = condition_of(value); condition != nullptr && origins.size() >= 2) {
    // Only the operands that have been evaluated count.
    origins.resize(3);
    if (binary != nullptr && binary->getOpcode() == clang::BO_LOr) std::swap(origins[1], origins[2]);
    if (origins[1].empty() && origins[2].empty()) return origins[0];
    return either(origins[0], fmt::format("({} ? {} : {})", held_truth(condition, scope), or_set(origins[1]),
                                          or_set(origins[2])));
  }
  if (llvm::isa<clang::ConditionalOperator>(value) && origins.size() == 3)
    return either(origins[0], both(origins[1], origins[2]));
  if (binary != nullptr && binary->getOpcode() == clang::BO_And) return both(origins[0], origins[1]);
  std::string origin;
  for (const std::string& each : origins) origin = either(origin, each);
  return origin;
}

// Has the variable as a whole take that origin.
std::string set_whole(const clang::VarDecl& variable, const std::string& origin, const FunctionScope& scope) {
  const Tracking tracking = scope.program.unset.tracking_of(&variable);
  if (tracking == Tracking::kNone) return "";
  if (tracking == Tracking::kWhole)
    return fmt::format("{} = {}; ", held_origin(&variable, scope), or_set(origin));
  const std::uint64_t size = size_of(variable.getType(), scope.unit.context());
  const std::string mask = scope.hidden.of_object(variable).unset;
  return size <= 64 ? fmt::format("{}[0] = {} != 0 ? ~0ul : 0; ", mask, or_set(origin))
                    : fmt::format("__bh_own(set_private)({}, 0, {}, {}); ", mask, size, or_set(origin));
}

std::string set_whole_to_value(const clang::VarDecl& variable, const std::string& origin,
                               const FunctionScope& scope) {
  const bool loses_origin = !origin.empty() && scope.program.unset.tracking_of(&variable) == Tracking::kBytes;
  return set_whole(variable, origin, scope) +
         (loses_origin ? fmt::format("__bh_store_unset({}); ", origin) : "");
}

void tap_expression(const clang::Expr& expression, BodyWriter& writer) {
  const FunctionScope& scope = writer.scope();
  const UnsetValues& unset = scope.program.unset;
  if (const clang::Expr* condition = condition_of(expression);
      condition != nullptr && unset.may_be_unset(&expression))
    writer.tap(condition, [&scope, condition](const std::string& name) {
      return fmt::format("{} = !!{}; ", held_truth(condition, scope), name);
    });
  if (scope.program.definitions.called_by(expression) != nullptr && unset.may_be_unset(&expression))
    writer.tap(&expression, [&](const std::string& /*name*/) {
      return held_origin(&expression, scope) + " = __bh->unset_result; ";
    });
  const auto* assignment = llvm::dyn_cast<clang::BinaryOperator>(&expression);
  const clang::VarDecl* variable = variable_named_by(target_of(expression));
  if (assignment == nullptr || unset.tracking_of(variable) != Tracking::kWhole) return;
  if (assignment->isCompoundAssignmentOp() && !unset.may_be_unset(assignment->getRHS())) return;
  writer.tap(assignment, [=, &scope](const std::string& /*name*/) {
    return set_whole(*variable,
                     either(assignment->isCompoundAssignmentOp() ? held_origin(variable, scope) : "",
                            origin_of(assignment->getRHS(), scope)),
                     scope);
  });
}

}  // namespace

std::string origin_of(const clang::Expr* value, const FunctionScope& scope) {
  const UnsetValues& unset = scope.program.unset;
  if (!scope.tables.follows_unset() || !unset.may_be_unset(value)) return "";
  value = value->IgnoreParens();
  if (scope.program.definitions.called_by(*value) != nullptr) return held_origin(value, scope);
  std::string origin;
  for (const Access& access : accesses_of(*value, scope.unit.context())) {
    if (unset.tracking_of(access.variable) == Tracking::kWhole) return held_origin(access.variable, scope);
    if (access.is_read() && unset.is_followed(access)) origin = held_origin(value, scope);
    if (llvm::isa<clang::CastExpr, clang::UnaryOperator>(value)) return origin;
  }
  return either(origin, origin_of_operands(*value, scope));
}

std::string use_of(const clang::Expr* value, const FunctionScope& scope) {
  const std::string origin = origin_of(value, scope);
  return origin.empty()
             ? ""
             : fmt::format("__bh_own(use)(__bh, {}, {}); ", site_at(*value, Role::kUse, scope), origin);
}

std::string read_unset(const EvaluatedAccess& evaluated, const clang::Expr& maker,
                       const FunctionScope& scope) {
  const Access& access = evaluated.access;
  if (!scope.tables.follows_unset() || !scope.program.unset.is_followed(access)) return "";
  const Bounds bounds = bounds_of(access, scope);
  const std::string memory = scope.provenance.memory_reached_by(access);
  const std::string place = fmt::format("{}, {}", site_of(evaluated, Role::kUnsetRead, scope), bounds.object);
  const std::string offset = offset_of(evaluated, bounds);
  std::string origin;
  if (const std::optional<std::uint64_t> bits = fixed_bits(access, scope)) {
    origin = fmt::format("__bh_own(unset_read)(__bh, !(~{}[0] & {}ul), {}, {})", bounds.unset, *bits, place,
                         offset);
  } else {
    if (memory != "local")
      origin = fmt::format("__bh_own(read_private)(__bh, {}, {}, {}, {})", place, bounds.unset, offset,
                           access.width);
    if (memory != "private")
      origin =
          either(origin, fmt::format("__bh_own(read_local)(__bh, {}, {}, {})", place, offset, access.width));
  }
  return fmt::format("{} = {}; ", held_origin(&maker, scope), origin);
}

std::string write_unset(const EvaluatedAccess& evaluated, const clang::Expr& maker, const clang::Expr* stored,
                        const FunctionScope& scope) {
  if (!scope.tables.follows_unset()) return "";
  const Access& access = evaluated.access;
  const Bounds bounds = bounds_of(access, scope);
  const std::string memory = scope.provenance.memory_reached_by(access);
  std::string origin = origin_of(stored, scope);
  std::string steps = memory != "private" ? use_of(stored, scope) : "";
  // Until the group's first barrier, a work-item has no cause to pass on what it has not set.
  if (memory == "local" && !steps.empty()) steps.insert(0, "if (!__bh->has_met) ");
  if (memory == "generic" && !steps.empty())
    steps = fmt::format("if (__bh_is_global({})) {}", bounds.object, steps);
  if (!scope.program.unset.is_followed(access) || (access.also_reads && origin.empty())) return steps;
  if (!origin.empty()) steps += fmt::format("__bh_store_unset({}); ", origin);
  origin = or_set(either(origin, access.also_reads ? held_origin(&maker, scope) : ""));
  if (const std::optional<std::uint64_t> bits = fixed_bits(access, scope))
    return steps +
           fmt::format("{0}[0] = {1} != 0 ? {0}[0] | {2}ul : {0}[0] & ~{2}ul; ", bounds.unset, origin, *bits);
  const std::string rest = fmt::format("{}, {}, {}", offset_of(evaluated, bounds), access.width, origin);
  if (memory != "local") steps += fmt::format("__bh_own(set_private)({}, {}); ", bounds.unset, rest);
  if (memory != "private") steps += fmt::format("__bh_own(set_local)(__bh, {}, {}); ", bounds.object, rest);
  return steps;
}

std::string declare_unset(const clang::VarDecl& variable, const FunctionScope& scope) {
  if (!scope.tables.follows_unset() || scope.program.unset.tracking_of(&variable) == Tracking::kNone)
    return "";
  if (const auto* parameter = llvm::dyn_cast<clang::ParmVarDecl>(&variable)) {
    const unsigned index = parameter->getFunctionScopeIndex();
    return is_kernel(scope.function) || index >= kMostUnsetArguments
               ? ""
               : set_whole_to_value(variable, fmt::format("__bh->unset_arguments[{}]", index), scope);
  }
  if (variable.hasInit()) return set_whole(variable, "", scope);
  const std::size_t site = scope.tables.site(&variable, Role::kUnsetVariable, [&] {
    return checks::Site{
        .place = scope.unit.preprocessed().place_at(scope.unit.offset_of(variable.getLocation())),
        .memory = "private",
        .name = variable.getNameAsString()};
  });
  return set_whole(variable, fmt::format("{}u", site + 1), scope);
}

std::string pass_unset(const clang::CallExpr& call, const FunctionScope& scope) {
  const Definition* callee = scope.program.definitions.called_by(call);
  if (!scope.tables.follows_unset() || callee == nullptr) return "";
  std::string steps;
  for (unsigned index = 0;
       index < std::min({call.getNumArgs(), callee->function->getNumParams(), kMostUnsetArguments});
       ++index) {
    if (scope.program.unset.tracking_of(callee->function->getParamDecl(index)) != Tracking::kNone)
      steps += fmt::format("__bh->unset_arguments[{}] = {}, ", index,
                           or_set(origin_of(call.getArg(index), scope)));
  }
  return steps;
}

void tap_unset(const clang::Stmt& statement, BodyWriter& writer) {
  const FunctionScope& scope = writer.scope();
  if (!scope.tables.follows_unset()) return;
  const UnsetValues& unset = scope.program.unset;
  if (const auto* expression = llvm::dyn_cast<clang::Expr>(&statement))
    return tap_expression(*expression, writer);
  if (const clang::Expr* condition = condition_of(statement); unset.may_be_unset(condition))
    writer.tap(condition,
               [&scope, condition](const std::string& /*name*/) { return use_of(condition, scope); });
  for (const clang::VarDecl* variable : variables_declared_by(statement)) {
    if (unset.tracking_of(variable) != Tracking::kNone && unset.may_be_unset(variable->getInit()))
      writer.tap(variable->getInit(), [&scope, variable](const std::string& /*name*/) {
        return set_whole_to_value(*variable, origin_of(variable->getInit(), scope), scope);
      });
  }
  const auto* returned = llvm::dyn_cast<clang::ReturnStmt>(&statement);
  if (const clang::Expr* value = returned != nullptr ? returned->getRetValue() : nullptr;
      value != nullptr && unset.may_return_unset(scope.function))
    writer.tap(value, [&scope, value](const std::string& /*name*/) {
      return fmt::format("__bh->unset_result = {}; ", or_set(origin_of(value, scope)));
    });
}

}  // namespace bulkhead::frontend
