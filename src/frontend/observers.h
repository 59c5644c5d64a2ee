#pragma once

#include <clang/AST/Expr.h>

#include <optional>
#include <string>
#include <vector>

#include "frontend/access.h"
#include "frontend/conditions.h"
#include "protocol/checks/analysis.h"

// The OpenCL C for checks::Observed. Unlike a bounds check, an observer only looks on. Those that return
// statements return none where there is nothing to observe.
namespace bulkhead::frontend {

// An access that is known to be within its bounds.
struct Observation {
  const EvaluatedAccess& evaluated;
  bool is_traced = true;   // False in code that runs only while there is no AccessTrace.
  bool is_copied = false;  // What it reads goes unchanged into shared memory.
};

bool is_observed(const Access& access, const clang::Expr& place, clang::QualType type,
                 const FunctionScope& scope);
std::string before_read(const Observation& observation, const FunctionScope& scope);
// `value` has no side effects, and is of that type.
std::string after_read(const Observation& observation, const std::string& value, clang::QualType type,
                       const FunctionScope& scope);
// `value` is empty if it is not known.
std::string after_write(const Observation& observation, const std::string& value, clang::QualType type,
                        const FunctionScope& scope);

// Has the launch count as one that loaded a NaN, if the value holds one.
std::string note_if_nan(const std::string& value, clang::QualType type, const FunctionScope& scope);
// Whether it gives floats that no arithmetic has made: as_float(), NAN, nan() or a read of an image.
bool is_source_of_nans(const clang::Expr& expression);

// A division, or a call of a function that has arguments outside its domain.
struct PartialOperation {
  std::string form;  // With {} for each operand.
  std::vector<const clang::Expr*> operands;
};
std::optional<PartialOperation> partial_operation(const clang::Expr& expression, const FunctionScope& scope);
// Remembers the operation if it has made a NaN, for a later store to name.
std::string note_origin(const clang::Expr& expression, const PartialOperation& operation,
                        const std::vector<std::string>& operands, const std::string& result,
                        const FunctionScope& scope);

bool is_barrier(const clang::Stmt& statement, const FunctionScope& scope);
// The condition of the statement and its role, if it decides whether a work-item reaches a barrier.
// `kernel_body` is null in another function, where a `return` does not end the work-item.
struct BarrierCondition {
  const clang::Expr* condition;
  checks::Site::Role role;
};
std::optional<BarrierCondition> barrier_condition(const clang::Stmt& statement,
                                                  const clang::Stmt* kernel_body, const FunctionScope& scope);
// Adds a barrier's flags, or a condition's value, to the AccessTrace.
std::string trace_step(const clang::Stmt& place, checks::Site::Role role, const std::string& value,
                       const FunctionScope& scope);

}  // namespace bulkhead::frontend
