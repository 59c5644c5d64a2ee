#pragma once

#include <functional>
#include <memory>
#include <utility>

#include "base/state/fields.h"
#include "base/state/recipe.h"
#include "protocol/wire/notices.h"
#include "worker/build/real_program.h"
#include "worker/build/source_analyser.h"
#include "worker/driver/driver.h"
#include "worker/driver/real_context.h"

namespace bulkhead::worker {

// A program that was built or loaded, with the status and facts for the client.
struct MadeProgram {
  std::shared_ptr<RealProgram> program;  // Null if the driver made nothing.
  cl_int status = CL_SUCCESS;
  wire::ProgramFacts facts;
};

// Makes a real program from its recipe. Throws DriverError.
class ProgramMaker {
 public:
  // Gives the program with that id, or null if this worker does not have it.
  using Lookup = std::function<std::shared_ptr<RealProgram>(state::Id)>;

  ProgramMaker(const RealContext& context, SourceAnalyser& analyser, Lookup existing)
      : context_(context), analyser_(analyser), existing_(std::move(existing)) {}

  MadeProgram make(const state::Recipe& recipe) const;

 private:
  MadeProgram follow_steps(const state::Recipe& recipe) const;
  state::Recipe expanded(const state::Recipe& recipe) const;

  const RealContext& context_;
  SourceAnalyser& analyser_;
  Lookup existing_;
};

}  // namespace bulkhead::worker
