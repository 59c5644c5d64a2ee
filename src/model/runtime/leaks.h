#pragma once

// Reports of what the program has not released. Call these with no lock held.
namespace bulkhead::model {

// When leaks have begun to cost something. Says nothing under --leaks, which reports at exit.
void report_leaks_once();

void report_leaks_at_exit();

}  // namespace bulkhead::model
