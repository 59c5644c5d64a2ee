#include "frontend/tables.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>

#include "frontend/syntax.h"
#include "protocol/checks/analysis.h"

namespace bulkhead::frontend {

Tables::Tables(checks::Analysis& analysis) : analysis_(analysis) {
  analysis.objects.resize(checks::Object::kNull + 1);
}

std::size_t Tables::site(const clang::Stmt* owner, checks::Site::Role role,
                         const std::function<checks::Site()>& make) {
  const auto [entry, is_new] = sites_.try_emplace({owner, role}, analysis_.sites.size());
  if (is_new) analysis_.sites.emplace_back(make()).role = role;
  return entry->second;
}

std::size_t Tables::begin_kernel(const std::string& name) {
  return std::ranges::find(analysis_.kernels, name, &checks::Kernel::name)->first_object =
             analysis_.objects.size();
}

std::size_t Tables::object(const clang::ValueDecl& declaration, bool is_pointee) {
  const auto [entry, is_new] = objects_.try_emplace({&declaration, is_pointee}, analysis_.objects.size());
  if (!is_new) return entry->second;
  const clang::ASTContext& context = declaration.getASTContext();
  const clang::QualType type = is_pointee ? declaration.getType()->getPointeeType() : declaration.getType();
  analysis_.objects.push_back(
      {declaration.getNameAsString(), llvm::isa<clang::FieldDecl>(declaration) ? "" : memory_of(type),
       std::max<std::uint64_t>(1, size_of(context.getBaseElementType(type), context))});
  return entry->second;
}

}  // namespace bulkhead::frontend
