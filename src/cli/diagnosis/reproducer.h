#pragma once

#include "capsule/capsule.h"
#include "cli/diagnosis/files.h"

namespace bulkhead::diagnosis {

// Writes reproduce.c and the files that it reads into a new or empty folder. The program needs only a C99
// compiler and OpenCL, and makes the same calls as runner/session.cpp.
void export_reproducer(const capsule::Capsule& capsule, const Path& folder);

}  // namespace bulkhead::diagnosis
