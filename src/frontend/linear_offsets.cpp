#include "frontend/linear_offsets.h"

#include <cstdint>
#include <optional>

#include "frontend/access.h"
#include "frontend/provenance.h"
#include "frontend/syntax.h"
#include "protocol/wire/notices.h"

namespace bulkhead::frontend {
namespace {

using Linear = std::optional<wire::LinearOffset>;

constexpr int kDeepestOffset = 12;

// `sum` + `term` * `factor`.
Linear plus(Linear sum, const Linear& term, std::int64_t factor) {
  if (!sum || !term) return std::nullopt;
  bool overflows = false;
  const auto add = [&](std::int64_t& to, std::int64_t value) {
    overflows |= __builtin_mul_overflow(value, factor, &value) || __builtin_add_overflow(to, value, &to);
  };
  add(sum->constant, term->constant);
  add(sum->per_item, term->per_item);
  for (const auto& [index, each] : term->per_argument) add(sum->per_argument[index], each);
  return overflows ? std::nullopt : sum;
}

}  // namespace

LinearOffsets::LinearOffsets(const clang::FunctionDecl& function, const Provenance& provenance)
    : context_(function.getASTContext()), provenance_(provenance) {
  walk(function.getBody(),
       [this](const clang::Stmt& statement) { changed_.insert(variable_named_by(target_of(statement))); });
}

Linear LinearOffsets::of(const Access& access) const {
  Linear offset =
      plus(of(access.pointer, 0), wire::LinearOffset{1}, static_cast<std::int64_t>(access.fixed_offset));
  for (const Access::Index& index : access.indexes) {
    if (index.stride != 0) offset = plus(offset, of(index.value, 0), static_cast<std::int64_t>(index.stride));
  }
  return offset;
}

Linear LinearOffsets::of(const clang::Expr* expression, int depth) const {
  if (expression == nullptr || depth > kDeepestOffset) return std::nullopt;
  expression = expression->IgnoreParens();
  const bool is_pointer = expression->getType()->isPointerType();
  if (!is_pointer && !expression->getType()->isIntegerType()) return std::nullopt;
  if (const std::optional<std::int64_t> constant = constant_value(expression, context_))
    return wire::LinearOffset{*constant};
  if (const auto* cast = llvm::dyn_cast<clang::CastExpr>(expression)) {
    const bool keeps_value = cast->getSubExpr()->getType()->isPointerType() == is_pointer &&
                             size_of(cast->getType(), context_) >= 4;
    return keeps_value ? of(cast->getSubExpr(), depth) : std::nullopt;
  }
  if (const auto* binary = llvm::dyn_cast<clang::BinaryOperator>(expression))
    return of_binary(*binary, depth + 1);
  if (const auto* call = llvm::dyn_cast<clang::CallExpr>(expression)) {
    const bool is_id = callee_name(*call) == "get_global_id" && call->getNumArgs() == 1 &&
                       constant_value(call->getArg(0), context_) == 0;
    return is_id ? Linear({.per_item = 1}) : std::nullopt;
  }
  const clang::VarDecl* variable = variable_named_by(expression);
  if (variable == nullptr || !is_private(*variable) || changed_.contains(variable) ||
      provenance_.is_address_taken(variable))
    return std::nullopt;
  const auto* parameter = llvm::dyn_cast<clang::ParmVarDecl>(variable);
  if (parameter == nullptr) return of(variable->getInit(), depth + 1);
  wire::LinearOffset offset;
  if (!is_pointer) offset.per_argument[parameter->getFunctionScopeIndex()] = 1;
  return offset;
}

Linear LinearOffsets::of_binary(const clang::BinaryOperator& binary, int depth) const {
  const clang::Expr* left = binary.getLHS();
  const clang::Expr* right = binary.getRHS();
  if (binary.isAdditiveOp() && !right->getType()->isPointerType()) {
    const auto step = static_cast<std::int64_t>(
        left->getType()->isPointerType() ? size_of(left->getType()->getPointeeType(), context_) : 1);
    return plus(of(left, depth), of(right, depth), binary.getOpcode() == clang::BO_Add ? step : -step);
  }
  if (binary.getOpcode() != clang::BO_Mul) return std::nullopt;
  if (const std::optional<std::int64_t> factor = constant_value(left, context_))
    return plus(wire::LinearOffset(), of(right, depth), *factor);
  const std::optional<std::int64_t> factor = constant_value(right, context_);
  return factor ? plus(wire::LinearOffset(), of(left, depth), *factor) : std::nullopt;
}

}  // namespace bulkhead::frontend
