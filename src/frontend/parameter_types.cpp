#include "frontend/parameter_types.h"

#include <algorithm>
#include <cstdint>

#include "frontend/definitions.h"
#include "frontend/syntax.h"
#include "protocol/checks/analysis.h"
#include "protocol/wire/notices.h"

namespace bulkhead::frontend {
namespace {

// Adds the bytes that hold no value in `count` objects of that type.
void add_gaps(clang::QualType type, std::uint64_t count, const clang::ASTContext& context,
              wire::Parameter& parameter) {
  const std::uint64_t size = size_of(type, context);
  if (const clang::ConstantArrayType* array = context.getAsConstantArrayType(type))
    return add_gaps(array->getElementType(), count * array->getZExtSize(), context, parameter);
  if (const auto* vector = type->getAs<clang::VectorType>();
      vector != nullptr && vector->getNumElements() == 3)
    parameter.spare_lanes += count * size / 4;
  if (!type->isStructureType() || type->isIncompleteType()) return;
  std::uint64_t used = 0;
  for (const clang::FieldDecl* field : type->getAsRecordDecl()->fields()) {
    used += size_of(field->getType(), context);
    add_gaps(field->getType(), count, context, parameter);
  }
  parameter.padding += count * (size - std::min(used, size));
}

bool has_float_arithmetic(const clang::FunctionDecl* function) {
  bool found = false;
  walk(function->getBody(), [&](const clang::Stmt& statement) {
    const auto is_float = [](const clang::Expr* value) {
      return value->getType()->hasFloatingRepresentation();
    };
    if (const auto* binary = llvm::dyn_cast<clang::BinaryOperator>(&statement))
      found |= binary->getOpcode() != clang::BO_Assign && !binary->isCommaOp() && is_float(binary->getRHS());
    if (const auto* call = llvm::dyn_cast<clang::CallExpr>(&statement))
      found |= !callee_name(*call).starts_with("vstore") && std::ranges::any_of(call->arguments(), is_float);
    if (const auto* cast = llvm::dyn_cast<clang::CastExpr>(&statement))
      found |= cast->getCastKind() == clang::CK_FloatingToIntegral;
  });
  return found;
}

// An integer that is only stored, masked or compared for equality may rightly hold a float's bits.
bool is_used_as_number(const clang::ParmVarDecl& parameter, const clang::FunctionDecl& kernel) {
  const auto is_it = [&](const clang::Expr* value) {
    return variable_named_by(value->IgnoreParenImpCasts()) == &parameter ? 1 : 0;
  };
  int uses = 0;
  walk(kernel.getBody(), [&](const clang::Stmt& statement) {
    if (const auto* name = llvm::dyn_cast<clang::DeclRefExpr>(&statement)) uses += is_it(name);
    if (const auto* as_type = llvm::dyn_cast<clang::AsTypeExpr>(&statement))
      uses -= is_it(as_type->getSrcExpr());
    const auto* binary = llvm::dyn_cast<clang::BinaryOperator>(&statement);
    if (binary == nullptr || !parameter.getType()->isIntegerType()) return;
    const bool stores =
        binary->getOpcode() == clang::BO_Assign && variable_named_by(binary->getLHS()) == nullptr;
    const bool masks = binary->isBitwiseOp() || (binary->getOpcode() >= clang::BO_AndAssign &&
                                                 binary->getOpcode() <= clang::BO_OrAssign);
    if (stores || masks || binary->isEqualityOp()) uses -= is_it(binary->getLHS()) + is_it(binary->getRHS());
  });
  return uses > 0;
}

}  // namespace

void describe_parameter_types(const Definitions& definitions, checks::Kernel& kernel) {
  const clang::FunctionDecl& function = *definitions.named(kernel.name).function;
  const bool computes_with_floats =
      std::ranges::any_of(definitions.reached_from(function), has_float_arithmetic);
  for (const clang::ParmVarDecl* declared : function.parameters()) {
    wire::Parameter& parameter = kernel.parameters.at(declared->getFunctionScopeIndex());
    const clang::QualType type =
        parameter.is_pointer ? declared->getType()->getPointeeType() : declared->getType();
    parameter.element_size = size_of(type, function.getASTContext());
    parameter.is_structure = type->isStructureType();
    add_gaps(type, 1, function.getASTContext(), parameter);
    parameter.is_computed_with =
        parameter.is_pointer ? computes_with_floats : is_used_as_number(*declared, function);
  }
}

}  // namespace bulkhead::frontend
