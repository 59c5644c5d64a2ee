#pragma once

#include <memory>

#include "client/model/runtime/runtime.h"

// Answers `bulkhead status`, `cancel`, `suspend` and `resume` from inside the program.
namespace bulkhead::agent {

// Call it before a process uses any device. It waits while the enclosing job is suspended.
void start();

void add(const std::shared_ptr<model::Runtime>& context);

}  // namespace bulkhead::agent
