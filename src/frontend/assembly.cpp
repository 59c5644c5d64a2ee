#include "frontend/assembly.h"

#include <clang/AST/Expr.h>
#include <llvm/ADT/StringExtras.h>

namespace bulkhead::frontend {

bool is_only_dereferenced(const clang::GCCAsmStmt& assembly, unsigned operand) {
  bool is_in_brackets = false;
  for (llvm::StringRef rest = assembly.getAsmString()->getString(); !rest.empty();) {
    const char letter = rest.front();
    rest = rest.drop_front();
    if (letter == '[' || letter == ']') is_in_brackets = letter == '[';
    if (letter != '%' || rest.consume_front("%") || is_in_brackets) continue;
    // An operand that has a name may be this one.
    unsigned number = 0;
    if (rest.starts_with("[") || (!rest.consumeInteger(10, number) && number == operand)) return false;
  }
  return true;
}

bool may_read_file(llvm::StringRef literal) {
  return literal.contains(".incbin") || literal.contains(".include ");
}

bool declares_variable(const clang::StringLiteral& assembly) {
  llvm::SmallVector<llvm::StringRef> words;
  llvm::SplitString(assembly.getString(), words, " \t\r\n;{}");
  return llvm::any_of(words, [](llvm::StringRef word) { return word.starts_with(".global"); });
}

}  // namespace bulkhead::frontend
