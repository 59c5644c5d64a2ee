#pragma once

#include <clang/AST/Expr.h>

#include <string>

#include "frontend/body_writer.h"
#include "frontend/conditions.h"

// The OpenCL C that follows unset values, as unset_values.h describes. A value's origin is an expression that
// is right just after the value has been evaluated. It is empty for a value that is always set, and so is all
// else here unless the thorough form is being written for Observed::init.
namespace bulkhead::frontend {

std::string origin_of(const clang::Expr* value, const FunctionScope& scope);
// A statement for a place where the value has an effect.
std::string use_of(const clang::Expr* value, const FunctionScope& scope);

// Statements for an access that `maker` makes. `stored` is null if it stores nothing that may be unset.
std::string read_unset(const EvaluatedAccess& evaluated, const clang::Expr& maker,
                       const FunctionScope& scope);
std::string write_unset(const EvaluatedAccess& evaluated, const clang::Expr& maker, const clang::Expr* stored,
                        const FunctionScope& scope);

// Statements for before the variable's declaration, and for the top of its function if it is a parameter.
std::string declare_unset(const clang::VarDecl& variable, const FunctionScope& scope);
// Expressions that pass a call's origins on, each with a comma after it.
std::string pass_unset(const clang::CallExpr& call, const FunctionScope& scope);
// Has the writer follow the values of the statement and its children.
void tap_unset(const clang::Stmt& statement, BodyWriter& writer);

}  // namespace bulkhead::frontend
