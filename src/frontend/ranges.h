#pragma once

#include <clang/AST/Stmt.h>

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <utility>
#include <vector>

#include "frontend/parsed_unit.h"
#include "frontend/provenance.h"

namespace bulkhead::frontend {

// The values that an integer takes while a loop runs, as OpenCL C of type long that can be evaluated before
// it.
struct Range {
  std::string low;
  std::string high;

  bool is_point() const { return low == high; }
};

// Whether a `goto` or a `switch` outside the statement may lead into it, past the code that starts it.
bool can_be_jumped_into(const clang::Stmt& statement);

// Works out the Range of integer expressions in one loop and the loops inside it. The ranges hold only if
// conditions() do.
class LoopRanges {
 public:
  LoopRanges(const clang::ForStmt& loop, const ParsedUnit& unit, const Provenance& provenance);

  // Nothing if it cannot be told.
  std::optional<Range> of(const clang::Expr* integer);
  Range sum(const Range& one, const Range& other);
  Range scaled(const Range& range, std::uint64_t factor);

  // Whether it has the same value before the loop as anywhere in it, and can be evaluated there without harm.
  bool is_invariant(const clang::Expr* expression) const;
  bool is_declared_inside(const clang::VarDecl* variable) const { return declared_.contains(variable); }
  // The initialiser of a variable that is declared in the loop and never changed; otherwise null.
  const clang::Expr* sole_value_of(const clang::VarDecl* variable) const;

  // The counter of a loop has its range only in that loop's body.
  void enter_body(const clang::ForStmt& loop);
  void leave_body(const clang::ForStmt& loop);

  void require(std::string condition) { pending_.push_back(std::move(condition)); }
  // The conditions since the last of these two calls are needed, or are not.
  void keep();
  void discard() { pending_.clear(); }
  // Declarations that must come first, and what must then hold.
  const std::string& declarations() const { return declarations_; }
  std::string conditions() const;

 private:
  struct Counter {
    const clang::ForStmt* loop;
    const clang::VarDecl* variable;
    Range range;
    std::vector<std::string> conditions;
  };

  void note_declarations(const clang::Stmt* statement, bool may_be_skipped);
  std::optional<Range> of_variable(const clang::VarDecl* variable, const clang::Expr& use);
  std::optional<Range> of_binary(const clang::BinaryOperator& binary);
  std::optional<Range> of_call(const clang::CallExpr& call);
  std::optional<Range> of_counter(const clang::ForStmt& loop, const clang::VarDecl*& variable);
  Range product(const Range& one, const Range& other);
  Range within_type(const Range& range, clang::QualType type);
  Range named(const std::string& low, const std::string& high);
  bool is_unchanged(const clang::VarDecl* variable) const;

  const ParsedUnit& unit_;
  const Provenance& provenance_;
  std::unordered_map<const clang::VarDecl*, int> changes_;
  std::unordered_set<const clang::VarDecl*> declared_;
  std::vector<Counter> counters_;
  std::map<std::string, std::string> names_;  // By what they hold.
  std::string declarations_;
  std::vector<std::string> pending_;
  std::set<std::string> conditions_;
  int depth_ = 0;
};

}  // namespace bulkhead::frontend
