#include "frontend/unset_values.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "frontend/access.h"
#include "frontend/definitions.h"
#include "frontend/parsed_unit.h"
#include "frontend/prelude.h"
#include "frontend/syntax.h"

namespace bulkhead::frontend {
namespace {

constexpr std::uint64_t kLargestFollowed = std::uint64_t{64} << 10;

bool holds_numbers(const clang::VarDecl& variable) {
  const clang::QualType type = variable.getASTContext().getBaseElementType(variable.getType());
  return type->isArithmeticType() || type->isVectorType() || type->isRecordType();
}

}  // namespace

UnsetValues::UnsetValues(const Definitions& definitions, bool has_unseen_writes)
    : definitions_(definitions), follows_local_(!has_unseen_writes), follows_pointers_(!has_unseen_writes) {
  for (const Definition& definition : definitions.used()) {
    // All units are parsed for one target, so any of them can give sizes.
    context_ = &definition.function->getASTContext();
    walk(definition.function->getBody(),
         [&](const clang::Stmt& statement) { note_layout(definition, statement); });
  }
  for (std::size_t known = SIZE_MAX; std::exchange(known, suspects_.size()) != suspects_.size();) {
    for (const Definition& definition : definitions.used())
      walk(definition.function->getBody(),
           [&](const clang::Stmt& statement) { note_flows(*definition.function, statement); });
  }
}

void UnsetValues::note_layout(const Definition& definition, const clang::Stmt& statement) {
  const clang::VarDecl* named = variable_named_by(llvm::dyn_cast<clang::DeclRefExpr>(&statement));
  if (definition.provenance->is_pointed_to(named)) pointed_to_.insert(named);
  for (const clang::VarDecl* variable : variables_declared_by(statement)) {
    if (!variable->hasInit()) suspects_.insert(variable);
  }
  if (const auto* assembly = llvm::dyn_cast<clang::AsmStmt>(&statement)) {
    for (const clang::Expr* output : assembly->outputs()) {
      const std::optional<Access> access = take_apart(output, *context_);
      if (access) written_by_assembly_.insert(access->variable);
      follows_pointers_ &= access && access->pointer == nullptr;
    }
  }
  for (const Access& access : accesses_of(statement, *context_)) {
    if (!access.is_write) continue;
    if (access.variable != nullptr && variable_named_by(target_of(statement)) == nullptr)
      written_in_part_.insert(access.variable);
    const std::string memory = memory_of(access.root_type());
    if (access.pointer == nullptr || (memory != "private" && memory != "generic") ||
        !definition.provenance->doubts_about(access.pointer).may_be_unknown)
      continue;
    follows_pointers_ = false;
    follows_local_ &= memory == "private";
    const ParsedUnit& unit = definition.provenance->unit();
    unfollowed_ = "unset values behind the pointer at " +
                  unit.preprocessed().place_of(unit.offset_of(statement.getBeginLoc()));
  }
}

void UnsetValues::note_flows(const clang::FunctionDecl& function, const clang::Stmt& statement) {
  const auto note = [this](const clang::Decl* to, const clang::Expr* from) {
    if (to != nullptr && !suspects_.contains(to) && may_be_unset(from)) suspects_.insert(to);
  };
  for (const clang::VarDecl* variable : variables_declared_by(statement)) note(variable, variable->getInit());
  if (const auto* assignment = llvm::dyn_cast<clang::BinaryOperator>(&statement);
      assignment != nullptr && assignment->isAssignmentOp()) {
    if (const std::optional<Access> access = take_apart(assignment->getLHS(), *context_))
      note(access->variable, assignment->getRHS());
  }
  if (const auto* returned = llvm::dyn_cast<clang::ReturnStmt>(&statement))
    note(&function, returned->getRetValue());
  const Definition* callee = definitions_.called_by(statement);
  if (callee == nullptr || is_kernel(*callee->function)) return;
  const auto& call = llvm::cast<clang::CallExpr>(statement);
  for (unsigned index = 0;
       index < std::min({call.getNumArgs(), callee->function->getNumParams(), kMostUnsetArguments}); ++index)
    note(callee->function->getParamDecl(index), call.getArg(index));
}

UnsetValues::Tracking UnsetValues::tracking_of(const clang::VarDecl* variable) const {
  if (variable == nullptr || !is_private(*variable) || !holds_numbers(*variable) ||
      written_by_assembly_.contains(variable) || size_of(variable->getType(), *context_) > kLargestFollowed)
    return Tracking::kNone;
  if (pointed_to_.contains(variable)) return follows_pointers_ ? Tracking::kBytes : Tracking::kNone;
  if (!suspects_.contains(variable)) return Tracking::kNone;
  return written_in_part_.contains(variable) || variable->getType()->isArrayType() ? Tracking::kBytes
                                                                                   : Tracking::kWhole;
}

bool UnsetValues::is_followed(const Access& access) const {
  const std::string memory = memory_of(access.root_type());
  if (memory == "local") return follows_local_;
  if (access.variable != nullptr) return tracking_of(access.variable) == Tracking::kBytes;
  return memory == "private" ? follows_pointers_
                             : memory == "generic" && (follows_pointers_ || follows_local_);
}

std::string UnsetValues::unfollowed_in(const clang::FunctionDecl& kernel) const {
  if (!unfollowed_.empty() || (follows_local_ && follows_pointers_)) return unfollowed_;
  // Kernels share functions, so what one of them hides stops the following in all.
  bool has_gap = false;
  for (const clang::FunctionDecl* function : definitions_.reached_from(kernel)) {
    walk(function->getBody(), [&](const clang::Stmt& statement) {
      for (const Access& access : accesses_of(statement, *context_)) {
        const std::string memory = memory_of(access.root_type());
        const bool is_wanted =
            access.pointer != nullptr
                ? memory != "global" && memory != "constant"
                : memory == "local" || (memory == "private" && pointed_to_.contains(access.variable));
        has_gap |= is_wanted && !is_followed(access) &&
                   (access.variable == nullptr || holds_numbers(*access.variable));
      }
    });
  }
  return has_gap ? "unset values in local memory or behind pointers, which other code in its program may "
                   "write unseen"
                 : "";
}

std::vector<const clang::Expr*> UnsetValues::operands_of(const clang::Expr& value) {
  // One lane or member that is set makes the whole count as set.
  if (llvm::isa<clang::UnaryExprOrTypeTraitExpr, clang::InitListExpr, clang::StmtExpr,
                clang::BinaryConditionalOperator>(value) ||
      value.getType()->isPointerType())
    return {};
  if (const auto* binary = llvm::dyn_cast<clang::BinaryOperator>(&value);
      binary != nullptr && (binary->isCommaOp() || binary->isAssignmentOp()))
    return {binary->getRHS()};
  std::vector<const clang::Expr*> operands;
  for (const clang::Stmt* child : value.children()) {
    if (const auto* operand = llvm::dyn_cast_or_null<clang::Expr>(child)) operands.push_back(operand);
  }
  return operands;
}

bool UnsetValues::may_be_unset(const clang::Expr* value) const {
  if (value == nullptr || value->getType()->isPointerType()) return false;
  value = value->IgnoreParens();
  if (const Definition* callee = definitions_.called_by(*value)) return may_return_unset(*callee->function);
  for (const Access& access : accesses_of(*value, *context_)) {
    if (access.is_read() && (is_followed(access) || tracking_of(access.variable) == Tracking::kWhole))
      return true;
    if (llvm::isa<clang::CastExpr, clang::UnaryOperator>(value)) return false;
  }
  return std::ranges::any_of(operands_of(*value),
                             [this](const clang::Expr* operand) { return may_be_unset(operand); });
}

}  // namespace bulkhead::frontend
