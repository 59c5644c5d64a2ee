#pragma once

#include <clang/AST/Expr.h>

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "frontend/access.h"
#include "frontend/bounds.h"
#include "frontend/conditions.h"
#include "frontend/edits.h"
#include "frontend/hoisting.h"
#include "frontend/parsed_unit.h"
#include "frontend/tables.h"

namespace bulkhead::frontend {

// Writes one function's statements again, with checks.
//
// It uses two extensions of every Clang-based compiler, statement expressions and __typeof__, so that an
// access evaluates its parts once and stays an expression. A bad read gives zero and a bad write is dropped.
// Nothing leaves early, because other work-items may be waiting at a barrier.
class BodyWriter {
 public:
  // Gives the statements to run on a value, which a variable of that name holds. They may change it.
  using Tap = std::function<std::string(const std::string& name)>;

  // `first_local` is the number that the function's first variable in local memory gets among the kernel's
  // objects.
  BodyWriter(const FunctionScope& scope, unsigned first_local)
      : scope_(scope), context_(scope.unit.context()), locals_(first_local) {}

  const FunctionScope& scope() const { return scope_; }
  unsigned local_objects() const { return locals_; }

  std::string text(const clang::Stmt* statement);
  // A part of a block, which has those statements in it.
  std::string text_of_run(const std::vector<const clang::Stmt*>& statements, Extent extent);
  // The text of its children, around which it is unchanged.
  std::string text_within(const clang::Stmt& statement);
  // For code that idle work-items run too, because it has a collective. They skip all else in it.
  std::string text_for_all(const clang::Stmt* statement);

  // These two hold for the next time that the node is written. `jump` is a statement.
  void tap(const clang::Expr* value, Tap tap) { taps_[value].push_back(std::move(tap)); }
  void redirect(const clang::Stmt* statement, std::string jump) { jumps_[statement] = std::move(jump); }
  // Writing a statement does this. It is for those who write only its children.
  void add_taps(const clang::Stmt& statement);

  // Has `steps` evaluate the expression once, and returns the name of its value.
  std::string evaluate(const clang::Expr* expression, std::string& steps, const std::string& type = "");
  // `action` as an expression that runs `before`, and then `after` on its value, which has the type of
  // `shape`.
  std::string observed(const std::string& before, const std::string& action, const std::string& shape,
                       clang::QualType type, const Tap& after);
  // Statements that end with `value` if the condition holds, and otherwise with a `zero` of the type of
  // `shape`.
  std::string or_zero(const std::string& condition, const std::string& value, const std::string& shape,
                      clang::QualType type, const char* zero = "0");
  std::string new_name() { return "__bh_" + std::to_string(names_++); }

 private:
  std::string text(const std::vector<const clang::Stmt*>& statements, Extent extent, Edits edits = {});
  void collect(const clang::Stmt* statement, Edits& edits);
  void collect_untapped(const clang::Stmt& statement, Edits& edits);
  bool is_skipped_if_idle(const clang::Expr& expression) const;
  std::optional<std::string> rewritten(const clang::Stmt& statement);
  std::optional<std::string> rewritten_call(const clang::CallExpr& call);
  std::optional<std::string> rewritten_jump(const clang::Stmt& statement);
  void collect_declarations(const clang::DeclStmt& declarations, Edits& edits);
  bool collect_loop(const clang::ForStmt& loop, Edits& edits);

  std::optional<std::string> checked_access(const clang::Expr& whole, const clang::Expr* lvalue);
  std::string evaluate_operand(const clang::BinaryOperator& assignment, const Access& access,
                               std::string& steps);
  std::optional<std::string> checked_built_in(const clang::CallExpr& call);
  std::string own_call(const clang::CallExpr& call);
  std::string with_bounds(const clang::Expr* pointer, const std::string& type, clang::QualType target_type,
                          const Bounds& target);

  std::string plain_text(const clang::Expr* expression);
  std::string type_of(const clang::Expr* expression);
  bool needs_check(const Access& access) const;

  const FunctionScope& scope_;
  const clang::ASTContext& context_;
  unsigned locals_;
  unsigned names_ = 0;
  bool is_evaluated_ = true;  // False within __typeof__ and sizeof.
  bool is_for_all_ = false;
  std::map<const clang::Expr*, std::vector<Tap>> taps_;
  std::map<const clang::Stmt*, std::string> jumps_;
  AccessSet covered_;
  const clang::Stmt* loop_start_ = nullptr;  // The first clause of the latest `for`.
  const clang::Expr* copied_ = nullptr;      // The value that is being stored in shared memory.
  int copies_left_ = 2;                      // How many more of the enclosing loops may be written twice.
};

// A statement that no compiler can remove, for drivers::kMishandlesBranchesAfterBarriers.
constexpr const char* kJoin = "__asm__ volatile(\"\"); ";

// The name that a kernel has as a function, which other functions call.
inline std::string name_as_function(const clang::FunctionDecl& kernel) {
  return "__bh_called_" + kernel.getNameAsString();
}
// Adds the hidden parameters to one declaration of a function of the program's own.
void add_hidden_parameters(const clang::FunctionDecl& function, bool as_kernel, const ParsedUnit& unit,
                           const Tables& tables, Edits& edits);
// A statement that adds the variable to those that a pointer of unknown origin may lead into, if it is one.
std::string keep_private(const clang::VarDecl& variable, const FunctionScope& scope);

}  // namespace bulkhead::frontend
