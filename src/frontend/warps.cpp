#include "frontend/warps.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <string>
#include <utility>
#include <vector>

#include "frontend/conditions.h"
#include "frontend/definitions.h"
#include "frontend/edits.h"
#include "frontend/parsed_unit.h"
#include "frontend/program_facts.h"
#include "frontend/syntax.h"

namespace bulkhead::frontend {
namespace {

// Whether the code has volatile memory, or a call with that in its name.
bool has_volatile_or(const clang::Stmt* code, const char* part) {
  bool has = false;
  walk(code, [&](const clang::Stmt& each) {
    const auto* call = llvm::dyn_cast<clang::CallExpr>(&each);
    const auto* expression = llvm::dyn_cast<clang::Expr>(&each);
    has |= call != nullptr ? callee_name(*call).find(part) != std::string::npos
                           : expression != nullptr && expression->getType().isVolatileQualified();
  });
  return has;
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
    may |= is_loop(each) && has_volatile_or(condition_of(each), "atom");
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

bool may_count_on_warps(const Definitions& definitions) {
  return std::ranges::any_of(definitions.used(), [](const Definition& each) {
    return has_volatile_or(each.function->getBody(), "fence");
  });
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
