#pragma once

#include <list>
#include <memory>
#include <optional>
#include <utility>

#include "base/cache/key.h"
#include "base/cache/store.h"
#include "base/os/mutex.h"
#include "base/state/fields.h"
#include "base/state/recipe.h"
#include "worker/build/program_maker.h"
#include "worker/build/real_program.h"
#include "worker/driver/real_context.h"

namespace bulkhead::worker {

// Keeps built programs, so that building one again needs no compiler: in memory from an earlier use of this
// context, and on disk. Any thread may use it.
class ProgramCache {
 public:
  explicit ProgramCache(const RealContext& context);

  std::optional<MadeProgram> kept(const cache::Key& key);
  // Only for a program that has no variables, since contexts will share it.
  void keep(const cache::Key& key, MadeProgram made);

  // Null for a miss.
  std::shared_ptr<RealProgram> load(const cache::Key& key, const state::BuildStep& step) const;
  // Call it once nobody waits for the build. Where the binary would keep the driver's compiler from the
  // program's own work, it is left to store_deferred().
  void store(const cache::Key& key, const std::shared_ptr<RealProgram>& program);

  bool has_deferred();
  // For when the worker has no other use.
  void store_deferred();

 private:
  void write(const cache::Key& key, const state::Bytes& saved) const;

  const RealContext& context_;
  const cache::Store store_;
  os::Mutex mutex_;
  std::list<std::pair<cache::Key, MadeProgram>> kept_ GUARDED_BY(mutex_);  // Most recently used first.
  std::list<std::pair<cache::Key, std::shared_ptr<RealProgram>>> deferred_ GUARDED_BY(mutex_);
};

}  // namespace bulkhead::worker
