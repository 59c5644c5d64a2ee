#pragma once

#include <clang/AST/Expr.h>

#include <string>

#include "frontend/access.h"
#include "frontend/conditions.h"

// The OpenCL C that goes around an access. Unlike a bounds check, an observer only looks on. Those that
// return statements return none where there is nothing to observe.
namespace bulkhead::frontend {

// An access that has been tested against its bounds.
struct Observation {
  const EvaluatedAccess& evaluated;
  const clang::Expr& maker;             // The load, assignment or call.
  const clang::Expr* stored = nullptr;  // What a write's value comes from.
  bool is_copied = false;               // What it reads goes unchanged into shared memory.
  bool is_visited = false;              // Its condition has taken the steps of visit().
};

// In the thorough form, a load from a buffer has one call for its bounds, flags, history and shadow. A store
// comes before all but its bounds, since delaying it can make a race bite.
bool is_visited(const Access& access, const FunctionScope& scope);
// The condition with that call.
std::string visit(const Observation& observation, const FunctionScope& scope);

bool is_observed(const Access& access, const clang::Expr& place, clang::QualType type,
                 const FunctionScope& scope);
// Tests the access against its buffer's flags.
std::string permit(const EvaluatedAccess& evaluated, const FunctionScope& scope);
std::string before_read(const Observation& observation, const FunctionScope& scope);
// `value` has no side effects, and is of that type.
std::string after_read(const Observation& observation, const std::string& value, clang::QualType type,
                       const FunctionScope& scope);
// `value` is empty if it is not known.
std::string after_write(const Observation& observation, const std::string& value, clang::QualType type,
                        const FunctionScope& scope);

// By which the history tells two writes of the same value.
std::string hash_of(const std::string& value, clang::QualType type);

}  // namespace bulkhead::frontend
