#include "worker/build/readings.h"

#include <cstddef>
#include <optional>
#include <utility>

#include "base/cache/key.h"
#include "base/cache/store.h"
#include "base/os/mutex.h"
#include "base/settings/settings.h"
#include "base/state/fields.h"
#include "worker/driver/real_context.h"

namespace bulkhead::worker {

// An unknown driver can change with no sign of that in a key.
Readings::Readings(const RealContext& context)
    : uses_disk_(context.compiler_identity().has_value()),
      store_(cache::Store::of_readings(settings::current())) {}

void Readings::keep(const cache::Key& key, const state::Bytes& bytes) {
  constexpr std::size_t kMostKeptBytes = std::size_t{8} << 20;
  const os::MutexLock lock(mutex_);
  kept_bytes_ += bytes.size();
  if (kept_bytes_ > kMostKeptBytes) {
    kept_.clear();
    kept_bytes_ = bytes.size();
  }
  kept_[key] = bytes;
}

std::optional<state::Bytes> Readings::load_bytes(const cache::Key& key) {
  {
    const os::MutexLock lock(mutex_);
    if (const auto found = kept_.find(key); found != kept_.end()) return found->second;
  }
  std::optional<state::Bytes> entry = uses_disk_ ? store_.load(key) : std::nullopt;
  if (entry) keep(key, *entry);
  return entry;
}

void Readings::store_bytes(const cache::Key& key, const state::Bytes& bytes) {
  keep(key, bytes);
  if (!uses_disk_) return;
  store_.remove(key);
  store_.store(key, bytes);
}

}  // namespace bulkhead::worker
