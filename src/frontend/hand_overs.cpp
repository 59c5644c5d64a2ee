#include "frontend/hand_overs.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <string>
#include <vector>

#include "frontend/access.h"
#include "frontend/definitions.h"
#include "frontend/prelude.h"
#include "frontend/syntax.h"

namespace bulkhead::frontend {
namespace {

// Kinds of atomic, in any memory. Shifted by kLocal, those in local memory.
constexpr unsigned kAny = 1;
constexpr unsigned kUsed = 2;
constexpr unsigned kTested = 4;  // Programs read the value plainly first, to swap it or to spare the atomic.
constexpr unsigned kLocal = 3;

unsigned kinds_of(const clang::CallExpr& call, bool is_used) {
  const std::string name = callee_name(call);
  if (!name.starts_with("atom") || call.getNumArgs() == 0 || !call.getArg(0)->getType()->isPointerType())
    return 0;
  const bool is_tested =
      std::ranges::any_of(std::array{"xchg", "exchange", "_min", "_max", "_or", "_and"},
                          [&](const char* part) { return name.find(part) != std::string::npos; });
  const unsigned kinds = kAny | (is_used ? kUsed : 0) | (is_tested ? kTested : 0);
  return memory_of(call.getArg(0)->getType()->getPointeeType()) == "global" ? kinds : kinds | kinds << kLocal;
}

bool uses_value_of(const clang::Stmt& parent, const clang::Stmt* child) {
  const auto* cast = llvm::dyn_cast<clang::CastExpr>(&parent);
  return cast != nullptr ? !cast->getType()->isVoidType()
                         : llvm::isa<clang::Expr, clang::DeclStmt, clang::ReturnStmt>(parent) ||
                               child == condition_of(parent);
}

}  // namespace

HandOvers::HandOvers(const Definitions& definitions) : definitions_(definitions) {
  for (const Definition& definition : definitions.used()) {
    const clang::Stmt* body = definition.function->getBody();
    if (is_kernel(*definition.function) && atomics_in(body, false) != 0) visit(body, {});
  }
}

HandOvers::Atomics HandOvers::atomics_in(const clang::Stmt* code, bool is_used) {
  if (code == nullptr) return 0;
  const auto [known, is_new] = within_.try_emplace({code, is_used}, 0);
  if (!is_new) return known->second;
  Atomics atomics = 0;
  if (const Definition* callee = definitions_.called_by(*code)) {
    atomics = atomics_in(callee->function->getBody(), false);
  } else if (const auto* call = llvm::dyn_cast<clang::CallExpr>(code)) {
    atomics = kinds_of(*call, is_used);
  }
  for (const clang::Stmt* child : code->children()) atomics |= atomics_in(child, uses_value_of(*code, child));
  return known->second = atomics;
}

void HandOvers::visit(const clang::Stmt* code, Around around) {
  if (code == nullptr) return;
  // With a loop or a `goto`, any part may come before any other.
  if (is_loop(*code) || (llvm::isa<clang::CompoundStmt>(code) &&
                         llvm::any_of(code->children(), llvm::IsaPred<clang::LabelStmt>)))
    around = {around.before | atomics_in(code, false), around.after | atomics_in(code, false)};
  const auto [entry, is_new] = around_.try_emplace(code);
  Around& known = entry->second;
  if (!is_new && (around.before & ~known.before) == 0 && (around.after & ~known.after) == 0) return;
  around = known = {known.before | around.before, known.after | around.after};

  const Definition* callee = definitions_.called_by(*code);
  const std::vector<const clang::Stmt*> children(code->child_begin(), code->child_end());
  // A call's arguments come before the call itself.
  std::vector<Atomics> after(children.size() + 1,
                             around.after | (llvm::isa<clang::CallExpr>(code) ? atomics_in(code, false) : 0));
  for (std::size_t i = children.size(); i-- > 0;) after[i] = after[i + 1] | atomics_in(children[i], true);
  for (std::size_t i = 0; i < children.size(); ++i) {
    visit(children[i], {around.before, after[i + 1]});
    around.before |= atomics_in(children[i], uses_value_of(*code, children[i]));
  }
  if (callee != nullptr) visit(callee->function->getBody(), around);
}

unsigned HandOvers::how(const Access& access, const clang::Stmt& statement) const {
  const bool is_local = memory_of(access.root_type()) == "local";
  const auto found = around_.find(&statement);
  const Around around = found != around_.end() ? found->second : Around();
  const unsigned shift = is_local ? kLocal : 0;
  unsigned how = is_local ? kInLocal : 0;
  if ((around.before >> shift & kUsed) != 0) how |= kAcquired;
  if ((around.after >> shift & kAny) != 0 || access.is_atomic) how |= kReleases;
  if (access.is_write) return how | (access.is_atomic ? kAtomic : kWrite);
  return access.is_atomic || (around.after >> shift & kTested) != 0 ? how | kTolerant : how;
}

}  // namespace bulkhead::frontend
