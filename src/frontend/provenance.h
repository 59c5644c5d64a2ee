#pragma once

#include <clang/AST/Expr.h>

#include <cstdint>
#include <set>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "frontend/access.h"
#include "frontend/parsed_unit.h"

namespace bulkhead::frontend {

// Where a pointer's bounds come from.
struct Origin {
  enum class Kind : std::uint8_t {
    kUnknown,  // It was read from memory, or made from an integer.
    kNull,
    kObject,    // It points into `variable`.
    kVariable,  // They are those of `variable`, a tracked pointer.
    kResult,    // They are known once `result`, a ?: or a call, has been evaluated.
  };

  Kind kind = Kind::kUnknown;
  const clang::VarDecl* variable = nullptr;
  const clang::Expr* result = nullptr;
  bool is_recast = false;  // On the way it was cast to a type that needs more alignment.
};

// What a check of a pointer must allow for, beyond its bounds.
struct Doubts {
  bool may_be_unknown = false;
  bool may_be_misaligned = false;
  bool may_leave_private = false;  // Of a generic pointer.

  bool operator==(const Doubts&) const = default;
  // Says whether that added any.
  bool add(Doubts other);
};

// Follows a unit's pointers back to the arguments and variables that they come from, through its functions
// too.
class Provenance {
 public:
  // `own_functions` are those that any unit of the program defines, and `used_functions` those that may run.
  Provenance(const ParsedUnit& unit, const std::set<std::string>& own_functions,
             const std::set<std::string>& used_functions, bool is_only_unit);

  const ParsedUnit& unit() const { return unit_; }
  // Whether the program defines it, so that it takes hidden arguments.
  bool is_own(const clang::FunctionDecl* function) const;
  bool is_address_taken(const clang::VarDecl* variable) const { return address_taken_.contains(variable); }
  // Whether a pointer to it is made other than to index it.
  bool is_pointed_to(const clang::VarDecl* variable) const { return pointed_to_.contains(variable); }
  // A private pointer that only its own name can change. Hidden variables beside it hold its bounds.
  bool is_tracked(const clang::VarDecl* variable) const;
  Origin origin_of(const clang::Expr* pointer) const;
  Doubts doubts_about(const clang::Expr* pointer) const;
  // As memory_of(), but "private" for a generic pointer that leads nowhere else.
  std::string memory_reached_by(const Access& access) const;
  bool may_be_misaligned(const Access& access) const;

 private:
  // A pointer that goes into a tracked variable, or is returned by a function.
  struct Flow {
    const clang::Decl* to;
    const clang::Expr* from;
  };

  void note_addresses(const clang::Stmt& statement);
  void note_flows(const clang::FunctionDecl& function, const clang::Stmt& statement);
  Origin origin_of_cast(const clang::CastExpr& cast) const;
  Origin origin_of_value(const clang::Expr* lvalue) const;
  Origin origin_of_address(const clang::Expr* lvalue) const;
  Doubts doubts_in(const clang::Decl* holder) const;

  const ParsedUnit& unit_;
  const clang::ASTContext& context_;
  const std::set<std::string>& own_functions_;

  std::unordered_set<const clang::VarDecl*> address_taken_;
  std::unordered_set<const clang::VarDecl*> pointed_to_;
  std::unordered_set<const clang::Expr*> indexed_;
  std::vector<Flow> flows_;
  std::unordered_map<const clang::Decl*, Doubts> doubts_;
};

}  // namespace bulkhead::frontend
