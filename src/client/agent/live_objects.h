#pragma once

#include <vector>

#include "protocol/control/messages.h"

// Tells other processes of the objects that this one has not released.
namespace bulkhead::agent {

// For `bulkhead status`, the most numerous first. Under --leaks they are told apart by where they were made.
std::vector<control::ObjectCount> count_live_objects();

// A process that a signal ends runs no code of ours, so under --leaks it keeps its wrapper informed, which
// then reports in its place.
void keep_sending_live_objects();
// At exit, when this process reports its own leaks.
void stop_sending_live_objects();

}  // namespace bulkhead::agent
