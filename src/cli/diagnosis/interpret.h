#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/state/launch.h"
#include "capsule/capsule.h"
#include "cli/diagnosis/finding.h"
#include "cli/diagnosis/trial.h"

namespace bulkhead::diagnosis {

// The launch that Oclgrind checked.
struct CheckedLaunch {
  const capsule::Capsule& capsule;  // With the program as the user wrote it.
  const state::Range& local;        // The size of Oclgrind's work-groups.
  const std::vector<Parameter>& parameters;
};

// Puts a finding in the user's terms: their files, the argument, the index, a summary and a hint.
void interpret(Finding& finding, const CheckedLaunch& checked);

// Advice for a defect that fits a common cause; otherwise empty.
std::string hint_for(const Finding& finding, const CheckedLaunch& checked);

// The lines of a unit or a header, by the name that a Site has after interpret(). Empty if there is none.
std::vector<std::string_view> source_lines(const capsule::Program& program, const std::string& file);

// The site's own line; empty if it is unknown.
std::string_view source_line(const capsule::Program& program, const Site& site);

}  // namespace bulkhead::diagnosis
