#pragma once

#include <clang/AST/ASTContext.h>
#include <clang/Frontend/ASTUnit.h>

#include <memory>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "base/report/finding.h"
#include "frontend/invocation.h"
#include "frontend/preprocess.h"
#include "protocol/checks/analysis.h"

namespace bulkhead::frontend {

// A part of a unit's preprocessed text.
struct Extent {
  unsigned begin = 0;
  unsigned end = 0;
};

// Parses a preprocessed unit, and maps the nodes of its syntax tree back to the text.
class ParsedUnit {
 public:
  // Throws Unsupported if it does not parse.
  ParsedUnit(const checks::Unit& unit, Preprocessed preprocessed, unsigned address_bits);

  const Preprocessed& preprocessed() const { return preprocessed_; }
  clang::ASTContext& context() const { return tree_->getASTContext(); }
  // What the unit itself declares, at the top level.
  std::vector<const clang::Decl*> declarations() const;
  // The functions among those that have a body there.
  std::vector<const clang::FunctionDecl*> definitions() const;

  // Whether nothing declares it, so that it is taken for a built-in function of the vendor's.
  bool is_unknown_function(const std::string& name) const { return unknown_functions_.contains(name); }

  // The build option, if any, that lets the compiler assume that there are no NaNs.
  const std::string& finite_math_option() const { return finite_math_option_; }

  // Throws Unsupported for a range that is only a part of one of the built-in macros.
  Extent extent_of(clang::SourceRange range) const;
  // Past its semicolon, which Clang leaves out of most statements.
  unsigned end_of_statement(const clang::Stmt& statement) const;
  // Past the brace, and the pragmas that must come first in a block, such as FP_CONTRACT.
  unsigned start_of_statements(const clang::CompoundStmt& block) const;
  unsigned offset_of(clang::SourceLocation location) const;
  report::Place place_of(const clang::Stmt& code) const {
    return preprocessed_.place_at(offset_of(code.getBeginLoc()));
  }
  std::string_view text_of(Extent extent) const {
    return std::string_view(preprocessed_.text).substr(extent.begin, extent.end - extent.begin);
  }

 private:
  bool parse(const std::vector<std::string>& arguments, const std::string& directory);
  bool declare_unknown_functions();
  Extent balanced(Extent extent) const;

  Preprocessed preprocessed_;
  std::string finite_math_option_;
  std::set<std::string> unknown_functions_;
  std::unique_ptr<Invocation> invocation_;
  std::unique_ptr<clang::ASTUnit> tree_;
};

}  // namespace bulkhead::frontend
