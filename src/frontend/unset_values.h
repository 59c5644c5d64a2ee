#pragma once

#include <clang/AST/Expr.h>

#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "frontend/access.h"
#include "frontend/definitions.h"

// Correct kernels often read unset memory, compute with it, and throw the result away. So an unset value is
// followed through variables and calls, and is reported only where it has an effect: in a branch, an address
// or a store to global memory, or to local memory before the first barrier.
namespace bulkhead::frontend {

// Finds the variables and expressions that may hold an unset value.
class UnsetValues {
 public:
  enum class Tracking : std::uint8_t {
    kNone,
    kWhole,  // A hidden variable holds its value's origin.
    kBytes,  // A hidden mask says which of its bytes are unset.
  };

  // `has_unseen_writes` says whether pointers go where checks do not follow them.
  UnsetValues(const Definitions& definitions, bool has_unseen_writes);

  Tracking tracking_of(const clang::VarDecl* variable) const;
  // Whether a mask or the history knows of that memory.
  bool is_followed(const Access& access) const;
  bool may_be_unset(const clang::Expr* value) const;
  bool may_return_unset(const clang::FunctionDecl& function) const { return suspects_.contains(&function); }
  // The unset values of that kernel's that are not followed, in words; otherwise empty.
  std::string unfollowed_in(const clang::FunctionDecl& kernel) const;

  // The values that the expression takes its own from, if it is not a load or a call of the program's own
  // function.
  static std::vector<const clang::Expr*> operands_of(const clang::Expr& value);

 private:
  void note_layout(const Definition& definition, const clang::Stmt& statement);
  void note_flows(const clang::FunctionDecl& function, const clang::Stmt& statement);

  const Definitions& definitions_;
  const clang::ASTContext* context_ = nullptr;
  std::set<const clang::Decl*> suspects_;
  std::set<const clang::VarDecl*> written_in_part_;
  std::set<const clang::VarDecl*> pointed_to_;
  std::set<const clang::VarDecl*> written_by_assembly_;
  bool follows_local_ = true;
  bool follows_pointers_ = true;  // To private memory.
  std::string unfollowed_;
};

}  // namespace bulkhead::frontend
