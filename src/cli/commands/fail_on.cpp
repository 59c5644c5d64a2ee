#include "cli/commands/fail_on.h"

#include <array>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "base/report/kind.h"
#include "base/settings/settings.h"
#include "base/settings/table.h"
#include "base/settings/values.h"
#include "cli/commands/environment.h"

namespace bulkhead::cli {
namespace {

using report::Kind;
using settings::Checks;

// The check that finds one kind of report, and its word in --check.
struct Finder {
  Kind kind;
  bool Checks::*is_on;
  const char* word;
};

constexpr std::array kFinders{Finder{Kind::kOverflow, &Checks::guard_zones, "1"},
                              Finder{Kind::kBadAccess, &Checks::bounds, "bounds"},
                              Finder{Kind::kUnchecked, &Checks::bounds, "bounds"},
                              Finder{Kind::kHazard, &Checks::sync, "sync"},
                              Finder{Kind::kUninitialized, &Checks::init, "init"},
                              Finder{Kind::kRace, &Checks::race, "race"},
                              Finder{Kind::kNan, &Checks::nan, "nan"}};

}  // namespace

FailOn::FailOn(const std::vector<std::string>& words) : counts_all_(words.empty()) {
  for (const std::string& word : words) {
    if (settings::is_word(word, "all")) {
      counts_all_ = true;
    } else if (const std::optional<Kind> kind = report::kind_named(word)) {
      named_.insert(*kind);
    } else {
      throw settings::bad_value(
          "--fail-on", word,
          std::invalid_argument(report::suggest_kind(word, "give all, or a list of kinds.") +
                                " The kinds are " + report::kind_names()));
    }
  }
}

void FailOn::turn_on_checks(settings::Settings& settings) {
  if (named_.contains(Kind::kLeak) || named_.contains(Kind::kHeld)) set_setting("leaks", "1");
  if (named_.contains(Kind::kMismatch) && !settings.verify.is_on) set_setting("verify", "1");
  const Checks before = settings.check;
  std::string words;
  for (const Finder& finder : kFinders) {
    if (before.*finder.is_on || named_.contains(finder.kind))
      words += (words.empty() ? "" : ",") + std::string(finder.word);
  }
  if (!named_.empty() && !words.empty()) set_setting("check", words);
  settings = settings::from_environment();
  // Bounds checks stop the access that would have crashed or overflowed, and report it in that one's place.
  const bool names_its_effects = named_.contains(Kind::kFault) || named_.contains(Kind::kOverflow);
  if (settings.check.bounds && !before.bounds && names_its_effects) named_.insert(Kind::kBadAccess);
}

}  // namespace bulkhead::cli
