#pragma once

#include <clang/AST/Stmt.h>

// Questions about the text of inline assembly, which Clang does not parse.
namespace bulkhead::frontend {

// Whether the operand appears only as the address of an access, as in PTX's `[%1]` and `[%1+8]`.
bool is_only_dereferenced(const clang::GCCAsmStmt& assembly, unsigned operand);

// Whether a string literal, if it is assembly, has the assembler read a file.
bool may_read_file(llvm::StringRef literal);

// Whether it has PTX's directive for a variable in global memory.
bool declares_variable(const clang::StringLiteral& assembly);

}  // namespace bulkhead::frontend
