#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "base/report/finding.h"
#include "capsule/capsule.h"
#include "cli/diagnosis/explain.h"
#include "cli/diagnosis/verdict.h"

// What an explanation's text, JSON and page have in common.
namespace bulkhead::diagnosis {

// A place as the user knows it. That of a check on a device follows #line already, and has its source.
struct ShownPlace : report::Place {
  ShownPlace(const report::Place& place, const capsule::Program& program, const Explanation& explanation);

  std::vector<std::string_view> lines;  // Of its file, if the capsule has that,
  std::size_t position = 0;             // and its own among them.
};

// Empty unless a lack of private memory may be the cause.
std::string memory_hint(const Explanation& explanation);
std::vector<std::string> evidence_lines(const Evidence& evidence);

}  // namespace bulkhead::diagnosis
