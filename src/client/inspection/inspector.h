#pragma once

#include <memory>

#include "client/model/runtime/runtime.h"
#include "client/model/scheduling/observer.h"

namespace bulkhead::inspection {

// Makes the observer of one context. It runs the checks that the user has asked for, and explains faults.
std::unique_ptr<model::Observer> make_inspector(model::Runtime& runtime);

// Reports what can be known only when the program ends: leaks, and captures that never happened. Call it with
// no lock held.
void report_at_exit();

}  // namespace bulkhead::inspection
