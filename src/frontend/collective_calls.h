#pragma once

#include <clang/AST/Expr.h>

#include <optional>
#include <string>

#include "frontend/body_writer.h"

namespace bulkhead::frontend {

// A call of a collective, with its checks. Nothing if it needs none.
std::optional<std::string> checked_collective(const clang::CallExpr& call, BodyWriter& writer);

}  // namespace bulkhead::frontend
