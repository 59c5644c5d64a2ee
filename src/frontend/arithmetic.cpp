#include "frontend/arithmetic.h"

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

#include "frontend/body_writer.h"
#include "frontend/conditions.h"
#include "frontend/syntax.h"
#include "protocol/checks/analysis.h"

namespace bulkhead::frontend {
namespace {

using Role = checks::Site::Role;

constexpr std::uint64_t kMostElementsTested = 16;  // Of an array in a structure.

// A division, or a call of a function that has arguments outside its domain.
struct PartialOperation {
  std::string form;  // With {} for each operand.
  std::vector<const clang::Expr*> operands;
};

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

// Whether it gives floats that no arithmetic has made: as_float(), NAN, nan() or a read of an image.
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
        .name = is_scalar ? operation.form : fmt::format(fmt::runtime(operation.form), "...", "...")};
  });
  std::string condition = nan_test(result, expression.getType(), scope);
  for (std::size_t i = 0; i < operands.size(); ++i) {
    if (const std::string test =
            nan_test(operands[i], operation.operands[i]->IgnoreParenImpCasts()->getType(), scope);
        !test.empty())
      condition += " & !" + test;
  }
  return fmt::format("__bh_own(made)(__bh, {}, {}, {}, {}); ", condition, site,
                     is_scalar ? operands.front() : "0", is_scalar ? operands.back() : "0");
}

clang::QualType element_of(clang::QualType type) {
  const auto* vector = type->getAs<clang::VectorType>();
  return vector != nullptr ? vector->getElementType() : type;
}

bool is_vector(const clang::Expr* value) { return value->IgnoreParenImpCasts()->getType()->isVectorType(); }

// The division goes on with a divisor of one.
void tap_division(const clang::BinaryOperator& division, BodyWriter& writer) {
  const FunctionScope& scope = writer.scope();
  const clang::Expr* divisor = division.getRHS();
  if (!division.getType()->hasIntegerRepresentation() || !divisor->getType()->hasIntegerRepresentation() ||
      divisor->isEvaluatable(scope.unit.context()))
    return;
  const bool shows_dividend = !division.isAssignmentOp() && !division.getType()->isVectorType();
  const std::string dividend = shows_dividend ? scope.hidden.named(&division, "ulong {} = 0") : "0";
  if (shows_dividend)
    writer.tap(division.getLHS(),
               [dividend](const std::string& name) { return dividend + " = " + name + "; "; });
  const int shown_as = !shows_dividend                                                              ? 0
                       : division.getLHS()->IgnoreParenImpCasts()->getType()->isSignedIntegerType() ? 2
                                                                                                    : 1;
  writer.tap(divisor, [=, site = site_at(division, Role::kDivision, scope)](const std::string& name) {
    return fmt::format(
        "if (__bh_unlikely({0}({1} == 0))) __bh_tell({2}, 0, {3}, {4}), {1} = {1} == 0 ? (__typeof__({1}))1 "
        ": {1}; ",
        is_vector(divisor) ? "any" : "", name, site, shown_as, dividend);
  });
}

// A value fits if it does once it is rounded towards zero.
void tap_conversion(const clang::Expr& conversion, const clang::Expr* operand, BodyWriter& writer) {
  const FunctionScope& scope = writer.scope();
  const clang::ASTContext& context = scope.unit.context();
  const clang::QualType from = operand->IgnoreParenImpCasts()->getType();
  const clang::QualType to = element_of(conversion.getType());
  if (!from->hasFloatingRepresentation() || !to->isIntegerType() || operand->isEvaluatable(context)) return;
  const bool is_signed = to->isSignedIntegerType();
  const bool is_double = size_of(element_of(from), context) == 8;
  const std::string end =
      fmt::format("0x1p{}{}", context.getIntWidth(to) - (is_signed ? 1 : 0), is_double ? "" : "f");
  const std::string least = is_signed ? '-' + end : "0";
  const auto* vector = from->getAs<clang::VectorType>();
  const std::string wide = fmt::format("{}{}", is_double ? "double" : "float",
                                       vector != nullptr ? std::to_string(vector->getNumElements()) : "");
  writer.tap(operand, [=, site = site_at(conversion, Role::kConversion, scope,
                                         type_name(conversion.getType(), context))](const std::string& name) {
    return fmt::format(
        "{{ {0} __bh_x = convert_{0}({1}); if (!__bh_likely({2}((__bh_x > {3} - 1 | __bh_x >= {3}) & __bh_x "
        "< {4}))) __bh_tell({5}, 0, {6}); }} ",
        wide, name, vector != nullptr ? "all" : "", least, end, site,
        vector != nullptr ? "0, 0" : "1, as_uint((float)__bh_x)");
  });
}

