#include "frontend/provenance.h"

#include <algorithm>
#include <optional>
#include <set>
#include <string>
#include <unordered_set>
#include <utility>
#include <vector>

#include "frontend/access.h"
#include "frontend/parsed_unit.h"
#include "frontend/syntax.h"

namespace bulkhead::frontend {
namespace {

constexpr Doubts kAllDoubts{true, true, true};

}  // namespace

bool Doubts::add(Doubts other) {
  const Doubts both{may_be_unknown || other.may_be_unknown, may_be_misaligned || other.may_be_misaligned,
                    may_leave_private || other.may_leave_private};
  return std::exchange(*this, both) != both;
}

Provenance::Provenance(const ParsedUnit& unit, const std::set<std::string>& own_functions,
                       const std::set<std::string>& used_functions, bool is_only_unit)
    : unit_(unit), context_(unit.context()), own_functions_(own_functions) {
  std::vector<const clang::FunctionDecl*> functions = unit.definitions();
  std::erase_if(functions,
                [&](const auto* function) { return !used_functions.contains(function->getNameAsString()); });
  for (const clang::FunctionDecl* function : functions) {
    walk(function->getBody(), [&](const clang::Stmt& statement) { note_addresses(statement); });
    if (is_only_unit || !function->isExternallyVisible() || is_kernel(*function)) continue;
    for (const clang::ParmVarDecl* parameter : function->parameters()) doubts_[parameter] = kAllDoubts;
  }
  for (const clang::FunctionDecl* function : functions)
    walk(function->getBody(), [&](const clang::Stmt& statement) { note_flows(*function, statement); });
  for (bool changed = true; std::exchange(changed, false);) {
    for (const Flow& flow : flows_) {
      const Doubts doubts = doubts_about(flow.from);
      changed |= doubts_[flow.to].add(doubts);
    }
  }
}

bool Provenance::is_own(const clang::FunctionDecl* function) const {
  if (function == nullptr || function->hasBody()) return function != nullptr;
  return !function->isImplicit() && context_.getSourceManager().isInMainFile(function->getLocation()) &&
         own_functions_.contains(function->getNameAsString());
}

bool Provenance::is_tracked(const clang::VarDecl* variable) const {
  return variable != nullptr && variable->getType()->isPointerType() && is_private(*variable) &&
         !is_address_taken(variable);
}

void Provenance::note_addresses(const clang::Stmt& statement) {
  const auto note = [&](const clang::Expr* lvalue, std::unordered_set<const clang::VarDecl*>& variables) {
    if (const std::optional<Access> access = take_apart(lvalue, context_);
        access && access->variable != nullptr)
      variables.insert(access->variable);
  };
  if (const auto* unary = llvm::dyn_cast<clang::UnaryOperator>(&statement);
      unary != nullptr && unary->getOpcode() == clang::UO_AddrOf) {
    note(unary->getSubExpr(), address_taken_);
    note(unary->getSubExpr(), pointed_to_);
  }
  if (const auto* subscript = llvm::dyn_cast<clang::ArraySubscriptExpr>(&statement))
    indexed_.insert(subscript->getBase()->IgnoreParens());
  if (const auto* cast = llvm::dyn_cast<clang::ImplicitCastExpr>(&statement);
      cast != nullptr && array_behind(cast) != nullptr && !indexed_.contains(cast))
    note(array_behind(cast), pointed_to_);
  if (const auto* assembly = llvm::dyn_cast<clang::AsmStmt>(&statement)) {
    for (const clang::Expr* output : assembly->outputs()) note(output, address_taken_);
  }
}

void Provenance::note_flows(const clang::FunctionDecl& function, const clang::Stmt& statement) {
  const auto note = [&](const clang::Decl* to, const clang::Expr* from) {
    if (from != nullptr && from->getType()->isPointerType()) flows_.push_back({to, from});
  };
  for (const clang::VarDecl* variable : variables_declared_by(statement)) note(variable, variable->getInit());
  if (const auto* binary = llvm::dyn_cast<clang::BinaryOperator>(&statement)) {
    if (binary->getOpcode() == clang::BO_Assign && variable_named_by(binary->getLHS()) != nullptr)
      note(variable_named_by(binary->getLHS()), binary->getRHS());
  } else if (const auto* returned = llvm::dyn_cast<clang::ReturnStmt>(&statement)) {
    note(&function, returned->getRetValue());
  } else if (const auto* call = llvm::dyn_cast<clang::CallExpr>(&statement);
             call != nullptr && call->getDirectCallee() != nullptr) {
    const clang::FunctionDecl* callee = call->getDirectCallee()->getDefinition();
    for (unsigned index = 0;
         callee != nullptr && index < std::min(callee->getNumParams(), call->getNumArgs()); ++index)
      note(callee->getParamDecl(index), call->getArg(index));
  }
}

Origin Provenance::origin_of_value(const clang::Expr* lvalue) const {
  const clang::VarDecl* variable = variable_named_by(lvalue);
  return is_tracked(variable) ? Origin{Origin::Kind::kVariable, variable} : Origin();
}

Origin Provenance::origin_of_address(const clang::Expr* lvalue) const {
  const std::optional<Access> access = take_apart(lvalue, context_);
  if (!access) return {};
  return access->pointer != nullptr ? origin_of(access->pointer)
                                    : Origin{Origin::Kind::kObject, access->variable};
}

Origin Provenance::origin_of_cast(const clang::CastExpr& cast) const {
  const clang::Expr* operand = cast.getSubExpr();
  if (cast.getCastKind() == clang::CK_LValueToRValue) return origin_of_value(operand);
  if (cast.getCastKind() == clang::CK_ArrayToPointerDecay) return origin_of_address(operand);
  if (cast.getCastKind() == clang::CK_NullToPointer) return {Origin::Kind::kNull};
  if (!operand->getType()->isPointerType()) return {};
  Origin origin = origin_of(operand);
  origin.is_recast |= alignment_of(cast.getType()->getPointeeType(), context_) >
                      alignment_of(operand->getType()->getPointeeType(), context_);
  return origin;
}

Origin Provenance::origin_of(const clang::Expr* pointer) const {
  pointer = pointer->IgnoreParens();
  if (!pointer->getType()->isPointerType()) return {};
  if (const auto* cast = llvm::dyn_cast<clang::CastExpr>(pointer)) return origin_of_cast(*cast);
  if (const clang::Expr* target = target_of(*pointer)) return origin_of_value(target);
  if (const auto* unary = llvm::dyn_cast<clang::UnaryOperator>(pointer))
    return unary->getOpcode() == clang::UO_AddrOf ? origin_of_address(unary->getSubExpr()) : Origin();
  if (const auto* binary = llvm::dyn_cast<clang::BinaryOperator>(pointer))
    return origin_of(binary->getRHS()->getType()->isPointerType() ? binary->getRHS() : binary->getLHS());
  const auto* call = llvm::dyn_cast<clang::CallExpr>(pointer);
  if (llvm::isa<clang::ConditionalOperator>(pointer) || (call != nullptr && is_own(call->getDirectCallee())))
    return {.kind = Origin::Kind::kResult, .result = pointer};
  // to_global() and its like.
  if (call != nullptr && call->getNumArgs() == 1 && callee_name(*call).starts_with("to_"))
    return origin_of(call->getArg(0));
  return {};
}

Doubts Provenance::doubts_in(const clang::Decl* holder) const {
  if (holder == nullptr) return kAllDoubts;  // A function of another unit.
  const auto found = doubts_.find(holder);
  return found != doubts_.end() ? found->second : Doubts();
}

Doubts Provenance::doubts_about(const clang::Expr* pointer) const {
  const Origin origin = origin_of(pointer);
  Doubts doubts{.may_be_misaligned = origin.is_recast};
  if (origin.kind == Origin::Kind::kUnknown) return kAllDoubts;
  if (origin.kind != Origin::Kind::kNull) {
    const clang::QualType type =
        origin.variable != nullptr ? origin.variable->getType() : origin.result->getType();
    const std::string memory =
        memory_of(origin.kind == Origin::Kind::kObject ? type : type->getPointeeType());
    doubts.may_leave_private = memory != "private" && memory != "generic";
  }
  if (origin.kind == Origin::Kind::kVariable) doubts.add(doubts_in(origin.variable));
  if (const auto* call = llvm::dyn_cast_or_null<clang::CallExpr>(origin.result))
    doubts.add(doubts_in(call->getDirectCallee()->getDefinition()));
  if (const auto* choice = llvm::dyn_cast_or_null<clang::ConditionalOperator>(origin.result)) {
    doubts.add(doubts_about(choice->getTrueExpr()));
    doubts.add(doubts_about(choice->getFalseExpr()));
  }
  return doubts;
}

std::string Provenance::memory_reached_by(const Access& access) const {
  const std::string memory = memory_of(access.root_type());
  return memory == "generic" && access.pointer != nullptr && !doubts_about(access.pointer).may_leave_private
             ? "private"
             : memory;
}

bool Provenance::may_be_misaligned(const Access& access) const {
  return access.pointer != nullptr && access.alignment > 1 &&
         (doubts_about(access.pointer).may_be_misaligned ||
          access.alignment > alignment_of(access.root_type(), context_));
}

}  // namespace bulkhead::frontend
