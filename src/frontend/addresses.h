#pragma once

#include <list>
#include <map>
#include <string>

#include "frontend/parsed_unit.h"

namespace bulkhead::frontend {

// Finds where a program may put a buffer's address in memory that outlives a launch, as a pointer or as a
// number. Returns such a place, as "kernel.cl:12", for each function that has one.
//
// A number is harmless while it is only compared, masked down to its alignment, subtracted from another
// address in the same buffer, or cast back to a pointer.
std::map<std::string, std::string> find_stored_addresses(const std::list<ParsedUnit>& units);

}  // namespace bulkhead::frontend
