#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "frontend/access.h"
#include "frontend/bounds.h"
#include "frontend/parsed_unit.h"
#include "frontend/provenance.h"
#include "frontend/tables.h"
#include "protocol/checks/analysis.h"

namespace bulkhead::frontend {

struct ProgramFacts;

// What the writers of one function's checks share.
struct FunctionScope {
  const ParsedUnit& unit;
  const Provenance& provenance;
  Tables& tables;
  HiddenVariables& hidden;
  const ProgramFacts& program;
  const clang::FunctionDecl& function;
  bool is_in_lockstep = false;
};

// An access whose pointer and indexes have been evaluated. These are their names, or the text of constants.
struct EvaluatedAccess {
  const Access& access;
  const clang::Expr* place;  // For the report.
  std::string root;
  std::vector<std::string> indexes;
  std::string width;  // Only where it is not the access's own, as for a copy of many elements.
};

Bounds bounds_of(const Access& access, const FunctionScope& scope);
// Its offset in bytes from the start of those bounds, as OpenCL C.
std::string offset_of(const EvaluatedAccess& evaluated, const Bounds& bounds);
// The number of its site for that role.
std::size_t site_of(const EvaluatedAccess& evaluated, checks::Site::Role role, const FunctionScope& scope);
// The same, for code that is no access.
std::size_t site_at(const clang::Stmt& code, checks::Site::Role role, const FunctionScope& scope,
                    const std::string& name = "");

// OpenCL C that is true if the access is good, and otherwise notes it in the FaultLog.
// `test` begins the call that gets the verdict, the site and the bounds.
std::string condition_for(const EvaluatedAccess& evaluated, const FunctionScope& scope,
                          const std::string& test = "__bh_test(");

}  // namespace bulkhead::frontend
