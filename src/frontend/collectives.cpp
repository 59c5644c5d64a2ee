#include "frontend/collectives.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <set>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "frontend/access.h"
#include "frontend/definitions.h"
#include "frontend/parsed_unit.h"
#include "frontend/syntax.h"

namespace bulkhead::frontend {
namespace {

// Whether a built-in function may give the work-items of a group different results for the same arguments.
bool differs_by_work_item(const clang::FunctionDecl& function) {
  const std::string name = function.getNameAsString();
  return !function.isImplicit() ||
         std::ranges::any_of(std::array{"get_global_id", "get_local_id", "linear_id", "sub_group", "atom",
                                        "scan", "pipe", "__"},
                             [&](const char* part) { return name.find(part) != std::string::npos; });
}

// Finds the functions in which a condition that differs between work-items may decide on a collective. Shared
// memory counts as the same for all who read it at one address. If it is not, they race, which is reported
// too.
class DivergenceFinder {
 public:
  DivergenceFinder(const Definitions& definitions, const Collectives& collectives)
      : definitions_(definitions), collectives_(collectives) {}

  std::set<const clang::FunctionDecl*> run() && {
    for (std::size_t known = SIZE_MAX; std::exchange(known, uneven_.size()) != uneven_.size();) {
      for (const Definition& definition : definitions_.used()) {
        definition_ = &definition;
        some_have_left_ = uneven_.contains(definition.function);
        if (collectives_.are_in(definition.function->getBody())) visit(definition.function->getBody(), false);
      }
    }
    return std::move(diverging_);
  }

 private:
  // Whether it may differ between work-items even if the variables in it do not.
  bool has_source(const clang::Stmt* code) {
    if (code == nullptr) return false;
    const auto [known, is_new] = sources_.try_emplace(code, false);
    if (!is_new) return known->second;
    const auto* call = llvm::dyn_cast<clang::CallExpr>(code);
    const auto* expression = llvm::dyn_cast<clang::Expr>(code);
    bool has = llvm::isa<clang::AsmStmt>(code) ||
               (expression != nullptr && expression->getType().isVolatileQualified());
    if (const Definition* callee = definitions_.called_by(*code)) {
      has = has_source(callee->function->getBody());
    } else if (call != nullptr) {
      has = call->getDirectCallee() == nullptr || differs_by_work_item(*call->getDirectCallee());
    }
    has =
        has || llvm::any_of(code->children(), [this](const clang::Stmt* child) { return has_source(child); });
    return sources_[code] = has;
  }

  bool varies(const clang::Stmt* expression) {
    bool found = has_source(expression);
    walk(expression, [&](const clang::Stmt& each) {
      const clang::VarDecl* variable = variable_named_by(llvm::dyn_cast<clang::DeclRefExpr>(&each));
      found |= variable != nullptr && is_private(*variable) &&
               (uneven_.contains(variable) || definition_->provenance->is_pointed_to(variable));
    });
    return found;
  }

  void note_values(const clang::Stmt& statement, bool is_uneven) {
    for (const clang::VarDecl* variable : variables_declared_by(statement)) {
      if (varies(variable->getInit())) uneven_.insert(variable);
    }
    if (const clang::Expr* target = target_of(statement);
        target != nullptr && (is_uneven || varies(&statement))) {
      if (const auto access = take_apart(target, definition_->function->getASTContext()))
        uneven_.insert(access->variable);
    }
    const auto* call = llvm::dyn_cast<clang::CallExpr>(&statement);
    const Definition* callee = definitions_.called_by(statement);
    for (unsigned index = 0;
         callee != nullptr && index < std::min(call->getNumArgs(), callee->function->getNumParams());
         ++index) {
      if (varies(call->getArg(index))) uneven_.insert(callee->function->getParamDecl(index));
    }
    if (call != nullptr && (is_uneven || some_have_left_) &&
        (callee != nullptr ? collectives_.are_in(callee->function->getBody())
                           : is_collective(callee_name(*call))))
      diverging_.insert(definition_->function);
  }

  // For one that only some work-items take.
  void note_jump(const clang::Stmt& statement) {
    if (llvm::isa<clang::BreakStmt>(statement)) uneven_.insert(enclosing_.back());
    if (llvm::isa<clang::ContinueStmt>(statement))
      uneven_.insert(*std::find_if(enclosing_.rbegin(), enclosing_.rend(),
                                   [](const clang::Stmt* each) { return is_loop(*each); }));
    if (llvm::isa<clang::GotoStmt>(statement)) uneven_.insert(definition_->function);
    if (!llvm::isa<clang::ReturnStmt>(statement)) return;
    some_have_left_ = true;
    uneven_.insert(enclosing_.begin(), enclosing_.end());
  }

  void visit(const clang::Stmt* statement, bool is_uneven) {
    if (statement == nullptr) return;
    const bool is_left = is_loop(*statement) || llvm::isa<clang::SwitchStmt>(statement);
    const clang::Expr* condition = condition_of(*statement);
    const bool splits = uneven_.contains(statement) || varies(condition);
    if (is_left) enclosing_.push_back(statement);
    for (const clang::Stmt* child : statement->children())
      visit(child, is_uneven || (splits && (child != condition || is_loop(*statement))));
    if (is_left) enclosing_.pop_back();
    note_values(*statement, is_uneven);
    if (is_uneven) note_jump(*statement);
  }

