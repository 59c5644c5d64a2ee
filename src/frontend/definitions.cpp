#include "frontend/definitions.h"

#include <list>
#include <set>
#include <string>
#include <vector>

#include "frontend/provenance.h"
#include "frontend/syntax.h"

namespace bulkhead::frontend {

Definitions::Definitions(const std::list<Provenance>& provenances,
                         const std::set<std::string>& used_functions) {
  for (const Provenance& provenance : provenances) {
    for (const clang::FunctionDecl* function : provenance.unit().definitions()) {
      if (!used_functions.contains(function->getNameAsString())) continue;
      by_name_[function->getNameAsString()] = by_function_[function] = used_.size();
      used_.push_back({function, &provenance});
    }
  }
}

const Definition* Definitions::called_by(const clang::Stmt& statement) const {
  const auto* call = llvm::dyn_cast<clang::CallExpr>(&statement);
  const clang::FunctionDecl* callee = call != nullptr ? call->getDirectCallee() : nullptr;
  if (callee == nullptr) return nullptr;
  if (const auto here = by_function_.find(callee->getDefinition()); here != by_function_.end())
    return &used_[here->second];
  const auto elsewhere = by_name_.find(callee->getNameAsString());
  return elsewhere != by_name_.end() && !callee->isImplicit() ? &used_[elsewhere->second] : nullptr;
}

std::set<const clang::FunctionDecl*> Definitions::reached_from(const clang::FunctionDecl& function) const {
  std::set reached{&function};
  for (std::vector next{&function}; !next.empty();) {
    const clang::Stmt* body = next.back()->getBody();
    next.pop_back();
    walk(body, [&](const clang::Stmt& statement) {
      if (const Definition* callee = called_by(statement);
          callee != nullptr && reached.insert(callee->function).second)
        next.push_back(callee->function);
    });
  }
  return reached;
}

}  // namespace bulkhead::frontend
