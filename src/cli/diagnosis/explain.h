#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <string>
#include <vector>
#include "capsule/capsule.h"
#include "cli/diagnosis/inspection.h"
#include "cli/diagnosis/trial.h"
#include "cli/diagnosis/verdict.h"
#include "protocol/checks/analysis.h"

namespace bulkhead::diagnosis {

// All that `bulkhead explain` found out about a capsule.
struct Explanation {
  Judgement judgement;
  Evidence evidence;
  std::vector<std::string> not_checked;
  std::map<std::string, std::string>
      file_names;         // The user's own, for those of the capsule's files that have one.
  checks::Kernel kernel;  // Empty for a build, and without the source.

  std::string own_name_of(const std::string& file) const {
    return file_names.contains(file) ? file_names.at(file) : file;
  }
};

// Runs the capsule with bounds checks, on Oclgrind and on every kind of device here, within `budget`, and
// judges it.
Explanation explain(const Tools& tools, const capsule::Capsule& capsule, Duration budget,
                    const Progress& progress);

// The index of `wanted` in `devices`, or else that of the same device under another driver version.
std::optional<std::size_t> find_device(const std::vector<capsule::Device>& devices,
                                       const capsule::Device& wanted);

// "NAME (PLATFORM, driver VERSION)".
std::string label(const capsule::Device& device);

// For a terminal, with the user's text escaped.
std::string to_text(const capsule::Capsule& capsule, const Explanation& explanation);
std::string to_json(const capsule::Capsule& capsule, const Explanation& explanation);

// One page that needs no other file, and has no script.
std::string to_html(const capsule::Capsule& capsule, const Explanation& explanation);

}  // namespace bulkhead::diagnosis
