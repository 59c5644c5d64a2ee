#pragma once

#include <cstddef>
#include <map>
#include <optional>

#include "base/cache/key.h"
#include "base/cache/store.h"
#include "base/os/mutex.h"
#include "base/state/fields.h"
#include "protocol/wire/archives.h"
#include "protocol/wire/codec.h"
#include "worker/driver/real_context.h"

namespace bulkhead::worker {

// Caches what Clang and the driver's compiler have said about sources, in memory and on disk. Any thread may
// use it.
class Readings {
 public:
  explicit Readings(const RealContext& context);

  template <typename Value>
  std::optional<Value> load(const cache::Key& key) try {
    const std::optional<state::Bytes> bytes = load_bytes(key);
    if (!bytes) return std::nullopt;
    Value value;
    wire::Reader().read_all(*bytes, value);
    return value;
  } catch (const wire::Corrupt&) {
    return std::nullopt;
  }

  // Replaces any earlier value.
  template <typename Value>
  void store(const cache::Key& key, const Value& value) {
    state::Bytes bytes;
    wire::Writer(bytes).write_all(value);
    store_bytes(key, bytes);
  }

 private:
  std::optional<state::Bytes> load_bytes(const cache::Key& key);
  void store_bytes(const cache::Key& key, const state::Bytes& bytes);
  void keep(const cache::Key& key, const state::Bytes& bytes);

  const bool uses_disk_;
  const cache::Store store_;
  os::Mutex mutex_;
  std::map<cache::Key, state::Bytes> kept_ GUARDED_BY(mutex_);
  std::size_t kept_bytes_ GUARDED_BY(mutex_) = 0;
};

}  // namespace bulkhead::worker
