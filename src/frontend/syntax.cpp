#include "frontend/syntax.h"

#include <clang/AST/Attr.h>
#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace bulkhead::frontend {

void walk(const clang::Stmt* statement, const std::function<void(const clang::Stmt&)>& visit) {
  if (statement == nullptr) return;
  visit(*statement);
  for (const clang::Stmt* child : statement->children()) walk(child, visit);
}

const clang::VarDecl* variable_named_by(const clang::Expr* expression) {
  const auto* name = llvm::dyn_cast_or_null<clang::DeclRefExpr>(
      expression != nullptr ? expression->IgnoreParenImpCasts() : nullptr);
  return name != nullptr ? llvm::dyn_cast<clang::VarDecl>(name->getDecl()) : nullptr;
}

std::vector<const clang::VarDecl*> variables_declared_by(const clang::Stmt& statement) {
  const auto* declarations = llvm::dyn_cast<clang::DeclStmt>(&statement);
  if (declarations == nullptr) return {};
  std::vector<const clang::VarDecl*> variables;
  for (const clang::Decl* declaration : declarations->decls()) {
    if (const auto* variable = llvm::dyn_cast<clang::VarDecl>(declaration)) variables.push_back(variable);
  }
  return variables;
}

const clang::Expr* target_of(const clang::Stmt& statement) {
  if (const auto* binary = llvm::dyn_cast<clang::BinaryOperator>(&statement);
      binary != nullptr && binary->isAssignmentOp())
    return binary->getLHS();
  const auto* unary = llvm::dyn_cast<clang::UnaryOperator>(&statement);
  return unary != nullptr && unary->isIncrementDecrementOp() ? unary->getSubExpr() : nullptr;
}

const clang::Expr* condition_of(const clang::Stmt& statement) {
  if (const auto* choice = llvm::dyn_cast<clang::IfStmt>(&statement)) return choice->getCond();
  if (const auto* choice = llvm::dyn_cast<clang::SwitchStmt>(&statement)) return choice->getCond();
  if (const auto* loop = llvm::dyn_cast<clang::ForStmt>(&statement)) return loop->getCond();
  if (const auto* loop = llvm::dyn_cast<clang::WhileStmt>(&statement)) return loop->getCond();
  if (const auto* loop = llvm::dyn_cast<clang::DoStmt>(&statement)) return loop->getCond();
  if (const auto* choice = llvm::dyn_cast<clang::ConditionalOperator>(&statement))
    return choice->getCond()->getType()->isVectorType() ? nullptr : choice->getCond();
  const auto* binary = llvm::dyn_cast<clang::BinaryOperator>(&statement);
  return binary != nullptr && binary->isLogicalOp() && !binary->getType()->isVectorType() ? binary->getLHS()
                                                                                          : nullptr;
}

const clang::Expr* array_behind(const clang::Expr* pointer) {
  const auto* cast = llvm::dyn_cast<clang::ImplicitCastExpr>(pointer->IgnoreParens());
  return cast != nullptr && cast->getCastKind() == clang::CK_ArrayToPointerDecay ? cast->getSubExpr()
                                                                                 : nullptr;
}

std::string callee_name(const clang::CallExpr& call) {
  return call.getDirectCallee() != nullptr ? call.getDirectCallee()->getNameAsString() : "";
}

std::optional<std::int64_t> constant_value(const clang::Expr* expression, const clang::ASTContext& context) {
  clang::Expr::EvalResult result;
  // Folding would read constant arrays, and that may be out of bounds too.
  if (!expression->isIntegerConstantExpr(context) || !expression->EvaluateAsInt(result, context))
    return std::nullopt;
  return result.Val.getInt().extOrTrunc(64).getSExtValue();
}

bool is_kernel(const clang::FunctionDecl& function) {
  return function.getMostRecentDecl()->hasAttr<clang::OpenCLKernelAttr>();
}

bool is_private(const clang::VarDecl& variable) {
  return variable.hasLocalStorage() && memory_of(variable.getType()) == "private";
}

std::uint64_t size_of(clang::QualType type, const clang::ASTContext& context) {
  return type->isIncompleteType() ? 1 : context.getTypeSizeInChars(type).getQuantity();
}

std::uint64_t alignment_of(clang::QualType type, const clang::ASTContext& context) {
  return type->isIncompleteType() ? 1 : context.getTypeAlignInChars(type).getQuantity();
}

std::string type_name(clang::QualType type, const clang::ASTContext& context) {
  type = type.getCanonicalType().getUnqualifiedType();
  if (const auto* vector = type->getAs<clang::ExtVectorType>())
    return type_name(vector->getElementType(), context) + std::to_string(vector->getNumElements());
  if (type->isPointerType()) return type_name(type->getPointeeType(), context) + '*';
  if (!type->isIntegerType()) return type.getAsString(context.getPrintingPolicy());
  constexpr std::array kNames{"char", "short", "int", "long"};
  return std::string(type->isUnsignedIntegerType() ? "u" : "") +
         kNames.at(std::min(3, std::countr_zero(size_of(type, context))));
}

std::string memory_of(clang::QualType type) {
  switch (type.getAddressSpace()) {
    case clang::LangAS::opencl_global:
      return "global";
    case clang::LangAS::opencl_local:
      return "local";
    case clang::LangAS::opencl_constant:
      return "constant";
    case clang::LangAS::opencl_generic:
      return "generic";
    default:
      return "private";
  }
}

// With no qualifier, the driver's compiler chooses as it does for the program's own pointers.
std::string byte_pointer_to(clang::QualType type) {
  const std::string memory = memory_of(type);
  return memory == "private" || memory == "generic" ? "char*" : "__" + memory + " char*";
}

}  // namespace bulkhead::frontend
