#include "frontend/warps.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "frontend/conditions.h"
#include "frontend/definitions.h"
#include "frontend/edits.h"
#include "frontend/parsed_unit.h"
#include "frontend/program_facts.h"
#include "frontend/syntax.h"
#include "protocol/checks/analysis.h"

namespace bulkhead::frontend {
namespace {

bool is_volatile(const clang::Stmt& code) {
  const auto* expression = llvm::dyn_cast<clang::Expr>(&code);
  return expression != nullptr && expression->getType().isVolatileQualified();
}

bool counts_on_warps(const clang::FunctionDecl* function) {
  constexpr std::int64_t kLocalFence = 1;
  bool counts = false;
  walk(function->getBody(), [&](const clang::Stmt& each) {
    const auto* call = llvm::dyn_cast<clang::CallExpr>(&each);
    if (call != nullptr && call->getNumArgs() != 0 && callee_name(*call).ends_with("_fence"))
      counts |= (constant_value(call->getArg(0), function->getASTContext()).value_or(kLocalFence) &
                 kLocalFence) != 0;
    counts |= is_volatile(each) && memory_of(llvm::cast<clang::Expr>(each).getType()) == "local";
  });
  return counts;
}

bool has_nested_loops(const clang::Stmt* code, const Definitions& definitions, bool in_loop = false) {
  if (code == nullptr) return false;
  if (in_loop && is_loop(*code)) return true;
  const Definition* callee = definitions.called_by(*code);
  return (callee != nullptr && has_nested_loops(callee->function->getBody(), definitions, in_loop)) ||
         llvm::any_of(code->children(), [&](const clang::Stmt* child) {
           return has_nested_loops(child, definitions, in_loop || is_loop(*code));
         });
}

bool polls(const clang::Stmt* condition) {
  bool does = false;
  walk(condition, [&](const clang::Stmt& each) {
    const auto* call = llvm::dyn_cast<clang::CallExpr>(&each);
    does |= is_volatile(each) || (call != nullptr && callee_name(*call).starts_with("atom"));
  });
  return does;
}

// Then it may wait for another work-item of its warp, which must not wait for it in turn.
bool may_spin(const clang::Stmt* code, const Definitions& definitions) {
  bool may = false;
  walk(code, [&](const clang::Stmt& each) {
    if (const Definition* callee = definitions.called_by(each)) {
      may = may || may_spin(callee->function->getBody(), definitions);
    } else if (const auto* call = llvm::dyn_cast<clang::CallExpr>(&each)) {
      may |= std::ranges::any_of(std::array{"xchg", "exchange", "test_and_set"}, [&](const char* part) {
        return callee_name(*call).find(part) != std::string::npos;
      });
    }
    may |= is_loop(each) && polls(condition_of(each));
  });
  return may;
}

// Whether all who come to its start come to its end, and no others.
bool is_closed(const clang::Stmt* code, bool in_loop = false, bool in_switch = false) {
  if (code == nullptr) return true;
  if (llvm::isa<clang::ReturnStmt, clang::GotoStmt, clang::LabelStmt>(code)) return false;
  if (llvm::isa<clang::ContinueStmt>(code)) return in_loop;
  if (llvm::isa<clang::BreakStmt>(code)) return in_loop || in_switch;
  return (in_switch || !llvm::isa<clang::SwitchCase>(code)) &&
         llvm::all_of(code->children(), [&](const clang::Stmt* child) {
           return is_closed(child, in_loop || is_loop(*code),
                            in_switch || llvm::isa<clang::SwitchStmt>(code));
         });
}

bool may_split(const clang::Stmt* code) {
  bool may = false;
  walk(code, [&](const clang::Stmt& each) {
    may |= condition_of(each) != nullptr || llvm::isa<clang::CallExpr>(each);
  });
  return may;
}

}  // namespace

checks::Kernel::Warps warps_of(const clang::FunctionDecl& kernel, const ProgramFacts& program) {
  using enum checks::Kernel::Warps;
  if (std::ranges::none_of(program.definitions.reached_from(kernel), counts_on_warps)) return kMaySplit;
  return program.collectives.runs_in_lockstep(kernel) ||
                 has_nested_loops(kernel.getBody(), program.definitions)
             ? kRuleOutThoroughForm
             : kKeptTogether;
}

void keep_warps_together(const std::vector<const clang::Stmt*>& statements, Extent extent,
                         const FunctionScope& scope, Edits& edits) {
  if (!scope.tables.is_thorough() || !scope.tables.needs().keeps_warps) return;
  for (const clang::Stmt* statement : statements) {
    const unsigned end = scope.unit.end_of_statement(*statement);
    const unsigned begin = std::exchange(extent.begin, end);
    if (end > extent.end) return;  // It has no semicolon of its own, like the step of a loop.
    if (!may_split(statement) || !is_closed(statement) || may_spin(statement, scope.program.definitions))
      continue;
    edits.insert(begin, fmt::format(" uint __bh_lanes{} = __bh_warp(); ", begin));
    edits.insert(end, fmt::format(" __bh_rejoin(__bh_lanes{}); ", begin));
  }
}

}  // namespace bulkhead::frontend
