#include "frontend/tables.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "frontend/syntax.h"
#include "protocol/checks/analysis.h"

namespace bulkhead::frontend {

Tables::Tables(checks::Analysis& analysis) : analysis_(analysis) {
  analysis.objects.resize(checks::Object::kNull + 1);
}

std::size_t Tables::site(const void* owner, checks::Site::Role role,
                         const std::function<checks::Site()>& make) {
  const auto [entry, is_new] = sites_.try_emplace({owner, role}, analysis_.sites.size());
  if (is_new) analysis_.sites.emplace_back(make()).role = role;
  return entry->second;
}

checks::Kernel& Tables::facts_of(const clang::FunctionDecl& kernel) {
  return *std::ranges::find(analysis_.kernels, kernel.getNameAsString(), &checks::Kernel::name);
}

std::size_t Tables::begin_kernel(const clang::FunctionDecl& kernel) {
  std::vector<std::uint32_t>& objects = facts_of(kernel).objects;
  objects.resize(kernel.getNumParams());
  std::size_t first = 0;
  for (const bool are_pointers : {true, false}) {
    for (const clang::ParmVarDecl* parameter : kernel.parameters()) {
      if (!(are_pointers ? parameter->getType()->isPointerType() : parameter->getType()->isImageType()))
        continue;
      objects[parameter->getFunctionScopeIndex()] = object(*parameter, are_pointers);
      if (first == 0) first = objects[parameter->getFunctionScopeIndex()];
    }
  }
  return first != 0 ? first : analysis_.objects.size();
}

void Tables::add_local_variable(const clang::FunctionDecl& kernel, const clang::VarDecl& variable) {
  if (is_thorough_ && is_kernel(kernel)) facts_of(kernel).local_variables.push_back(object(variable));
}

unsigned Tables::private_number(const clang::VarDecl& variable) {
  const unsigned number = private_numbers_.try_emplace(&variable, private_numbers_.size()).first->second;
  needs_.private_objects = private_numbers_.size();
  return number;
}

std::size_t Tables::object(const clang::ValueDecl& declaration, bool is_pointee) {
  const auto [entry, is_new] = objects_.try_emplace({&declaration, is_pointee}, analysis_.objects.size());
  if (!is_new) return entry->second;
  const clang::ASTContext& context = declaration.getASTContext();
  const clang::QualType type = is_pointee ? declaration.getType()->getPointeeType() : declaration.getType();
  if (!is_pointee && llvm::isa<clang::VarDecl>(declaration) && !type->isImageType() &&
      memory_of(type) == "global")
    analysis_.global_variables.push_back(entry->second);
  analysis_.objects.push_back({declaration.getNameAsString(),
                               llvm::isa<clang::FieldDecl>(declaration) ? ""
                               : type->isImageType()                    ? "image"
                                                                        : memory_of(type),
                               std::max<std::uint64_t>(1, size_of(context.getBaseElementType(type), context)),
                               size_of(type, context)});
  if (const clang::ArrayType* rows = context.getAsArrayType(type)) {
    if (const clang::ConstantArrayType* row = context.getAsConstantArrayType(rows->getElementType());
        row != nullptr && !row->getElementType()->isArrayType())
      analysis_.objects.back().row_length = row->getZExtSize();
  }
  return entry->second;
}

}  // namespace bulkhead::frontend
