#include "frontend/parameter_uses.h"

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "base/report/finding.h"
#include "base/state/behaviour.h"
#include "frontend/access.h"
#include "frontend/definitions.h"
#include "frontend/linear_offsets.h"
#include "frontend/parameter_types.h"
#include "frontend/provenance.h"
#include "frontend/syntax.h"
#include "protocol/checks/analysis.h"
#include "protocol/wire/notices.h"

namespace bulkhead::frontend {
namespace {

// The parameters that a pointer may come from, by index.
using Sources = std::set<unsigned>;
constexpr unsigned kUnknownSource = ~0U;
constexpr std::size_t kMostLinearUses = 16;

// What a function does with its pointers.
struct Summary {
  std::map<unsigned, std::vector<wire::MemoryUse>> uses;
  std::map<unsigned, std::uint64_t> granules;  // The bits of all accesses' granules.
  Sources written_unseen;
  Sources returned;
};

void add_use(std::vector<wire::MemoryUse>& uses, wire::MemoryUse use) {
  if (uses.size() >= kMostLinearUses) use.offset.reset();
  const auto covers = [&](const wire::MemoryUse& known) {
    return known.is_write == use.is_write && known.is_atomic == use.is_atomic &&
           (!known.offset || (known.offset == use.offset && known.width >= use.width));
  };
  if (std::ranges::none_of(uses, covers)) uses.push_back(std::move(use));
}

// Works out the Summary of each of a program's functions on demand, and remembers it.
class Summaries {
 public:
  explicit Summaries(const Definitions& definitions) : definitions_(definitions) {}

  const Summary& of(const clang::CallExpr& call) { return of(*definitions_.called_by(call)); }
  const Summary& of(const Definition& definition);

 private:
  const Definitions& definitions_;
  std::map<const clang::FunctionDecl*, Summary> known_;
};

// Reads one function's body to make its Summary.
class FunctionReader {
 public:
  FunctionReader(const Definition& definition, Summaries& summaries)
      : function_(*definition.function),
        provenance_(*definition.provenance),
        context_(function_.getASTContext()),
        summaries_(summaries),
        offsets_(function_, provenance_) {}

  Summary read() {
    for (const clang::ParmVarDecl* parameter : function_.parameters())
      held_[parameter] = {parameter->getFunctionScopeIndex()};
    for (bool changed = true; std::exchange(changed, false);)
      walk(function_.getBody(),
           [&](const clang::Stmt& statement) { changed |= follow_assignments(statement); });
    visit(function_.getBody());
    return std::move(summary_);
  }

 private:
  bool follow_assignments(const clang::Stmt& statement) {
    const auto assign = [this](const clang::VarDecl* variable, const clang::Expr* value) {
      if (value == nullptr || !provenance_.is_tracked(variable)) return false;
      Sources added = sources_of(value);
      Sources& held = held_[variable];
      const std::size_t before = held.size();
      held.merge(added);
      return held.size() != before;
    };
    if (const auto* binary = llvm::dyn_cast<clang::BinaryOperator>(&statement);
        binary != nullptr && binary->getOpcode() == clang::BO_Assign)
      return assign(variable_named_by(binary->getLHS()), binary->getRHS());
    bool changed = false;
    for (const clang::VarDecl* variable : variables_declared_by(statement))
      changed |= assign(variable, variable->getInit());
    return changed;
  }

  // For some of a callee's sources.
  Sources passed(const clang::CallExpr& call, const Sources& in_callee) {
    Sources sources;
    for (const unsigned index : in_callee)
      sources.merge(index < call.getNumArgs() ? sources_of(call.getArg(index)) : Sources{kUnknownSource});
    return sources;
  }

  Sources sources_of(const clang::Expr* pointer) {
    const Origin origin = provenance_.origin_of(pointer);
    if (origin.kind == Origin::Kind::kUnknown) return {kUnknownSource};
    if (origin.kind == Origin::Kind::kVariable) return held_[origin.variable];
    if (const auto* call = llvm::dyn_cast_or_null<clang::CallExpr>(origin.result))
      return passed(*call, summaries_.of(*call).returned);
    Sources sources;
    if (const auto* choice = llvm::dyn_cast_or_null<clang::ConditionalOperator>(origin.result)) {
      sources = sources_of(choice->getTrueExpr());
      sources.merge(sources_of(choice->getFalseExpr()));
    }
    return sources;
  }

  void note(const Access& access, const clang::Stmt& place, bool is_one_access = true) {
    const std::string memory = memory_of(access.root_type());
    if (access.pointer == nullptr || memory == "private" || memory == "local") return;
    wire::MemoryUse use{provenance_.unit().place_of(place), false, access.is_atomic,
                        is_one_access ? offsets_.of(access) : std::nullopt, access.width};
    for (const unsigned source : sources_of(access.pointer)) {
      summary_.granules[source] |= access.granule();
      use.is_write = false;
      if (access.is_read()) add_use(summary_.uses[source], use);
      use.is_write = true;
      if (access.is_write) add_use(summary_.uses[source], use);
      if (access.is_write && (source == kUnknownSource || !is_one_access))
        summary_.written_unseen.insert(source);
    }
  }

