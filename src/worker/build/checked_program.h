#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "base/state/recipe.h"
#include "protocol/checks/analysis.h"
#include "worker/build/launch_choices.h"
#include "worker/build/program_maker.h"
#include "worker/build/real_program.h"
#include "worker/build/source_analyser.h"

namespace bulkhead::worker {

// A program's further builds, from source with checks. Only launches use them, so no query, binary or build
// log shows them. They take several times as long as the program's own, so each is made when a launch first
// needs it. Once it is made, only the session's thread uses it.
class CheckedProgram {
 public:
  enum class Form : std::uint8_t {
    kFast,
    kFrugal,    // The same in few registers, for a work-group that is otherwise too large.
    kLean,      // The same for a launch that is proved safe and has no shadows.
    kThorough,  // It also looks for races and unset values, in a few of the launches.
  };
  static constexpr std::size_t kForms = 4;
  struct Build {
    std::shared_ptr<RealProgram> program;
    std::string error;  // Why that is null, if it is.
  };
  using BuildFunction = std::function<MadeProgram(const state::Recipe&)>;

  CheckedProgram(const state::Recipe& recipe, SourceAnalyser& analyser, const RealContext& context,
                 BuildFunction build);

  const checks::Analysis& analysis() const { return analysis_; }
  LaunchChoices& choices() { return choices_; }
  // A build that has that kernel in that form.
  const Build& build_for(const checks::Kernel& kernel, Form form);

 private:
  Build make(Form form, std::size_t kernel) const;

  const RealContext& context_;
  BuildFunction build_;
  std::vector<state::BuildStep> unit_steps_;
  state::BuildStep last_step_;
  checks::Analysis analysis_;
  LaunchChoices choices_;
  std::array<std::map<std::size_t, Build>, kForms> builds_;  // For each form, by kernel.
};

// Whether --check-kernels leaves that kernel in.
bool is_chosen_for_checks(const std::string& kernel);

}  // namespace bulkhead::worker
