#pragma once

#include <clang/AST/ASTContext.h>
#include <clang/AST/Expr.h>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace bulkhead::frontend {

// An access to memory, taken apart: where it starts from, and the indexes and members that lead on from
// there.
struct Access {
  struct Index {
    const clang::Expr* value = nullptr;
    std::optional<std::int64_t> constant;
    std::uint64_t stride = 0;  // In bytes. Zero for a lane of a vector, which is not checked.
    std::uint64_t length = 0;  // Of a declared array; otherwise zero.
    std::string before;        // The members between the index before and this one, as OpenCL C.
  };
  // An array in a structure. Its indexes must stay within it, and not only within the whole object.
  struct MemberArray {
    const clang::FieldDecl* field = nullptr;
    std::size_t first_index = 0;
    std::size_t index_count = 0;
  };

  // One of these two is set.
  const clang::Expr* pointer = nullptr;
  const clang::VarDecl* variable = nullptr;

  bool indexes_pointer = false;  // As in p[i], and unlike *p and p->member.
  std::vector<Index> indexes;
  std::string tail;  // The members and lanes after the last index.
  std::vector<MemberArray> member_arrays;
  std::uint64_t fixed_offset = 0;
  std::uint64_t width = 0;
  std::uint64_t alignment = 1;      // That `pointer` needs.
  std::uint64_t skipped_bytes = 0;  // A bit for each within its width that it leaves out, as .xz does.
  bool is_write = false;
  bool also_reads = false;  // It is a write that depends on what was there, such as +=.
  bool is_atomic = false;

  // The type of what it starts from, which has the address space.
  clang::QualType root_type() const {
    return pointer != nullptr ? pointer->getType()->getPointeeType() : variable->getType();
  }
  bool is_read() const { return !is_write || also_reads; }
  // Whether it is within a variable for certain.
  bool is_proved() const;
  // A power of two that divides its width, and its offset in any object.
  std::uint64_t granule() const;
  // It as an lvalue, given the text of the pointer or variable and of each index.
  std::string spelled(const std::string& root, const std::vector<std::string>& index_texts) const;
};

// Nothing for an lvalue that has no pointer or variable behind it, such as a literal.
std::optional<Access> take_apart(const clang::Expr* lvalue, const clang::ASTContext& context);

// The access that the statement itself makes, if it loads or changes an lvalue.
std::optional<Access> access_made_by(const clang::Stmt& statement, const clang::ASTContext& context);

// Of the one element that the pointer points to.
Access access_through(const clang::Expr* pointer, bool is_write, const clang::ASTContext& context);

// The accesses of a call of vload, vstore, an atomic, or a mathematical function that has an output. Their
// pointers and indexes are among its arguments.
std::vector<Access> accesses_of_built_in(const clang::CallExpr& call, const clang::ASTContext& context);

// Either of the above.
std::vector<Access> accesses_of(const clang::Stmt& statement, const clang::ASTContext& context);

// Whether it is async_work_group_copy or its strided form.
bool is_group_copy(const clang::CallExpr& call);

}  // namespace bulkhead::frontend