  void note_call(const clang::CallExpr& call) {
    if (!provenance_.is_own(call.getDirectCallee())) {
      for (const Access& access : accesses_of_built_in(call, context_)) note(access, call);
      for (unsigned side = 0; side < 2 && is_group_copy(call); ++side)
        note(access_through(call.getArg(side), side == 0, context_), call, false);
      return;
    }
    const Summary& callee = summaries_.of(call);
    summary_.written_unseen.merge(passed(call, callee.written_unseen));
    for (const auto& [index, uses] : callee.uses) {
      for (const unsigned source : passed(call, {index})) {
        summary_.granules[source] |= callee.granules.at(index);
        for (wire::MemoryUse use : uses) {
          use.offset.reset();
          add_use(summary_.uses[source], std::move(use));
        }
      }
    }
  }

  // Children first, so that what an assignment reads comes before what it writes.
  void visit(const clang::Stmt* statement) {
    if (statement == nullptr || llvm::isa<clang::UnaryExprOrTypeTraitExpr>(statement)) return;
    for (const clang::Stmt* child : statement->children()) visit(child);
    if (const std::optional<Access> access = access_made_by(*statement, context_)) note(*access, *statement);
    if (const auto* call = llvm::dyn_cast<clang::CallExpr>(statement)) note_call(*call);
    if (const auto* returned = llvm::dyn_cast<clang::ReturnStmt>(statement);
        returned != nullptr && returned->getRetValue() != nullptr &&
        function_.getReturnType()->isPointerType())
      summary_.returned.merge(sources_of(returned->getRetValue()));
  }

  const clang::FunctionDecl& function_;
  const Provenance& provenance_;
  const clang::ASTContext& context_;
  Summaries& summaries_;
  const LinearOffsets offsets_;
  std::map<const clang::VarDecl*, Sources> held_;
  Summary summary_;
};

// A function that calls itself finds its own summary empty.
const Summary& Summaries::of(const Definition& definition) {
  const auto [entry, is_new] = known_.try_emplace(definition.function);
  if (is_new) entry->second = FunctionReader(definition, *this).read();
  return entry->second;
}

std::vector<wire::MemoryUse> uses_of_image(const clang::ParmVarDecl& image, const Provenance& provenance) {
  const std::string type = image.getType().getCanonicalType().getAsString();
  const report::Place place =
      provenance.unit().preprocessed().place_at(provenance.unit().offset_of(image.getLocation()));
  std::vector<wire::MemoryUse> uses;
  if (type.find("write_only") == std::string::npos) uses.push_back({place, false});
  if (type.find("read_only") == std::string::npos) uses.push_back({place, true});
  return uses;
}

state::ParameterBehaviour::Kind kind_of(clang::QualType type) {
  using enum state::ParameterBehaviour::Kind;
  if (type->isPointerType()) return memory_of(type->getPointeeType()) == "local" ? kLocal : kBuffer;
  if (type->isImageType()) return kImage;
  if (type->isSamplerT()) return kSampler;
  if (type->isQueueT()) return kQueue;
  return type->isPipeType() ? kPipe : kNumber;
}

}  // namespace

void find_parameter_uses(const Definitions& definitions, std::vector<checks::Kernel>& kernels,
                         state::Behaviour& behaviour) {
  Summaries summaries(definitions);
  for (std::size_t position = 0; position < kernels.size(); ++position) {
    checks::Kernel& kernel = kernels[position];
    const Definition& definition = definitions.named(kernel.name);
    describe_parameter_types(definitions, kernel);
    Summary summary = summaries.of(definition);
    const bool writes_anywhere = !kernel.unchecked.empty() || summary.written_unseen.contains(kUnknownSource);
    const bool reads_anywhere = !kernel.unchecked.empty() || summary.uses.contains(kUnknownSource);
    for (const clang::ParmVarDecl* declared : definition.function->parameters()) {
      const unsigned index = declared->getFunctionScopeIndex();
      wire::Parameter& parameter = kernel.parameters.at(index);
      kernel.granules.push_back(std::uint64_t{1} << std::countr_zero(summary.granules[index] |
                                                                     summary.granules[kUnknownSource] | 64));
      if (declared->getType()->isImageType())
        parameter.uses = uses_of_image(*declared, *definition.provenance);
      if (parameter.is_pointer) {
        parameter.uses = std::move(summary.uses[index]);
        parameter.has_unseen_writes = writes_anywhere || summary.written_unseen.contains(index);
      }
      const bool is_read =
          std::ranges::any_of(parameter.uses, [](const auto& use) { return !use.is_write || use.is_atomic; });
      // Assembly can reach memory through a number, and the accesses to local memory are not followed.
      const bool is_unfollowed =
          parameter.is_local || (parameter.is_pointer && kernel.synchronises_sub_groups);
      behaviour.kernels.at(position).parameters.push_back(
          {kind_of(declared->getType()), is_read || is_unfollowed || (parameter.is_pointer && reads_anywhere),
           parameter.may_be_written() || is_unfollowed});
    }
  }
}

}  // namespace bulkhead::frontend
