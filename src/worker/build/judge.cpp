#include "worker/build/judge.h"

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <exception>
#include <functional>
#include <memory>
#include <optional>
#include <stdexcept>
#include <stop_token>
#include <thread>
#include <utility>
#include <vector>

#include "base/drivers/traits.h"
#include "base/os/clock.h"
#include "base/os/mutex.h"
#include "base/settings/settings.h"
#include "base/state/behaviour.h"
#include "base/state/recipe.h"
#include "protocol/checks/analysis.h"
#include "protocol/wire/notices.h"
#include "worker/build/build_environment.h"
#include "worker/build/program_variables.h"
#include "worker/build/real_program.h"
#include "worker/build/source_analyser.h"

namespace bulkhead::worker {
namespace {

// The driver's compiler is left to the program until it has built nothing for this long, but not for ever.
constexpr std::chrono::milliseconds kQuietBeforeCompiling{300};
constexpr std::chrono::seconds kLongestDelay{5};
// With more, the binary would keep the driver's compiler from the program for seconds.
constexpr std::size_t kMostKernelsSavedUnasked = 8;

using Reader = std::function<std::optional<checks::Analysis>(const std::vector<Compilation>&)>;

// None for a program that has no source.
std::vector<std::vector<Compilation>> known_variants_of(const state::Recipe& recipe) try {
  return variants_of(recipe);
} catch (const std::runtime_error&) {
  return {};
}

// Leaves in `all` what a kernel may do on any device.
void merge(state::Behaviour& all, const state::Behaviour& more) {
  for (state::KernelBehaviour& kernel : all.kernels) {
    const state::KernelBehaviour* const other = more.of(kernel.name);
    kernel.parameters.clear();
    kernel.may_vary |= other == nullptr || other->may_vary;
    kernel.uses_volatile |= other == nullptr || other->uses_volatile;
    kernel.may_print |= other == nullptr || other->may_print;
    if (other != nullptr && kernel.stores_address_at.empty())
      kernel.stores_address_at = other->stores_address_at;
  }
  for (const state::KernelBehaviour& kernel : more.kernels) {
    if (std::ranges::count(all.kernels, kernel.name, &state::KernelBehaviour::name) == 0)
      all.kernels.insert(kernel.name.empty() ? all.kernels.end() : all.kernels.begin(), kernel);
  }
}

// Nothing if `read` gives nothing for one of them.
std::optional<checks::Analysis> read_all(const std::vector<std::vector<Compilation>>& variants,
                                         const Reader& read) {
  std::optional<checks::Analysis> all;
  for (const std::vector<Compilation>& variant : variants) {
    std::optional<checks::Analysis> one = read(variant);
    if (!one) return std::nullopt;
    if (!all) {
      all = std::move(one);
      continue;
    }
    merge(all->behaviour, one->behaviour);
    all->may_miss_branch |= one->may_miss_branch;
    all->has_variables |= one->has_variables;
    all->error += one->error;
  }
  return all.value_or(checks::Analysis{.error = "it has no source"});
}

// Whether Clang has had the driver's options, and has taken the same #if branches.
bool is_drivers_code(const checks::Analysis& analysis) {
  return !analysis.may_miss_branch && changed_driver_variables().empty();
}

// Whether Clang has also understood all of that code.
bool is_conclusive(const checks::Analysis& analysis) {
  return analysis.error.empty() && is_drivers_code(analysis);
}

// Code that Clang has skipped may do anything, so its kernels count as having no source. An address that
// Clang has seen stored is still worth knowing of, since a search of the data may find it too late.
state::Behaviour trusted_part_of(const checks::Analysis& analysis) {
  if (is_drivers_code(analysis)) return analysis.behaviour;
  state::Behaviour trusted;
  for (const state::KernelBehaviour& kernel : analysis.behaviour.kernels) {
    if (!kernel.stores_address_at.empty())
      trusted.kernels.push_back({.name = kernel.name, .stores_address_at = kernel.stores_address_at});
  }
  trusted.kernels.emplace_back();
  return trusted;
}

bool may_print(const state::Behaviour& behaviour) {
  return behaviour.kernels.empty() ||
         std::ranges::any_of(behaviour.kernels, &state::KernelBehaviour::may_print);
}

bool is_unsaved(const state::Recipe& recipe) {
  return recipe.record.basis == state::BuildRecord::Basis::kUnsaved;
}

}  // namespace

std::optional<checks::Analysis> Judge::recall(const Variants& variants) {
  return read_all(variants, [this](const auto& variant) {
    return analyser_.recall(variant, checks::Wanted::kBehaviour);
  });
}

bool Judge::recalls_no_variables(const state::Recipe& recipe) {
  const std::optional<checks::Analysis> analysis = recall(known_variants_of(recipe));
  return analysis && is_conclusive(*analysis) && !analysis->has_variables;
}

wire::Verdict Judge::verdict_from(const state::Recipe& recipe, const checks::Analysis& analysis,
                                  const RealProgram* program, bool wants_binary) const {
  wire::Verdict verdict{recipe.id, trusted_part_of(analysis)};
  if (!recipe.record.is_stateless) {
    // The binary shows what the driver has really made, but few drivers' binaries can be read.
    verdict.may_have_variables = is_conclusive(analysis)
                                     ? analysis.has_variables
                                     : program == nullptr || !binaries_rule_out_variables(*program, context_);
  }
  if (wants_binary && is_unsaved(recipe) && program != nullptr) verdict.binary = program->save(context_);
  return verdict;
}

std::optional<wire::Verdict> Judge::open_case(const state::Recipe& recipe,
                                              const std::shared_ptr<RealProgram>& program) {
  Variants variants = known_variants_of(recipe);
  const std::optional<checks::Analysis> known = recall(variants);
  // Where the binary is cheap, the build has looked at it already.
  const bool has_unseen_binary = context_.profile().has(drivers::kCompilesEveryKernelForBinary) &&
                                 recipe.origin != state::Recipe::Origin::kBinaries;
  const bool needs_binary = is_unsaved(recipe) || (known && has_unseen_binary &&
                                                   !recipe.record.is_stateless && !is_conclusive(*known));
  if (known && !needs_binary) {
    wire::Verdict verdict = verdict_from(recipe, *known, nullptr, false);
    if (may_print(verdict.behaviour)) notices_.expect_output();
    return verdict;
  }
  notices_.expect_output();
  bool needs_compiler = needs_binary;
  for (const std::vector<Compilation>& variant : variants)
    needs_compiler |= !known && analyser_.plan_questions(variant);
  const os::MutexLock lock(mutex_);
  cases_.push_back({recipe, std::move(variants), program, needs_compiler, os::Clock::now()});
  if (!thread_.joinable()) {
    thread_ = std::jthread([this](const std::stop_token& stop) {
      while (const std::optional<Case> each = next_case(stop)) judge_in_background(*each, stop);
    });
  }
  changed_.notify_all();
  return std::nullopt;
}

std::optional<Judge::Case> Judge::next_case(const std::stop_token& stop) {
  os::MutexLock lock(mutex_);
  while (changed_.wait(lock, stop, [this]() REQUIRES(mutex_) { return !cases_.empty(); }) &&
         !stop.stop_requested()) {
    const auto next = std::ranges::min_element(cases_, {}, &Case::needs_compiler);
    const os::Clock::time_point start =
        std::min((builds_ != 0 ? os::Clock::now() : last_build_) + kQuietBeforeCompiling,
                 next->opened + kLongestDelay);
    if (!next->needs_compiler || os::Clock::now() >= start) {
      Case taken = std::move(*next);
      cases_.erase(next);
      return taken;
    }
    const std::size_t count = cases_.size();
    changed_.wait_until(lock, stop, start, [&]() REQUIRES(mutex_) { return cases_.size() != count; });
  }
  return std::nullopt;
}

void Judge::judge_in_background(const Case& each, const std::stop_token& stop) try {
  const std::optional<checks::Analysis> analysis =
      read_all(each.variants, [&](const auto& variant) -> std::optional<checks::Analysis> {
        checks::Analysis one = analyser_.analyse(variant, checks::Wanted::kBehaviour, stop);
        if (!one.questions.empty()) return std::nullopt;
        return one;
      });
  // The driver may have failed because of a fault. The client asks again when it needs to know.
  if (!analysis || stop.stop_requested()) return;
  const std::shared_ptr<RealProgram> program = each.program.lock();
  const bool wants_binary = program && is_unsaved(each.recipe) &&
                            settings::current().recover != settings::Recover::kOff &&
                            program->kernel_count() <= kMostKernelsSavedUnasked;
  const wire::Verdict verdict = verdict_from(each.recipe, *analysis, program.get(), wants_binary);
  if (!may_print(verdict.behaviour)) notices_.expect_less_output();
  notices_.send(verdict);
} catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): likewise.
}

wire::Verdict Judge::judge_now(const state::Recipe& recipe, const RealProgram* program, bool wants_binary) {
  std::optional<checks::Analysis> analysis = read_all(known_variants_of(recipe), [this](const auto& variant) {
    const checks::Analysis one = analyser_.analyse(variant, checks::Wanted::kBehaviour);
    return one.questions.empty() ? one
                                 : analyser_.analyse_without_driver(variant, checks::Wanted::kBehaviour);
  });
  return verdict_from(recipe, std::move(analysis).value_or(checks::Analysis()), program, wants_binary);
}

void Judge::begin_build() {
  const os::MutexLock lock(mutex_);
  ++builds_;
}

void Judge::end_build() {
  const os::MutexLock lock(mutex_);
  --builds_;
  last_build_ = os::Clock::now();
}

void Judge::drop_cases() {
  const os::MutexLock lock(mutex_);
  for (; !cases_.empty(); cases_.pop_back()) notices_.expect_less_output();
}

void Judge::stop() {
  thread_.request_stop();
  if (thread_.joinable()) thread_.join();
}

}  // namespace bulkhead::worker
