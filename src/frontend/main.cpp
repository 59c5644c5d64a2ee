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
#include <cstdint>
#include <cstdio>
#include <exception>
#include <list>
#include <optional>
#include <string>
#include <vector>

#include "checks/analysis.h"
#include "frontend/invocation.h"
#include "frontend/parameter_uses.h"
#include "frontend/parsed_unit.h"
#include "frontend/prelude.h"
#include "frontend/preprocess.h"
#include "frontend/provenance.h"
#include "frontend/survey.h"
#include "frontend/tables.h"
#include "frontend/unit_writer.h"
#include "os/fd.h"
#include "os/read.h"
#include "state/fields.h"
#include "wire/archives.h"
#include "wire/hash.h"

namespace bulkhead::frontend {
namespace {

// Generated code nests deeply.
constexpr std::optional<unsigned> kStackBytes = 512U << 20;

void write_checks(const checks::Job& job, const std::list<Provenance>& provenances, const Survey& survey,
                  checks::Analysis& analysis) {
  analysis.observed = job.observed;
  Tables tables(analysis);
  tables.needs().has_global_variables = survey.has_global_variables();
  tables.needs().joins_after_barriers = job.joins_after_barriers;
  std::vector<std::string> sources;
  std::uint64_t hash = 0;
  for (const Provenance& provenance : provenances) {
    sources.push_back(write_with_checks(provenance.unit(), provenance, survey, tables));
    hash = wire::hash(sources.back(), hash);
  }
  // Programs share a FaultLog. The top bit stays clear, so that no key wraps around to zero.
  analysis.first_key = static_cast<std::uint32_t>(hash >> 33) + 1;
  for (const std::string& source : sources)
    analysis.checked_sources.push_back(prelude(tables.needs(), analysis, analysis.checked_sources.size()) +
                                       source);
}

void analyse(const checks::Job& job, checks::Analysis& analysis) {
  std::vector<Preprocessed> texts;
  for (const checks::Unit& unit : job.units)
    analysis.questions.push_back(texts.emplace_back(preprocess(unit)).questions);
  if (job.can_ask && !std::ranges::all_of(analysis.questions, &std::vector<std::string>::empty)) return;
  analysis.questions.clear();
  for (const Preprocessed& text : texts) {
    if (!text.error.empty()) throw Unsupported("Clang cannot preprocess it (" + text.error + ")");
    if (job.wanted == checks::Wanted::kFiles)
      analysis.files.insert(analysis.files.end(), text.files.begin(), text.files.end());
  }
  analysis.has_all_files = std::ranges::none_of(texts, &Preprocessed::reads_the_clock);
  analysis.names_a_file_in_full = std::ranges::any_of(texts, &Preprocessed::names_a_file_in_full);
  if (job.wanted == checks::Wanted::kFiles) return;
  // The process ends without the time that it takes to destroy them.
  auto& units = *new std::list<ParsedUnit>;
  for (std::size_t i = 0; i < texts.size(); ++i)
    units.emplace_back(job.units[i], std::move(texts[i]), job.address_bits);
  const Survey survey(units);
  analysis.has_variables = survey.has_changeable_variables();
  analysis.kernels = survey.kernels();
  std::list<Provenance> provenances;
  for (const ParsedUnit& unit : units)
    provenances.emplace_back(unit, survey.own_functions(), survey.used_functions(), units.size() == 1);
  find_parameter_uses(provenances, analysis.kernels);
  if (job.wanted == checks::Wanted::kChecks) write_checks(job, provenances, survey, analysis);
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
