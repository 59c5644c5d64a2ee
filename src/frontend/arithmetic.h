#pragma once

#include <clang/AST/Expr.h>

#include <optional>
#include <string>

#include "frontend/body_writer.h"
#include "frontend/conditions.h"

// The OpenCL C for Observed::nan, which is about arithmetic that has no right result.
namespace bulkhead::frontend {

// A condition that holds if the value has a NaN. Empty if it cannot, or if nobody asks.
std::string nan_test(const std::string& value, clang::QualType type, const FunctionScope& scope);
// Has the launch count as one that loaded a NaN, if the value holds one.
std::string note_if_nan(const std::string& value, clang::QualType type, const FunctionScope& scope);

// Has the writer look at the operands of an integer division, a conversion to an integer or a test for NaN,
// and at floats that no arithmetic has made.
void tap_arithmetic(const clang::Stmt& statement, BodyWriter& writer);
// For a division, or a function that has arguments outside its domain: the same, remembering whether it has
// made a NaN.
std::optional<std::string> noting_origin(const clang::Expr& expression, BodyWriter& writer);

}  // namespace bulkhead::frontend
