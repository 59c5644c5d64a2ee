#include "worker/build/program_cache.h"

#include <algorithm>
#include <cstddef>
#include <filesystem>
#include <memory>
#include <optional>
#include <system_error>
#include <utility>

#include "base/cache/key.h"
#include "base/cache/store.h"
#include "base/drivers/traits.h"
#include "base/os/clock.h"
#include "base/os/hidden_child.h"
#include "base/os/mutex.h"
#include "base/os/toggles.h"
#include "base/settings/settings.h"
#include "base/state/fields.h"
#include "base/state/recipe.h"
#include "worker/build/program_maker.h"
#include "worker/build/real_program.h"
#include "worker/driver/real_context.h"

namespace bulkhead::worker {
namespace {

constexpr std::size_t kMostKeptPrograms = 32;
// More would not compile while the worker lingers. They are left to the driver's own cache.
constexpr std::size_t kMostDeferredKernels = 8;
// No further program is begun after this, so that the last is unlikely to be cut short.
constexpr auto kTimeForDeferred = os::HiddenChild::kLongestLinger / 2;

}  // namespace

ProgramCache::ProgramCache(const RealContext& context) : context_(context), store_(settings::current()) {}

std::optional<MadeProgram> ProgramCache::kept(const cache::Key& key) {
  const os::MutexLock lock(mutex_);
  const auto found = std::ranges::find(kept_, key, &decltype(kept_)::value_type::first);
  if (found == kept_.end() || !os::is_on("kept-programs")) return std::nullopt;
  kept_.splice(kept_.begin(), kept_, found);
  return found->second;
}

void ProgramCache::keep(const cache::Key& key, MadeProgram made) {
  const os::MutexLock lock(mutex_);
  kept_.emplace_front(key, std::move(made));
  if (kept_.size() > kMostKeptPrograms) kept_.pop_back();
}

std::shared_ptr<RealProgram> ProgramCache::load(const cache::Key& key, const state::BuildStep& step) const {
  if (!context_.compiler_identity() || !os::is_on("program-cache")) return nullptr;
  const std::optional<state::Bytes> entry = store_.load(key);
  if (!entry) return nullptr;
  std::shared_ptr<RealProgram> program = RealProgram::load(*entry, context_, step);
  if (!program) store_.remove(key);
  return program;
}

void ProgramCache::write(const cache::Key& key, const state::Bytes& saved) const {
  if (!saved.empty()) store_.store(key, saved);
}

void ProgramCache::store(const cache::Key& key, const std::shared_ptr<RealProgram>& program) {
  if (store_.folder().empty() || !context_.compiler_identity() || !os::is_on("program-cache")) return;
  if (!context_.profile().has(drivers::kCompilesEveryKernelForBinary))
    return write(key, program->save(context_));

  // A lingering worker has given up its leases, so it must need neither a device nor a turn.
  if (!context_.profile().has(drivers::kCompilesWithoutDevice) || settings::current().turns ||
      program->kernel_count() > kMostDeferredKernels)
    return;
  std::error_code ignored;
  std::filesystem::create_directories(store_.folder(), ignored);
  const os::MutexLock lock(mutex_);
  if (deferred_.size() < kMostKeptPrograms) deferred_.emplace_back(key, program);
}

bool ProgramCache::has_deferred() {
  const os::MutexLock lock(mutex_);
  return !deferred_.empty();
}

void ProgramCache::store_deferred() {
  const os::Clock::time_point end = os::Clock::now() + kTimeForDeferred;
  // The program may have ended, and its temporary folders must not come back.
  const auto is_wanted = [this] {
    std::error_code ignored;
    return std::filesystem::exists(store_.folder(), ignored);
  };
  const os::MutexLock lock(mutex_);
  for (const auto& [key, program] : deferred_) {
    if (os::Clock::now() > end || !is_wanted()) return;
    if (store_.load(key)) continue;  // Another worker was quicker.
    const state::Bytes saved = program->save(context_);
    if (is_wanted()) write(key, saved);
  }
}

}  // namespace bulkhead::worker