// The values that the expression tests for NaN.
std::vector<const clang::Expr*> tested_for_nan(const clang::Expr& expression, const ParsedUnit& unit) {
  if (const auto* call = llvm::dyn_cast<clang::CallExpr>(&expression)) {
    constexpr std::array<std::string_view, 4> kTests{"isnan", "isfinite", "isordered", "isunordered"};
    if (std::ranges::count(kTests, callee_name(*call)) != 0) return {call->arg_begin(), call->arg_end()};
  }
  const auto* test = llvm::dyn_cast<clang::BinaryOperator>(&expression);
  const auto text = [&](const clang::Expr* side) {
    return unit.text_of(unit.extent_of(side->getSourceRange()));
  };
  if (test != nullptr && test->isEqualityOp() && test->getLHS()->getType()->hasFloatingRepresentation() &&
      text(test->getLHS()) == text(test->getRHS()))
    return {test->getLHS()};
  return {};
}

void tap_nan_tests(const clang::Expr& expression, BodyWriter& writer) {
  const FunctionScope& scope = writer.scope();
  const std::string& option = scope.unit.finite_math_option();
  if (option.empty()) return;
  for (const clang::Expr* tested : tested_for_nan(expression, scope.unit)) {
    const std::string test = nan_test("__bh_x", tested->IgnoreParenImpCasts()->getType(), scope);
    if (test.empty()) continue;
    // The compiler cannot assume anything of a volatile copy.
    writer.tap(
        tested, [test, site = site_at(expression, Role::kNanTest, scope, option)](const std::string& name) {
          return fmt::format(
              "{{ volatile __typeof__({0}) __bh_x = {0}; if (__bh_unlikely({1})) __bh_nan_tested({2}); }} ",
              name, test, site);
        });
  }
}

}  // namespace

std::string nan_test(const std::string& value, clang::QualType type, const FunctionScope& scope) {
  std::vector<std::string> tests;
  if (scope.tables.observed().nan && !value.empty()) add_nan_tests(value, type, scope.unit.context(), tests);
  return tests.empty() ? "" : fmt::format("({})", fmt::join(tests, " | "));
}

std::string note_if_nan(const std::string& value, clang::QualType type, const FunctionScope& scope) {
  const std::string test = nan_test(value, type, scope);
  return test.empty() ? "" : fmt::format("__bh_own(loaded)(__bh, {}); ", test);
}

void tap_arithmetic(const clang::Stmt& statement, BodyWriter& writer) {
  const FunctionScope& scope = writer.scope();
  const auto* expression = llvm::dyn_cast<clang::Expr>(&statement);
  if (expression == nullptr || !scope.tables.observed().nan) return;
  if (is_source_of_nans(*expression))
    writer.tap(expression, [&scope, expression](const std::string& name) {
      return note_if_nan(name, expression->getType(), scope);
    });
  if (const auto* binary = llvm::dyn_cast<clang::BinaryOperator>(expression);
      binary != nullptr &&
      llvm::is_contained({clang::BO_Div, clang::BO_Rem, clang::BO_DivAssign, clang::BO_RemAssign},
                         binary->getOpcode()))
    tap_division(*binary, writer);
  if (const auto* cast = llvm::dyn_cast<clang::CastExpr>(expression);
      cast != nullptr && cast->getCastKind() == clang::CK_FloatingToIntegral)
    tap_conversion(*cast, cast->getSubExpr(), writer);
  if (const auto* call = llvm::dyn_cast<clang::CallExpr>(expression);
      call != nullptr && call->getNumArgs() == 1 && callee_name(*call).starts_with("convert_") &&
      callee_name(*call).find("_sat") == std::string::npos)
    tap_conversion(*call, call->getArg(0), writer);
  tap_nan_tests(*expression, writer);
}

std::optional<std::string> noting_origin(const clang::Expr& expression, BodyWriter& writer) {
  const FunctionScope& scope = writer.scope();
  const std::optional<PartialOperation> operation =
      scope.tables.observed().nan ? partial_operation(expression, scope) : std::nullopt;
  if (!operation) return std::nullopt;
  std::string steps;
  std::vector<std::string> operands;
  for (const clang::Expr* operand : operation->operands) {
    // A literal takes the type that its place needs, and a variable would not.
    const bool is_literal =
        llvm::isa<clang::FloatingLiteral, clang::IntegerLiteral>(operand->IgnoreParenImpCasts());
    operands.push_back(is_literal ? '(' + writer.text(operand) + ')' : writer.evaluate(operand, steps));
  }
  const std::string action =
      fmt::format(fmt::runtime('(' + operation->form + ')'), operands.front(), operands.back());
  return writer.observed(steps, action, action, expression.getType(), [&](const std::string& result) {
    return note_origin(expression, *operation, operands, result, scope);
  });
}

}  // namespace bulkhead::frontend
