#pragma once

#include <clang/AST/Expr.h>

#include <cstdint>
#include <map>
#include <unordered_map>
#include <utility>

#include "frontend/access.h"
#include "frontend/definitions.h"

namespace bulkhead::frontend {

// Locks and counters hand data from one work-item to another: the first accesses it and then makes an atomic,
// and the second acts on an atomic's result and then accesses it. This finds the accesses that can play
// either part.
class HandOvers {
 public:
  explicit HandOvers(const Definitions& definitions);

  // The bits of How for an access that the statement makes.
  unsigned how(const Access& access, const clang::Stmt& statement) const;

 private:
  using Atomics = unsigned;
  struct Around {
    Atomics before = 0;
    Atomics after = 0;
  };

  Atomics atomics_in(const clang::Stmt* code, bool is_used);
  void visit(const clang::Stmt* code, Around around);

  const Definitions& definitions_;
  std::map<std::pair<const clang::Stmt*, bool>, Atomics> within_;
  std::unordered_map<const clang::Stmt*, Around> around_;
};

}  // namespace bulkhead::frontend
