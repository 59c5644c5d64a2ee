#pragma once

#include <clang/AST/Stmt.h>

#include <functional>
#include <optional>
#include <string>
#include <unordered_set>

#include "frontend/access.h"
#include "frontend/conditions.h"

namespace bulkhead::frontend {

// Names accesses by their pointers, or else by their first indexes.
using AccessSet = std::unordered_set<const clang::Expr*>;
inline const clang::Expr* key_of(const Access& access) {
  return access.pointer != nullptr ? access.pointer : access.indexes.front().value;
}

// One test before a loop, which shows that some of its accesses are good in every turn. The loop is then
// written twice: without their checks, and with them for when the test fails.
struct HoistedChecks {
  std::string declarations;
  std::string condition;
  AccessSet covered;
};

using NeedsCheck = std::function<bool(const Access&)>;

// Nothing if no access that still needs a check can be covered, or if the loop must not be written twice.
std::optional<HoistedChecks> hoist_checks(const clang::ForStmt& loop, const FunctionScope& scope,
                                          const NeedsCheck& needs_check);

}  // namespace bulkhead::frontend
