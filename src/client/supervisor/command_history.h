#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/cache/key.h"
#include "base/cache/store.h"
#include "base/settings/loader.h"
#include "base/settings/settings.h"
#include "base/state/fields.h"

namespace bulkhead::supervisor {

// How a command's last run began to use OpenCL.
struct FirstUse {
  // Its first context, if that had every device that the program saw on its platform.
  struct Context {
    std::string library;
    std::uint32_t platform = 0;
    std::size_t devices = 0;
    state::Properties properties;
    BULKHEAD_FIELDS(library, platform, devices, properties)
  };

  settings::Loader loader;
  std::vector<std::string> libraries;
  std::optional<Context> context;
  std::int64_t milliseconds = 0;  // From its start to its first context.
  // When workers were started for a run that has not used them yet, in seconds since 1970. Otherwise zero.
  std::int64_t unconfirmed_since = 0;
  BULKHEAD_FIELDS(loader, libraries, context, milliseconds, unconfirmed_since)
};

// Remembers the FirstUse of recent commands, so that their next run can start workers early. It lies beside
// the program cache, and holds hashes of commands, not their words.
class CommandHistory {
 public:
  explicit CommandHistory(const settings::Settings& settings);

  // Commands that differ only in their numbers are the same, as are the tasks of a Hadoop job.
  static cache::Key key_of(std::span<const std::string> command);

  std::optional<FirstUse> load(const cache::Key& command) const;
  void store(const cache::Key& command, const FirstUse& use) const;
  void clear() const { store_.clear(); }

 private:
  cache::Store store_;
};

}  // namespace bulkhead::supervisor
