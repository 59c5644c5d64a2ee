#pragma once

// Gives this process's totals to the wrappers that print a summary. Without one, these do nothing.
namespace bulkhead::agent {

// Waits a moment for each to have them.
void send_totals();
// Every second, so that a program that is killed is counted too.
void keep_sending_totals();

// At exit, under --summary with no wrapper.
void say_own_summary();

}  // namespace bulkhead::agent
