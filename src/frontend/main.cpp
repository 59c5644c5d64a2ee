// bulkhead-frontend: reads a checks::Job from stdin, and writes its checks::Analysis to stdout.
//
// It is a program of its own because a worker's driver has another Clang loaded, and because Clang may crash.

// clang-format off
#include <utility>  // The next one needs it.
#include <llvm/Support/thread.h>
// clang-format on
#include <sys/prctl.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <exception>
#include <list>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/os/fd.h"
#include "base/os/read.h"
#include "base/state/behaviour.h"
#include "base/state/fields.h"
#include "base/state/recipe.h"
#include "frontend/addresses.h"
#include "frontend/definitions.h"
#include "frontend/invocation.h"
#include "frontend/parameter_uses.h"
#include "frontend/parsed_unit.h"
#include "frontend/preprocess.h"
#include "frontend/program_writer.h"
#include "frontend/provenance.h"
#include "frontend/survey.h"
#include "frontend/token_behaviour.h"
#include "protocol/checks/analysis.h"
#include "protocol/wire/archives.h"

namespace bulkhead::frontend {
namespace {

using checks::Wanted;

// Generated code nests deeply.
constexpr std::optional<unsigned> kStackBytes = 512U << 20;

void parse(const checks::Job& job, std::vector<Preprocessed> texts, checks::Analysis& analysis) {
  // The process ends without the time that it takes to destroy them.
  auto& units = *new std::list<ParsedUnit>;
  for (std::size_t i = 0; i < texts.size(); ++i)
    units.emplace_back(job.units[i], std::move(texts[i]), job.address_bits);
  const Survey survey(units);
  analysis.has_variables = survey.has_changeable_variables();
  analysis.kernels = survey.kernels();
  state::Behaviour behaviour;
  const std::map<std::string, std::string> stored_addresses = find_stored_addresses(units);
  for (const checks::Kernel& kernel : analysis.kernels)
    behaviour.kernels.push_back(survey.behaviour_of(kernel.name, stored_addresses));
  std::list<Provenance> provenances;
  for (const ParsedUnit& unit : units)
    provenances.emplace_back(unit, survey.own_functions(), survey.used_functions(), units.size() == 1);
  const Definitions definitions(provenances, survey.used_functions());
  find_parameter_uses(definitions, analysis.kernels, behaviour);
  analysis.behaviour = std::move(behaviour);
  if (job.wanted == Wanted::kBehaviour) analysis.kernels.clear();
  if (job.wanted == Wanted::kChecks) write_checks(job, provenances, survey, definitions, analysis);
}

std::vector<std::string> questions_about(const checks::Unit& unit, const Preprocessed& text, Wanted wanted) {
  std::vector<std::string> questions = text.questions;
  // Checks must be written in the driver's own language, whether or not the unit tests for it.
  for (const char* name : {"__OPENCL_C_VERSION__", "__opencl_c_generic_address_space"}) {
    if (wanted >= Wanted::kKernels && !unit.macros.contains(name) && std::ranges::count(questions, name) == 0)
      questions.emplace_back(name);
  }
  return questions;
}

void analyse(const checks::Job& job, checks::Analysis& analysis) {
  std::vector<Preprocessed> texts;
  std::vector<std::vector<std::string>> questions;
  for (const checks::Unit& unit : job.units)
    questions.push_back(questions_about(unit, texts.emplace_back(preprocess(unit)), job.wanted));
  if (job.wanted == Wanted::kInputs) {
    std::optional<state::Inputs> inputs = inputs_of(job.units.at(0), texts.at(0));
    inputs ? void(analysis.inputs = std::move(*inputs)) : void(analysis.questions = std::move(questions));
    return;
  }
  if (job.can_ask && !std::ranges::all_of(questions, &std::vector<std::string>::empty)) {
    analysis.questions = std::move(questions);
    return;
  }
  analysis.may_miss_branch = std::ranges::any_of(
      texts, [](const Preprocessed& text) { return !text.questions.empty() || text.misses_drivers_file; });
  // This stands if the parser fails.
  if (job.wanted == Wanted::kBehaviour) analysis.behaviour.kernels = {behaviour_from_tokens(texts)};
  for (const Preprocessed& text : texts) {
    if (!text.error.empty()) throw Unsupported("Clang cannot preprocess it (" + text.error + ")");
    if (job.wanted == Wanted::kExpansion) {
      analysis.sources.push_back(text.text);
    } else if (!text.missing_file.empty()) {
      throw Unsupported("Clang cannot preprocess it ('" + text.missing_file + "' file not found)");
    }
  }
  if (job.wanted == Wanted::kExpansion) return;
  parse(job, std::move(texts), analysis);
  for (checks::Kernel& kernel : analysis.kernels) kernel.may_wait_for_others |= analysis.may_miss_branch;
}

bool serve() {
  checks::Analysis analysis;
  try {
    checks::Job job;
    wire::Reader().read_all(os::read_to_end(STDIN_FILENO, checks::kMostMessageBytes).value_or(""), job);
    analyse(job, analysis);
  } catch (const std::exception& error) {
    analysis.error = error.what();
  }
  state::Bytes answer;
  wire::Writer(answer).write_all(analysis);
  return os::write_all(STDOUT_FILENO, answer);
}

}  // namespace
}  // namespace bulkhead::frontend

int main() {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  llvm::thread(bulkhead::frontend::kStackBytes, [] { _exit(bulkhead::frontend::serve() ? 0 : 1); }).join();
}
