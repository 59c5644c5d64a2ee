#include "frontend/body_writer.h"

#include <clang/AST/TypeLoc.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <llvm/Support/SaveAndRestore.h>

#include <algorithm>
#include <cstddef>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/os/toggles.h"
#include "frontend/access.h"
#include "frontend/arithmetic.h"
#include "frontend/bounds.h"
#include "frontend/collective_calls.h"
#include "frontend/collectives.h"
#include "frontend/conditions.h"
#include "frontend/edits.h"
#include "frontend/hoisting.h"
#include "frontend/images.h"
#include "frontend/invocation.h"
#include "frontend/observers.h"
#include "frontend/parsed_unit.h"
#include "frontend/program_facts.h"
#include "frontend/syntax.h"
#include "frontend/tables.h"
#include "frontend/unset_writer.h"
#include "frontend/warps.h"

namespace bulkhead::frontend {
namespace {

// The comma makes it the type of a value, which has no address space.
std::string value_type(const std::string& expression) {
  return fmt::format("__typeof__(((void)0, {}))", expression);
}

// For drivers::kAlignsWideLoadsOfHalves, such a load is made four elements at a time.
std::string call_of(const std::string& name, const std::vector<std::string>& arguments) {
  const int parts = name == "vload_half8" ? 2 : name == "vload_half16" ? 4 : 0;
  if (parts == 0) return fmt::format("{}({})", name, fmt::join(arguments, ", "));
  std::vector<std::string> loads(parts);
  for (int i = 0; i < parts; ++i)
    loads[i] = fmt::format("vload_half4((size_t){} * {} + {}, {})", arguments[0], parts, i, arguments[1]);
  return fmt::format("((float{})({}))", 4 * parts, fmt::join(loads, ", "));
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
  extent.end = unit.end_of_statement(loop);
  return extent;
}

// The argument of a built-in function that the value of one of its writes comes from.
const clang::Expr* stored_by(const clang::CallExpr& call, const Access& access) {
  if (access.pointer != call.getArg(0)) return call.getArg(0);
  return call.getNumArgs() > 1 ? call.getArg(1) : nullptr;
}

}  // namespace

void add_hidden_parameters(const clang::FunctionDecl& function, bool as_kernel, const ParsedUnit& unit,
                           const Tables& tables, Edits& edits) {
  const clang::FunctionTypeLoc type = function.getFunctionTypeLoc();
  if (!type || function.isVariadic())
    throw Unsupported("the declaration of '" + function.getNameAsString() + "' cannot be rewritten");
  std::string hidden =
      as_kernel ? "__global uint* __bh_log, uint __bh_launch, ulong __bh_unreadable, ulong __bh_unwritable"
                : "__bh_context* __bh";
  for (const clang::ParmVarDecl* parameter : function.parameters()) {
    const unsigned index = parameter->getFunctionScopeIndex();
    const Bounds bounds = HiddenVariables::of_parameter(index, tables.follows_unset());
    if (as_kernel ? parameter->getType()->isSamplerT() : has_hidden_number(parameter->getType()))
      hidden += ", uint " + bounds.object;
    if (!parameter->getType()->isPointerType()) continue;
    hidden += as_kernel ? fmt::format(", ulong __bh_before{}, ulong {}", index, bounds.size)
                        : ", " + bounds.declared(parameter->getType(), ",");
    if (as_kernel && tables.observed().init)
      hidden += fmt::format(", __global uchar* __bh_shadow{0}, ulong __bh_shadow_at{0}", index);
  }
  if (as_kernel && tables.is_thorough())
    hidden += ", __global const ulong* __bh_plan, __global ulong* __bh_history";
  const unsigned end = unit.offset_of(type.getRParenLoc());
  function.param_empty() ? edits.replace({unit.offset_of(type.getLParenLoc()) + 1, end}, hidden)
                         : edits.insert(end, ", " + hidden);
}

std::string keep_private(const clang::VarDecl& variable, const FunctionScope& scope) {
  if (!is_private(variable) || !scope.provenance.is_pointed_to(&variable)) return "";
  const Bounds bounds = scope.hidden.of_object(variable);
  return fmt::format(" __bh_keep_private({}, (char*){}, {}, {});", scope.tables.private_number(variable),
                     bounds.start, bounds.size, bounds.object);
}

std::string BodyWriter::text(const clang::Stmt* statement) {
  return text({statement}, scope_.unit.extent_of(statement->getSourceRange()));
}

std::string BodyWriter::text(const std::vector<const clang::Stmt*>& statements, Extent extent, Edits edits) {
  for (const clang::Stmt* statement : statements) collect(statement, edits);
  return std::move(edits).applied_to(scope_.unit, extent);
}

std::string BodyWriter::text_of_run(const std::vector<const clang::Stmt*>& statements, Extent extent) {
  Edits edits;
  keep_warps_together(statements, extent, scope_, edits);
  return text(statements, extent, std::move(edits));
}

std::string BodyWriter::text_within(const clang::Stmt& statement) {
  return text({statement.child_begin(), statement.child_end()},
              scope_.unit.extent_of(statement.getSourceRange()));
}

std::string BodyWriter::text_for_all(const clang::Stmt* statement) {
  const llvm::SaveAndRestore for_all(is_for_all_, true);
  return text(statement);
}

std::string BodyWriter::plain_text(const clang::Expr* expression) {
  const llvm::SaveAndRestore unevaluated(is_evaluated_, false);
  return text(expression);
}

std::string BodyWriter::type_of(const clang::Expr* expression) { return value_type(plain_text(expression)); }

std::string BodyWriter::or_zero(const std::string& condition, const std::string& value,
                                const std::string& shape, clang::QualType type, const char* zero) {
  if (type->isVoidType()) return fmt::format("if ({}) {};", condition, value);
  if (!type->isRecordType())
    return fmt::format("{0} {1} = {4}; if ({2}) {1} = {3}; {1};", value_type(shape), new_name(), condition,
                       value, zero);
  // A structure with a const member cannot be assigned.
  return fmt::format("{0} {1} = {{}}; {2} ? {3} : {1};", value_type(shape), new_name(), condition, value);
}

bool BodyWriter::needs_check(const Access& access) const {
  return !access.is_proved() && !covered_.contains(key_of(access)) &&
         !scope_.program.proved.contains(key_of(access));
}

std::string BodyWriter::evaluate(const clang::Expr* expression, std::string& steps, const std::string& type) {
  // A null pointer constant has no type of its own to keep.
  if (type.empty() && expression->getType()->isPointerType() &&
      expression->isNullPointerConstant(scope_.unit.context(), clang::Expr::NPC_NeverValueDependent) !=
          clang::Expr::NPCK_NotNull)
    return evaluate(expression, steps,
                    fmt::format("__{} {}*", memory_of(expression->getType()->getPointeeType()),
                                type_name(expression->getType()->getPointeeType(), context_)));
  const std::string name = new_name();
  steps += fmt::format("{} {} = ({}); ", type.empty() ? type_of(expression) : type, name, text(expression));
  return name;
}

void BodyWriter::add_taps(const clang::Stmt& statement) {
  tap_arithmetic(statement, *this);
  tap_unset(statement, *this);
}

bool BodyWriter::is_skipped_if_idle(const clang::Expr& expression) const {
  const clang::QualType type = expression.getType();
  return is_for_all_ && expression.isPRValue() && !llvm::isa<clang::InitListExpr>(expression) &&
         !has_hidden_number(type) && !type->isFunctionPointerType() && !type->isFunctionType() &&
         !scope_.program.collectives.are_in(&expression) && !expression.isEvaluatable(context_);
}

void BodyWriter::collect(const clang::Stmt* statement, Edits& edits) {
  if (statement == nullptr) return;
  const auto* expression = llvm::dyn_cast<clang::Expr>(statement);
  if (!is_evaluated_) return collect_untapped(*statement, edits);
  if (expression != nullptr && is_skipped_if_idle(*expression)) {
    const llvm::SaveAndRestore gated(is_for_all_, false);
    // An idle work-item may divide by it.
    const clang::QualType type = expression->IgnoreParenImpCasts()->getType();
    return edits.replace(
        scope_.unit.extent_of(statement->getSourceRange()),
        "({ " +
            or_zero("!__bh->idle", '(' + text(expression) + ')', plain_text(expression),
                    expression->getType(), type->isArithmeticType() || type->isVectorType() ? "1" : "0") +
            " })");
  }
  add_taps(*statement);
  const auto taps = taps_.extract(expression);
  if (!taps) return collect_untapped(*statement, edits);
  const Extent extent = scope_.unit.extent_of(statement->getSourceRange());
  Edits inside;
  collect_untapped(*statement, inside);
  const std::string name = new_name();
  std::string after;
  for (const Tap& tap : taps.mapped()) after += tap(name);
  edits.replace(extent, fmt::format("({{ {0} {1} = ({2}); {3}{{ {4}}} {1}; }})", type_of(expression), name,
                                    std::move(inside).applied_to(scope_.unit, extent),
                                    is_for_all_ ? "if (!__bh->idle) " : "", after));
}

void BodyWriter::collect_untapped(const clang::Stmt& statement, Edits& edits) {
  if (const auto* declarations = llvm::dyn_cast<clang::DeclStmt>(&statement))
    return collect_declarations(*declarations, edits);
  if (const auto* loop = llvm::dyn_cast<clang::ForStmt>(&statement)) {
    if (collect_loop(*loop, edits)) return;
    loop_start_ = loop->getInit();
  }
  if (std::optional<std::string> replacement = rewritten(statement))
    return edits.replace(scope_.unit.extent_of(statement.getSourceRange()), std::move(*replacement));
  const llvm::SaveAndRestore in_sizeof(
      is_evaluated_, is_evaluated_ && !llvm::isa<clang::UnaryExprOrTypeTraitExpr>(statement));
  const auto* block = llvm::dyn_cast<clang::CompoundStmt>(&statement);
  if (block != nullptr && is_evaluated_)
    keep_warps_together(
        {block->body_begin(), block->body_end()},
        {scope_.unit.start_of_statements(*block), scope_.unit.offset_of(block->getRBracLoc())}, scope_,
        edits);
  // A statement expression's block must keep its last statement.
  const auto* value = llvm::dyn_cast<clang::StmtExpr>(&statement);
  for (const clang::Stmt* child : value != nullptr ? value->getSubStmt()->children() : statement.children())
    collect(child, edits);
  // The checks' branches meet at a statement that no compiler can remove.
  if (block != nullptr && scope_.tables.needs().joins_after_barriers &&
      scope_.program.collectives.are_in(block))
    edits.insert(scope_.unit.offset_of(block->getRBracLoc()), kJoin);
}

void BodyWriter::collect_declarations(const clang::DeclStmt& declarations, Edits& edits) {
  for (const clang::Decl* declaration : declarations.decls()) {
    if (const auto* function = llvm::dyn_cast<clang::FunctionDecl>(declaration);
        scope_.provenance.is_own(function))
      add_hidden_parameters(*function, false, scope_.unit, scope_.tables, edits);
    const auto* variable = llvm::dyn_cast<clang::VarDecl>(declaration);
    if (variable == nullptr) continue;
    if (is_evaluated_ && &declarations != loop_start_) {
      const Extent extent = scope_.unit.extent_of(declarations.getSourceRange());
      // Before it, because an initialiser may set a variable that is declared with it.
      if (const std::string unset = declare_unset(*variable, scope_); !unset.empty())
        edits.insert(extent.begin, unset);
      std::string kept = keep_private(*variable, scope_);
      if (memory_of(variable->getType()) == "local") {
        const Bounds bounds = scope_.hidden.of_object(*variable);
        scope_.tables.add_local_variable(scope_.function, *variable);
        kept = fmt::format(" __bh_keep_local({}, {}, {}, {});", locals_++, bounds.start, bounds.size,
                           bounds.object);
      }
      if (!kept.empty()) edits.insert(extent.end, kept);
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
  // The thorough form runs seldom, and should be quick to build. In lockstep, a loop's text may not have its
  // pragmas.
  if (copies_left_ == 0 || !is_evaluated_ || !os::is_on("hoisted-checks") || scope_.tables.is_thorough() ||
      scope_.is_in_lockstep)
    return false;
  const std::optional<Extent> extent = extent_with_pragmas(loop, scope_.unit);
  const std::optional<HoistedChecks> hoisted =
      extent ? hoist_checks(loop, scope_, [this](const Access& access) { return needs_check(access); })
             : std::nullopt;
  if (!extent || !hoisted) return false;
  const auto copy = [&](int copies_left, AccessSet covered) {
    const llvm::SaveAndRestore fewer(copies_left_, copies_left);
    covered.insert(covered_.begin(), covered_.end());
    const llvm::SaveAndRestore more_covered(covered_, std::move(covered));
    loop_start_ = loop.getInit();
    return text({loop.child_begin(), loop.child_end()}, *extent);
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

std::optional<std::string> BodyWriter::rewritten_call(const clang::CallExpr& call) {
  if (is_collective(callee_name(call))) return checked_collective(call, *this);
  if (std::optional<std::string> replacement = checked_image_call(call, *this)) return replacement;
  return checked_built_in(call);
}

std::optional<std::string> BodyWriter::rewritten_jump(const clang::Stmt& statement) {
  const auto* returned = llvm::dyn_cast<clang::ReturnStmt>(&statement);
  const clang::Expr* value = returned != nullptr ? returned->getRetValue() : nullptr;
  if (const auto jump = jumps_.find(&statement); jump != jumps_.end()) {
    std::string steps;
    if (value != nullptr && value->getType()->isVoidType()) {
      steps = text(value) + "; ";
    } else if (value != nullptr) {
      const std::string result = evaluate(value, steps);
      steps += fmt::format("if (!__bh->idle) __bh_result = {}; ", result);
    }
    return fmt::format("do {{ {}{} }} while (0)", steps, jump->second);
  }
  if (value == nullptr || !value->getType()->isPointerType()) return std::nullopt;

  const bool is_null = scope_.provenance.origin_of(value).kind == Origin::Kind::kNull;
  const Bounds bounds = scope_.hidden.returned(value->getType());
  // A null pointer constant has no type of its own to keep.
  if (is_null)
    return fmt::format("if (({{ {} 1; }})) return {}; else (void)0",
                       bounds.assigned(value->getType(), scope_.hidden.of(value)), text(value));
  return "return " + with_bounds(value, "", value->getType(), bounds);
}

std::optional<std::string> BodyWriter::rewritten(const clang::Stmt& statement) {
  const auto* call = llvm::dyn_cast<clang::CallExpr>(&statement);
  if (call != nullptr && scope_.provenance.is_own(call->getDirectCallee())) return own_call(*call);
  if (!is_evaluated_) return std::nullopt;
  const auto* expression = llvm::dyn_cast<clang::Expr>(&statement);
  if (expression == nullptr) return rewritten_jump(statement);
  if (std::optional<std::string> replacement = noting_origin(*expression, *this)) return replacement;
  if (call != nullptr) return rewritten_call(*call);
  if (const auto* cast = llvm::dyn_cast<clang::ImplicitCastExpr>(&statement);
      cast != nullptr && cast->getCastKind() == clang::CK_LValueToRValue)
    return checked_access(*cast, cast->getSubExpr());
  if (const clang::Expr* target = target_of(statement)) {
    const clang::VarDecl* variable = variable_named_by(target);
    const auto* assignment = llvm::dyn_cast<clang::BinaryOperator>(&statement);
    if (!scope_.provenance.is_tracked(variable) || assignment == nullptr ||
        assignment->isCompoundAssignmentOp())
      return checked_access(*expression, target);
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
  return std::nullopt;
}

// The right side of an assignment, with its parts evaluated.
std::string BodyWriter::evaluate_operand(const clang::BinaryOperator& assignment, const Access& access,
                                         std::string& steps) {
  const clang::Expr* operand = assignment.getRHS()->IgnoreParens();
  // A compiler fuses a product with a sum only in one expression, and the result must round as the program's
  // does.
  if (const auto* product = llvm::dyn_cast<clang::BinaryOperator>(operand);
      product != nullptr && product->getOpcode() == clang::BO_Mul &&
      product->getType()->hasFloatingRepresentation() &&
      (assignment.getOpcode() == clang::BO_AddAssign || assignment.getOpcode() == clang::BO_SubAssign)) {
    const std::string first = evaluate(product->getLHS(), steps);
    return first + " * " + evaluate(product->getRHS(), steps);
  }
  const bool is_copy = !access.also_reads && scope_.provenance.memory_reached_by(access) != "private";
  const llvm::SaveAndRestore<const clang::Expr*> copying(copied_, is_copy ? operand : nullptr);
  return evaluate(assignment.getRHS(), steps, access.also_reads ? "" : type_of(assignment.getLHS()));
}

std::optional<std::string> BodyWriter::checked_access(const clang::Expr& whole, const clang::Expr* lvalue) {
  const std::optional<Access> access = access_made_by(whole, context_);
  if (!access || access->width == 0) return std::nullopt;
  const bool is_watched = is_observed(*access, *lvalue, whole.getType(), scope_);
  if (!needs_check(*access) && !is_watched && !is_for_all_) return std::nullopt;
  const bool is_copied = &whole == copied_;
  const auto* assignment = llvm::dyn_cast<clang::BinaryOperator>(&whole);
  const auto* step = llvm::dyn_cast<clang::UnaryOperator>(&whole);

  std::string steps;
  // Clang evaluates the right side first, and programs come to rely on that.
  const std::string value = assignment != nullptr ? evaluate_operand(*assignment, *access, steps) : "";
  const bool indexes_change_nothing = std::ranges::none_of(
      access->indexes, [this](const Access::Index& index) { return index.value->HasSideEffects(context_); });
  const clang::VarDecl* named =
      access->pointer != nullptr ? variable_named_by(access->pointer) : access->variable;
  const bool is_plain =
      access->pointer == nullptr || (indexes_change_nothing && scope_.provenance.is_tracked(named));
  EvaluatedAccess evaluated{*access, lvalue,
                            is_plain ? named->getNameAsString() : evaluate(access->pointer, steps)};
  for (const Access::Index& index : access->indexes) {
    evaluated.indexes.push_back(index.constant ? fmt::format("({}l)", *index.constant)
                                               : evaluate(index.value, steps, "long"));
    if (!is_for_all_) steps += use_of(index.value, scope_);
  }
  Observation observation{evaluated, whole, assignment != nullptr ? assignment->getRHS() : nullptr,
                          is_copied};
  observation.is_visited = is_visited(*access, scope_);
  const clang::QualType type = whole.getType();
  const std::string condition =
      (is_for_all_ ? "!__bh->idle && " : "") + (observation.is_visited ? visit(observation, scope_)
                                                : needs_check(*access) ? condition_for(evaluated, scope_)
                                                                       : "1");
  const std::string permitted = observation.is_visited ? "" : permit(evaluated, scope_);
  const std::string place = access->spelled(evaluated.root, evaluated.indexes);

  if (!access->is_read())
    return fmt::format("({{ {0}if ({1}) {{ {2} = {3}; {4}}} {3}; }})", steps, condition, place, value,
                       permitted + after_write(observation, value, type, scope_));
  std::string action = place;
  if (assignment != nullptr)
    action = fmt::format("({} {} {})", place, assignment->getOpcodeStr().str(), value);
  if (step != nullptr)
    action = fmt::format(fmt::runtime(step->isPrefix() ? "{1}{0}" : "{0}{1}"), place,
                         step->isIncrementOp() ? "++" : "--");
  if (is_watched) {
    action = observed(permitted + before_read(observation, scope_) +
                          (access->is_write ? after_read(observation, place, type, scope_) : ""),
                      action, place, type, [&](const std::string& result) {
                        return access->is_write ? after_write(observation, result, type, scope_)
                                                : after_read(observation, result, type, scope_);
                      });
  }
  return fmt::format("({{ {}{} }})", steps, or_zero(condition, action, place, type));
}

std::string BodyWriter::observed(const std::string& before, const std::string& action,
                                 const std::string& shape, clang::QualType type, const Tap& after) {
  if (type->isVoidType()) return fmt::format("({{ {}{}; {} (void)0; }})", before, action, after(""));
  const std::string name = new_name();
  return fmt::format("({{ {0}{1} {2} = {3}; {4}{2}; }})", before, value_type(shape), name, action,
                     after(name));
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
    arguments.push_back(names[argument] = is_constant
                                              ? '(' + text(argument) + ')'
                                              : evaluate(argument, steps,
                                                         argument->getType()->isVectorType()
                                                             ? type_name(argument->getType(), context_)
                                                             : ""));
  }
  std::vector<std::string> conditions;
  std::vector<EvaluatedAccess> all;
  std::string before;
  for (const Access& access : accesses) {
    EvaluatedAccess& evaluated = all.emplace_back(EvaluatedAccess{access, &call, names.at(access.pointer)});
    for (const Access::Index& index : access.indexes) {
      evaluated.indexes.push_back(names.at(index.value));
      steps += use_of(index.value, scope_);
    }
    before += permit(evaluated, scope_);
    conditions.push_back(needs_check(access) ? condition_for(evaluated, scope_) : "1");
    if (access.is_read()) before += before_read({evaluated, call, nullptr, is_copied}, scope_);
  }
  const auto after = [&](const std::string& result) {
    std::string statements;
    for (const EvaluatedAccess& evaluated : all) {
      if (evaluated.access.is_read() || evaluated.access.is_atomic)
        statements += after_read({evaluated, call}, result, call.getType(), scope_);
      if (evaluated.access.is_write)
        statements += after_write({evaluated, call, stored_by(call, evaluated.access)},
                                  stores_first ? arguments.front() : "", type, scope_);
    }
    return statements;
  };
  const std::string action = call_of(callee_name(call), arguments);
  return fmt::format(
      "({{ {}{} }})", steps,
      or_zero(fmt::format("{}", fmt::join(conditions, " && ")),
              observed(before, action, action, call.getType(), after), action, call.getType()));
}

// Clang evaluates arguments from left to right, so the bounds, which come last, are those of the values.
std::string BodyWriter::own_call(const clang::CallExpr& call) {
  const clang::FunctionDecl& callee = *call.getDirectCallee();
  if (call.getNumArgs() != callee.getNumParams())
    throw Unsupported("a call of '" + callee.getNameAsString() + "' does not match its declaration");
  std::string arguments;
  std::string hidden;
  for (unsigned index = 0; index < call.getNumArgs(); ++index) {
    arguments += text(call.getArg(index)) + ", ";
    const clang::QualType type = callee.getParamDecl(index)->getType();
    if (type->isPointerType()) hidden += ", " + scope_.hidden.of(call.getArg(index)).passed(type);
    if (has_hidden_number(type)) hidden += ", " + hidden_number_of(call.getArg(index), context_);
  }
  std::string invoked =
      fmt::format("{}({}({}__bh){})", is_kernel(callee) ? name_as_function(callee) : callee.getNameAsString(),
                  arguments, is_evaluated_ ? pass_unset(call, scope_) : "", hidden);
  if (!is_evaluated_ || !call.getType()->isPointerType()) return invoked;
  return fmt::format(
      "({{ {0} {1} = {2}; {3} {1}; }})", type_of(&call), new_name(), invoked,
      scope_.hidden.of(&call).assigned(call.getType(), scope_.hidden.returned(call.getType())));
}

}  // namespace bulkhead::frontend
