#pragma once

#include <clang/AST/Expr.h>

#include <map>
#include <string>
#include <unordered_map>
#include <utility>

#include "frontend/provenance.h"
#include "frontend/tables.h"
#include "frontend/unset_values.h"

namespace bulkhead::frontend {

// A pointer's bounds, as OpenCL C: where its object starts, its size in bytes, and its number in the Tables.
struct Bounds {
  std::string start;
  std::string size;
  std::string object;
  // Where unset values are followed, a pointer to private memory also has its object's mask. Otherwise empty.
  std::string unset;

  // For a pointer of that type: these as declarations, as arguments, and as an assignment from `other`.
  std::string declared(clang::QualType pointer, const char* separator) const;
  std::string passed(clang::QualType pointer) const;
  std::string assigned(clang::QualType pointer, const Bounds& other) const;
};

// Declares and names the hidden variables that hold the bounds of one function's pointers.
class HiddenVariables {
 public:
  HiddenVariables(const Provenance& provenance, const UnsetValues& unset, Tables& tables)
      : provenance_(provenance), unset_(unset), tables_(tables) {}

  // These are right once the pointer has been evaluated.
  Bounds of(const clang::Expr* pointer);
  Bounds of_tracked(const clang::VarDecl& pointer);
  Bounds of_object(const clang::VarDecl& variable);
  // The hidden parameters for a function's Nth.
  static Bounds of_parameter(unsigned index, bool follows_unset);
  // Where a function leaves the bounds of the pointer that it returns.
  Bounds returned(clang::QualType pointer) const;
  // Any other. `declaration` has {} for its name.
  std::string named(const void* owner, const std::string& declaration);

  // For the top of the function: all that have been asked for.
  const std::string& declarations() const { return declarations_; }

 private:
  Bounds held_for(const void* owner, clang::QualType pointer);

  const Provenance& provenance_;
  const UnsetValues& unset_;
  Tables& tables_;
  std::map<std::pair<const void*, std::string>, std::string> named_;
  std::unordered_map<const void*, Bounds> held_;
  std::string declarations_;
};

}  // namespace bulkhead::frontend
