#pragma once

#include <cstddef>
#include <ctime>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "base/cache/key.h"
#include "base/state/recipe.h"
#include "protocol/checks/analysis.h"
#include "worker/build/macro_probe.h"
#include "worker/build/readings.h"
#include "worker/driver/real_context.h"

namespace bulkhead::worker {

// A source, with the step that compiled it and what that read.
struct Compilation {
  std::string source;
  state::BuildStep step;
  state::Inputs inputs;
};

// Of that step of a recipe that has source.
Compilation compilation_of(const state::Recipe& recipe, std::size_t step);
// The units that a recipe is made of, through links and through binaries whose source is remembered. Throws
// std::runtime_error, with the reason, if one has no source, or was built in several ways.
std::vector<Compilation> compilations_of(const state::Recipe& recipe);
// The same for each way in which it was built, as with other options for each device.
std::vector<std::vector<Compilation>> variants_of(const state::Recipe& recipe);

// Has the front end read source as this context's driver does. Any thread may use it.
class SourceAnalyser {
 public:
  using Wanted = checks::Wanted;

  // `identity` is that of the context's devices.
  SourceAnalyser(const RealContext& context, const std::vector<std::string>& identity);

  // These three start neither Clang nor the driver's compiler.
  std::optional<state::Inputs> recall_inputs(const std::string& source, const state::BuildStep& step);
  std::optional<checks::Analysis> recall(const std::vector<Compilation>& compilations, Wanted wanted);
  // Whether the driver must be asked about macros first. The next question to it will cover those.
  bool plan_questions(const std::vector<Compilation>& compilations);

  // What a build reads that began at that time of day.
  state::Inputs find_inputs(const std::string& source, const state::BuildStep& step,
                            const timespec& build_start);
  // A failure of any kind is in the result's `error`. If the driver did not answer, `questions` is not empty.
  checks::Analysis analyse(const std::vector<Compilation>& compilations, Wanted wanted,
                           const std::stop_token& stop = {});
  // The same, but a macro that the driver has not answered for is taken to be undefined.
  checks::Analysis analyse_without_driver(const std::vector<Compilation>& compilations, Wanted wanted);

  // If not, one answer of the driver's does not hold for all of the step's devices.
  bool are_devices_alike(const state::BuildStep& step) const;

 private:
  checks::Job job_for(const std::vector<Compilation>& compilations, Wanted wanted);
  checks::Analysis run(const std::vector<Compilation>& compilations, Wanted wanted,
                       const std::stop_token& stop);
  std::optional<cache::Key> key_for(const std::vector<Compilation>& compilations, Wanted wanted) const;
  cache::Key key_of_unit(const std::string& source, const state::BuildStep& step) const;

  const RealContext& context_;
  const std::vector<std::string>& identity_;
  const std::string front_end_identity_;
  Readings readings_;
  MacroProbe probe_;
};

}  // namespace bulkhead::worker
