#pragma once

#include "wire/notices.h"

namespace bulkhead::supervisor {

// Writes what a driver printed to the program's stdout.
void print(const wire::Printed& printed);

}  // namespace bulkhead::supervisor
