#pragma once

#include <clang/AST/Decl.h>

#include <cstddef>
#include <functional>
#include <map>
#include <string>
#include <utility>

#include "frontend/prelude.h"
#include "protocol/checks/analysis.h"

namespace bulkhead::frontend {

// Numbers a program's sites and objects as its checks are written.
class Tables {
 public:
  explicit Tables(checks::Analysis& analysis);

  // Code that is written twice has the same `owner`, and so the same number.
  std::size_t site(const void* owner, checks::Site::Role role, const std::function<checks::Site()>& make);
  // For a kernel's pointer, a variable or a structure's array.
  std::size_t object(const clang::ValueDecl& declaration, bool is_pointee = false);

  PreludeNeeds& needs() { return needs_; }
  const checks::Observed& observed() const { return analysis_.observed; }
  // Which of the two forms is being written. They share all numbers.
  void set_thorough(bool is_thorough) { is_thorough_ = is_thorough; }
  bool is_thorough() const { return is_thorough_; }
  bool follows_races() const { return is_thorough_ && observed().race; }
  bool follows_unset() const { return is_thorough_ && observed().init; }

  // Numbers the kernel's pointers in a row, and then its images. Returns the number of the first.
  std::size_t begin_kernel(const clang::FunctionDecl& kernel);
  void add_local_variable(const clang::FunctionDecl& kernel, const clang::VarDecl& variable);
  // Among the private variables that are pointed to.
  unsigned private_number(const clang::VarDecl& variable);
  // For a place where idle work-items join the others again. Never zero.
  unsigned new_place() { return ++places_; }
  checks::Kernel& facts_of(const clang::FunctionDecl& kernel);

 private:
  checks::Analysis& analysis_;
  std::map<std::pair<const void*, checks::Site::Role>, std::size_t> sites_;
  std::map<std::pair<const clang::ValueDecl*, bool>, std::size_t> objects_;
  std::map<const clang::VarDecl*, unsigned> private_numbers_;
  PreludeNeeds needs_;
  unsigned places_ = 0;
  bool is_thorough_ = false;
};

}  // namespace bulkhead::frontend
