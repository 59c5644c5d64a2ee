#include "frontend/survey.h"

#include <algorithm>
#include <array>
#include <iterator>
#include <list>
#include <map>
#include <ranges>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/state/behaviour.h"
#include "frontend/access.h"
#include "frontend/assembly.h"
#include "frontend/invocation.h"
#include "frontend/parsed_unit.h"
#include "frontend/syntax.h"
#include "protocol/checks/analysis.h"

namespace bulkhead::frontend {
namespace {

bool takes_unchecked_pointer(const clang::CallExpr& call, const clang::ASTContext& context) {
  constexpr std::array<std::string_view, 7> kHarmless{
      "printf", "prefetch", "wait_group_events", "to_global", "to_local", "to_private", "get_fence"};
  return llvm::any_of(call.arguments(),
                      [](const clang::Expr* argument) { return argument->getType()->isPointerType(); }) &&
         std::ranges::count(kHarmless, callee_name(call)) == 0 && !is_group_copy(call) &&
         accesses_of_built_in(call, context).empty();
}

// Whether a built-in function may give another result, or act in another order, on another run.
bool is_varying(const clang::FunctionDecl& function, const ParsedUnit& unit) {
  const std::string name = function.getNameAsString();
  constexpr std::array<std::string_view, 7> kPrefixes{
      "atomic_", "atom_", "__sync_", "__atomic_", "clock_read_", "__builtin_read", "__builtin_amdgcn"};
  const bool is_vendors =
      unit.is_unknown_function(name) ||
      (!function.isImplicit() && unit.context().getSourceManager().isInMainFile(function.getLocation()));
  return is_vendors || (name != "atomic_work_item_fence" && std::ranges::any_of(kPrefixes, [&](auto prefix) {
                          return name.starts_with(prefix);
                        }));
}

}  // namespace

Survey::Survey(const std::list<ParsedUnit>& units) {
  std::vector<std::pair<const ParsedUnit*, Function*>> bodies;
  for (const ParsedUnit& unit : units) {
    for (const clang::Decl* declaration : unit.declarations()) {
      if (const auto* variable = llvm::dyn_cast<clang::VarDecl>(declaration))
        note_variable(*variable, nullptr);
      if (const auto* assembly = llvm::dyn_cast<clang::FileScopeAsmDecl>(declaration))
        has_changeable_variables_ |= declares_variable(*assembly->getAsmString());
    }
    for (const clang::FunctionDecl* function : unit.definitions()) {
      own_functions_.insert(function->getNameAsString());
      bodies.emplace_back(&unit,
                          &functions_.emplace(function->getNameAsString(), Function{function})->second);
    }
  }
  for (const auto& body : bodies)
    walk(body.second->declaration->getBody(), [&](const clang::Stmt& statement) {
      note_statement(*body.first, statement, *body.second);
      note_behaviour(*body.first, statement, *body.second);
    });
  for (const auto& [name, function] : functions_) {
    if (is_kernel(*function.declaration)) used_functions_.merge(reached_from(name));
  }
}

std::set<std::string> Survey::reached_from(const std::string& name) const {
  std::set<std::string> reached{name};
  for (std::vector<std::string> next{name}; !next.empty();) {
    const auto [first, last] = functions_.equal_range(next.back());
    next.pop_back();
    for (const auto& [callee, each] : std::ranges::subrange(first, last))
      std::ranges::copy_if(each.callees, std::back_inserter(next),
                           [&](const std::string& other) { return reached.insert(other).second; });
  }
  return reached;
}

void Survey::note_variable(const clang::VarDecl& variable, Function* owner) {
  const clang::ASTContext& context = variable.getASTContext();
  const std::string memory = memory_of(variable.getType());
  has_global_variables_ |= memory == "global";
  has_changeable_variables_ |= memory == "global" && !variable.getType().isConstant(context);
  if (owner != nullptr && memory == "private") owner->private_bytes += size_of(variable.getType(), context);
  if (owner != nullptr && memory == "local") owner->local_bytes += size_of(variable.getType(), context);
}

void Survey::note_statement(const ParsedUnit& unit, const clang::Stmt& statement, Function& function) {
  const auto note_unchecked = [&](const std::string& what) {
    if (function.unchecked.empty())
      function.unchecked =
          what + " at " + unit.preprocessed().place_of(unit.offset_of(statement.getBeginLoc()));
  };
  for (const clang::VarDecl* variable : variables_declared_by(statement)) note_variable(*variable, &function);
  if (const auto* assembly = llvm::dyn_cast<clang::AsmStmt>(&statement);
      assembly != nullptr && llvm::any_of(assembly->inputs(), [](const clang::Expr* input) {
        return input->getType()->isPointerType();
      }))
    note_unchecked("inline assembly");
  function.synchronises_sub_groups |= llvm::isa<clang::AsmStmt>(statement);
  const auto* call = llvm::dyn_cast<clang::CallExpr>(&statement);
  if (call == nullptr || call->getDirectCallee() == nullptr) return;
  const std::string name = callee_name(*call);
  function.synchronises_sub_groups |= name == "sub_group_barrier" || name.starts_with("__builtin_amdgcn");
  if (own_functions_.contains(name)) {
    function.callees.insert(name);
    if (is_kernel(*call->getDirectCallee())) called_kernels_.insert(name);
  } else if (takes_unchecked_pointer(*call, unit.context())) {
    note_unchecked(name);
  }
}

void Survey::note_behaviour(const ParsedUnit& unit, const clang::Stmt& statement, Function& function) {
  if (const auto* assembly = llvm::dyn_cast<clang::GCCAsmStmt>(&statement))
    has_changeable_variables_ |= declares_variable(*assembly->getAsmString());
  if (llvm::isa<clang::BlockExpr>(statement)) throw Unsupported("it uses blocks");
  const auto* expression = llvm::dyn_cast<clang::Expr>(&statement);
  function.uses_volatile |= expression != nullptr && expression->getType().isVolatileQualified();
  function.may_vary |= llvm::isa<clang::AsmStmt, clang::AtomicExpr>(statement);
  const auto* call = llvm::dyn_cast<clang::CallExpr>(&statement);
  if (call == nullptr || call->getDirectCallee() == nullptr) return;
  const std::string name = callee_name(*call);
  function.may_print |= name == "printf" || name == "__builtin_printf";
  // A program may overload a built-in function's name.
  const bool is_defined = call->getDirectCallee()->hasBody() ||
                          (own_functions_.contains(name) && !call->getDirectCallee()->isImplicit());
  function.may_vary |= !is_defined && is_varying(*call->getDirectCallee(), unit);
}

state::KernelBehaviour Survey::behaviour_of(
    const std::string& kernel, const std::map<std::string, std::string>& stored_addresses) const {
  state::KernelBehaviour behaviour{
      .name = kernel, .may_vary = false, .uses_volatile = false, .may_print = false};
  for (const std::string& used : reached_from(kernel)) {
    const auto [first, last] = functions_.equal_range(used);
    for (const auto& [callee, each] : std::ranges::subrange(first, last)) {
      behaviour.may_vary |= each.may_vary;
      behaviour.uses_volatile |= each.uses_volatile;
      behaviour.may_print |= each.may_print;
    }
    if (const auto place = stored_addresses.find(used); place != stored_addresses.end())
      behaviour.stores_address_at = place->second;
  }
  return behaviour;
}

std::vector<checks::Kernel> Survey::kernels() const {
  std::vector<checks::Kernel> kernels;
  for (const auto& [name, function] : functions_) {
    if (!is_kernel(*function.declaration)) continue;
    checks::Kernel& kernel = kernels.emplace_back(checks::Kernel{.name = name, .may_wait_for_others = false});
    for (const clang::ParmVarDecl* parameter : function.declaration->parameters())
      kernel.parameters.push_back({parameter->getNameAsString(),
                                   type_name(parameter->getType(), parameter->getASTContext()),
                                   parameter->getType()->isPointerType(),
                                   parameter->getType()->isPointerType() &&
                                       memory_of(parameter->getType()->getPointeeType()) == "local"});
    for (const std::string& used : reached_from(name)) {
      const auto [first, last] = functions_.equal_range(used);
      for (const auto& [callee, each] : std::ranges::subrange(first, last)) {
        kernel.private_bytes += each.private_bytes;
        kernel.local_bytes += each.local_bytes;
        kernel.synchronises_sub_groups |= each.synchronises_sub_groups;
        kernel.may_wait_for_others |= each.may_vary || each.uses_volatile;
        if (kernel.unchecked.empty()) kernel.unchecked = each.unchecked;
      }
    }
  }
  return kernels;
}

}  // namespace bulkhead::frontend
