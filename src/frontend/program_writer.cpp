#include "frontend/program_writer.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <list>
#include <string>
#include <utility>
#include <vector>

#include "base/os/toggles.h"
#include "frontend/access.h"
#include "frontend/definitions.h"
#include "frontend/hand_overs.h"
#include "frontend/outliner.h"
#include "frontend/prelude.h"
#include "frontend/preprocess.h"
#include "frontend/program_facts.h"
#include "frontend/provenance.h"
#include "frontend/survey.h"
#include "frontend/syntax.h"
#include "frontend/tables.h"
#include "frontend/unit_writer.h"
#include "frontend/warps.h"
#include "protocol/checks/analysis.h"
#include "protocol/wire/hash.h"

namespace bulkhead::frontend {
namespace {

std::uint64_t granule_of_local_memory(const Definitions& definitions) {
  std::uint64_t granule = 64;
  for (const Definition& definition : definitions.used()) {
    const clang::ASTContext& context = definition.function->getASTContext();
    walk(definition.function->getBody(), [&](const clang::Stmt& statement) {
      std::vector<Access> accesses = accesses_of(statement, context);
      if (const auto* call = llvm::dyn_cast<clang::CallExpr>(&statement);
          call != nullptr && is_group_copy(*call))
        accesses = {access_through(call->getArg(0), true, context),
                    access_through(call->getArg(1), false, context)};
      for (const Access& access : accesses) {
        const std::string memory = definition.provenance->memory_reached_by(access);
        if (memory == "local" || memory == "generic") granule = std::min(granule, access.granule());
      }
    });
  }
  return granule;
}

// An access to a buffer has about three times the checks of one to local memory.
bool is_long(const clang::FunctionDecl* function) {
  constexpr int kMostLocalAccesses = 720;
  int weight = 0;
  walk(function->getBody(), [&](const clang::Stmt& statement) {
    for (const Access& access : accesses_of(statement, function->getASTContext())) {
      const std::string memory = memory_of(access.root_type());
      if (memory != "private") weight += memory == "local" ? 1 : 3;
    }
  });
  return weight > kMostLocalAccesses;
}

// What the checks leave out of a kernel, beyond the pointers that go where they cannot follow.
std::string gap_in(const clang::FunctionDecl& kernel, const ProgramFacts& program, Tables& tables) {
  if (const std::string obstacle = program.collectives.obstacle_in(kernel);
      tables.observed().race && !obstacle.empty())
    return "divergence at the barriers around " + obstacle;
  if (tables.needs().tests_all_private && tables.needs().private_objects > kMostPrivateObjects)
    return "private pointers that are read from memory, in a program with so many variables";
  return tables.observed().init ? program.unset.unfollowed_in(kernel) : "";
}

}  // namespace

void write_checks(const checks::Job& job, const std::list<Provenance>& provenances, const Survey& survey,
                  const Definitions& definitions, checks::Analysis& analysis) {
  analysis.observed = job.observed;
  analysis.local_granule = granule_of_local_memory(definitions);
  Outlined outlined = os::is_on("hoisted-checks") ? outline_program(definitions) : Outlined();
  analysis.outline = std::move(outlined.outline);
  const bool has_unseen_writes = std::ranges::any_of(
      analysis.kernels, [](const checks::Kernel& kernel) { return !kernel.unchecked.empty(); });
  ProgramFacts program{definitions, std::move(outlined.proved), Collectives(definitions),
                       HandOvers(definitions), UnsetValues(definitions, has_unseen_writes)};
  for (std::size_t kernel = 0; kernel < analysis.kernels.size(); ++kernel) {
    for (const clang::FunctionDecl* function :
         definitions.reached_from(*definitions.named(analysis.kernels[kernel].name).function)) {
      program.kernels_reaching.emplace(function, kernel);
      analysis.kernels[kernel].is_long |= is_long(function);
    }
  }
  for (const Provenance& provenance : provenances) {
    for (const Preprocessed::Line& line : provenance.unit().preprocessed().lines)
      analysis.lines.push_back({line.file, line.number, 0, line.text.substr(0, Preprocessed::kLongestLine)});
  }
  Tables tables(analysis);
  tables.needs().has_global_variables = survey.has_global_variables();
  tables.needs().joins_after_barriers = job.joins_after_barriers;
  tables.needs().inlines_users_of_ids = job.inlines_users_of_ids;
  for (checks::Kernel& kernel : analysis.kernels) {
    if (job.splits_warps && job.observed.needs_thorough_form())
      kernel.warps = warps_of(*definitions.named(kernel.name).function, program);
    tables.needs().keeps_warps |= kernel.warps == checks::Kernel::Warps::kKeptTogether;
  }
  std::uint64_t hash = 0;
  const auto write = [&](bool is_thorough, std::vector<std::string>& sources) {
    tables.set_thorough(is_thorough);
    for (const Provenance& provenance : provenances)
      hash = wire::hash(
          sources.emplace_back(write_with_checks(provenance.unit(), provenance, survey, program, tables)),
          hash);
  };
  write(false, analysis.sources);
  if (job.observed.needs_thorough_form()) write(true, analysis.thorough_sources);
  // Programs share a FaultLog. The top bit stays clear, so that no key wraps around to zero.
  analysis.first_key = static_cast<std::uint32_t>(hash >> 33) + 1;
  for (std::vector<std::string>* sources : {&analysis.sources, &analysis.thorough_sources}) {
    for (std::size_t unit = 0; unit < sources->size(); ++unit)
      (*sources)[unit].insert(0, prelude(tables.needs(), analysis, sources != &analysis.sources, unit));
  }
  for (checks::Kernel& kernel : analysis.kernels) {
    if (kernel.unchecked.empty())
      kernel.unchecked = gap_in(*definitions.named(kernel.name).function, program, tables);
  }
}

}  // namespace bulkhead::frontend
