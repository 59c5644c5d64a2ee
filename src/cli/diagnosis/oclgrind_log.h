#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/report/finding.h"

namespace bulkhead::diagnosis {

// One of Oclgrind's errors. Its places are in the capsule's own files, and have no source.
struct OclgrindError {
  report::Finding finding;
  std::string message;     // Its first line.
  std::uint64_t size = 0;  // Of the access.
  std::optional<std::uint64_t> address;
  bool copies_block = false;  // Its instruction copies a whole structure or array.
};

struct OclgrindLog {
  std::vector<OclgrindError> errors;
  // Why the absence of further findings proves nothing: Oclgrind gave up, or said something unknown.
  std::string doubt;
  // Unset bytes were copied as part of a structure. They may be padding or a member; Oclgrind cannot tell.
  bool has_unset_copies = false;
};

OclgrindLog parse_oclgrind_log(std::string_view log);

}  // namespace bulkhead::diagnosis
