#include "frontend/body_writer.h"

#include <clang/AST/TypeLoc.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <llvm/Support/SaveAndRestore.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/os/toggles.h"
#include "frontend/access.h"
#include "frontend/bounds.h"
#include "frontend/conditions.h"
#include "frontend/edits.h"
#include "frontend/hoisting.h"
#include "frontend/invocation.h"
#include "frontend/observers.h"
#include "frontend/parsed_unit.h"
#include "frontend/syntax.h"
#include "protocol/checks/analysis.h"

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
                           const checks::Observed& observed, Edits& edits) {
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
    if (as_kernel && observed.init)
      hidden += fmt::format(", __global uchar* __bh_shadow{0}, ulong __bh_shadow_at{0}", index);
  }
  if (as_kernel && observed.race) hidden += ", __global uint4* __bh_trace, ulong __bh_untraced";
  const unsigned end = unit.offset_of(type.getRParenLoc());
  function.param_empty() ? edits.replace({unit.offset_of(type.getLParenLoc()) + 1, end}, hidden)
                         : edits.insert(end, ", " + hidden);
}

std::string BodyWriter::text(const clang::Stmt* statement) {
  Edits edits;
  collect(statement, edits);
  return std::move(edits).applied_to(scope_.unit, scope_.unit.extent_of(statement->getSourceRange()));
}

std::string BodyWriter::text_within(const clang::Stmt& statement) {
  Edits edits;
  for (const clang::Stmt* child : statement.children()) collect(child, edits);
  return std::move(edits).applied_to(scope_.unit, scope_.unit.extent_of(statement.getSourceRange()));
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
  const clang::Stmt* const done = collect_barrier_condition(*statement, edits);
  for (const clang::Stmt* child :
       value != nullptr ? value->getSubStmt()->children() : statement->children()) {
    if (child != done) collect(child, edits);
  }
  // The checks' branches meet at a statement that no compiler can remove.
  if (const auto* block = llvm::dyn_cast<clang::CompoundStmt>(statement);
      block != nullptr && scope_.tables.needs().joins_after_barriers &&
      scope_.provenance.reaches_barrier(*block))
    edits.insert(scope_.unit.offset_of(block->getRBracLoc()), "__asm__ volatile(\"\"); ");
}

// Returns the condition, if it has dealt with one.
const clang::Stmt* BodyWriter::collect_barrier_condition(const clang::Stmt& statement, Edits& edits) {
  const std::optional<BarrierCondition> found = scope_.tables.observed().race && is_evaluated_
                                                    ? barrier_condition(statement, kernel_body_, scope_)
                                                    : std::nullopt;
  if (!found) return nullptr;
  const std::string name = new_name();
  edits.replace(scope_.unit.extent_of(found->condition->getSourceRange()),
                fmt::format("({{ int {0} = !!({1}); {2}{0}; }})", name, text(found->condition),
                            trace_step(statement, found->role, name, scope_)));
  return found->condition;
}

