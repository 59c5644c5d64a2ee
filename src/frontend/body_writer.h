#pragma once

#include <clang/AST/Expr.h>

#include <functional>
#include <optional>
#include <string>

#include "frontend/access.h"
#include "frontend/bounds.h"
#include "frontend/conditions.h"
#include "frontend/edits.h"
#include "frontend/hoisting.h"
#include "protocol/checks/analysis.h"

namespace bulkhead::frontend {

// Writes one function's statements again, with checks.
//
// It uses two extensions of every Clang-based compiler, statement expressions and __typeof__, so that an
// access evaluates its parts once and stays an expression. A bad read gives zero and a bad write is dropped.
// Nothing leaves early, because other work-items may be waiting at a barrier.
class BodyWriter {
 public:
  // `first_local` is the number that the function's first variable in local memory gets among the kernel's
  // objects.
  // `kernel_body` is null unless the function is written as a kernel.
  BodyWriter(const FunctionScope& scope, unsigned first_local, const clang::Stmt* kernel_body)
      : scope_(scope), context_(scope.unit.context()), kernel_body_(kernel_body), locals_(first_local) {}

  std::string text(const clang::Stmt* statement);
  unsigned local_objects() const { return locals_; }

 private:
  void collect(const clang::Stmt* statement, Edits& edits);
  std::optional<std::string> rewritten(const clang::Stmt& statement);
  void collect_declarations(const clang::DeclStmt& declarations, Edits& edits);
  bool collect_loop(const clang::ForStmt& loop, Edits& edits);

  std::optional<std::string> checked_access(const clang::Expr& whole, const clang::Expr* lvalue);
  std::optional<std::string> checked_built_in(const clang::CallExpr& call);
  std::string checked_group_copy(const clang::CallExpr& call);
  std::string own_call(const clang::CallExpr& call);
  std::optional<std::string> observed_value(const clang::Expr& expression);
  std::string traced_barrier(const clang::CallExpr& call);
  const clang::Stmt* collect_barrier_condition(const clang::Stmt& statement, Edits& edits);
  // The text of its children, around which it is unchanged.
  std::string text_within(const clang::Stmt& statement);
  // `action` as an expression that runs `before`, and then `after` on a variable with its value.
  std::string observed(const std::string& before, const std::string& action, clang::QualType type,
                       const std::function<std::string(const std::string&)>& after);
  std::string with_bounds(const clang::Expr* pointer, const std::string& type, clang::QualType target_type,
                          const Bounds& target);

  // Has `steps` evaluate the expression once, and returns the name of its value.
  std::string evaluate(const clang::Expr* expression, std::string& steps, const std::string& type = "");
  std::string type_of(const clang::Expr* expression);
  std::string new_name() { return "__bh_" + std::to_string(names_++); }
  bool needs_check(const Access& access) const {
    return !access.is_proved() && !covered_.contains(key_of(access));
  }

  const FunctionScope& scope_;
  const clang::ASTContext& context_;
  const clang::Stmt* kernel_body_;
  unsigned locals_;
  unsigned names_ = 0;
  bool is_evaluated_ = true;  // False within __typeof__ and sizeof.
  AccessSet covered_;
  bool is_traced_ = true;
  const clang::Expr* copied_ = nullptr;  // The value that is being stored in shared memory.
  int copies_left_ = 2;                  // How many more of the enclosing loops may be written twice.
};

// The name that a kernel has as a function, which other functions call.
inline std::string name_as_function(const clang::FunctionDecl& kernel) {
  return "__bh_called_" + kernel.getNameAsString();
}
// Adds the hidden parameters to one declaration of a function of the program's own.
void add_hidden_parameters(const clang::FunctionDecl& function, bool as_kernel, const ParsedUnit& unit,
                           const checks::Observed& observed, Edits& edits);
// Whether it is async_work_group_copy or its strided form.
bool is_group_copy(const clang::CallExpr& call);

}  // namespace bulkhead::frontend
