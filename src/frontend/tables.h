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
  std::size_t site(const clang::Stmt* owner, checks::Site::Role role,
                   const std::function<checks::Site()>& make);
  // For a kernel's pointer, a variable or a structure's array.
  std::size_t object(const clang::ValueDecl& declaration, bool is_pointee = false);

  PreludeNeeds& needs() { return needs_; }
  const checks::Observed& observed() const { return analysis_.observed; }
  // The objects that come next are that kernel's pointers. Returns the number of the first.
  std::size_t begin_kernel(const std::string& name);

 private:
  checks::Analysis& analysis_;
  std::map<std::pair<const clang::Stmt*, checks::Site::Role>, std::size_t> sites_;
  std::map<std::pair<const clang::ValueDecl*, bool>, std::size_t> objects_;
  PreludeNeeds needs_;
};

}  // namespace bulkhead::frontend