void BodyWriter::collect_declarations(const clang::DeclStmt& declarations, Edits& edits) {
  for (const clang::Decl* declaration : declarations.decls()) {
    if (const auto* function = llvm::dyn_cast<clang::FunctionDecl>(declaration);
        scope_.provenance.is_own(function))
      add_hidden_parameters(*function, false, scope_.unit, {}, edits);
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
  if (copies_left_ == 0 || !is_evaluated_ || !os::is_on("hoisted-checks")) return false;
  const std::optional<Extent> extent = extent_with_pragmas(loop, scope_.unit);
  const std::optional<HoistedChecks> hoisted = extent ? hoist_checks(loop, scope_, covered_) : std::nullopt;
  if (!extent || !hoisted) return false;
  const auto copy = [&](int copies_left, AccessSet covered) {
    const llvm::SaveAndRestore fewer(copies_left_, copies_left);
    const llvm::SaveAndRestore traced(is_traced_, is_traced_ && covered.empty());
    covered.insert(covered_.begin(), covered_.end());
    const llvm::SaveAndRestore more_covered(covered_, std::move(covered));
    Edits inside;
    for (const clang::Stmt* child : loop.children()) collect(child, inside);
    return std::move(inside).applied_to(scope_.unit, *extent);
  };
  edits.replace(*extent, fmt::format("{{ {} if (__bh_likely({}){}) {{\n{}\n}} else {{\n{}\n}} }}",
                                     hoisted->declarations, hoisted->condition,
                                     scope_.tables.observed().race && is_traced_ ? " && !__bh_traces" : "",
                                     copy(copies_left_ - 1, hoisted->covered), copy(0, {})));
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
  if (const auto* expression = llvm::dyn_cast<clang::Expr>(&statement);
      expression != nullptr && scope_.tables.observed().nan) {
    if (std::optional<std::string> replacement = observed_value(*expression)) return replacement;
  }
  if (scope_.tables.observed().race && is_barrier(statement, scope_)) return traced_barrier(*call);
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
  const std::optional<Access> access = access_made_by(whole, context_);
  if (!access || access->width == 0) return std::nullopt;
  const bool is_watched = is_observed(*access, *lvalue, whole.getType(), scope_);
  if (!needs_check(*access) && !is_watched) return std::nullopt;
  const bool is_copied = &whole == copied_;
  const auto* assignment = llvm::dyn_cast<clang::BinaryOperator>(&whole);
  const auto* step = llvm::dyn_cast<clang::UnaryOperator>(&whole);

  std::string steps;
  std::string value;
  // Clang evaluates the right side first, and programs come to rely on that.
  if (assignment != nullptr) {
    const bool is_copy = !access->also_reads && memory_of(access->root_type()) != "private";
    const llvm::SaveAndRestore<const clang::Expr*> copying(
        copied_, is_copy ? assignment->getRHS()->IgnoreParens() : nullptr);
    value = evaluate(assignment->getRHS(), steps, access->also_reads ? "" : type_of(lvalue));
  }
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
  const std::string condition = needs_check(*access) ? condition_for(evaluated, scope_) : "1";
  const Observation observation{evaluated, is_traced_, is_copied};
  const clang::QualType type = whole.getType();
  const std::string place = access->spelled(evaluated.root, evaluated.indexes);

  if (!access->is_read())
    return fmt::format("({{ {0}if ({1}) {{ {2} = {3}; {4}}} {3}; }})", steps, condition, place, value,
                       after_write(observation, value, type, scope_));
  std::string action = place;
  if (assignment != nullptr)
    action = fmt::format("({} {} {})", place, assignment->getOpcodeStr().str(), value);
  if (step != nullptr)
    action = fmt::format(fmt::runtime(step->isPrefix() ? "{1}{0}" : "{0}{1}"), place,
                         step->isIncrementOp() ? "++" : "--");
  if (is_watched) {
    action = observed(before_read(observation, scope_) +
                          (access->is_write ? after_read(observation, place, type, scope_) : ""),
                      action, type, [&](const std::string& result) {
                        return access->is_write ? after_write(observation, result, type, scope_)
                                                : after_read(observation, result, type, scope_);
                      });
  }
  return fmt::format("({{ {}{} }})", steps, or_zero(new_name(), condition, action, place, type));
}

std::string BodyWriter::observed(const std::string& before, const std::string& action, clang::QualType type,
                                 const std::function<std::string(const std::string&)>& after) {
  if (type->isVoidType()) return fmt::format("({{ {}{}; {} (void)0; }})", before, action, after(""));
  const std::string name = new_name();
  return fmt::format("({{ {0}{1} {2} = {3}; {4}{2}; }})", before, value_type(action), name, action,
                     after(name));
}

std::optional<std::string> BodyWriter::observed_value(const clang::Expr& expression) {
  std::string steps;
  if (is_source_of_nans(expression)) {
    const std::string name = new_name();
    return fmt::format("({{ {0} {1} = {2}; {3}{1}; }})", type_of(&expression), name, text_within(expression),
                       note_if_nan(name, expression.getType(), scope_));
  }
  const std::optional<PartialOperation> operation = partial_operation(expression, scope_);
  if (!operation) return std::nullopt;
  std::vector<std::string> operands;
  for (const clang::Expr* operand : operation->operands) {
    // A literal takes the type that its place needs, and a variable would not.
    const bool is_literal =
        llvm::isa<clang::FloatingLiteral, clang::IntegerLiteral>(operand->IgnoreParenImpCasts());
    operands.push_back(is_literal ? '(' + text(operand) + ')' : evaluate(operand, steps));
  }
  return observed(steps,
                  fmt::format(fmt::runtime('(' + operation->form + ')'), operands.front(), operands.back()),
                  expression.getType(), [&](const std::string& result) {
                    return note_origin(expression, *operation, operands, result, scope_);
                  });
}

// Flags that are not constant count as both fences.
std::string BodyWriter::traced_barrier(const clang::CallExpr& call) {
  const std::string flags = std::to_string(constant_value(call.getArg(0), context_).value_or(-1));
  return fmt::format("({{ {}{}; }})", trace_step(call, checks::Site::Role::kBarrier, flags, scope_),
                     text_within(call));
}

std::optional<std::string> BodyWriter::checked_built_in(const clang::CallExpr& call) {
  std::vector<Access> accesses = accesses_of_built_in(call, context_);
  const bool stores_first = callee_name(call).starts_with("vstore") && !accesses.empty();
  const clang::QualType type = stores_first ? call.getArg(0)->getType() : call.getType();
  std::erase_if(accesses, [&](const Access& access) {
    return !needs_check(access) && !is_observed(access, call, type, scope_);
  });
  if (accesses.empty()) return std::nullopt;
  const bool is_copied = &call == copied_;
  const llvm::SaveAndRestore<const clang::Expr*> copying(
      copied_, stores_first ? call.getArg(0)->IgnoreParens() : nullptr);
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
  std::vector<EvaluatedAccess> all;
  std::string before;
  for (const Access& access : accesses) {
    EvaluatedAccess& evaluated = all.emplace_back(EvaluatedAccess{access, &call, names.at(access.pointer)});
    for (const Access::Index& index : access.indexes) evaluated.indexes.push_back(names.at(index.value));
    conditions.push_back(needs_check(access) ? condition_for(evaluated, scope_) : "1");
    if (access.is_read()) before += before_read({evaluated, is_traced_, is_copied}, scope_);
  }
  const auto after = [&](const std::string& result) {
    std::string statements;
    for (const EvaluatedAccess& evaluated : all) {
      if (evaluated.access.is_read() || evaluated.access.is_atomic)
        statements += after_read({evaluated}, result, call.getType(), scope_);
      if (evaluated.access.is_write)
        statements +=
            after_write({evaluated, is_traced_}, stores_first ? arguments.front() : "", type, scope_);
    }
    return statements;
  };
  const std::string action = fmt::format("{}({})", callee_name(call), fmt::join(arguments, ", "));
  return fmt::format(
      "({{ {}{} }})", steps,
      or_zero(new_name(), fmt::format("{}", fmt::join(conditions, " && ")),
              scope_.tables.observed().any() ? observed(before, action, call.getType(), after) : action,
              action, call.getType()));
}

// All work-items must still make the call, so a bad one copies no elements.
std::string BodyWriter::checked_group_copy(const clang::CallExpr& call) {
  std::string steps;
  const std::array pointers{evaluate(call.getArg(0), steps), evaluate(call.getArg(1), steps)};
  const std::string count = evaluate(call.getArg(2), steps, "size_t");
  const std::string stride = call.getNumArgs() == 5 ? evaluate(call.getArg(3), steps, "size_t") : "";
  // What it brings in is not seen, so it may have a NaN.
  if (scope_.tables.observed().nan && memory_of(call.getArg(0)->getType()->getPointeeType()) == "local")
    steps += "__bh_nan_loaded(); ";
  std::string condition = count + " != 0";
  for (unsigned side = 0; side < pointers.size(); ++side) {
    const clang::QualType element = call.getArg(side)->getType()->getPointeeType();
    const Access access = access_through(call.getArg(side), side == 0, context_);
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