  const Definitions& definitions_;
  const Collectives& collectives_;
  const Definition* definition_ = nullptr;
  std::unordered_map<const clang::Stmt*, bool> sources_;
  // Variables that vary, loops that are left at different times, and functions with a `goto` that only some
  // take.
  std::set<const void*> uneven_;
  std::vector<const clang::Stmt*> enclosing_;
  bool some_have_left_ = false;
  std::set<const clang::FunctionDecl*> diverging_;
};

}  // namespace

bool is_barrier(const std::string& name) { return name == "barrier" || name == "work_group_barrier"; }

bool is_collective(const std::string& name) {
  return is_barrier(name) || name.starts_with("work_group_") || name == "async_work_group_copy" ||
         name == "async_work_group_strided_copy" || name == "wait_group_events";
}

Collectives::Collectives(const Definitions& definitions) : definitions_(definitions) {
  const std::set<const clang::FunctionDecl*> diverging = DivergenceFinder(definitions, *this).run();
  for (const Definition& kernel : definitions.used()) {
    if (diverging.empty() || !is_kernel(*kernel.function)) continue;
    std::set<const clang::FunctionDecl*> reached = definitions.reached_from(*kernel.function);
    std::erase_if(reached,
                  [this](const clang::FunctionDecl* function) { return !are_in(function->getBody()); });
    if (std::ranges::none_of(reached, [&](const auto* function) { return diverging.contains(function); }))
      continue;
    for (const Definition& each : definitions.used()) {
      if (!reached.contains(each.function)) continue;
      const clang::Stmt* obstacle = each.function->getReturnType()->isPointerType()
                                        ? each.function->getBody()
                                        : first_obstacle(each.function->getBody());
      walk(each.function->getBody(), [&](const clang::Stmt& statement) {
        if (llvm::isa<clang::GotoStmt>(statement)) obstacle = &statement;
      });
      const ParsedUnit& unit = each.provenance->unit();
      if (obstacle != nullptr)
        obstacles_.try_emplace(kernel.function,
                               unit.preprocessed().place_of(unit.offset_of(obstacle->getBeginLoc())));
    }
    if (!obstacles_.contains(kernel.function)) in_lockstep_.merge(reached);
  }
}

bool Collectives::are_in(const clang::Stmt* code) const {
  if (code == nullptr) return false;
  const auto [known, is_new] = known_.try_emplace(code, false);
  if (!is_new) return known->second;
  const auto* call = llvm::dyn_cast<clang::CallExpr>(code);
  const Definition* callee = definitions_.called_by(*code);
  const bool has = (callee != nullptr ? are_in(callee->function->getBody())
                                      : call != nullptr && is_collective(callee_name(*call))) ||
                   llvm::any_of(code->children(), [this](const clang::Stmt* child) { return are_in(child); });
  return known_[code] = has;
}

// An idle work-item runs all that lies between a statement and its collectives, so that must do no harm.
const clang::Stmt* Collectives::first_obstacle(const clang::Stmt* code) const {
  if (!are_in(code)) return nullptr;
  const auto* expression = llvm::dyn_cast<clang::Expr>(code);
  bool is_harmless =
      expression == nullptr
          ? is_loop(*code) || llvm::isa<clang::CompoundStmt, clang::IfStmt, clang::AttributedStmt,
                                        clang::DeclStmt, clang::ReturnStmt>(code)
          : llvm::isa<clang::ParenExpr, clang::CastExpr, clang::UnaryOperator, clang::BinaryOperator,
                      clang::CallExpr>(code) &&
                condition_of(*code) == nullptr && !expression->isLValue() &&
                !expression->getType()->isPointerType();
  if (const auto* call = llvm::dyn_cast<clang::CallExpr>(code)) {
    const Definition* callee = definitions_.called_by(*code);
    is_harmless &= callee != nullptr ? are_in(callee->function->getBody())
                                     : is_collective(callee_name(*call)) ||
                                           llvm::none_of(call->arguments(), [](const clang::Expr* argument) {
                                             return argument->getType()->isPointerType() ||
                                                    argument->getType()->isImageType();
                                           });
  }
  if (!is_harmless) return code;
  for (const clang::Stmt* child : code->children()) {
    if (const clang::Stmt* obstacle = first_obstacle(child)) return obstacle;
  }
  return nullptr;
}

bool Collectives::needs_meeting(const clang::CallExpr& call, const clang::FunctionDecl& function) const {
  const std::string name = callee_name(call);
  if (runs_in_lockstep(function)) return true;
  return is_barrier(name) ? !call.getArg(0)->isEvaluatable(function.getASTContext())
                          : !name.starts_with("work_group_");
}

bool Collectives::has_meetings(const clang::FunctionDecl& kernel) const {
  bool has = false;
  for (const clang::FunctionDecl* function : definitions_.reached_from(kernel)) {
    walk(function->getBody(), [&](const clang::Stmt& statement) {
      const auto* call = llvm::dyn_cast<clang::CallExpr>(&statement);
      has |= call != nullptr && definitions_.called_by(statement) == nullptr &&
             is_collective(callee_name(*call)) && needs_meeting(*call, *function);
    });
  }
  return has;
}

std::string Collectives::obstacle_in(const clang::FunctionDecl& kernel) const {
  const auto found = obstacles_.find(&kernel);
  return found != obstacles_.end() ? found->second : "";
}

}  // namespace bulkhead::frontend
