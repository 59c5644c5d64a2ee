#include "frontend/observers.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "frontend/access.h"
#include "frontend/bounds.h"
#include "frontend/conditions.h"
#include "frontend/syntax.h"
#include "protocol/checks/analysis.h"
#include "protocol/checks/shadow.h"

namespace bulkhead::frontend {
namespace {

using Role = checks::Site::Role;

constexpr std::uint64_t kMostElementsTested = 16;  // Of an array in a structure.
constexpr std::uint64_t kWidestInlineMark = 64;

void add_nan_tests(const std::string& value, clang::QualType type, const clang::ASTContext& context,
                   std::vector<std::string>& tests) {
  if (type->isRealFloatingType()) return tests.push_back(fmt::format("__bh_is_nan({})", value));
  if (const auto* vector = type->getAs<clang::VectorType>();
      vector != nullptr && vector->getElementType()->isRealFloatingType())
    return tests.push_back(fmt::format("__bh_has_nan({}, {})", vector->getNumElements(), value));
  if (const auto* array = context.getAsConstantArrayType(type)) {
    for (std::uint64_t i = 0; i < std::min(array->getZExtSize(), kMostElementsTested); ++i)
      add_nan_tests(fmt::format("{}[{}]", value, i), array->getElementType(), context, tests);
  }
  if (!type->isStructureType()) return;
  for (const clang::FieldDecl* field : type->getAsRecordDecl()->fields())
    add_nan_tests(field->getName().empty() ? value : value + '.' + field->getNameAsString(), field->getType(),
                  context, tests);
}

// Empty if it cannot hold a NaN, or nobody asks.
std::string nan_test(const std::string& value, clang::QualType type, const FunctionScope& scope) {
  std::vector<std::string> tests;
  if (scope.tables.observed().nan && !value.empty()) add_nan_tests(value, type, scope.unit.context(), tests);
  return tests.empty() ? "" : fmt::format("({})", fmt::join(tests, " || "));
}

bool may_be_global(const Access& access) {
  const std::string memory = memory_of(access.root_type());
  return memory == "global" || memory == "generic";
}

bool may_have_shadow(const Access& access, const FunctionScope& scope) {
  return scope.tables.observed().init && access.pointer != nullptr &&
         (may_be_global(access) || memory_of(access.root_type()) == "constant");
}

bool may_race(const Access& access, const FunctionScope& scope) {
  return scope.tables.observed().race && (may_be_global(access) || memory_of(access.root_type()) == "local");
}

// Whether the floats that it reads come from outside the launch's arithmetic.
bool loads_floats(const Access& access, const clang::Expr& place, const FunctionScope& scope) {
  const auto* member = llvm::dyn_cast<clang::MemberExpr>(place.IgnoreParens());
  const bool is_punned = (member != nullptr && member->getBase()->getType()->isUnionType()) ||
                         (access.pointer != nullptr &&
                          llvm::isa<clang::ExplicitCastExpr>(access.pointer->IgnoreParenImpCasts()));
  return scope.tables.observed().nan && (may_be_global(access) || is_punned ||
                                         (memory_of(access.root_type()) == "constant" &&
                                          (access.pointer != nullptr || !access.indexes.empty())));
}

// For a generic pointer, the object tells.
std::string only_if_global(const Access& access, const Bounds& bounds) {
  return memory_of(access.root_type()) == "generic" ? fmt::format("__bh_is_global({}) && ", bounds.object)
                                                    : "";
}

std::string trace_access(const Observation& observation, Role role, const std::string& value,
                         const FunctionScope& scope) {
  const EvaluatedAccess& evaluated = observation.evaluated;
  if (!observation.is_traced || !may_race(evaluated.access, scope)) return "";
  const Bounds bounds = bounds_of(evaluated.access, scope);
  const std::string is_shared =
      memory_of(evaluated.access.root_type()) == "generic"
          ? fmt::format(" && (__bh_is_global({0}) || __bh_is_local({0}))", bounds.object)
          : "";
  // Only the copy has to be in memory.
  const std::string copy =
      value.empty() ? "" : fmt::format("__typeof__(((void)0, {0})) __bh_copy = {0}; ", value);
  return fmt::format("if (__bh_traces{}) {{ {}__bh_trace_access({}, {}, {}, {}); }} ", is_shared, copy,
                     site_of(evaluated, role, scope), bounds.object, offset_of(evaluated, bounds),
                     value.empty() ? "0" : "__bh_hash(__bh_copy)");
}

std::string mark_written(const EvaluatedAccess& evaluated, const FunctionScope& scope) {
  using checks::shadow::kWord;
  const Access& access = evaluated.access;
  if (!may_have_shadow(access, scope)) return "";
  const Bounds bounds = bounds_of(access, scope);
  const std::string at =
      fmt::format("__bh_shadow_offset({}, {})", bounds.object, offset_of(evaluated, bounds));
  std::string mark = fmt::format("__bh_mark(__bh_shadow, {}, {});", at, access.width);
  if ((access.alignment | access.fixed_offset | access.width) % kWord == 0 &&
      access.width <= kWidestInlineMark) {
    mark = fmt::format("__bh_shadow += {} / {};", at, kWord);
    for (std::uint64_t word = 0; word < access.width / kWord; ++word)
      mark += fmt::format(" __bh_shadow[{}] = 0;", word);
  }
  return fmt::format("{{ __global uchar* __bh_shadow = __bh_shadow_of({}); if (__bh_shadow) {{ {} }} }} ",
                     bounds.object, mark);
}

// The statements directly in it.
std::vector<const clang::Stmt*> statements_of(const clang::Stmt* body) {
  if (body == nullptr) return {};
  const auto* block = llvm::dyn_cast<clang::CompoundStmt>(body);
  return block != nullptr ? std::vector<const clang::Stmt*>(block->body_begin(), block->body_end())
                          : std::vector{body};
}

}  // namespace

bool is_observed(const Access& access, const clang::Expr& place, clang::QualType type,
                 const FunctionScope& scope) {
  return may_have_shadow(access, scope) || may_race(access, scope) ||
         (loads_floats(access, place, scope) && !nan_test("x", type, scope).empty());
}

std::string before_read(const Observation& observation, const FunctionScope& scope) {
  const EvaluatedAccess& evaluated = observation.evaluated;
  const Access& access = evaluated.access;
  std::string steps =
      access.is_atomic && access.is_write ? "" : trace_access(observation, Role::kRead, "", scope);
  if (!may_have_shadow(access, scope)) return steps;
  const Bounds bounds = bounds_of(access, scope);
  return steps + fmt::format("__bh_need_written({}, {}, {}, {}, {}, {}); ",
                             site_of(evaluated, Role::kInit, scope), bounds.object,
                             offset_of(evaluated, bounds), access.width, bounds.size,
                             observation.is_copied ? 1 : 0);
}

std::string after_read(const Observation& observation, const std::string& value, clang::QualType type,
                       const FunctionScope& scope) {
  const Access& access = observation.evaluated.access;
  const std::string test = nan_test(value, type, scope);
  if (test.empty() || !loads_floats(access, *observation.evaluated.place, scope)) return "";
  const bool is_punned =
      access.pointer != nullptr && llvm::isa<clang::ExplicitCastExpr>(access.pointer->IgnoreParenImpCasts());
  return fmt::format("if ({}!__bh_likely(!{})) __bh_nan_loaded(); ",
                     is_punned ? "" : only_if_global(access, bounds_of(access, scope)), test);
}

std::string after_write(const Observation& observation, const std::string& value, clang::QualType type,
                        const FunctionScope& scope) {
  const EvaluatedAccess& evaluated = observation.evaluated;
  const Access& access = evaluated.access;
  std::string steps = trace_access(observation, Role::kWrite, access.also_reads ? "" : value, scope) +
                      mark_written(evaluated, scope);
  // A structure may have members that nothing has set.
  const std::string test = !may_be_global(access) || value.empty() ? "" : nan_test(value, type, scope);
  if (test.empty()) return steps;
  const Bounds bounds = bounds_of(access, scope);
  return steps + fmt::format("if ({}!__bh_likely(!{}){}) __bh_nan_stored({}, {}, {}, {}); ",
                             only_if_global(access, bounds), test,
                             type->isRecordType() ? " && __bh->nan_origin != 0" : "",
                             site_of(evaluated, Role::kNanStore, scope), bounds.object,
                             offset_of(evaluated, bounds), bounds.size);
}

std::string note_if_nan(const std::string& value, clang::QualType type, const FunctionScope& scope) {
  const std::string test = nan_test(value, type, scope);
  return test.empty() ? "" : fmt::format("if (!__bh_likely(!{})) __bh_nan_loaded(); ", test);
}

bool is_source_of_nans(const clang::Expr& expression) {
  const auto* call = llvm::dyn_cast<clang::CallExpr>(&expression);
  const std::string name = call != nullptr ? callee_name(*call) : "";
  return expression.getType()->hasFloatingRepresentation() &&
         (llvm::isa<clang::AsTypeExpr>(expression) || name == "nan" || name.starts_with("read_image") ||
          name.starts_with("__builtin_nan"));
}

std::optional<PartialOperation> partial_operation(const clang::Expr& expression, const FunctionScope& scope) {
  constexpr std::array<std::string_view, 21> kPartial{
      "acos",  "acosh", "acospi", "asin", "asinpi",    "atanh", "cos",   "divide", "fmod", "log", "log10",
      "log1p", "log2",  "pow",    "powr", "remainder", "rootn", "rsqrt", "sin",    "sqrt", "tan"};
  if (!expression.getType()->hasFloatingRepresentation()) return std::nullopt;
  const clang::ASTContext& context = scope.unit.context();
  if (const auto* quotient = llvm::dyn_cast<clang::BinaryOperator>(&expression);
      quotient != nullptr && quotient->getOpcode() == clang::BO_Div &&
      !quotient->getRHS()->isEvaluatable(context))
    return PartialOperation{"{} / {}", {quotient->getLHS(), quotient->getRHS()}};
  const auto* call = llvm::dyn_cast<clang::CallExpr>(&expression);
  if (call == nullptr || call->getNumArgs() == 0 || call->getNumArgs() > 2) return std::nullopt;
  const std::string name = callee_name(*call);
  const bool is_variant = name.starts_with("native_") || name.starts_with("half_");
  if (std::ranges::count(kPartial, is_variant ? name.substr(name.find('_') + 1) : name) == 0)
    return std::nullopt;
  return PartialOperation{name + (call->getNumArgs() == 1 ? "({})" : "({}, {})"),
                          {call->arg_begin(), call->arg_end()}};
}

std::string note_origin(const clang::Expr& expression, const PartialOperation& operation,
                        const std::vector<std::string>& operands, const std::string& result,
                        const FunctionScope& scope) {
  const bool is_scalar = !expression.getType()->isVectorType();
  const std::size_t site = scope.tables.site(&expression, Role::kNanOrigin, [&] {
    return checks::Site{
        .place = scope.unit.place_of(expression),
        .operation = is_scalar ? operation.form : fmt::format(fmt::runtime(operation.form), "...", "...")};
  });
  std::string condition = "!__bh_likely(!" + nan_test(result, expression.getType(), scope) + ')';
  for (std::size_t i = 0; i < operands.size(); ++i) {
    if (const std::string test =
            nan_test(operands[i], operation.operands[i]->IgnoreParenImpCasts()->getType(), scope);
        !test.empty())
      condition += " && !" + test;
  }
  return fmt::format("if ({}) __bh_nan_made({}, {}, {}); ", condition, site,
                     is_scalar ? operands.front() : "0", is_scalar ? operands.back() : "0");
}

bool is_barrier(const clang::Stmt& statement, const FunctionScope& scope) {
  const auto* call = llvm::dyn_cast<clang::CallExpr>(&statement);
  return call != nullptr && call->getNumArgs() != 0 && !scope.provenance.is_own(call->getDirectCallee()) &&
         (callee_name(*call) == "barrier" || callee_name(*call) == "work_group_barrier");
}

std::optional<BarrierCondition> barrier_condition(const clang::Stmt& statement,
                                                  const clang::Stmt* kernel_body,
                                                  const FunctionScope& scope) {
  const auto has_barrier = [&](const clang::Stmt* block) {
    return std::ranges::any_of(statements_of(block),
                               [&](const clang::Stmt* each) { return is_barrier(*each, scope); });
  };
  const auto of_loop = [&](const auto* loop) {
    return loop->getCond() != nullptr && has_barrier(loop->getBody())
               ? std::optional(BarrierCondition{loop->getCond(), Role::kBranch})
               : std::nullopt;
  };
  if (const auto* loop = llvm::dyn_cast<clang::ForStmt>(&statement)) return of_loop(loop);
  if (const auto* loop = llvm::dyn_cast<clang::WhileStmt>(&statement)) return of_loop(loop);
  if (const auto* loop = llvm::dyn_cast<clang::DoStmt>(&statement)) return of_loop(loop);
  const auto* choice = llvm::dyn_cast<clang::IfStmt>(&statement);
  if (choice == nullptr) return std::nullopt;
  if (has_barrier(choice->getThen()) || has_barrier(choice->getElse()))
    return BarrierCondition{choice->getCond(), Role::kBranch};
  const std::vector<const clang::Stmt*> taken = statements_of(choice->getThen());
  if (taken.empty() || !llvm::isa<clang::ReturnStmt>(taken.back()) ||
      scope.provenance.reaches_barrier(*choice->getThen()) || kernel_body == nullptr ||
      !scope.provenance.reaches_barrier(*kernel_body))
    return std::nullopt;
  return BarrierCondition{choice->getCond(), Role::kExit};
}

std::string trace_step(const clang::Stmt& place, Role role, const std::string& value,
                       const FunctionScope& scope) {
  return fmt::format(
      "if (__bh_traces) __bh_trace_step({}, {}); ",
      scope.tables.site(&place, role, [&] { return checks::Site{scope.unit.place_of(place)}; }), value);
}

}  // namespace bulkhead::frontend
