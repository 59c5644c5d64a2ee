#include "cli/diagnosis/declaration.h"

#include "base/state/recipe.h"
#include "capsule/capsule.h"
#include "cli/diagnosis/files.h"
#include "cli/diagnosis/trial.h"
#include "protocol/checks/analysis.h"
#include "protocol/checks/front_end.h"

namespace bulkhead::diagnosis {

checks::Kernel declaration_of_kernel(const Tools& tools, const capsule::Capsule& capsule,
                                     Clock::time_point deadline) {
  const ScratchFolder folder;
  unpack_headers(capsule.program, folder.path());
  checks::Job job{.can_ask = false, .wanted = checks::Wanted::kKernels};
  for (const state::Recipe& unit : capsule.program.units()) {
    if (unit.origin == state::Recipe::Origin::kSource)
      job.units.push_back(
          {.source = unit.text, .options = capsule::options_with_headers(unit), .directory = folder.path()});
  }
  const checks::Analysis analysis =
      checks::run_front_end(tools.runner.parent_path(), job, deadline - Clock::now());
  const checks::Kernel* const kernel = analysis.kernel(capsule.kernel);
  return kernel != nullptr ? *kernel : checks::Kernel();
}

}  // namespace bulkhead::diagnosis
