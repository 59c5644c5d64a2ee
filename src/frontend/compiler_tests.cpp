#include "frontend/compiler_tests.h"

#include <clang/Lex/MacroArgs.h>
#include <fmt/format.h>

#include <string>
#include <string_view>
#include <utility>

#include "protocol/checks/analysis.h"

namespace bulkhead::frontend {
namespace {

// Every test expands to this macro, which is defined anew just before it is read.
constexpr std::string_view kAnswer = "__bh_answer";

// The tests for files go to Clang first, which has the program's own files.
bool is_about_the_compiler(llvm::StringRef name) {
  return (name.starts_with("__has_") || name.starts_with("__is_")) && !name.starts_with("__has_include") &&
         name != "__has_embed";
}

}  // namespace

CompilerTests::CompilerTests(clang::Preprocessor& preprocessor, const checks::Unit& unit, Ask ask)
    : preprocessor_(preprocessor),
      unit_(unit),
      ask_(std::move(ask)),
      answer_name_(preprocessor.getIdentifierInfo(kAnswer)) {
  for (const auto& [identifier, state] : preprocessor.macros()) {
    const std::string name = identifier->getName().str();
    clangs_macros_.insert(name);
    const auto answer = unit.macros.find(checks::kWhetherDefined + name);
    if (answer != unit.macros.end() && !answer->second) {
      predefines_ += fmt::format("#undef {}\n", name);
    } else if (name.ends_with("_attribute")) {
      // Only these tests expand their argument, which the extra step does.
      predefines_ +=
          fmt::format("#define {0}(...) __bh{0}(__VA_ARGS__)\n#define __bh{0}(...) {1}\n", name, kAnswer);
    } else if (is_about_the_compiler(name)) {
      predefines_ += fmt::format("#define {}(...) {}\n", name, kAnswer);
    }
  }
}

void CompilerTests::note_defined(const std::string& name) const {
  if (clangs_macros_.contains(name)) ask_(checks::kWhetherDefined + name);
}

void CompilerTests::answer(const clang::Token& name, const clang::MacroInfo& macro,
                           const clang::MacroArgs& arguments) const {
  if (macro.getNumTokens() != 1 || macro.tokens().front().getIdentifierInfo() != answer_name_) return;

  llvm::StringRef test = name.getIdentifierInfo()->getName();
  test.consume_front("__bh");
  std::string question = test.str() + '(';
  for (const clang::Token* each = arguments.getUnexpArgument(0); each->isNot(clang::tok::eof); ++each)
    question += preprocessor_.getSpelling(*each);
  question += ')';
  ask_(question);

  const auto known = unit_.macros.find(question);
  clang::Token number{};
  number.setKind(clang::tok::numeric_constant);
  preprocessor_.CreateString(known != unit_.macros.end() ? known->second.value_or("0") : "0", number);
  clang::MacroInfo* const definition = preprocessor_.AllocateMacroInfo(name.getLocation());
  definition->setTokens(number, preprocessor_.getPreprocessorAllocator());
  preprocessor_.appendDefMacroDirective(answer_name_, definition);
}

}  // namespace bulkhead::frontend
