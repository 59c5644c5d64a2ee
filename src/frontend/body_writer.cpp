#include "frontend/body_writer.h"

#include <clang/AST/TypeLoc.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <llvm/Support/SaveAndRestore.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "frontend/access.h"
#include "frontend/bounds.h"
#include "frontend/conditions.h"
#include "frontend/edits.h"
#include "frontend/hoisting.h"
#include "frontend/invocation.h"
#include "frontend/parsed_unit.h"
#include "frontend/syntax.h"

namespace bulkhead::frontend {
namespace {

// The comma makes it the type of a value, which has no address space.
std::string value_type(const std::string& expression) {
  return fmt::format("__typeof__(((void)0, {}))", expression);
}

// With the pragmas before it and the semicolon after it. Nothing if an attribute comes first, which could not
// be copied.
std::optional<Extent> extent_with_pragmas(const clang::ForStmt& loop, const ParsedUnit& unit) {
  const std::string& text = unit.preprocessed().text;
  Extent extent = unit.extent_of(loop.getSourceRange());
  for (std::size_t before = 0;
       (before = text.find_last_not_of(" \n", extent.begin - 1)) != std::string::npos;) {
    const std::size_t line = text.rfind('\n', before) + 1;
    if (text.compare(line, 7, "#pragma") != 0) {
      if (text.compare(before - 2, 3, ") )") == 0 &&
          text.find("__attribute__", before - std::min<std::size_t>(before, 80)) < before)
        return std::nullopt;
      break;
    }
    extent.begin = line;
  }
  const clang::Stmt* last = &loop;
  while (llvm::isa<clang::ForStmt, clang::WhileStmt, clang::IfStmt, clang::AttributedStmt, clang::SwitchStmt>(
      last)) {
    const clang::Stmt* child = nullptr;
    for (const clang::Stmt* each : last->children()) child = each != nullptr ? each : child;
    last = child;
  }
  if (!llvm::isa<clang::CompoundStmt, clang::NullStmt>(last)) extent.end = text.find(';', extent.end) + 1;
  return extent;
}

// `value` if the condition holds, and otherwise zero.
std::string or_zero(const std::string& name, const std::string& condition, const std::string& value,
                    const std::string& shape, clang::QualType type) {
  if (type->isVoidType()) return fmt::format("if ({}) {};", condition, value);
  if (!type->isRecordType())
    return fmt::format("{0} {1} = 0; if ({2}) {1} = {3}; {1};", value_type(shape), name, condition, value);
  // A structure with a const member cannot be assigned.
  return fmt::format("{0} {1} = {{}}; {2} ? {3} : {1};", value_type(shape), name, condition, value);
}

}  // namespace

bool is_group_copy(const clang::CallExpr& call) {
  const std::string name = callee_name(call);
  return ((name == "async_work_group_copy" && call.getNumArgs() == 4) ||
          (name == "async_work_group_strided_copy" && call.getNumArgs() == 5)) &&
         call.getArg(0)->getType()->isPointerType() && call.getArg(1)->getType()->isPointerType();
}

void add_hidden_parameters(const clang::FunctionDecl& function, bool as_kernel, const ParsedUnit& unit,
                           Edits& edits) {
  const clang::FunctionTypeLoc type = function.getFunctionTypeLoc();
  if (!type || function.isVariadic())
    throw Unsupported("the declaration of '" + function.getNameAsString() + "' cannot be rewritten");
  std::string hidden = as_kernel ? "__global uint* __bh_log, uint __bh_launch" : "__bh_context* __bh";
  for (const clang::ParmVarDecl* parameter : function.parameters()) {
    if (!parameter->getType()->isPointerType()) continue;
    const unsigned index = parameter->getFunctionScopeIndex();
    const Bounds bounds = HiddenVariables::of_parameter(index);
    hidden += as_kernel ? fmt::format(", ulong __bh_before{}, ulong {}", index, bounds.size)
                        : ", " + bounds.declared(parameter->getType(), ",");
  }
  const unsigned end = unit.offset_of(type.getRParenLoc());
  function.param_empty() ? edits.replace({unit.offset_of(type.getLParenLoc()) + 1, end}, hidden)
                         : edits.insert(end, ", " + hidden);
}

std::string BodyWriter::text(const clang::Stmt* statement) {
  Edits edits;
  collect(statement, edits);
  return std::move(edits).applied_to(scope_.unit, scope_.unit.extent_of(statement->getSourceRange()));
}

std::string BodyWriter::type_of(const clang::Expr* expression) {
  const llvm::SaveAndRestore unevaluated(is_evaluated_, false);
  return value_type(text(expression));
}

std::string BodyWriter::evaluate(const clang::Expr* expression, std::string& steps, const std::string& type) {
  const std::string name = new_name();
  steps += fmt::format("{} {} = ({}); ", type.empty() ? type_of(expression) : type, name, text(expression));
  return name;
}

void BodyWriter::collect(const clang::Stmt* statement, Edits& edits) {
  if (statement == nullptr) return;
  if (llvm::isa<clang::BlockExpr>(statement)) throw Unsupported("it uses blocks");
  if (const auto* declarations = llvm::dyn_cast<clang::DeclStmt>(statement))
    return collect_declarations(*declarations, edits);
  if (const auto* loop = llvm::dyn_cast<clang::ForStmt>(statement);
      loop != nullptr && collect_loop(*loop, edits))
    return;
  if (std::optional<std::string> replacement = rewritten(*statement))
    return edits.replace(scope_.unit.extent_of(statement->getSourceRange()), std::move(*replacement));
  const llvm::SaveAndRestore in_sizeof(
      is_evaluated_, is_evaluated_ && !llvm::isa<clang::UnaryExprOrTypeTraitExpr>(statement));
  // A statement expression's block must keep its last statement.
  const auto* value = llvm::dyn_cast<clang::StmtExpr>(statement);
  for (const clang::Stmt* child : value != nullptr ? value->getSubStmt()->children() : statement->children())
    collect(child, edits);
  // The checks' branches meet at a statement that no compiler can remove.
  if (const auto* block = llvm::dyn_cast<clang::CompoundStmt>(statement);
      block != nullptr && scope_.tables.needs().joins_after_barriers &&
      scope_.provenance.reaches_barrier(*block))
    edits.insert(scope_.unit.offset_of(block->getRBracLoc()), "__asm__ volatile(\"\"); ");
}

void BodyWriter::collect_declarations(const clang::DeclStmt& declarations, Edits& edits) {
  for (const clang::Decl* declaration : declarations.decls()) {
    if (const auto* function = llvm::dyn_cast<clang::FunctionDecl>(declaration);
        scope_.provenance.is_own(function))
      add_hidden_parameters(*function, false, scope_.unit, edits);
    const auto* variable = llvm::dyn_cast<clang::VarDecl>(declaration);
    if (variable == nullptr) continue;
    if (memory_of(variable->getType()) == "local" && is_evaluated_) {
      const Bounds bounds = scope_.hidden.of_object(*variable);
      edits.insert(scope_.unit.extent_of(declarations.getSourceRange()).end,
                   fmt::format(" __bh_keep_local({}, {}, {});", locals_++, bounds.start, bounds.size));
    }
    // The others' initialisers must stay constant.
    const clang::Expr* value = is_private(*variable) ? variable->getInit() : nullptr;
    if (value == nullptr || !is_evaluated_ || !scope_.provenance.is_tracked(variable) ||
        llvm::isa<clang::InitListExpr>(value)) {
      collect(value, edits);
    } else {
      edits.replace(scope_.unit.extent_of(value->getSourceRange()),
                    with_bounds(value, value_type(variable->getNameAsString()), variable->getType(),
                                scope_.hidden.of_tracked(*variable)));
    }
  }
}

bool BodyWriter::collect_loop(const clang::ForStmt& loop, Edits& edits) {
  if (copies_left_ == 0 || !is_evaluated_) return false;
  const std::optional<Extent> extent = extent_with_pragmas(loop, scope_.unit);
  const std::optional<HoistedChecks> hoisted = extent ? hoist_checks(loop, scope_, covered_) : std::nullopt;
  if (!extent || !hoisted) return false;
  const auto copy = [&](int copies_left, AccessSet covered) {
    const llvm::SaveAndRestore fewer(copies_left_, copies_left);
    covered.insert(covered_.begin(), covered_.end());
    const llvm::SaveAndRestore more_covered(covered_, std::move(covered));
    Edits inside;
    for (const clang::Stmt* child : loop.children()) collect(child, inside);
    return std::move(inside).applied_to(scope_.unit, *extent);
  };
  edits.replace(*extent,
                fmt::format("{{ {} if (__bh_likely({})) {{\n{}\n}} else {{\n{}\n}} }}", hoisted->declarations,
                            hoisted->condition, copy(copies_left_ - 1, hoisted->covered), copy(0, {})));
  return true;
}

// The pointer, with the side effect of giving `target` its bounds.
std::string BodyWriter::with_bounds(const clang::Expr* pointer, const std::string& type,
                                    clang::QualType target_type, const Bounds& target) {
  std::string steps;
  const std::string name = evaluate(pointer, steps, type);
  return fmt::format("({{ {}{} {}; }})", steps, target.assigned(target_type, scope_.hidden.of(pointer)),
                     name);
}

std::optional<std::string> BodyWriter::rewritten(const clang::Stmt& statement) {
  const auto* call = llvm::dyn_cast<clang::CallExpr>(&statement);
  if (call != nullptr && scope_.provenance.is_own(call->getDirectCallee())) return own_call(*call);
  if (!is_evaluated_) return std::nullopt;
  if (call != nullptr) return is_group_copy(*call) ? checked_group_copy(*call) : checked_built_in(*call);
  if (const auto* cast = llvm::dyn_cast<clang::ImplicitCastExpr>(&statement);
      cast != nullptr && cast->getCastKind() == clang::CK_LValueToRValue)
    return checked_access(*cast, cast->getSubExpr());
  if (const clang::Expr* target = target_of(statement)) {
    const clang::VarDecl* variable = variable_named_by(target);
    const auto* assignment = llvm::dyn_cast<clang::BinaryOperator>(&statement);
    if (!scope_.provenance.is_tracked(variable) || assignment == nullptr ||
        assignment->isCompoundAssignmentOp())
      return checked_access(llvm::cast<clang::Expr>(statement), target);
    const std::string name = variable->getNameAsString();
    return name + " = " +
           with_bounds(assignment->getRHS(), value_type(name), variable->getType(),
                       scope_.hidden.of_tracked(*variable));
  }
  // A compiler may compute a product that overflows in 64 bits, and so hide the bad index that another build
  // has.
  if (const auto* product = llvm::dyn_cast<clang::BinaryOperator>(&statement);
      product != nullptr && product->getOpcode() == clang::BO_Mul &&
      product->getType()->isSpecificBuiltinType(clang::BuiltinType::Int) && covered_.empty() &&
      !product->isIntegerConstantExpr(context_))
    return fmt::format("((int)((uint)({}) * (uint)({})))", text(product->getLHS()), text(product->getRHS()));
  if (const auto* choice = llvm::dyn_cast<clang::ConditionalOperator>(&statement);
      choice != nullptr && choice->getType()->isPointerType()) {
    const std::string type = type_of(choice);
    const auto arm = [&](const clang::Expr* value) {
      return with_bounds(value, type, choice->getType(), scope_.hidden.of(choice));
    };
    return fmt::format("{} ? {} : {}", text(choice->getCond()), arm(choice->getTrueExpr()),
                       arm(choice->getFalseExpr()));
  }
  const auto* returned = llvm::dyn_cast<clang::ReturnStmt>(&statement);
  const clang::Expr* value = returned != nullptr ? returned->getRetValue() : nullptr;
  if (value == nullptr || !value->getType()->isPointerType()) return std::nullopt;

  const bool is_null = scope_.provenance.origin_of(value).kind == Origin::Kind::kNull;
  const Bounds bounds = HiddenVariables::returned(value->getType());
  // A null pointer constant has no type of its own to keep.
  if (is_null)
    return fmt::format("if (({{ {} 1; }})) return {}; else (void)0",
                       bounds.assigned(value->getType(), scope_.hidden.of(value)), text(value));
  return "return " + with_bounds(value, "", value->getType(), bounds);
}

std::optional<std::string> BodyWriter::checked_access(const clang::Expr& whole, const clang::Expr* lvalue) {
  std::optional<Access> access = take_apart(lvalue, context_);
  if (!access || !needs_check(*access) || access->width == 0) return std::nullopt;
  const auto* assignment = llvm::dyn_cast<clang::BinaryOperator>(&whole);
  const auto* step = llvm::dyn_cast<clang::UnaryOperator>(&whole);
  access->is_write = assignment != nullptr || step != nullptr;

  std::string steps;
  std::string value;
  // Clang evaluates the right side first, and programs come to rely on that.
  if (assignment != nullptr)
    value =
        evaluate(assignment->getRHS(), steps, assignment->isCompoundAssignmentOp() ? "" : type_of(lvalue));
  const bool indexes_change_nothing = std::ranges::none_of(
      access->indexes, [this](const Access::Index& index) { return index.value->HasSideEffects(context_); });
  const clang::VarDecl* named =
      access->pointer != nullptr ? variable_named_by(access->pointer) : access->variable;
  const bool is_plain =
      access->pointer == nullptr || (indexes_change_nothing && scope_.provenance.is_tracked(named));
  EvaluatedAccess evaluated{*access, lvalue,
                            is_plain ? named->getNameAsString() : evaluate(access->pointer, steps)};
  for (const Access::Index& index : access->indexes)
    evaluated.indexes.push_back(index.constant ? fmt::format("({}l)", *index.constant)
                                               : evaluate(index.value, steps, "long"));
  const std::string condition = condition_for(evaluated, scope_);
  const std::string place = access->spelled(evaluated.root, evaluated.indexes);

  if (assignment != nullptr && !assignment->isCompoundAssignmentOp())
    return fmt::format("({{ {0}if ({1}) {2} = {3}; {3}; }})", steps, condition, place, value);
  std::string action = place;
  if (assignment != nullptr)
    action = fmt::format("({} {} {})", place, assignment->getOpcodeStr().str(), value);
  if (step != nullptr)
    action = fmt::format(fmt::runtime(step->isPrefix() ? "{1}{0}" : "{0}{1}"), place,
                         step->isIncrementOp() ? "++" : "--");
  return fmt::format("({{ {}{} }})", steps, or_zero(new_name(), condition, action, place, whole.getType()));
}

std::optional<std::string> BodyWriter::checked_built_in(const clang::CallExpr& call) {
  std::vector<Access> accesses = accesses_of_built_in(call, context_);
  std::erase_if(accesses, [this](const Access& access) { return !needs_check(access); });
  if (accesses.empty()) return std::nullopt;
  std::string steps;
  std::vector<std::string> arguments;
  std::map<const clang::Expr*, std::string> names;
  for (const clang::Expr* argument : call.arguments()) {
    // A memory order must stay a constant.
    const bool is_constant = constant_value(argument, context_).has_value();
    arguments.push_back(names[argument] =
                            is_constant ? '(' + text(argument) + ')' : evaluate(argument, steps));
  }
  std::vector<std::string> conditions;
  for (const Access& access : accesses) {
    EvaluatedAccess evaluated{access, &call, names.at(access.pointer)};
    for (const Access::Index& index : access.indexes) evaluated.indexes.push_back(names.at(index.value));
    conditions.push_back(condition_for(evaluated, scope_));
  }
  const std::string action = fmt::format("{}({})", callee_name(call), fmt::join(arguments, ", "));
  return fmt::format(
      "({{ {}{} }})", steps,
      or_zero(new_name(), fmt::format("{}", fmt::join(conditions, " && ")), action, action, call.getType()));
}

// All work-items must still make the call, so a bad one copies no elements.
std::string BodyWriter::checked_group_copy(const clang::CallExpr& call) {
  std::string steps;
  const std::array pointers{evaluate(call.getArg(0), steps), evaluate(call.getArg(1), steps)};
  const std::string count = evaluate(call.getArg(2), steps, "size_t");
  const std::string stride = call.getNumArgs() == 5 ? evaluate(call.getArg(3), steps, "size_t") : "";
  std::string condition = count + " != 0";
  for (unsigned side = 0; side < pointers.size(); ++side) {
    const clang::QualType element = call.getArg(side)->getType()->getPointeeType();
    const Access access{.pointer = call.getArg(side),
                        .width = size_of(element, context_),
                        .alignment = alignment_of(element, context_),
                        .is_write = side == 0};
    const std::string width =
        fmt::format("((((ulong){} - 1) * {} + 1) * {})", count,
                    stride.empty() || memory_of(element) == "local" ? "1" : stride, access.width);
    condition += " && " + condition_for({access, call.getArg(side), pointers.at(side), {}, width}, scope_);
  }
  return fmt::format("({{ {}{}({}, {}, {} ? {} : 0, {}{}); }})", steps, callee_name(call), pointers[0],
                     pointers[1], condition, count, stride.empty() ? "" : stride + ", ",
                     text(call.getArg(call.getNumArgs() - 1)));
}

// Clang evaluates arguments from left to right, so the bounds, which come last, are those of the values.
std::string BodyWriter::own_call(const clang::CallExpr& call) {
  const clang::FunctionDecl& callee = *call.getDirectCallee();
  if (call.getNumArgs() != callee.getNumParams())
    throw Unsupported("a call of '" + callee.getNameAsString() + "' does not match its declaration");
  std::string arguments;
  std::string hidden = "__bh";
  for (unsigned index = 0; index < call.getNumArgs(); ++index) {
    arguments += text(call.getArg(index)) + ", ";
    if (const clang::QualType type = callee.getParamDecl(index)->getType(); type->isPointerType())
      hidden += ", " + scope_.hidden.of(call.getArg(index)).passed(type);
  }
  std::string invoked = fmt::format(
      "{}({}{})", is_kernel(callee) ? name_as_function(callee) : callee.getNameAsString(), arguments, hidden);
  if (!is_evaluated_ || !call.getType()->isPointerType()) return invoked;
  return fmt::format(
      "({{ {0} {1} = {2}; {3} {1}; }})", type_of(&call), new_name(), invoked,
      scope_.hidden.of(&call).assigned(call.getType(), HiddenVariables::returned(call.getType())));
}

}  // namespace bulkhead::frontend
