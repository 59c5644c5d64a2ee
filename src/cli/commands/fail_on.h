#pragma once

#include <set>
#include <string>
#include <vector>

#include "base/report/kind.h"
#include "base/settings/settings.h"

namespace bulkhead::cli {

// The kinds of report that fail a run.
class FailOn {
 public:
  // `words` are those of --fail-on. Throws if one names no kind.
  explicit FailOn(const std::vector<std::string>& words);

  // Turns on what finds the kinds that were named, in `settings` and for the program.
  void turn_on_checks(settings::Settings& settings);

  bool counts(report::Kind kind) const {
    return named_.contains(kind) || (counts_all_ && kind != report::Kind::kUnchecked);
  }

 private:
  std::set<report::Kind> named_;
  bool counts_all_;
};

}  // namespace bulkhead::cli
