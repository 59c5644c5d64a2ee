#pragma once

#include <chrono>
#include <string>
#include <utility>
#include <vector>

#include "protocol/checks/analysis.h"
#include "protocol/checks/front_end.h"
#include "support/paths.h"

namespace bulkhead::test {

// What the front end says of one unit. The test must link bulkhead_checks.
inline checks::Analysis ask_clang(checks::Wanted wanted, checks::Unit unit) {
  unit.name = "kernel.cl";
  return checks::run_front_end(built("lib/bulkhead"),
                               {.units = {std::move(unit)}, .can_ask = false, .wanted = wanted},
                               std::chrono::minutes(1));
}

inline state::Inputs inputs_of(const std::string& source, const std::string& options, const Path& directory,
                               std::vector<state::Header> embedded = {}) {
  return ask_clang(checks::Wanted::kInputs, {.source = source,
                                             .options = options,
                                             .directory = directory,
                                             .embedded_headers = std::move(embedded)})
      .inputs;
}

}  // namespace bulkhead::test
