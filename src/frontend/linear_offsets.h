#pragma once

#include <clang/AST/Decl.h>

#include <optional>
#include <unordered_set>

#include "frontend/access.h"
#include "frontend/provenance.h"
#include "protocol/wire/notices.h"

namespace bulkhead::frontend {

// Finds the accesses of one function whose offsets from a parameter follow from the launch alone.
class LinearOffsets {
 public:
  LinearOffsets(const clang::FunctionDecl& function, const Provenance& provenance);

  std::optional<wire::LinearOffset> of(const Access& access) const;

 private:
  // For an integer, its value. For a pointer, its offset in bytes.
  std::optional<wire::LinearOffset> of(const clang::Expr* expression, int depth) const;
  std::optional<wire::LinearOffset> of_binary(const clang::BinaryOperator& binary, int depth) const;

  const clang::ASTContext& context_;
  const Provenance& provenance_;
  std::unordered_set<const clang::VarDecl*> changed_;
};

}  // namespace bulkhead::frontend
