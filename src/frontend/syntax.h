#pragma once

#include <clang/AST/ASTContext.h>
#include <clang/AST/Expr.h>

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace bulkhead::frontend {

// Small questions about Clang's syntax tree.

// Calls `visit` for the statement and all that is below it, parents first.
void walk(const clang::Stmt* statement, const std::function<void(const clang::Stmt&)>& visit);

// The variable that an expression names, if it is nothing but a name.
const clang::VarDecl* variable_named_by(const clang::Expr* expression);
// Empty unless it is a declaration.
std::vector<const clang::VarDecl*> variables_declared_by(const clang::Stmt& statement);
// What an assignment, ++ or -- changes; null for any other statement.
const clang::Expr* target_of(const clang::Stmt& statement);
// What decides which of its other parts run: that of a branch, a loop, a scalar ?:, && or ||. Otherwise null.
const clang::Expr* condition_of(const clang::Stmt& statement);
inline bool is_loop(const clang::Stmt& statement) {
  return llvm::isa<clang::ForStmt, clang::WhileStmt, clang::DoStmt>(statement);
}
// The array, if the pointer is one that has decayed.
const clang::Expr* array_behind(const clang::Expr* pointer);
// Empty unless it calls a function by name.
std::string callee_name(const clang::CallExpr& call);
std::optional<std::int64_t> constant_value(const clang::Expr* expression, const clang::ASTContext& context);

bool is_kernel(const clang::FunctionDecl& function);
// A variable that each work-item has for itself, for as long as its block lasts.
bool is_private(const clang::VarDecl& variable);

// One for `void` and for a type that is not complete.
std::uint64_t size_of(clang::QualType type, const clang::ASTContext& context);
std::uint64_t alignment_of(clang::QualType type, const clang::ASTContext& context);
// With typedefs resolved, as the host would name it: "uint", "float4*".
std::string type_name(clang::QualType type, const clang::ASTContext& context);
// "global", "local", "constant", "private" or "generic".
std::string memory_of(clang::QualType type);
// A pointer to bytes in the same memory as an object of that type, as OpenCL C.
std::string byte_pointer_to(clang::QualType type);

}  // namespace bulkhead::frontend
