#include "frontend/hoisting.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <unordered_set>
#include <utility>

#include "frontend/access.h"
#include "frontend/bounds.h"
#include "frontend/conditions.h"
#include "frontend/provenance.h"
#include "frontend/ranges.h"
#include "frontend/syntax.h"

namespace bulkhead::frontend {
namespace {

// Work-items that took different copies of a loop would not meet at its barriers, or keep in step.
bool needs_all_work_items(const clang::Stmt* code, const Provenance& provenance,
                          std::unordered_set<const clang::Stmt*>& seen) {
  bool needs = false;
  walk(code, [&](const clang::Stmt& statement) {
    const auto* expression = llvm::dyn_cast<clang::Expr>(&statement);
    needs |= llvm::isa<clang::AsmStmt>(statement) ||
             (expression != nullptr && expression->getType().isVolatileQualified() &&
              memory_of(expression->getType()) != "private");
    const auto* call = llvm::dyn_cast<clang::CallExpr>(&statement);
    if (call == nullptr || needs) return;
    if (provenance.is_own(call->getDirectCallee())) {
      const clang::Stmt* body = call->getDirectCallee()->getBody();
      needs = body == nullptr || (seen.insert(body).second && needs_all_work_items(body, provenance, seen));
    } else {
      const std::string name = callee_name(*call);
      needs = name.starts_with("__") ||
              (!name.starts_with("get_") &&
               std::ranges::any_of(std::array{"barrier", "group", "fence"},
                                   [&](const char* part) { return name.find(part) != std::string::npos; }));
    }
  });
  return needs;
}

bool can_be_written_twice(const clang::ForStmt& loop, const Provenance& provenance) {
  bool has_static = false;
  walk(&loop, [&](const clang::Stmt& statement) {
    for (const clang::VarDecl* variable : variables_declared_by(statement))
      has_static |= !is_private(*variable);
  });
  std::unordered_set<const clang::Stmt*> seen;
  return !has_static && !can_be_jumped_into(loop) && !needs_all_work_items(&loop, provenance, seen);
}

// Finds the accesses in a loop that one test before the loop can cover, and writes that test.
class Hoister {
 public:
  Hoister(const clang::ForStmt& loop, const FunctionScope& scope, const NeedsCheck& needs_check)
      : scope_(scope),
        context_(scope.unit.context()),
        ranges_(loop, scope.unit, scope.provenance),
        needs_check_(needs_check) {
    visit(&loop);
  }

  std::optional<HoistedChecks> result() {
    if (covered_.empty()) return std::nullopt;
    return HoistedChecks{ranges_.declarations(), ranges_.conditions(), std::move(covered_)};
  }

 private:
  // The object that a pointer stays in, and its offsets there in bytes.
  struct Reach {
    Bounds bounds;
    std::string start;  // The offset of the variable that it is based on.
    Range offsets;
  };

  void visit(const clang::Stmt* statement) {
    if (statement == nullptr) return;
    if (const auto* loop = llvm::dyn_cast<clang::ForStmt>(statement)) {
      ranges_.enter_body(*loop);
      visit(loop->getBody());
      return ranges_.leave_body(*loop);
    }
    if (const std::optional<Access> access = access_made_by(*statement, context_)) consider(*access);
    if (const auto* call = llvm::dyn_cast<clang::CallExpr>(statement);
        call != nullptr && !scope_.provenance.is_own(call->getDirectCallee())) {
      for (const Access& access : accesses_of_built_in(*call, context_)) consider(access);
    }
    for (const clang::Stmt* child : statement->children()) visit(child);
  }

  // The compiler removes the checks of private arrays itself, where it can keep those in registers.
  void consider(const Access& access) {
    if (!needs_check_(access) || scope_.provenance.memory_reached_by(access) == "private" ||
        !access.member_arrays.empty() || scope_.provenance.may_be_misaligned(access))
      return;
    const std::optional<Reach> reach = reach_of(access);
    if (!reach) return ranges_.discard();
    // A wild pointer may be any distance away, so a sum with `start` could overflow.
    ranges_.require(fmt::format("{} >= -{}", reach->start, reach->offsets.low));
    ranges_.require(fmt::format("{} <= (long){} - {} - {}", reach->start, reach->bounds.size,
                                reach->offsets.high, access.width));
    ranges_.keep();
    covered_.insert(key_of(access));
  }

  std::optional<Reach> moved(std::optional<Reach> reach, const clang::Expr* index, std::uint64_t stride) {
    const std::optional<Range> range = reach ? ranges_.of(index) : std::nullopt;
    if (!reach || !range) return std::nullopt;
    reach->offsets = ranges_.sum(reach->offsets, ranges_.scaled(*range, stride));
    return reach;
  }

  std::optional<Reach> reach_of(const Access& access) {
    std::optional<Reach> reach = access.pointer != nullptr
                                     ? reach_of(access.pointer)
                                     : Reach{scope_.hidden.of_object(*access.variable), "0", {"0", "0"}};
    for (const Access::Index& index : access.indexes) {
      if (index.stride != 0) reach = moved(reach, index.value, index.stride);
    }
    const std::string fixed = std::to_string(access.fixed_offset);
    if (reach) reach->offsets = ranges_.sum(reach->offsets, {fixed, fixed});
    return reach;
  }

  std::optional<Reach> reach_of(const clang::Expr* pointer) {
    pointer = pointer->IgnoreParens();
    const auto* unary = llvm::dyn_cast<clang::UnaryOperator>(pointer);
    if (const clang::Expr* lvalue = unary != nullptr && unary->getOpcode() == clang::UO_AddrOf
                                        ? unary->getSubExpr()
                                        : array_behind(pointer)) {
      const std::optional<Access> access = take_apart(lvalue, context_);
      return access ? reach_of(*access) : std::nullopt;
    }
    if (const auto* sum = llvm::dyn_cast<clang::BinaryOperator>(pointer);
        sum != nullptr && sum->getOpcode() == clang::BO_Add && sum->getLHS()->getType()->isPointerType())
      return moved(reach_of(sum->getLHS()), sum->getRHS(),
                   size_of(sum->getType()->getPointeeType(), context_));
    const auto* cast = llvm::dyn_cast<clang::CastExpr>(pointer);
    if (cast == nullptr || !cast->getSubExpr()->getType()->isPointerType()) return std::nullopt;
    if (cast->getCastKind() != clang::CK_LValueToRValue) return reach_of(cast->getSubExpr());
    const clang::VarDecl* variable = variable_named_by(pointer);
    if (!scope_.provenance.is_tracked(variable)) return std::nullopt;
    if (const clang::Expr* value = ranges_.sole_value_of(variable)) return reach_of(value);
    if (!ranges_.is_invariant(pointer)) return std::nullopt;
    const Bounds bounds = scope_.hidden.of_tracked(*variable);
    return Reach{bounds,
                 fmt::format("(long)(({}){} - {})", byte_pointer_to(variable->getType()->getPointeeType()),
                             variable->getNameAsString(), bounds.start),
                 {"0", "0"}};
  }

  const FunctionScope& scope_;
  const clang::ASTContext& context_;
  LoopRanges ranges_;
  const NeedsCheck& needs_check_;
  AccessSet covered_;
};

}  // namespace

std::optional<HoistedChecks> hoist_checks(const clang::ForStmt& loop, const FunctionScope& scope,
                                          const NeedsCheck& needs_check) {
  return can_be_written_twice(loop, scope.provenance) ? Hoister(loop, scope, needs_check).result()
                                                      : std::nullopt;
}

}  // namespace bulkhead::frontend
