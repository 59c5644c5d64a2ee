#pragma once

#include <clang/AST/Decl.h>

#include <cstddef>
#include <list>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "frontend/provenance.h"

namespace bulkhead::frontend {

struct Definition {
  const clang::FunctionDecl* function = nullptr;
  const Provenance* provenance = nullptr;
};

// Finds the body behind a call, in any of a program's units.
class Definitions {
 public:
  Definitions(const std::list<Provenance>& provenances, const std::set<std::string>& used_functions);

  // The kernels, and all that they may call.
  const std::vector<Definition>& used() const { return used_; }
  const Definition& named(const std::string& name) const { return used_[by_name_.at(name)]; }
  // Null unless it is a call of one of the program's own functions.
  const Definition* called_by(const clang::Stmt& statement) const;
  // With the function itself.
  std::set<const clang::FunctionDecl*> reached_from(const clang::FunctionDecl& function) const;

 private:
  std::vector<Definition> used_;
  std::map<std::string, std::size_t> by_name_;
  std::map<const clang::FunctionDecl*, std::size_t> by_function_;
};

}  // namespace bulkhead::frontend
