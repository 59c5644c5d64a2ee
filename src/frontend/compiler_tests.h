#pragma once

#include <clang/Lex/Preprocessor.h>

#include <functional>
#include <set>
#include <string>

#include "protocol/checks/analysis.h"

namespace bulkhead::frontend {

// Makes tests of the compiler, such as __has_builtin(name), give the driver's answers and not Clang's own. A
// test that the unit has no answer for gives 0.
class CompilerTests {
 public:
  using Ask = std::function<void(const std::string& question)>;

  // `ask` hears of each question that the source raises, whether or not the unit has its answer.
  CompilerTests(clang::Preprocessor& preprocessor, const checks::Unit& unit, Ask ask);

  // Directives that must come before the source.
  const std::string& predefines() const { return predefines_; }
  // For a macro that the source has tested and found defined. The driver may lack one of Clang's own.
  void note_defined(const std::string& name) const;
  // Call it before any macro with arguments expands. It acts only on tests.
  void answer(const clang::Token& name, const clang::MacroInfo& macro,
              const clang::MacroArgs& arguments) const;

 private:
  clang::Preprocessor& preprocessor_;
  const checks::Unit& unit_;
  const Ask ask_;
  clang::IdentifierInfo* const answer_name_;
  std::set<std::string> clangs_macros_;
  std::string predefines_;
};

}  // namespace bulkhead::frontend
