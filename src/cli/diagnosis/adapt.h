#pragma once

#include <string>
#include <vector>

#include <cstddef>
#include <string_view>
#include <utility>
#include "capsule/capsule.h"

// Adapts a capsule to another device, to Oclgrind, or to a corrected source.
namespace bulkhead::diagnosis {

// Drops the build options that only the original vendor's compiler knows.
void drop_vendor_options(capsule::Program& program);

// Puts `source` in place of the unit that defines the kernel. Throws if that unit cannot be identified.
// Returns the name that its unit has in the capsule.
std::string replace_source(capsule::Capsule& capsule, std::string source);

// Gives each sub-buffer a buffer of its own, because Oclgrind checks the bounds of whole buffers only. Views
// that overlap stay in one buffer. Returns false if a view is then still smaller than its buffer.
bool separate_sub_buffers(capsule::Capsule& capsule);

// Makes Oclgrind report the line numbers of the capsule's own files, and turns optimisation off so that no
// access is moved or removed.
void prepare_for_oclgrind(capsule::Program& program);

// The file and number that a line of `file` has by the #line directives before it.
std::pair<std::string, std::size_t> after_line_directives(const std::vector<std::string_view>& lines,
                                                          std::string file, std::size_t line);

}  // namespace bulkhead::diagnosis
