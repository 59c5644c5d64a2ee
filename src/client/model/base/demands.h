#pragma once

#include "base/settings/settings.h"

namespace bulkhead::model {

// What the user's checks and captures ask of the runtime, which need not know why.
struct Demands {
  bool own_layout;     // The worker lays buffers out itself, so none may move into the program's memory.
  bool every_write;    // All of the host's bytes, zeros too, reach a buffer through a command.
  bool early_sources;  // A write takes its source during its call, since the program may free that too soon.
  bool every_wait;     // The observer hears of an event's end even when only a callback learns of it.
  bool whole_journal;  // Any launch may have to be run again.
  bool zeroed_memory;  // New memory must be the same on every worker.
};

// A launch can be skipped only if its overrun is noticed before its end. Otherwise the damage stays, and each
// replay does it again.
inline bool has_guard_zones(const settings::Checks& checks) {
  return checks.guard_zones || settings::current().on_fault == settings::OnFault::kSkip;
}

inline Demands demands() {
  const settings::Settings& settings = settings::current();
  const settings::Checks& checks = settings::checks();
  return {.own_layout = checks.any() || has_guard_zones(checks),
          .every_write = checks.init,
          .early_sources = checks.sync,
          .every_wait = checks.any(),
          .whole_journal = !settings.capture.empty() || (settings.verify.is_on && !settings.verify.share),
          .zeroed_memory = settings.verify.is_on};
}

}  // namespace bulkhead::model
