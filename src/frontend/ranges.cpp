#include "frontend/ranges.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <llvm/Support/SaveAndRestore.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "frontend/access.h"
#include "frontend/parsed_unit.h"
#include "frontend/provenance.h"
#include "frontend/syntax.h"

namespace bulkhead::frontend {
namespace {

// Sums of values this small cannot overflow a long, and products are held to operands of 31 bits.
constexpr std::int64_t kLargestWide = std::int64_t{1} << 40;
// Variables that are defined by each other can make an expression of any size.
constexpr int kDeepestExpression = 12;

bool is_pure_built_in(const std::string& name) {
  constexpr std::array<std::string_view, 12> kNames{"get_global_id",
                                                    "get_local_id",
                                                    "get_group_id",
                                                    "get_global_size",
                                                    "get_local_size",
                                                    "get_num_groups",
                                                    "get_global_offset",
                                                    "min",
                                                    "max",
                                                    "clamp",
                                                    "mul24",
                                                    "mad24"};
  return std::ranges::count(kNames, name) != 0;
}

std::unordered_map<const clang::VarDecl*, int> count_changes(const clang::Stmt* statement,
                                                             const clang::ASTContext& context) {
  std::unordered_map<const clang::VarDecl*, int> changes;
  walk(statement, [&](const clang::Stmt& each) {
    const clang::Expr* target = target_of(each);
    if (const std::optional<Access> access = target != nullptr ? take_apart(target, context) : std::nullopt)
      ++changes[access->variable];
  });
  return changes;
}

bool mentions(const clang::Stmt* code, const clang::VarDecl* variable) {
  bool found = false;
  walk(code, [&](const clang::Stmt& part) {
    found |= variable_named_by(llvm::dyn_cast<clang::DeclRefExpr>(&part)) == variable;
  });
  return found;
}

// An array becomes a pointer without `&`, and that pointer can change the members around it.
bool has_array(clang::QualType type) {
  const clang::RecordDecl* record = type->getAsRecordDecl();
  return type->isArrayType() ||
         (record != nullptr && llvm::any_of(record->fields(), [](const clang::FieldDecl* field) {
            return has_array(field->getType());
          }));
}

// Any other name of a type might mean something else outside the loop.
bool is_named_everywhere(clang::QualType type) {
  if (const auto* elaborated = llvm::dyn_cast<clang::ElaboratedType>(type)) type = elaborated->getNamedType();
  const auto* alias = llvm::dyn_cast<clang::TypedefType>(type);
  return alias != nullptr ? alias->getDecl()->isDefinedOutsideFunctionOrMethod()
                          : llvm::isa<clang::BuiltinType>(type);
}

// If it overflows, a compiler may wrap it in the test and yet widen it in the loop.
bool is_int_arithmetic(const clang::Expr* expression) {
  const auto* binary = llvm::dyn_cast<clang::BinaryOperator>(expression);
  return binary != nullptr && (binary->isAdditiveOp() || binary->getOpcode() == clang::BO_Mul) &&
         binary->getType()->isSpecificBuiltinType(clang::BuiltinType::Int);
}

// These avoid min() and max(), which a kernel's own variables often hide.
std::string least(const std::string& one, const std::string& other) {
  return fmt::format("{0} < {1} ? {0} : {1}", one, other);
}

std::string greatest(const std::string& one, const std::string& other) {
  return fmt::format("{0} > {1} ? {0} : {1}", one, other);
}

// `for (i = first; i < bound; i += step)`, or the same downwards or with the bound included.
struct CountedLoop {
  const clang::VarDecl* counter = nullptr;
  const clang::Expr* first = nullptr;
  const clang::BinaryOperator* test = nullptr;
  const clang::Expr* step = nullptr;  // Null for one.
  bool rises = true;
};

std::optional<CountedLoop> as_counted(const clang::ForStmt& loop) {
  CountedLoop counted;
  if (loop.getInc() == nullptr || loop.getCond() == nullptr || loop.getInit() == nullptr) return std::nullopt;
  const clang::Expr* advance = loop.getInc()->IgnoreParens();
  while (const auto* pair = llvm::dyn_cast<clang::BinaryOperator>(advance)) {
    if (!pair->isCommaOp()) break;
    advance = pair->getLHS()->IgnoreParens();
  }
  counted.counter = variable_named_by(target_of(*advance));
  if (const auto* unary = llvm::dyn_cast<clang::UnaryOperator>(advance))
    counted.rises = unary->isIncrementOp();
  if (const auto* binary = llvm::dyn_cast<clang::BinaryOperator>(advance)) {
    if (binary->getOpcode() != clang::BO_AddAssign && binary->getOpcode() != clang::BO_SubAssign)
      return std::nullopt;
    counted.rises = binary->getOpcode() == clang::BO_AddAssign;
    counted.step = binary->getRHS();
  }
  if (counted.counter == nullptr || !counted.counter->getType()->isIntegerType()) return std::nullopt;
  if (llvm::is_contained(variables_declared_by(*loop.getInit()), counted.counter))
    counted.first = counted.counter->getInit();
  if (const auto* start = llvm::dyn_cast<clang::BinaryOperator>(loop.getInit());
      start != nullptr && start->getOpcode() == clang::BO_Assign &&
      variable_named_by(start->getLHS()) == counted.counter)
    counted.first = start->getRHS();
  counted.test = llvm::dyn_cast<clang::BinaryOperator>(loop.getCond()->IgnoreParens());
  while (counted.test != nullptr && counted.test->getOpcode() == clang::BO_LAnd)
    counted.test = llvm::dyn_cast<clang::BinaryOperator>(counted.test->getLHS()->IgnoreParens());
  if (counted.first == nullptr || counted.test == nullptr || !counted.test->isRelationalOp() ||
      variable_named_by(counted.test->getLHS()) != counted.counter)
    return std::nullopt;
  const bool tests_below =
      counted.test->getOpcode() == clang::BO_LT || counted.test->getOpcode() == clang::BO_LE;
  return tests_below == counted.rises ? std::optional(counted) : std::nullopt;
}

}  // namespace

bool can_be_jumped_into(const clang::Stmt& statement) {
  int ways_in = 0;
  walk(&statement, [&](const clang::Stmt& part) {
    if (llvm::isa<clang::LabelStmt, clang::SwitchCase>(part)) ++ways_in;
    const auto* choice = llvm::dyn_cast<clang::SwitchStmt>(&part);
    for (const clang::SwitchCase* each = choice != nullptr ? choice->getSwitchCaseList() : nullptr;
         each != nullptr; each = each->getNextSwitchCase())
      --ways_in;
  });
  return ways_in != 0;
}

LoopRanges::LoopRanges(const clang::ForStmt& loop, const ParsedUnit& unit, const Provenance& provenance)
    : unit_(unit), provenance_(provenance), changes_(count_changes(&loop, unit.context())) {
  note_declarations(&loop, false);
}

// A variable may hold anything if a jump skips its initialiser, or if that reads the variable itself. It then
// counts as changed.
void LoopRanges::note_declarations(const clang::Stmt* statement, bool may_be_skipped) {
  if (statement == nullptr) return;
  if (llvm::isa<clang::CompoundStmt, clang::ForStmt>(statement))
    may_be_skipped = can_be_jumped_into(*statement);
  for (const clang::VarDecl* variable : variables_declared_by(*statement)) {
    declared_.insert(variable);
    if (may_be_skipped || mentions(variable->getInit(), variable)) ++changes_[variable];
  }
  for (const clang::Stmt* child : statement->children()) note_declarations(child, may_be_skipped);
}

bool LoopRanges::is_unchanged(const clang::VarDecl* variable) const {
  return variable != nullptr && is_private(*variable) && !changes_.contains(variable) &&
         !provenance_.is_address_taken(variable) && !variable->getType().isVolatileQualified() &&
         !has_array(variable->getType());
}

const clang::Expr* LoopRanges::sole_value_of(const clang::VarDecl* variable) const {
  return is_unchanged(variable) && is_declared_inside(variable) ? variable->getInit() : nullptr;
}

bool LoopRanges::is_invariant(const clang::Expr* expression) const {
  expression = expression->IgnoreParens();
  const auto all_parts = [&](const auto& parts) {
    return llvm::all_of(parts,
                        [&](const clang::Stmt* part) { return is_invariant(llvm::cast<clang::Expr>(part)); });
  };
  if (llvm::isa<clang::IntegerLiteral>(expression)) return true;
  if (llvm::isa<clang::DeclRefExpr>(expression))
    return is_unchanged(variable_named_by(expression)) && !is_declared_inside(variable_named_by(expression));
  if (const auto* call = llvm::dyn_cast<clang::CallExpr>(expression))
    return is_pure_built_in(callee_name(*call)) && !provenance_.is_own(call->getDirectCallee()) &&
           all_parts(call->arguments());
  if (const auto* member = llvm::dyn_cast<clang::MemberExpr>(expression))
    return !member->isArrow() && is_invariant(member->getBase());
  if (const auto* lanes = llvm::dyn_cast<clang::ExtVectorElementExpr>(expression))
    return !lanes->isArrow() && is_invariant(lanes->getBase());
  if (const auto* binary = llvm::dyn_cast<clang::BinaryOperator>(expression)) {
    const bool divides = binary->getOpcode() == clang::BO_Div || binary->getOpcode() == clang::BO_Rem;
    return !binary->isAssignmentOp() && (!divides || constant_value(binary->getRHS(), unit_.context()) > 0) &&
           all_parts(binary->children());
  }
  if (const auto* unary = llvm::dyn_cast<clang::UnaryOperator>(expression))
    return unary->isArithmeticOp() && is_invariant(unary->getSubExpr());
  if (const auto* cast = llvm::dyn_cast<clang::ExplicitCastExpr>(expression);
      cast != nullptr && !(cast->getType()->isIntegerType() && is_named_everywhere(cast->getTypeAsWritten())))
    return false;
  return llvm::isa<clang::CastExpr>(expression) && all_parts(expression->children());
}

Range LoopRanges::named(const std::string& low, const std::string& high) {
  const auto name = [this](const std::string& value) {
    const auto [entry, is_new] = names_.try_emplace(value, fmt::format("__bh_r{}", names_.size()));
    if (is_new) declarations_ += fmt::format("const long {} = {}; ", entry->second, value);
    return entry->second;
  };
  return {name(low), name(high)};
}

// Past its type, the kernel's value would wrap around.
Range LoopRanges::within_type(const Range& range, clang::QualType type) {
  const std::uint64_t bits = unit_.context().getIntWidth(type);
  const bool is_signed = type->isSignedIntegerType();
  const std::int64_t end = bits > 32 ? kLargestWide : std::int64_t{1} << (is_signed ? bits - 1 : bits);
  require(fmt::format("{} >= {}l", range.low, is_signed ? -end : 0));
  require(fmt::format("{} < {}l", range.high, end));
  return range;
}

Range LoopRanges::sum(const Range& one, const Range& other) {
  return named(one.low + " + " + other.low, one.high + " + " + other.high);
}

Range LoopRanges::scaled(const Range& range, std::uint64_t factor) {
  if (factor >= std::uint64_t{1} << 22) within_type(range, unit_.context().IntTy);
  return named(fmt::format("{} * {}l", range.low, factor), fmt::format("{} * {}l", range.high, factor));
}

Range LoopRanges::product(const Range& one, const Range& other) {
  if (one.is_point() && !other.is_point()) return product(other, one);
  within_type(one, unit_.context().IntTy);
  within_type(other, unit_.context().IntTy);
  if (!one.is_point()) require(other.low + " >= 0");
  if (!other.is_point()) require(one.low + " >= 0");
  return named(one.low + " * " + other.low, one.high + " * " + other.high);
}

// The use may be in the initialiser of another variable, which ran before the counter's loop began.
std::optional<Range> LoopRanges::of_variable(const clang::VarDecl* variable, const clang::Expr& use) {
  if (const auto counter = std::ranges::find(counters_, variable, &Counter::variable);
      counter != counters_.end() &&
      unit_.offset_of(use.getBeginLoc()) >= unit_.offset_of(counter->loop->getBody()->getBeginLoc())) {
    pending_.insert(pending_.end(), counter->conditions.begin(), counter->conditions.end());
    return counter->range;
  }
  const clang::Expr* value = sole_value_of(variable);
  return value != nullptr ? of(value) : std::nullopt;
}

std::optional<Range> LoopRanges::of_binary(const clang::BinaryOperator& binary) {
  const std::optional<std::int64_t> constant = constant_value(binary.getRHS(), unit_.context());
  const bool is_small_constant = constant >= 0 && constant < kLargestWide;
  if (binary.getOpcode() == clang::BO_And && is_small_constant) return named("0", std::to_string(*constant));
  const std::optional<Range> left = of(binary.getLHS());
  const std::optional<Range> right = left ? of(binary.getRHS()) : std::nullopt;
  if (!left || !right) return std::nullopt;
  const auto both = [&](const char* operation) {
    return named(left->low + operation + right->low, left->high + operation + right->low);
  };
  switch (binary.getOpcode()) {
    case clang::BO_Add:
      return sum(*left, *right);
    case clang::BO_Sub:
      return named(left->low + " - " + right->high, left->high + " - " + right->low);
    case clang::BO_Mul:
      return product(*left, *right);
    case clang::BO_Shl:
      return is_small_constant && constant < 31 ? std::optional(scaled(*left, std::uint64_t{1} << *constant))
                                                : std::nullopt;
    case clang::BO_Shr:
      return is_small_constant && constant < 32 ? std::optional(both(" >> ")) : std::nullopt;
    case clang::BO_Div:
      return constant > 0 ? std::optional(both(" / ")) : std::nullopt;
    case clang::BO_Rem:
      require(left->low + " >= 0");
      require(right->low + " > 0");
      return named("0", right->high + " - 1");
    default:
      return std::nullopt;
  }
}

std::optional<Range> LoopRanges::of_call(const clang::CallExpr& call) {
  const std::string name = callee_name(call);
  if (!is_pure_built_in(name) || name.starts_with("get_") || provenance_.is_own(call.getDirectCallee()))
    return std::nullopt;
  std::vector<Range> parts;
  for (unsigned index = name == "clamp" ? 1 : 0; index < call.getNumArgs(); ++index) {
    const std::optional<Range> part = of(call.getArg(index));
    if (!part) return std::nullopt;
    parts.push_back(*part);
  }
  if (parts.size() < 2) return std::nullopt;
  if (name == "clamp") {
    require(parts[0].high + " <= " + parts[1].low);
    return Range{parts[0].low, parts[1].high};
  }
  if (name == "min" || name == "max") {
    const auto choose = name == "min" ? least : greatest;
    return named(choose(parts[0].low, parts[1].low), choose(parts[0].high, parts[1].high));
  }
  for (const Range& factor : {parts[0], parts[1]})
    require(fmt::format("{} >= 0 && {} < 1 << 23", factor.low, factor.high));
  const Range result = product(parts[0], parts[1]);
  return parts.size() == 3 ? sum(result, parts[2]) : result;
}

std::optional<Range> LoopRanges::of(const clang::Expr* integer) {
  integer = integer->IgnoreParens();
  if (!integer->getType()->isIntegerType() || integer->getType()->isBooleanType() ||
      depth_ >= kDeepestExpression)
    return std::nullopt;
  const llvm::SaveAndRestore deeper(depth_,
                                    llvm::isa<clang::ImplicitCastExpr>(integer) ? depth_ : depth_ + 1);
  std::optional<Range> range;
  if (const std::optional<std::int64_t> constant = constant_value(integer, unit_.context())) {
    range = named(std::to_string(*constant), std::to_string(*constant));
  } else if (const auto* cast = llvm::dyn_cast<clang::CastExpr>(integer);
             cast != nullptr && !cast->getSubExpr()->isLValue()) {
    range = of(cast->getSubExpr());
  } else if (!is_int_arithmetic(integer) && is_invariant(integer)) {
    const std::string text =
        fmt::format("(long)({})", unit_.text_of(unit_.extent_of(integer->getSourceRange())));
    range = named(text, text);
  } else if (const clang::VarDecl* variable = variable_named_by(integer)) {
    range = of_variable(variable, *integer);
  } else if (const auto* binary = llvm::dyn_cast<clang::BinaryOperator>(integer)) {
    range = of_binary(*binary);
  } else if (const auto* call = llvm::dyn_cast<clang::CallExpr>(integer)) {
    range = of_call(*call);
  } else if (const auto* unary = llvm::dyn_cast<clang::UnaryOperator>(integer);
             unary != nullptr && unary->getOpcode() == clang::UO_Minus) {
    if (const std::optional<Range> operand = of(unary->getSubExpr()))
      range = named('-' + operand->high, '-' + operand->low);
  }
  if (range) return within_type(*range, integer->getType());
  if (unit_.context().getIntWidth(integer->getType()) == 8 && integer->getType()->isUnsignedIntegerType())
    return named("0", "255");
  return std::nullopt;
}

std::optional<Range> LoopRanges::of_counter(const clang::ForStmt& loop, const clang::VarDecl*& variable) {
  const std::optional<CountedLoop> counted = as_counted(loop);
  if (!counted || can_be_jumped_into(loop)) return std::nullopt;
  variable = counted->counter;
  const auto changes_in = [&](const clang::Stmt* part) {
    return count_changes(part, unit_.context())[variable];
  };
  if (!is_private(*variable) || provenance_.is_address_taken(variable) ||
      changes_in(loop.getBody()) + changes_in(loop.getCond()) + changes_in(loop.getInc()) != 1 ||
      changes_in(loop.getInit()) >
          (is_declared_inside(variable) && llvm::isa<clang::DeclStmt>(loop.getInit()) ? 0 : 1))
    return std::nullopt;
  const std::optional<Range> first = of(counted->first);
  const std::optional<Range> bound = of(counted->test->getRHS());
  const std::optional<Range> step = counted->step != nullptr ? of(counted->step) : named("1", "1");
  if (!first || !bound || !step) return std::nullopt;
  require(step->low + " >= 0");
  const int excluded =
      counted->test->getOpcode() == clang::BO_LT || counted->test->getOpcode() == clang::BO_GT ? 1 : 0;
  Range range = counted->rises ? named(first->low, fmt::format("{} - {}", bound->high, excluded))
                               : named(fmt::format("{} + {}", bound->low, excluded), first->high);
  if (const auto stride =
          counted->step != nullptr ? constant_value(counted->step, unit_.context()) : std::nullopt;
      stride > 1 && counted->rises && first->is_point())
    range = named(range.low, fmt::format("{0} + ({1} - {0}) / {2} * {2}", range.low, range.high, *stride));
  // The step past the end must not wrap either, in the counter's type or in that of the test.
  const Range overshoot = counted->rises
                              ? named(range.low, greatest(range.high + " + " + step->high, first->high))
                              : named(least(range.low + " - " + step->high, first->low), range.high);
  within_type(overshoot, variable->getType());
  if (!counted->test->getLHS()->getType()->isIntegerType()) return std::nullopt;
  within_type(overshoot, counted->test->getLHS()->getType());
  return range;
}

void LoopRanges::enter_body(const clang::ForStmt& loop) {
  const clang::VarDecl* variable = nullptr;
  if (const std::optional<Range> range = of_counter(loop, variable))
    counters_.push_back({&loop, variable, *range, pending_});
  discard();
}

void LoopRanges::leave_body(const clang::ForStmt& loop) {
  if (!counters_.empty() && counters_.back().loop == &loop) counters_.pop_back();
}

void LoopRanges::keep() {
  conditions_.insert(pending_.begin(), pending_.end());
  discard();
}

std::string LoopRanges::conditions() const { return fmt::format("({})", fmt::join(conditions_, ") & (")); }

}  // namespace bulkhead::frontend
