#pragma once

#include <clang/AST/Expr.h>

#include <set>
#include <string>
#include <unordered_map>

#include "frontend/definitions.h"

namespace bulkhead::frontend {

// A collective is a call that all work-items of a group must make: a barrier, an asynchronous copy, a wait
// for one, or a work_group_ function. These take the name of a built-in function.
bool is_barrier(const std::string& name);
bool is_collective(const std::string& name);

// Finds where a program has collectives, and the kernels in which only some work-items may reach one.
class Collectives {
 public:
  explicit Collectives(const Definitions& definitions);

  // Whether it has one, or calls a function that has.
  bool are_in(const clang::Stmt* code) const;
  // Whether it has one, and a kernel that may diverge calls it. See lockstep.h.
  bool runs_in_lockstep(const clang::FunctionDecl& function) const {
    return in_lockstep_.contains(&function);
  }
  // Whether the work-items must compare notes at that call of a collective in that function.
  bool needs_meeting(const clang::CallExpr& call, const clang::FunctionDecl& function) const;
  bool has_meetings(const clang::FunctionDecl& kernel) const;
  // For a kernel that may diverge and cannot run in lockstep, the statement that stands in the way; otherwise
  // empty.
  std::string obstacle_in(const clang::FunctionDecl& kernel) const;

 private:
  const clang::Stmt* first_obstacle(const clang::Stmt* code) const;

  const Definitions& definitions_;
  mutable std::unordered_map<const clang::Stmt*, bool> known_;
  std::set<const clang::FunctionDecl*> in_lockstep_;
  std::unordered_map<const clang::FunctionDecl*, std::string> obstacles_;
};

}  // namespace bulkhead::frontend
