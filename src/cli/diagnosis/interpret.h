#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/report/finding.h"
#include "base/state/launch.h"
#include "capsule/capsule.h"
#include "cli/diagnosis/oclgrind_log.h"
#include "cli/diagnosis/trial.h"

namespace bulkhead::diagnosis {

// The launch that Oclgrind checked.
struct CheckedLaunch {
  const capsule::Capsule& capsule;  // With the program as the user wrote it.
  const state::Range& local;        // The size of Oclgrind's work-groups.
  const std::vector<Parameter>& parameters;
};

// The error's finding in the user's terms: with their files, the argument and the index.
report::Finding interpret(const OclgrindError& error, const CheckedLaunch& checked);
// As Finding::reach_bits, over all of the errors at that place.
int reach_bits_of(const report::Finding& finding, const std::vector<OclgrindError>& errors,
                  const CheckedLaunch& checked);

// One clause about that finding.
std::string summarise(const report::Finding& finding, const OclgrindError& error);

// Advice for a defect that fits a common cause; otherwise empty.
std::string hint_for(const report::Finding& finding, const CheckedLaunch& checked);

// The lines of a unit or a header, by the name that a place has after interpret(). Empty if there is none.
std::vector<std::string_view> source_lines(const capsule::Program& program, const std::string& file);

// The place's own line; empty if it is unknown.
std::string_view source_line(const capsule::Program& program, const report::Place& place);

}  // namespace bulkhead::diagnosis
